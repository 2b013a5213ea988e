//! One run's data: split, encoded, and served to the trainer.

use sinew_index::Loader;
use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::plan::Plan;
use super::trainer::{Steps, Trainable};
use crate::batches::Inputs;
use crate::models::{Blueprint, Network};
use crate::objective::{Examples, Labels, Predictor, Split, measure, select};
use crate::options::Settings;
use crate::prepare::{Encoded, Findings, Schema, Target};

/// The generators of one run. They are apart, so that no draw of one depends on how many another made.
pub struct Generators {
    pub split: Rng,
    pub training: Rng,
    pub report: Rng,
}

impl Generators {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        Self {
            split: rng.fork(),
            training: rng.fork(),
            report: rng.fork(),
        }
    }
}

pub struct Problem<'a> {
    pub settings: &'a Settings,
    pub seed: u64,
    pub schema: Schema,
    pub target: Target,
    /// Of every node or graph; empty for links.
    pub truth: Vec<f64>,
    pub split: Split,
    pub inputs: Inputs<'a>,
    /// Those of the plan, and of this run.
    pub warnings: Vec<String>,
    encoded: Encoded,
}

impl<'a> Problem<'a> {
    pub fn new(plan: &'a Plan, seed: u64) -> Result<Self> {
        let Plan {
            data,
            columns,
            settings,
            ..
        } = plan;
        let objective = settings.level.objective();
        let mut warnings = plan.warnings.clone();
        let mut target = plan.target.clone();
        let truth = target.truth(&columns.labels)?;

        let labels = Labels {
            target: &target,
            truth: &truth,
            split: columns.split,
        };
        let split = objective.split(
            data,
            &labels,
            &mut Generators::new(seed).split,
            &mut warnings,
        )?;
        split.check(&target, &mut warnings)?;
        target.fit_scales(&split.train().truth);

        let rows = objective.fitting_rows(data, &split, plan.preparation)?;
        let schema = Schema::fit(
            data,
            columns,
            settings,
            &rows,
            plan.preparation,
            &mut warnings,
        )?;
        let blueprint = Blueprint {
            settings,
            schema: &schema,
            target: &target,
        };
        blueprint.check_size()?;
        let mut findings = Findings::default();
        let encoded = schema.encode(data, settings, &mut findings)?;
        warnings.extend(findings.warnings);
        let inputs = Inputs::new(data, &encoded, split.visible_edges.as_deref(), settings)?;
        Ok(Self {
            settings,
            seed,
            schema,
            target,
            truth,
            split,
            inputs,
            warnings,
            encoded,
        })
    }

    /// A number for each node or graph; empty unless there is exactly one label.
    pub fn truth_of_only_label(&self) -> &[f64] {
        match self.target.num_labels() {
            1 => &self.truth,
            _ => &[],
        }
    }

    /// The inputs with every edge taken away.
    pub fn without_edges(&self) -> Result<Inputs<'a>> {
        Inputs::new(self.inputs.data, &self.encoded, Some(&[]), self.settings)
    }

    pub fn predictor<'b>(&'b self, network: &'b Network, inputs: &'b Inputs) -> Predictor<'b> {
        Predictor {
            network,
            inputs,
            settings: self.settings,
        }
    }
}

/// A problem with the inputs of one network: those of the model, or of a baseline.
pub struct Experiment<'a> {
    pub problem: &'a Problem<'a>,
    pub inputs: &'a Inputs<'a>,
}

impl Trainable for Experiment<'_> {
    type Network = Network;
    type Examples = Examples;

    fn build(&self, rng: &mut Rng) -> Result<Network> {
        let blueprint = Blueprint {
            settings: self.problem.settings,
            schema: &self.problem.schema,
            target: &self.problem.target,
        };
        blueprint.build(rng)
    }

    fn epoch(&self, rng: &mut Rng) -> Result<Steps<'_, Examples>> {
        let split = &self.problem.split;
        let count = split.examples_in_epoch();
        let batch_size = self.problem.settings.batch_size;
        // A batch of one row cannot be normalised, so a last one of that size joins the one before.
        let loader = Loader::new(0..count, batch_size.unwrap_or(count))?
            .shuffle(batch_size.is_some())
            .min_batch_size(2);
        Ok(Box::new(loader.epoch(rng)?.map(|positions| {
            (split.train().pick(&positions), positions.len())
        })))
    }

    fn loss(&self, network: &Network, mut examples: Examples, cx: &mut Context) -> Result<Tensor> {
        let Problem {
            settings,
            split,
            target,
            ..
        } = self.problem;
        let rng = &mut cx.rng().expect("the context is for training").fork();
        split.add_negatives(&mut examples, rng)?;
        let source = settings.level.objective().batch_source(settings);
        let batch = source.training(self.inputs, &examples, rng)?;
        let output = select(&batch, network.forward(&batch, cx)?.output)?;
        target.loss(&output, &examples.truth)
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
        } = self.problem;
        let valid = split.valid();
        let output = self
            .problem
            .predictor(network, self.inputs)
            .outputs(Some(valid))?;
        let loss = check(&target.loss(&output, &valid.truth)?)?;
        let metric = measure(settings.metric, &target.outcomes(&output, &valid.truth)?)?;
        Ok((loss, metric.unwrap_or(f64::NAN)))
    }
}
