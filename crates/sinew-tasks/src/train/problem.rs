//! One run's data: split, encoded, and served to the trainer.

use sinew_index::Loader;
use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::plan::Plan;
use super::trainer::{Batches, Trainable};
use super::{Experiment, Learner, recipes, sampling};
use crate::architectures::{Architecture, Sampling};
use crate::batches::{Batch, Inputs, KnownLabels, mean_log_degree};
use crate::examples::Examples;
use crate::generators::Generators;
use crate::matrix::gather;
use crate::models::{Blueprint, Network, spectral};
use crate::names::{Baseline, Level, Part};
use crate::objective::{Contest, ExampleOutcome, Labels, Problem, Split, edges, select};
use crate::options::Settings;
use crate::prepare::{
    Decision, Encoder, FeatureRows, Findings, FittingRows, HistoryCoding, Preparation, Schema,
    Target, id_codes,
};
use crate::report::trees::{self, TreeInputs};
use crate::report::{Importance, MapPoint, baselines, importance, map};
use crate::trained::GraphModel;

/// What all recipes of one run share.
pub struct RunData<'a> {
    pub plan: &'a Plan<'a>,
    pub seed: u64,
    pub target: Target,
    /// Of every node or graph; empty for links.
    pub truth: Vec<f64>,
    pub split: Split,
    fitting_rows: FittingRows,
    encoder: Encoder,
    features: Option<FeatureRows>,
    warnings: Vec<String>,
}

impl<'a> RunData<'a> {
    pub fn new(plan: &'a Plan, seed: u64) -> Result<Self> {
        let Plan { data, columns, .. } = plan;
        let settings = plan.settings();
        let objective = settings.level.objective();
        let mut warnings = plan.warnings.clone();
        let mut target = plan.target.clone();
        let truth = target.truth(&columns.labels)?;

        let labels = Labels {
            target: &target,
            truth: &truth,
            split: columns.split,
            preparation: plan.preparation,
        };
        let split = objective.split(
            data,
            &labels,
            &mut Generators::new(seed).split,
            &mut warnings,
        )?;
        split.check(&target, &mut warnings)?;
        target.fit_scales(&split.train().truth);
        target.find_rarer_classes(&split.train().truth);
        if plan.preparation < Preparation::V3 {
            // An older checkpoint ends in the model that it would have ended in, which predicts the likelier class.
            target.change_decisions(|_, decision| decision.map(Decision::untunable));
        }

        let fitting_rows = objective.fitting_rows(data, &split, plan.preparation)?;
        let encoder = Schema::fit_nodes(data, columns, &fitting_rows, plan.preparation)?;
        let mut findings = Findings::default();
        let features = encoder.encode_nodes(data, &mut findings)?;
        warnings.extend(findings.warnings);
        Ok(Self {
            plan,
            seed,
            target,
            truth,
            split,
            fitting_rows,
            encoder,
            features,
            warnings,
        })
    }
}

impl Experiment for RunData<'_> {
    type Model = GraphModel;
    type Learner<'a>
        = Problem<'a>
    where
        Self: 'a;

    fn edgeless_recipes(&self) -> Vec<Settings> {
        recipes::without_edges(&self.plan.recipes, self.encoder.width() > 0)
    }

    fn learner<'a>(&'a self, settings: &'a Settings, has_edges: bool) -> Result<Problem<'a>> {
        let visible = match has_edges {
            true => self.split.visible_edges.as_deref(),
            false => Some(&[][..]),
        };
        Problem::new(self, settings, visible)
    }

    fn model(&self, problem: &Problem, target: Target, network: Network) -> Result<GraphModel> {
        GraphModel::new(problem, target, &self.plan.columns, network)
    }
}

