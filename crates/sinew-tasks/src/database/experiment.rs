//! One run on a database: its split, its inputs, and the steps of its training.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_table::internal::DatabaseExt;
use sinew_tensor::Tensor;

use super::history::History;
use super::items::{Catalogue, ItemCoding, by_time};
use super::layout::{Layout, Reader};
use super::model::{DatabaseModel, Memory, Parts};
use super::predictor::{DatabaseBlueprint, DatabaseNetwork, Predictor};
use super::tree_columns::SummaryColumns;
use super::{Study, importance, joins, leaks, screening};
use crate::examples::Examples;
use crate::generators::Generators;
use crate::names::{Baseline, Part};
use crate::objective::{ExampleOutcome, Split};
use crate::options::Settings;
use crate::prepare::Target;
use crate::report::trees::TreeInputs;
use crate::report::{Importance, MapPoint, Scores, map};
use crate::train::{Batches, Experiment, Learner, Trainable, recipes};

/// An epoch draws about as many examples as there are, but a validation should follow every few seconds.
const MIN_EPOCH: usize = 512;
const USUAL_EPOCH: usize = 4096;
const MAX_EPOCH: usize = 32_768;
/// The most validation examples that an epoch is judged on, and the most that give the model's training score.
const MAX_SCORED: usize = 10_000;
/// Lists are scored against all items, which costs far more.
const MAX_RANKED: usize = 2000;
/// The latest examples are the most like those to come. They are drawn e to this power times as often as the earliest.
const RECENCY: f64 = 2.0;

/// What all recipes of one run share.
pub struct DatabaseRun<'a> {
    study: &'a Study<'a>,
    seed: u64,
    target: Target,
    split: Split,
    /// By the number of layers, which is 0 without edges, and by whether earlier labels are read.
    layouts: BTreeMap<(usize, bool), Layout>,
    items: Option<ItemCoding>,
    /// For each training example, the sum of the chances with which it and all before it are drawn.
    chances: Vec<f64>,
    warnings: Vec<String>,
}

impl<'a> DatabaseRun<'a> {
    pub fn new(study: &'a Study<'a>, seed: u64) -> Result<Self> {
        let Study { data, labelled, .. } = study;
        let mut warnings = study.warnings.clone();
        let mut target = labelled.target.clone();
        let split = labelled.split(&mut Generators::new(seed).split, &mut warnings)?;
        split.check(&target, &mut warnings)?;
        let train = split.train();
        target.fit_scales(&train.truth);
        target.find_rarer_classes(&train.truth);

        let items = study
            .windows
            .and_then(|it| Some((it, it.events.item_table?)));
        let items = items.map(|(windows, table)| ItemCoding::fit(data, windows, table, train));
        let mut run = Self {
            study,
            seed,
            layouts: BTreeMap::new(),
            items: items.transpose()?,
            chances: chances(&train.times),
            target,
            split,
            warnings,
        };
        let shapes = study
            .recipes
            .iter()
            .flat_map(|it| [true, false].map(|has_edges| run.shape(it, has_edges)));
        for shape in Vec::from_iter(shapes) {
            run.add_layout(shape)?;
        }
        Ok(run)
    }

    /// The key of a recipe's layout. The labels of ready examples are known without the other tables.
    fn shape(&self, settings: &Settings, has_edges: bool) -> (usize, bool) {
        let has_labels = match self.study.history {
            History::None => false,
            History::Asked(_) => has_edges,
            History::Given(_) => true,
        };
        (
            usize::from(has_edges) * settings.layers,
            has_labels && settings.neighbour_labels,
        )
    }

    fn add_layout(&mut self, (layers, has_labels): (usize, bool)) -> Result<()> {
        if self.layouts.contains_key(&(layers, has_labels)) {
            return Ok(());
        }
        let Study { data, history, .. } = self.study;
        let joins = joins::plan(data.coding, self.study.labelled.entity, layers);
        let labels = has_labels.then_some((*history, &self.target));
        let target = Some(&self.target).filter(|_| self.items.is_none());
        let (layout, correlations) =
            screening::fit(joins, data, labels, self.split.train(), target);
        if let Some(target) = target.filter(|_| layers > 0) {
            let reader = Reader::new(&layout, data, history, &[]);
            for warning in leaks::warnings(&reader, &correlations, target, &self.split)? {
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
        }
        self.layouts.insert((layers, has_labels), layout);
        Ok(())
    }

    fn reader(&self, settings: &Settings, has_edges: bool, fanouts: &[usize]) -> Reader<'_> {
        let layout = &self.layouts[&self.shape(settings, has_edges)];
        Reader::new(layout, self.study.data, self.study.history, fanouts)
    }

