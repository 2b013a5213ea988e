//! The stored form of a trained model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_nn::Module;
use sinew_options::internal::StoredOptions;
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::{Model, Trained};
use crate::database::StoredDatabaseModel;
use crate::models::{Blueprint, check_enough_weights};
use crate::names::{Level, Task};
use crate::options::Settings;
use crate::prepare::{Decision, Schema, Target};
use crate::trained::{GraphModel, Source};

/// A later layout is a new variant, before `Newer`. So is any change in what `Blueprint::build` makes of the same
/// settings, or in the split that a seed gives: the file holds neither. The enums within only ever grow at their end.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Model")]
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
enum StoredModel {
    V1 {
        settings: StoredOptions,
        schema: Schema,
        target: Target,
        source: Source,
        weights: BTreeMap<String, Tensor>,
        /// That of each label. A model of the first release has none.
        #[serde(default)]
        decisions: Vec<Option<Decision>>,
    },
    Database(StoredDatabaseModel),
    #[serde(other)]
    Newer,
}

impl StoredModel {
    fn into_model(self) -> Result<Model> {
        if let Self::Database(stored) = self {
            return stored.into_model().map(Model::of_database);
        }
        let Self::V1 {
            settings,
            schema,
            mut target,
            source,
            weights,
            decisions,
        } = self
        else {
            bail!(Unsupported, "the model needs a newer release of Sinew");
        };
        let settings = Settings::from_stored(settings)?;
        target.change_decisions(|label, _| *decisions.get(label)?);
        ensure!(
            target.is_sound(),
            Format,
            "the task does not fit what is predicted"
        );
        settings.check(&target)?;
        let agree = settings.task == target.task()
            && (settings.task == Task::Link) == (settings.level == Level::Link)
            && schema.labelled_edges.is_some() == (settings.level == Level::Edge)
            && schema.items.is_empty() != matches!(target, Target::Items);
        ensure!(agree, Format, "the task does not fit what is predicted");
        let label_columns = usize::from(settings.neighbour_labels) * target.classes().len().max(1);
        ensure!(
            schema.label_means.len() == label_columns,
            Format,
            "the labels that are read do not fit what is predicted"
        );
        let blueprint = Blueprint {
            settings: &settings,
            schema: &schema,
            target: &target,
        };
        check_enough_weights(&weights, blueprint.min_parameters())?;
        let mut network = blueprint.build(&mut Rng::new(0))?;
        network.load_weights(&weights)?;
        Ok(Model::of_graph(GraphModel {
            settings,
            schema,
            target,
            source,
            network: Arc::new(network),
        }))
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let GraphModel {
            settings,
            schema,
            target,
            source,
            network,
        } = match &self.0 {
            Trained::Graph(model) => GraphModel::clone(model),
            Trained::Database(model) => {
                return StoredModel::Database(model.to_stored()).serialize(serializer);
            }
        };
        StoredModel::V1 {
            settings: settings.to_stored(),
            decisions: target.each().map(Target::decision).collect(),
            schema,
            target,
            source,
            weights: network.weights(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredModel::deserialize(deserializer)?
            .into_model()
            .map_err(serde::de::Error::custom)
    }
}
