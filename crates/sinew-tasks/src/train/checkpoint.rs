//! The file from which a stopped training goes on.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sinew_collective::Ranks;
use sinew_io::{check_writable, load, save};
use sinew_options::internal::StoredOptions;
use sinew_options::{Declaration, OptionValue};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{ErrorKind, Remedy, Result};

use super::plan::Plan;
use super::trainer::TrainerState;
use crate::names::Baseline;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Preparation, digest, option_for};
use crate::report::Progress;

/// The least time between two saves. Without it, fast epochs would spend their time writing.
const INTERVAL: Duration = Duration::from_secs(2);
/// The options that may differ when a training is resumed: no network's bits up to a given epoch depend on them.
const MAY_CHANGE: [&str; 3] = ["epochs", "runs", "baselines"];

/// The run, and which of its networks. It goes by name, so that stored files outlast new baselines.
fn network_key(progress: &Progress) -> (usize, String) {
    let name = progress.baseline.map_or("model", Baseline::name);
    let again = " again".repeat(progress.retraining);
    match progress.recipe {
        1 => (progress.run, format!("{name}{again}")),
        recipe => (progress.run, format!("{name} {recipe}{again}")),
    }
}

/// A later layout is a new variant, before `Newer`.
#[derive(Serialize, Deserialize)]
#[serde(rename = "TrainingCheckpoint")]
enum Versioned {
    V1(CheckpointContents),
    #[serde(other)]
    Newer,
}

/// Every network keeps its optimiser, even when it is done, so that all can go on to more epochs.
#[derive(Clone, Serialize, Deserialize)]
struct CheckpointContents {
    /// Of the first recipe.
    settings: StoredOptions,
    /// The option that gives each column its role, and the column's name.
    columns: Vec<(String, String)>,
    data: u64,
    finished: bool,
    networks: BTreeMap<(usize, String), TrainerState>,
    #[serde(default)]
    preparation: Preparation,
    #[serde(default)]
    other_recipes: Vec<StoredOptions>,
}

/// What a training is of. A checkpoint resumes only the same.
pub struct Fingerprint<'a> {
    pub recipes: &'a [Settings],
    /// The option that gives each column its role, and the column's name.
    pub columns: Vec<(String, String)>,
    pub preparation: Preparation,
    /// It reads all of the data, so it is called only if there is a checkpoint.
    pub digest: Box<dyn Fn() -> Result<u64> + 'a>,
}

impl<'a> Fingerprint<'a> {
    pub(super) fn of(plan: &'a Plan) -> Self {
        let columns = plan.columns.in_use();
        let columns =
            columns.map(|(column, role)| (option_for(role).to_owned(), column.name().to_owned()));
        Self {
            recipes: &plan.recipes,
            columns: columns.collect(),
            preparation: plan.preparation,
            digest: Box::new(|| digest::of_content(plan.data, &plan.columns, plan.preparation)),
        }
    }
}

/// The checkpoint that a training goes on from.
pub struct Resumed(CheckpointContents);

impl Resumed {
    /// `None` unless the options ask to resume. Only the first rank needs the file.
    pub fn load(options: &TrainOptions, ranks: &Ranks) -> Result<Option<Self>> {
        if options.resume != Some(true) {
            return Ok(None);
        }
        let path = options.checkpoint.as_deref().ok_or_else(|| {
            error!(Input, "there is nothing to resume from")
                .with_remedy(Remedy::set("checkpoint").purpose("to name the file"))
        })?;
        let load = || CheckpointContents::load(path).map_err(|error| error.in_option("resume"));
        Ok(Some(Self(ranks.broadcast(load)?)))
    }

    pub fn accumulate(&self) -> Result<usize> {
        Ok(Settings::from_stored(self.0.settings.clone())?.accumulate)
    }

    pub fn preparation(&self) -> Preparation {
        self.0.preparation
    }
}

/// Keeps the state of each network between its turns, and the checkpoint if one was asked for.
pub struct Journal<'a> {
    networks: BTreeMap<(usize, String), TrainerState>,
    has_checkpoint: bool,
    /// Only the first rank has it.
    file: Option<(&'a Path, CheckpointContents)>,
    saved: Option<Instant>,
}

impl<'a> Journal<'a> {
    pub fn open(
        options: &'a TrainOptions,
        fingerprint: &Fingerprint,
        resumed: Option<Resumed>,
        ranks: &Ranks,
    ) -> Result<Self> {
        let mut journal = Self {
            networks: BTreeMap::new(),
            has_checkpoint: options.checkpoint.is_some(),
            file: None,
            saved: None,
        };
        let Some(path) = options.checkpoint.as_deref().filter(|_| ranks.is_first()) else {
            journal.networks = resumed.map(|it| it.0.networks).unwrap_or_default();
            return Ok(journal);
        };
        check_writable(path)?;
        let contents = CheckpointContents::new(fingerprint)?;
        if let Some(Resumed(earlier)) = resumed {
            contents
                .check_continues(&earlier)
                .map_err(|error| error.in_file(path))?;
            journal.networks = earlier.networks;
        } else {
            contents
                .check_may_replace(path)
                .map_err(|error| error.in_file(path))?;
        }
        journal.file = Some((path, contents));
        Ok(journal)
    }