    /// The examples of a part that are scored, if not all need be.
    fn sample(&self, part: Part) -> Examples {
        let most = if self.items.is_some() {
            MAX_RANKED
        } else {
            MAX_SCORED
        };
        self.split.part(part).evenly(most)
    }
}

/// `times` are sorted.
fn chances(times: &[f64]) -> Vec<f64> {
    let last = times[times.len() - 1];
    let length = (last - times[0]).max(1.0);
    let chances = times.iter().scan(0.0, |sum, time| {
        *sum += (RECENCY * (time - last) / length).exp();
        Some(*sum)
    });
    chances.collect()
}

impl Experiment for DatabaseRun<'_> {
    type Model = DatabaseModel;
    type Learner<'a>
        = DatabaseLearner<'a>
    where
        Self: 'a;

    fn edgeless_recipes(&self) -> Vec<Settings> {
        let mut edgeless = self.study.recipes.to_vec();
        for settings in &mut edgeless {
            settings.layers = 1;
            settings.fanouts.truncate(1);
        }
        recipes::distinct(edgeless)
    }

    fn learner<'a>(
        &'a self,
        settings: &'a Settings,
        has_edges: bool,
    ) -> Result<DatabaseLearner<'a>> {
        let items = self.items.as_ref().zip(self.study.windows);
        let catalogue = items.map(|(items, windows)| {
            Catalogue::new(items, self.study.data, windows, self.study.labelled.entity)
        });
        Ok(DatabaseLearner {
            run: self,
            settings,
            reader: self.reader(settings, has_edges, &settings.fanouts),
            catalogue: catalogue.transpose()?,
            valid: self.sample(Part::Valid),
        })
    }

    fn model(
        &self,
        learner: &DatabaseLearner,
        target: Target,
        network: DatabaseNetwork,
    ) -> Result<DatabaseModel> {
        let Study { data, labelled, .. } = self.study;
        let layout = learner.reader.layout.clone();
        let is_read = layout.labels.is_some();
        Ok(DatabaseModel {
            settings: learner.settings.clone(),
            target,
            network: Arc::new(network),
            memory: Arc::new(Memory {
                question: self.study.question.clone(),
                label: self.study.question.label_name(),
                schema: self.study.database.schema(),
                coding: data.coding.clone(),
                layout,
                items: self.items.clone(),
                labels: self
                    .study
                    .closed_labels
                    .iter()
                    .copied()
                    .filter(|_| is_read)
                    .collect(),
                parts: Parts::of(&self.split, data.tables[labelled.entity].table)?,
            }),
        })
    }
}

/// A run as one recipe reads it.
pub struct DatabaseLearner<'a> {
    run: &'a DatabaseRun<'a>,
    settings: &'a Settings,
    reader: Reader<'a>,
    catalogue: Option<Catalogue<'a>>,
    /// The examples that each epoch is judged on.
    valid: Examples,
}

impl DatabaseLearner<'_> {
    fn predictor<'b>(&'b self, network: &'b DatabaseNetwork) -> Predictor<'b> {
        Predictor {
            network,
            reader: &self.reader,
            catalogue: self.catalogue.as_ref(),
            settings: self.settings,
            ranks: self.run.study.database.ranks(),
        }
    }
}

