//! A trained model, and its stored form.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_formats::{GraphData, ReadOptions};
use sinew_nn::Module;
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;
use sinew_tensor::Tensor;

use crate::encode::Feature;
use crate::inputs::{Inputs, Schema};
use crate::names::{Level, Part, Task};
use crate::network::{Blueprint, Network, Pass};
use crate::predictions::{Embeddings, Links, Predictions};
use crate::problem::{Problem, Seeds, outputs};
use crate::report::Evaluation;
use crate::roles::{Columns, Roles, column};
use crate::settings::{Flags, Settings};
use crate::split::{self, Examples};
use crate::target::Target;
use crate::{digest, links};

/// A trained network with all that it needs to read new data: column roles, scaling, vocabularies, classes and
/// direction. It finds columns by name, and works on graphs that it has never seen.
///
/// It is `Send + Sync`, and is saved and loaded like any other value. A file from one release loads in all later ones.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_io::{load, save};
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Model, Roles, TrainOptions, train};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("club.sinew");
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, _) = train(&club, &Roles::new(), &TrainOptions::new().epochs(5), |_| Continue(()))?;
/// save(&path, &model)?;
///
/// let model: Model = load(&path)?;
/// assert_eq!(model.predict(&club)?.num_rows(), 34);
/// assert_eq!(model.embed(&club)?.values().sizes()?, [34, 64]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    settings: Settings,
    schema: Schema,
    target: Target,
    source: Source,
    network: Network,
}

/// What is remembered of the training data, besides its features.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Source {
    label: Option<String>,
    split: Option<String>,
    id: String,
    ends: Option<[String; 2]>,
    /// That of the run, from which the split follows.
    seed: u64,
    structure: u64,
}

impl Model {
    pub(crate) fn new(problem: &Problem, columns: &Columns, network: Network) -> Self {
        let data = problem.inputs.data;
        let name = |column: &DataColumn| column.name().to_owned();
        let source = Source {
            label: columns.label.map(name),
            split: columns.split.map(name),
            id: name(data.node_ids()),
            ends: data.end_names().map(|names| names.map(str::to_owned)),
            seed: problem.seed,
            structure: digest::of_structure(data),
        };
        let settings = problem.settings.clone();
        let schema = problem.schema.clone();
        let target = problem.target.clone();
        Self {
            settings,
            schema,
            target,
            source,
            network,
        }
    }

    /// The options that it was trained with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The task.
    pub fn task(&self) -> Task {
        self.settings.task
    }

    /// What each prediction is about.
    pub fn level(&self) -> Level {
        self.settings.level
    }

    /// The name of the column that it predicts; `None` for links.
    pub fn label(&self) -> Option<&str> {
        self.source.label.as_deref()
    }

    /// The classes as they were written: in numeric order if they are numbers, else in that of their bytes.
    pub fn classes(&self) -> &[String] {
        self.target.classes()
    }

    /// The columns that it reads. If none is of nodes, it reads their degrees.
    pub fn features(&self) -> Vec<Feature> {
        self.schema
            .nodes
            .features(Level::Node)
            .chain(self.schema.edges.features(Level::Link))
            .collect()
    }

    /// Whether it reads directed graphs.
    pub fn is_directed(&self) -> bool {
        self.schema.directed
    }

    /// The name of the column of edge weights, if it reads one.
    pub fn weight(&self) -> Option<&str> {
        self.schema.weight.as_deref()
    }

    /// How many numbers it learnt.
    pub fn num_parameters(&self) -> usize {
        self.network.num_parameters()
    }

    /// Options that read new data as the training data was read: the direction, the weights, and the columns of ids
    /// wherever they now stand.
    pub fn read_options(&self) -> ReadOptions {
        let options = ReadOptions::new()
            .directed(self.schema.directed)
            .prefer_id(&self.source.id);
        let options = self
            .source
            .ends
            .iter()
            .fold(options, |options, [a, b]| options.prefer_ends(a, b));
        self.weight().into_iter().fold(options, ReadOptions::weight)
    }

