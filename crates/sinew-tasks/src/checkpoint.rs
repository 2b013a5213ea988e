//! The file from which a stopped training goes on.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sinew_io::{GraphData, check_writable, load, save, save_to};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use crate::fit::State;
use crate::names::Baseline;
use crate::options::{Flags, Settings, TrainOptions};
use crate::roles::Columns;

/// Fast epochs would spend their time writing.
const INTERVAL: Duration = Duration::from_secs(2);
/// No network's bits up to a given epoch depend on these.
const MAY_CHANGE: [&str; 3] = ["epochs", "runs", "baselines"];

/// A run, and which of its networks.
type Key = (usize, Option<Baseline>);

/// Every network keeps its optimiser, even when it is done, so that all can go on to a larger `--epochs`.
#[derive(Serialize, Deserialize)]
#[serde(rename = "TrainingCheckpoint")]
struct Stored {
    flags: Flags,
    columns: String,
    data: u64,
    networks: BTreeMap<Key, State>,
}

/// Keeps the checkpoint, if one was asked for.
pub struct Journal<'a> {
    file: Option<(&'a Path, Stored)>,
    saved: Option<Instant>,
}

impl<'a> Journal<'a> {
    pub fn open(
        options: &'a TrainOptions,
        settings: &Settings,
        data: &GraphData,
        columns: &Columns,
    ) -> Result<Self> {
        let Some(path) = options.checkpoint.as_deref() else {
            ensure!(!options.resume, Input, "--resume needs --checkpoint to name the file");
            return Ok(Self { file: None, saved: None });
        };
        check_writable(path)?;
        let mut digest = Digest::new();
        save_to(&mut digest, data)?;
        let columns =
            columns.in_use().map(|(column, role)| format!("{role:?} {:?};", column.name())).collect();
        let mut stored =
            Stored { flags: settings.to_flags(), columns, data: digest.0, networks: BTreeMap::new() };
        if options.resume {
            let earlier: Stored = load(path).map_err(|error| error.context("--resume"))?;
            stored.check_continues(&earlier).map_err(|error| error.in_file(path))?;
            stored.networks = earlier.networks;
        }
        Ok(Self { file: Some((path, stored)), saved: None })
    }

    pub fn get(&self, key: Key) -> Option<&State> {
        self.file.as_ref()?.1.networks.get(&key)
    }

    /// Takes note of an epoch's end, and saves if it is time.
    pub fn note(&mut self, key: Key, state: &State) -> Result<()> {
        if let Some((_, stored)) = &mut self.file {
            stored.networks.insert(key, state.clone());
        }
        if self.saved.is_none_or(|saved| saved.elapsed() >= INTERVAL) { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Result<()> {
        if let Some((path, stored)) = &self.file {
            save(path, stored)?;
            self.saved = Some(Instant::now());
        }
        Ok(())
    }
}

impl Stored {
    fn check_continues(&self, earlier: &Self) -> Result<()> {
        ensure!(
            self.data == earlier.data,
            Input,
            "the checkpoint was made from other data, or data read another way"
        );
        ensure!(
            self.columns == earlier.columns,
            Input,
            "the checkpoint was made with another label, split or features"
        );
        for (flag, now) in self.flags.iter().filter(|(flag, _)| !MAY_CHANGE.contains(&flag.as_str())) {
            match earlier.flags.get(flag).map_or("", String::as_str) {
                before if before == now => {}
                "" => bail!(Input, "the checkpoint was made without --{flag}"),
                before => {
                    bail!(Input, "the checkpoint was made with --{flag} {before}; pass the same to resume")
                }
            }
        }
        Ok(())
    }
}

/// FNV-1a, which tells data apart the same way in every release.
pub struct Digest(pub u64);

impl Digest {
    pub fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub fn add(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x0100_0000_01b3);
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.iter().for_each(|&byte| self.add(byte.into()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