impl<'a> Problem<'a> {
    /// Only the edges `visible` carry messages. `None` is all edges.
    pub fn new(run: &'a RunData, settings: &'a Settings, visible: Option<&[u32]>) -> Result<Self> {
        let RunData {
            plan,
            target,
            split,
            ..
        } = run;
        let data = plan.data;
        let mut warnings = run.warnings.clone();
        warnings.extend(biased_sampling(settings));
        let mut schema = Schema::fit(
            run.encoder.clone(),
            data,
            &plan.columns,
            settings,
            &run.fitting_rows,
            plan.preparation,
            &mut warnings,
        )?;
        if plan.preparation >= Preparation::V3 {
            schema.mean_log_degree = Some(mean_log_degree(data, &run.fitting_rows.nodes, visible)?);
        }
        if plan.preparation >= Preparation::V3 && settings.level == Level::Node {
            schema.log_priors = log_priors(target, split.train());
        }
        if settings.neighbour_labels {
            schema.label_means = KnownLabels::means(target, split.train());
        }
        // Without edges, a network would learn from the codes who goes with whom, which is the structure.
        let needs_codes =
            matches!(target, Target::Links) && run.features.is_none() && visible != Some(&[]);
        if plan.preparation >= Preparation::V3 && needs_codes {
            schema.code_width = id_codes::width(data);
        }
        if matches!(target, Target::Items) {
            schema.add_items(data, &run.fitting_rows.edges)?;
        }
        if settings.level == Level::Edge {
            let history = HistoryCoding::fit(data, target, split.train())?;
            schema.add_labelled_edges(data, &plan.columns, &run.fitting_rows, history)?;
        }
        if schema.time.is_some() && settings.level != Level::Link {
            // The mean would be that of the whole graph, with its future.
            schema.mean_log_degree = Some(0.0);
        }
        let blueprint = Blueprint {
            settings,
            schema: &schema,
            target,
        };
        blueprint.check_size()?;
        let mut findings = Findings::default();
        let encoded = schema.encode_beside(run.features.clone(), data, settings, &mut findings)?;
        warnings.extend(findings.warnings);
        let mut inputs = Inputs::new(data, &encoded, visible, settings)?;
        inputs.labels = KnownLabels::new(data, target, &schema.label_means, split.train())?;
        inputs.add_history(&schema, split.train())?;
        Ok(Self {
            settings,
            seed: run.seed,
            schema,
            target,
            truth: &run.truth,
            split,
            encoded,
            inputs,
            warnings,
        })
    }
}

/// Some examples, and all that was drawn for them.
pub struct TrainingBatch {
    examples: Examples,
    batch: Batch,
    /// For recommendations.
    contest: Option<Contest>,
    /// For labelled edges, the time up to which each sees the labels of others.
    cutoffs: Vec<f64>,
}

/// With one step an epoch, a network would spend its first epochs on learning that a class is rare.
fn log_priors(target: &Target, train: &Examples) -> Vec<f32> {
    // Each class counts once more, which keeps one that training lacks finite.
    let mut counts = vec![1.0f64; target.classes().len()];
    for &class in &train.truth {
        if let Some(count) = counts.get_mut(class as usize) {
            *count += 1.0;
        }
    }
    let total: f64 = counts.iter().sum();
    counts
        .iter()
        .map(|count| (count / total).ln() as f32)
        .collect()
}

fn biased_sampling(settings: &Settings) -> Option<String> {
    let architecture = settings.architecture;
    let in_training_alone = settings.samples() && !settings.sampling;
    (in_training_alone && architecture.spec().sampling == Sampling::Biased).then(|| {
        let others = Architecture::names_where(|spec| spec.sampling == Sampling::Sound);
        format!(
            "{architecture} sums all neighbours when it predicts, but only a sample in training; these models suit sampling better: {others}"
        )
    })
}

impl Learner for Problem<'_> {
    fn settings(&self) -> &Settings {
        self.settings
    }

    fn seed(&self) -> u64 {
        self.seed
    }

    fn target(&self) -> &Target {
        self.target
    }

    fn split(&self) -> &Split {
        self.split
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn outcomes(
        &self,
        network: &Network,
        target: &Target,
        examples: &Examples,
    ) -> Result<Vec<ExampleOutcome>> {
        self.predictor(network, &self.inputs)
            .outcomes(target, examples)
    }

    fn training_sample(&self) -> Option<Examples> {
        self.split.sample_of_training_pairs()
    }

    fn simple_baselines(&self, part: Part) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
        baselines::simple(self, part)
    }

    fn tree_inputs(&self) -> Result<Option<Box<dyn TreeInputs + '_>>> {
        trees::inputs(self)
    }

    fn map(&self, network: &Network, rng: &mut Rng) -> Result<Vec<MapPoint>> {
        let predictor = self.predictor(network, &self.inputs);
        map::map(predictor, self.truth_of_only_label(), rng)
    }

    fn importances(&self, network: &Network, rng: &mut Rng) -> Result<Vec<Importance>> {
        importance::importances(self, network, rng)
    }
}

