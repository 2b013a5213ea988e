//! A model that was trained on a database, and its stored form.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_nn::Module;
use sinew_options::internal::StoredOptions;
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_table::{DatabaseSchema, DatabaseTable, Question};
use sinew_tensor::Tensor;

use super::coding::DatabaseCoding;
use super::history::ClosedLabel;
use super::items::ItemCoding;
use super::layout::Layout;
use super::predictor::{DatabaseBlueprint, DatabaseNetwork};
use super::{id_keys, recipes};
use crate::models::check_enough_weights;
use crate::names::Part;
use crate::objective::Split;
use crate::options::Settings;
use crate::prepare::{Decision, Feature, Target};

/// A [`Model`](crate::Model) of a database. Its methods are documented there.
#[derive(Clone, Debug)]
pub struct DatabaseModel {
    pub settings: Settings,
    pub target: Target,
    pub network: Arc<DatabaseNetwork>,
    pub(super) memory: Arc<Memory>,
}

/// All that a model knows about its data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub question: Question,
    pub label: String,
    /// With it, new data is read without guessing anything anew.
    pub schema: DatabaseSchema,
    pub coding: DatabaseCoding,
    pub layout: Layout,
    pub items: Option<ItemCoding>,
    /// Those of ready examples, if it reads earlier labels.
    pub labels: Vec<ClosedLabel>,
    pub parts: Parts,
}

/// Which examples were in each part of the split, so that they can be told in data that has grown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Parts {
    /// The times of the first and the last example of each.
    ByTime([(i64, i64); 3]),
    /// The sorted digests of the ids in each.
    ById([Vec<u64>; 3]),
}

impl Parts {
    pub fn of(split: &Split, entity: &DatabaseTable) -> Result<Self> {
        let [train, valid, test] = split.parts.each_ref().map(|part| &part.times);
        let is_in_order = train.last() <= valid.first() && valid.last() <= test.first();
        if is_in_order && train.first() < valid.last() {
            return Ok(Self::ByTime(split.parts.each_ref().map(|part| {
                let time = |time: Option<&f64>| time.map_or(i64::MAX, |&time| time as i64);
                (time(part.times.first()), time(part.times.last()))
            })));
        }
        let keys = id_keys(entity)?;
        Ok(Self::ById(split.parts.each_ref().map(|part| {
            let mut keys = Vec::from_iter(part.rows.iter().map(|&row| keys[row as usize]));
            keys.sort_unstable();
            keys
        })))
    }

    /// Whether the entity with this key, at this time, belongs to a part. All later examples are for testing.
    pub fn holds(&self, part: Part, key: u64, time: i64) -> bool {
        match (self, part) {
            (Self::ByTime([train, ..]), Part::Train) => time <= train.1,
            (Self::ByTime([_, valid, _]), Part::Valid) => (valid.0..=valid.1).contains(&time),
            (Self::ByTime([_, _, test]), Part::Test) => time >= test.0,
            (Self::ById(parts), _) => parts[part as usize].binary_search(&key).is_ok(),
        }
    }
}

impl DatabaseModel {
    pub fn question(&self) -> &Question {
        &self.memory.question
    }

    pub fn label(&self) -> &str {
        &self.memory.label
    }

    pub fn schema(&self) -> &DatabaseSchema {
        &self.memory.schema
    }

    /// The columns that reach the network: the entity's own, and then the most promising.
    pub fn features(&self) -> Vec<Feature> {
        let Memory {
            coding,
            layout,
            items,
            ..
        } = &*self.memory;
        let layouts = [layout]
            .into_iter()
            .chain(items.iter().map(|it| &it.layout));
        let read = Vec::from_iter(layouts.flat_map(|layout| layout.columns(coding)));
        let mut features = coding.features();
        features.retain(|feature| read.contains(&feature.name));
        features.sort_by_cached_key(|feature| read.iter().position(|it| *it == feature.name));
        features
    }

    pub fn num_parameters(&self) -> usize {
        self.network.num_parameters()
    }

    pub fn to_stored(&self) -> StoredDatabaseModel {
        StoredDatabaseModel {
            settings: self.settings.to_stored(),
            target: self.target.clone(),
            decision: self.target.decision(),
            memory: Memory::clone(&self.memory),
            weights: self.network.weights(),
        }
    }
}

/// Any change in what the walk or the network makes of these is a new variant of the stored model.
#[derive(Serialize, Deserialize)]
pub struct StoredDatabaseModel {
    settings: StoredOptions,
    target: Target,
    decision: Option<Decision>,
    memory: Memory,
    weights: BTreeMap<String, Tensor>,
}

impl StoredDatabaseModel {
    pub fn into_model(self) -> Result<DatabaseModel> {
        let Self {
            settings,
            mut target,
            decision,
            memory,
            weights,
        } = self;
        let settings = Settings::from_stored(settings)?;
        target.change_decisions(|_, _| decision);
        let Memory {
            coding,
            layout,
            items,
            ..
        } = &memory;
        let is_sound = target.is_sound()
            && target.num_labels() == 1
            && !matches!(target, Target::Links)
            && settings.task == target.task()
            && items.is_some() == matches!(target, Target::Items)
            && coding.is_sound()
            && layout.is_sound(coding)
            && items.iter().all(|items| items.layout.is_sound(coding));
        ensure!(
            is_sound,
            Format,
            "the parts of the model do not fit each other"
        );
        recipes::check(&settings, &target)?;
        let blueprint = DatabaseBlueprint {
            settings: &settings,
            target: &target,
            layout,
            items: items.as_ref(),
        };
        check_enough_weights(&weights, blueprint.min_parameters())?;
        let mut network = blueprint.build(&mut Rng::new(0))?;
        network.load_weights(&weights)?;
        Ok(DatabaseModel {
            settings,
            target,
            network: Arc::new(network),
            memory: Arc::new(memory),
        })
    }
}