    /// The last finished epoch of the network that `progress` is about.
    pub fn get(&self, progress: &Progress) -> Option<&TrainerState> {
        self.networks.get(&network_key(progress))
    }

    /// Takes note of an epoch's end, and saves if it is time.
    pub fn note(&mut self, progress: &Progress, state: &TrainerState) -> Result<()> {
        self.networks.insert(network_key(progress), state.clone());
        if self.saved.is_none_or(|saved| saved.elapsed() >= INTERVAL) {
            self.save()
        } else {
            Ok(())
        }
    }

    /// Frees the networks of a search that is over, unless the checkpoint needs them.
    pub fn end_search(&mut self) {
        if !self.has_checkpoint {
            self.networks.clear();
        }
    }

    /// Saves a last time, after the last network.
    pub fn finish(&mut self) -> Result<()> {
        if let Some((_, contents)) = &mut self.file {
            contents.finished = true;
        }
        self.save()
    }

    pub fn save(&mut self) -> Result<()> {
        if let Some((path, contents)) = &self.file {
            let contents = CheckpointContents {
                networks: self.networks.clone(),
                ..contents.clone()
            };
            save(path, &Versioned::V1(contents))?;
            self.saved = Some(Instant::now());
        }
        Ok(())
    }
}

impl CheckpointContents {
    fn new(fingerprint: &Fingerprint) -> Result<Self> {
        let recipes = fingerprint.recipes;
        Ok(Self {
            settings: recipes[0].to_stored(),
            columns: fingerprint.columns.clone(),
            data: (fingerprint.digest)()?,
            finished: false,
            networks: BTreeMap::new(),
            preparation: fingerprint.preparation,
            other_recipes: recipes[1..].iter().map(Settings::to_stored).collect(),
        })
    }

    fn load(path: &Path) -> Result<Self> {
        match load(path)? {
            Versioned::V1(contents) => Ok(contents),
            Versioned::Newer => Err(error!(
                Unsupported,
                "the checkpoint needs a newer release of Sinew"
            )
            .in_file(path)),
        }
    }

    /// Only an empty file, or the checkpoint of a training that has no epochs to lose, may be replaced.
    fn check_may_replace(&self, path: &Path) -> Result<()> {
        let has_contents = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() > 0);
        if !has_contents {
            return Ok(());
        }
        let refusal = |what: &str| {
            error!(
                Input,
                "the file {what}, and would be lost; choose another name, or delete it"
            )
            .in_option("checkpoint")
        };
        let earlier = Self::load(path).map_err(|error| match error.kind() {
            ErrorKind::Io | ErrorKind::OutOfMemory => error,
            _ => refusal("is no checkpoint that this release can read").with_source(error),
        })?;
        if earlier.finished || earlier.networks.is_empty() {
            return Ok(());
        }
        // Data that was prepared by other rules has another digest, so only resuming can tell if it is the same.
        if self.preparation == earlier.preparation && self.check_continues(&earlier).is_err() {
            return Err(refusal("holds another training, unfinished"));
        }
        let purpose = "to go on with it, or delete the file to start again";
        let remedy = Remedy::set("resume").to(true).purpose(purpose);
        Err(error!(Input, "the file holds an unfinished training").with_remedy(remedy))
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
        let now = self.options()?;
        let before = earlier.options()?;
        for ((option, now), (_, before)) in now.iter().zip(&before) {
            // An option that differs among the recipes was not given.
            let [now, before] = [now, before].map(|values| common(values));
            if now == before {
                continue;
            }
            return Err(match before {
                OptionValue::Unset => {
                    error!(Input, "the checkpoint was made without it").in_option(option.name)
                }
                before => error!(Input, "the checkpoint was made with other options")
                    .with_remedy(Remedy::set(option.name).to(before).purpose("to resume")),
            });
        }
        let agree = now
            .iter()
            .zip(&before)
            .all(|(now, before)| now.1 == before.1);
        ensure!(agree, Input, "the checkpoint was made with other recipes");
        Ok(())
    }

    /// Each option that may not change, with its value in each recipe.
    fn options(&self) -> Result<Vec<(Declaration, Vec<OptionValue>)>> {
        let first = Settings::from_stored(self.settings.clone())?
            .values()
            .into_iter();
        let mut options: Vec<_> = first.map(|(option, value)| (option, vec![value])).collect();
        for recipe in &self.other_recipes {
            let values = Settings::from_stored(recipe.clone())?.values();
            for ((_, all), (_, value)) in options.iter_mut().zip(values) {
                all.push(value);
            }
        }
        options.retain(|(option, _)| !MAY_CHANGE.contains(&option.name));
        Ok(options)
    }
}

/// The value that all recipes have, or none.
fn common(values: &[OptionValue]) -> &OptionValue {
    if values.iter().all(|value| *value == values[0]) {
        &values[0]
    } else {
        &OptionValue::Unset
    }
}
