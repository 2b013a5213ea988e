//! The file from which a stopped training goes on.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sinew_formats::GraphData;
use sinew_io::{check_writable, load, save};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::{DataColumn, Role};

use crate::digest;
use crate::fit::State;
use crate::names::Baseline;
use crate::options::TrainOptions;
use crate::roles::Columns;
use crate::settings::{Flags, Settings};

/// Fast epochs would spend their time writing.
const INTERVAL: Duration = Duration::from_secs(2);
/// No network's bits up to a given epoch depend on these.
const MAY_CHANGE: [&str; 3] = ["epochs", "runs", "baselines"];

/// A run, and which of its networks.
type Key = (usize, Option<Baseline>);

/// By name, so that stored files outlast new baselines.
fn name((run, baseline): Key) -> (usize, String) {
    (run, baseline.map_or("model", Baseline::name).to_owned())
}

/// A later layout is a new variant, before `Newer`.
#[derive(Serialize, Deserialize)]
#[serde(rename = "TrainingCheckpoint")]
enum Versioned {
    V1(Stored),
    #[serde(other)]
    Newer,
}

/// Every network keeps its optimiser, even when it is done, so that all can go on to a larger `--epochs`.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    flags: Flags,
    /// The flag that gives each column its role, and the column's name.
    columns: Vec<(String, String)>,
    data: u64,
    finished: bool,
    networks: BTreeMap<(usize, String), State>,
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
            ensure!(
                !options.resume,
                Input,
                "--resume needs --checkpoint to name the file"
            );
            return Ok(Self {
                file: None,
                saved: None,
            });
        };
        check_writable(path)?;
        let mut stored = Stored {
            flags: settings.to_flags(),
            columns: columns
                .in_use()
                .map(|(column, role)| flag(column, role))
                .collect(),
            data: digest::of_content(data, columns)?,
            finished: false,
            networks: BTreeMap::new(),
        };
        if options.resume {
            let earlier = Stored::load(path).map_err(|error| error.context("--resume"))?;
            stored
                .check_continues(&earlier)
                .map_err(|error| error.in_file(path))?;
            stored.networks = earlier.networks;
        } else if path.is_file()
            && Stored::load(path).is_ok_and(|earlier| stored.would_discard(&earlier))
        {
            let advice = "pass --resume to go on with it, or delete the file to start again";
            return Err(
                error!(Input, "the file holds this training, unfinished; {advice}").in_file(path),
            );
        }
        Ok(Self {
            file: Some((path, stored)),
            saved: None,
        })
    }

    pub fn get(&self, key: Key) -> Option<&State> {
        self.file.as_ref()?.1.networks.get(&name(key))
    }

    /// Takes note of an epoch's end, and saves if it is time.
    pub fn note(&mut self, key: Key, state: &State) -> Result<()> {
        if let Some((_, stored)) = &mut self.file {
            stored.networks.insert(name(key), state.clone());
        }
        if self.saved.is_none_or(|saved| saved.elapsed() >= INTERVAL) {
            self.save()
        } else {
            Ok(())
        }
    }

    /// Saves a last time, after the last network.
    pub fn finish(&mut self) -> Result<()> {
        if let Some((_, stored)) = &mut self.file {
            stored.finished = true;
        }
        self.save()
    }

    pub fn save(&mut self) -> Result<()> {
        if let Some((path, stored)) = &self.file {
            save(path, &Versioned::V1(stored.clone()))?;
            self.saved = Some(Instant::now());
        }
        Ok(())
    }
}

fn flag(column: &DataColumn, role: Role) -> (String, String) {
    let flag = match role {
        Role::Label => "label",
        Role::Split => "split",
        Role::Categorical => "categorical",
        _ => "numeric",
    };
    (flag.to_owned(), column.name().to_owned())
}

impl Stored {
    fn load(path: &Path) -> Result<Self> {
        match load(path)? {
            Versioned::V1(stored) => Ok(stored),
            Versioned::Newer => Err(error!(
                Unsupported,
                "the checkpoint needs a newer release of Sinew"
            )
            .in_file(path)),
        }
    }

    /// Whether starting afresh would throw away epochs that this training has to run again.
    fn would_discard(&self, earlier: &Self) -> bool {
        !earlier.finished && !earlier.networks.is_empty() && self.check_continues(earlier).is_ok()
    }

    fn check_continues(&self, earlier: &Self) -> Result<()> {
        ensure!(
            self.columns == earlier.columns,
            Input,
            "the checkpoint was made with another label, split or features"
        );
        ensure!(
            self.data == earlier.data,
            Input,
            "the checkpoint was made from other data, or data read another way"
        );
        Settings::from_flags(&earlier.flags)?;
        for (flag, now) in self
            .flags
            .iter()
            .filter(|(flag, _)| !MAY_CHANGE.contains(&flag.as_str()))
        {
            match earlier.flags.get(flag).map_or("", String::as_str) {
                before if before == now => {}
                "" => bail!(Input, "the checkpoint was made without --{flag}"),
                before => {
                    bail!(
                        Input,
                        "the checkpoint was made with --{flag} {before}; pass the same to resume"
                    )
                }
            }
        }
        Ok(())
    }
}