    /// A prediction for each node or graph, in their order.
    ///
    /// # Errors
    /// If the model predicts links, a column is missing or holds a bad cell, or the graph's direction differs.
    pub fn predict(&self, data: &GraphData) -> Result<Predictions> {
        ensure!(
            self.level() != Level::Link,
            Input,
            "this model scores links; pass --pairs or --top"
        );
        let (pass, warnings) = self.infer(data)?;
        Predictions::new(self.ids(data), &self.target, &pass.output, warnings)
    }

    /// The last hidden layer of each node or graph. For links, the vectors whose dot products give the scores.
    ///
    /// # Errors
    /// If a column is missing or holds a bad cell, or the graph's direction differs.
    pub fn embed(&self, data: &GraphData) -> Result<Embeddings> {
        let (pass, warnings) = self.infer(data)?;
        Ok(Embeddings {
            ids: self.ids(data),
            values: pass.hidden.store()?,
            warnings,
        })
    }

    /// Runs the network once over all edges of `data`, after which pairs of nodes are cheap to score.
    ///
    /// # Errors
    /// If the model does not predict links, and as [`embed`](Self::embed).
    pub fn links(&self, data: &GraphData) -> Result<Links> {
        ensure!(
            self.level() == Level::Link,
            Input,
            "--pairs and --top need a model trained with --task link"
        );
        let (pass, warnings) = self.infer(data)?;
        Links::new(data, &pass.output, warnings)
    }

    /// Scores the model on the labelled rows of `data`, or on one part of them.
    ///
    /// Of `roles`, a label and a split replace the model's. Without a split column, parts are drawn as in training,
    /// so that the training data gives the report's scores again. Links are always split, and `None` is the test part.
    ///
    /// # Errors
    /// If no row has a label that the model knows, and as [`embed`](Self::embed).
    pub fn evaluate(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
    ) -> Result<Evaluation> {
        let mut warnings = Vec::new();
        let encoded = self.schema.encode(data, &self.settings, &mut warnings)?;
        let (examples, visible) = if self.level() == Level::Link {
            let is_plain = roles.label.is_none() && roles.split.is_none();
            ensure!(
                is_plain,
                Input,
                "this model scores links, and splits them itself; leave out --label and --split"
            );
            let split = links::split(data, &mut Seeds::new(self.source.seed).split)?;
            if digest::of_structure(data) != self.source.structure {
                let risk = "the score is too high if the model was trained on some of its edges";
                warnings.push(format!(
                    "this is not the training graph, so other edges are held out; {risk}"
                ));
            }
            (
                split.parts[part.unwrap_or(Part::Test) as usize].clone(),
                Some(split.visible),
            )
        } else {
            (self.labelled(data, roles, part, &mut warnings)?, None)
        };
        let inputs = Inputs::new(data, &encoded, visible.as_deref(), &self.settings)?;
        let output = outputs(&self.network, &inputs, self.level(), &examples)?;
        self.target
            .evaluation(&self.target.outcomes(&output, &examples.truth)?, warnings)
    }