impl Trainable for DatabaseLearner<'_> {
    type Network = DatabaseNetwork;
    type Batch = Examples;

    fn build(&self, rng: &mut Rng) -> Result<DatabaseNetwork> {
        let blueprint = DatabaseBlueprint {
            settings: self.settings,
            target: &self.run.target,
            layout: self.reader.layout,
            items: self.run.items.as_ref(),
        };
        blueprint.build(rng)
    }

    fn epoch(&self, rng: &mut Rng) -> Result<Batches<'_>> {
        let DatabaseRun { split, chances, .. } = self.run;
        let all = split.train().len();
        let count = all.clamp(MIN_EPOCH, (all / 16).clamp(USUAL_EPOCH, MAX_EPOCH));
        let draw = |_| {
            let point = rng.uniform() * chances[all - 1];
            chances.partition_point(|&sum| sum < point)
        };
        let mut positions = Vec::from_iter((0..count).map(draw));
        let batch_size = self.settings.batch_size.unwrap_or(count);
        let mut batches = Vec::new();
        if self.catalogue.is_some() {
            // Items are described at a time, so the examples of a step share theirs.
            positions.sort_unstable();
            for examples in by_time(&split.train().pick(positions)) {
                batches.extend(examples.chunks(batch_size));
            }
            rng.shuffle(&mut batches);
        } else {
            batches.extend(split.train().pick(positions).chunks(batch_size));
        }
        Ok(Box::new(batches.into_iter()))
    }

    /// Every rank has all tables, so there is nothing to wait for.
    fn prepare(&self, examples: Examples, _: &mut Context) -> Result<Examples> {
        Ok(examples)
    }

    fn loss(
        &self,
        network: &DatabaseNetwork,
        examples: Examples,
        cx: &mut Context,
    ) -> Result<Tensor> {
        if self.catalogue.is_some() {
            return self.predictor(network).ranking_loss(&examples, cx);
        }
        let pass = network.entity.forward(&self.reader.read(&examples), cx)?;
        self.run.target.loss(&pass.output, &examples.truth)
    }

    fn validate(
        &self,
        network: &DatabaseNetwork,
        check: impl Fn(&Tensor) -> Result<f64>,
    ) -> Result<(f64, f64)> {
        let target = &self.run.target;
        let predictor = self.predictor(network);
        let output = predictor.outputs(&self.valid)?;
        let (outcomes, loss) = match self.settings.top {
            Some(top) => predictor.ranking_outcomes(&self.valid, &output, top)?,
            None => {
                let loss = check(&target.loss(&output, &self.valid.truth)?)?;
                (target.outcomes(&output, &self.valid.truth)?, loss)
            }
        };
        let metric = target.measure(self.settings.metric, &outcomes)?;
        Ok((loss, metric.unwrap_or(f64::NAN)))
    }
}

impl Learner for DatabaseLearner<'_> {
    fn settings(&self) -> &Settings {
        self.settings
    }

    fn seed(&self) -> u64 {
        self.run.seed
    }

    fn target(&self) -> &Target {
        &self.run.target
    }

    fn split(&self) -> &Split {
        &self.run.split
    }

    fn warnings(&self) -> &[String] {
        &self.run.warnings
    }

    fn outcomes(
        &self,
        network: &DatabaseNetwork,
        target: &Target,
        examples: &Examples,
    ) -> Result<Vec<ExampleOutcome>> {
        self.predictor(network).outcomes(target, examples)
    }

    fn training_sample(&self) -> Option<Examples> {
        Some(self.run.sample(Part::Train))
    }

    fn training_scores(&self, network: &DatabaseNetwork, target: &Target) -> Result<Scores> {
        let train = self.run.split.train();
        let outcomes = self.outcomes(network, target, &self.run.sample(Part::Train))?;
        Ok(Scores {
            count: match self.catalogue {
                Some(_) => train.truth.iter().sum::<f64>() as usize,
                None => train.len(),
            },
            ..target.scores(&outcomes)?
        })
    }

    fn simple_baselines(&self, part: Part) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
        let Some((catalogue, top)) = self.catalogue.as_ref().zip(self.settings.top) else {
            return Ok(Vec::new());
        };
        let examples = self.run.split.part(part);
        let score = |baseline| {
            let outcomes =
                catalogue.untrained_outcomes(examples, top, baseline == Baseline::Popularity);
            Ok((baseline, outcomes?))
        };
        [Baseline::Constant, Baseline::Popularity]
            .into_iter()
            .map(score)
            .collect()
    }

    fn tree_inputs(&self) -> Result<Option<Box<dyn TreeInputs + '_>>> {
        let [own, all] =
            [false, true].map(|has_edges| self.run.reader(self.settings, has_edges, &[]));
        Ok(self
            .catalogue
            .is_none()
            .then(|| Box::new(SummaryColumns::new(own, all)) as _))
    }

    fn map(&self, network: &DatabaseNetwork, rng: &mut Rng) -> Result<Vec<MapPoint>> {
        let examples = self.valid.evenly(map::MAX_POINTS);
        let embeddings = self.predictor(network).embeddings(&examples)?;
        map::points(&embeddings, &examples, self.settings.task, rng)
    }

    fn importances(&self, network: &DatabaseNetwork, rng: &mut Rng) -> Result<Vec<Importance>> {
        importance::importances(self.predictor(network), &self.run.target, &self.valid, rng)
    }
}