impl Trainable for Problem<'_> {
    type Network = Network;
    type Batch = TrainingBatch;

    fn build(&self, rng: &mut Rng) -> Result<Network> {
        let blueprint = Blueprint {
            settings: self.settings,
            schema: &self.schema,
            target: self.target,
        };
        let mut network = blueprint.build(rng)?;
        let ranking = self.split.train().ranking.as_ref();
        if let Some((table, ranking)) = network.table.as_mut().zip(ranking)
            && !self.inputs.is_edgeless
        {
            let vectors = spectral::item_vectors(&ranking.relevant, self.settings.hidden, rng)?;
            let positions = ranking
                .sides
                .positions_of(self.inputs.data, &self.schema.items)?;
            table.add_to_rows(self.schema.nodes.width(), &gather(&vectors, positions)?)?;
        }
        Ok(network)
    }

    fn epoch(&self, rng: &mut Rng) -> Result<Batches<'_>> {
        let split = self.split;
        let Settings {
            level,
            sampling,
            batch_size,
            accumulate,
            ..
        } = *self.settings;
        let max_batches = sampling::max_batches_in_epoch(level, sampling, accumulate);
        if let Some(rounds) = &split.rounds {
            return Ok(Box::new(rounds.epoch(batch_size, rng)?.take(max_batches)));
        }
        let count = split.examples_in_epoch();
        // A batch of one row cannot be normalised, so a last one of that size joins the one before.
        let loader = Loader::new(0..count, batch_size.unwrap_or(count))?
            .shuffle(batch_size.is_some())
            .min_batch_size(2);
        let batches = loader.epoch(rng)?.take(max_batches);
        Ok(Box::new(
            batches.map(|positions| split.train().pick(&positions)),
        ))
    }

    fn prepare(&self, mut examples: Examples, cx: &mut Context) -> Result<TrainingBatch> {
        let mut fork = || cx.rng().expect("the context is for training").fork();
        let rng = &mut fork();
        self.split.add_negatives(&mut examples, rng)?;
        let seen = self.inputs.seen_by(&examples, self.settings)?;
        let inputs = seen.as_ref().unwrap_or(&self.inputs);
        let ranking = self.split.train().ranking.as_ref();
        let contest = ranking.map(|ranking| ranking.draw(&examples, rng));
        if let Some(labels) = &inputs.labels {
            examples = labels.spare_some(examples, rng);
        }
        let mut cutoffs = Vec::new();
        let mut ends = None;
        if let Some(history) = &inputs.history {
            let rng = &mut fork();
            cutoffs.extend(
                examples
                    .rows
                    .iter()
                    .map(|&edge| history.training_cutoff(edge, rng)),
            );
            ends = Some(history.ends(&examples.rows));
        }
        let contestants = contest.as_ref().map(|contest| &contest.nodes);
        let rows = contestants.or(ends.as_ref()).unwrap_or(&examples);
        let mut batch = inputs
            .batch_source(self.settings)
            .training(inputs, rows, rng)?;
        if let Some(labels) = &inputs.labels {
            labels.add_for_training(&mut batch, rows)?;
        }
        Ok(TrainingBatch {
            examples,
            batch,
            contest,
            cutoffs,
        })
    }

    fn loss(&self, network: &Network, batch: TrainingBatch, cx: &mut Context) -> Result<Tensor> {
        let TrainingBatch {
            examples,
            batch,
            contest,
            cutoffs,
        } = batch;
        let mut output = select(&batch, network.forward(&batch, cx)?.output)?;
        if let Some((ranking, contest)) = self.split.train().ranking.as_ref().zip(contest) {
            return ranking.loss(&examples, contest, &output);
        }
        if let Some(history) = &self.inputs.history {
            output = edges::head(
                network,
                &self.inputs,
                history,
                &examples.rows,
                &cutoffs,
                output,
                cx,
            )?;
        }
        self.target.loss(&output, &examples.truth)
    }

    fn validate(
        &self,
        network: &Network,
        check: impl Fn(&Tensor) -> Result<f64>,
    ) -> Result<(f64, f64)> {
        let Problem {
            settings,
            split,
            target,
            ..
        } = self;
        let valid = split.valid();
        let output = self.predictor(network, &self.inputs).outputs(Some(valid))?;
        let (outcomes, loss) = match valid.ranking.as_ref().zip(settings.top) {
            Some((ranking, top)) => ranking.of_vectors(&output, &valid.rows, top)?,
            None => {
                let loss = check(&target.loss(&output, &valid.truth)?)?;
                (target.outcomes(&output, &valid.truth)?, loss)
            }
        };
        let metric = target.measure(settings.metric, &outcomes)?;
        Ok((loss, metric.unwrap_or(f64::NAN)))
    }
}