    fn labelled(
        &self,
        data: &GraphData,
        roles: &Roles,
        part: Option<Part>,
        warnings: &mut Vec<String>,
    ) -> Result<Examples> {
        let name = roles.label.as_deref().or(self.label()).unwrap_or_default();
        let label = column(data, self.level(), name).map_err(|error| error.context("--label"))?;
        let truth = self.target.truth(label)?;
        let examples = if let Some(part) = part {
            let remembered = self.source.split.as_ref().filter(|_| roles.split.is_none());
            let column = remembered.map_or_else(
                || roles.find_split(data, self.level()),
                |name| {
                    column(data, self.level(), name)
                        .map(Some)
                        .map_err(|error| error.context("--split"))
                },
            )?;
            if column.is_none() && digest::of_structure(data) != self.source.structure {
                let risk = "rows that the model was trained on may be in any part";
                warnings.push(format!(
                    "this is not the training graph, so it is split anew; {risk}"
                ));
            }
            let rng = &mut Seeds::new(self.source.seed).split;
            split::split(&truth, &self.target, column, rng, warnings)?[part as usize].clone()
        } else {
            if digest::of_structure(data) == self.source.structure {
                warnings.push(
                    "this is the training graph, so any training rows in it flatter the score"
                        .into(),
                );
            }
            Examples::of_rows(split::labelled(&truth), &truth)
        };
        ensure!(
            examples.len() > 0,
            Input,
            "there is no row to score with a label in {name:?}"
        );
        let classes = self.classes().len() as f64;
        let mut unknown = examples
            .rows
            .iter()
            .filter(|&&row| classes > 0.0 && truth[row as usize] == classes);
        if let Some(&first) = unknown.next() {
            let count = 1 + unknown.count();
            let class = label.text(first as usize)?;
            ensure!(
                count < examples.len(),
                Input,
                "no label in {name:?} is a class of the model: they are such as {class:?}, and its own such as {:?}",
                self.classes()[0]
            );
            let rows = split::rows(count);
            warnings.push(format!(
                "{rows} of a class that the model does not know, such as {class:?}, counted as wrong"
            ));
        }
        Ok(examples)
    }

    fn infer(&self, data: &GraphData) -> Result<(Pass, Vec<String>)> {
        let mut warnings = Vec::new();
        let encoded = self.schema.encode(data, &self.settings, &mut warnings)?;
        let inputs = Inputs::new(data, &encoded, None, &self.settings)?;
        Ok((self.network.infer(&inputs, self.level(), None)?, warnings))
    }

    fn ids(&self, data: &GraphData) -> DataColumn {
        if self.level() == Level::Graph {
            data.graph_ids()
        } else {
            data.node_ids()
        }
        .clone()
    }
}

/// A later layout is a new variant, before `Newer`. So is any change in what `Blueprint::build` makes of the same
/// settings, or in the split that a seed gives: the file holds neither. The enums within only ever grow at their end.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Model")]
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
enum Stored {
    V1 {
        flags: Flags,
        schema: Schema,
        target: Target,
        source: Source,
        weights: BTreeMap<String, Tensor>,
    },
    #[serde(other)]
    Newer,
}

impl Stored {
    fn into_model(self) -> Result<Model> {
        let Self::V1 {
            flags,
            schema,
            target,
            source,
            weights,
        } = self
        else {
            bail!(Unsupported, "the model needs a newer release of Sinew");
        };
        let settings = Settings::from_flags(&flags)?;
        settings.check(&target)?;
        let agree = settings.task == target.task()
            && (settings.task == Task::Link) == (settings.level == Level::Link)
            && (settings.task != Task::Classify || target.classes().len() > 1);
        ensure!(agree, Format, "the task does not fit what is predicted");
        let blueprint = Blueprint {
            settings: &settings,
            schema: &schema,
            target: &target,
        };
        let held: usize = weights
            .values()
            .map(|tensor| tensor.sizes().map_or(0, |dims| dims.iter().product()))
            .sum();
        if held < blueprint.least_parameters() {
            return Err(error!(
                Format,
                "{held} weights are too few for the network that is described"
            ));
        }
        let mut network = blueprint.build(&mut Rng::new(0))?;
        network.load_weights(&weights)?;
        Ok(Model {
            settings,
            schema,
            target,
            source,
            network,
        })
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            settings,
            schema,
            target,
            source,
            network,
        } = self.clone();
        Stored::V1 {
            flags: settings.to_flags(),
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
        Stored::deserialize(deserializer)?
            .into_model()
            .map_err(serde::de::Error::custom)
    }
}
