//! The baselines of one run, and how much the seed moves the model and its opponent.

use sinew_storage::{Result, Rng};

use super::problem::RunData;
use super::search::Found;
use super::{Generators, Problem, Training, recipes};
use crate::models::Network;
use crate::names::{Baseline, Part};
use crate::objective::ExampleOutcome;
use crate::report::trees::{TreeInputs, Trees, View};
use crate::report::{Baselines, HeldOut, Progress, baselines};

impl Training<'_> {
    /// `model` is the run's network, and `scored` how it does on the held-out examples.
    pub(super) fn baselines(
        &mut self,
        data: &RunData,
        problem: &Problem,
        model: &Found<Network>,
        scored: &HeldOut,
        run: usize,
    ) -> Result<Baselines> {
        let settings = problem.settings;
        let mut baselines = Baselines::default();
        if !settings.baselines || problem.split.test().len() == 0 {
            return Ok(baselines);
        }
        add_untrained(problem, &mut baselines)?;

        let tree_inputs = settings.level.objective().tree_inputs(problem)?;
        let rng = &mut Generators::new(problem.seed).trees;
        for baseline in [Baseline::Trees, Baseline::TreesWithNeighbours] {
            if let Some(scored) = trees(problem, tree_inputs.as_deref(), baseline, rng)? {
                baselines.add(baseline, scored);
            }
        }

        let no_edges = Some(Baseline::NoEdges);
        let recipes = recipes::without_edges(&data.plan.recipes, problem.schema.nodes.width() > 0);
        let (edgeless, found) = self.search(data, &recipes, Some(&[]), run, no_edges)?;
        baselines.add(Baseline::NoEdges, edgeless.held_out(&found.fitted.network)?);

        // Several runs show by themselves what the seed does.
        if settings.runs > 1 {
            return Ok(baselines);
        }
        let again = self.retrain(problem, model, run, None)?;
        let mut reseeded = Vec::from_iter(again.gain_over(scored, settings.metric)?);
        let opponent = Baselines::opponent(&[&baselines], settings.metric);
        let again = match opponent {
            Some(Baseline::NoEdges) => Some(self.retrain(&edgeless, &found, run, no_edges)?),
            Some(Baseline::Trees) => trees(problem, tree_inputs.as_deref(), Baseline::Trees, rng)?,
            _ => None,
        };
        if let Some((again, first)) = again.zip(opponent.and_then(|it| baselines.get(it))) {
            reseeded.extend(again.gain_over(first, settings.metric)?);
        }
        baselines.reseeded = reseeded;
        Ok(baselines)
    }

    /// Trains a network again from another seed, for as many epochs as it needed.
    fn retrain(
        &mut self,
        problem: &Problem,
        first: &Found<Network>,
        run: usize,
        baseline: Option<Baseline>,
    ) -> Result<HeldOut> {
        let trainer = self.trainer(Progress {
            baseline,
            recipe: first.position + 1,
            num_recipes: first.recipes.len(),
            is_retraining: true,
            ..Progress::at_start(problem.settings, &problem.warnings, run)
        });
        let rng = Generators::new(problem.seed).retraining;
        let fitted = trainer.fit(problem, rng, first.fitted.best.number)?;
        self.journal.end_search();
        problem.held_out(&fitted.network)
    }
}

impl Problem<'_> {
    pub(super) fn held_out(&self, network: &Network) -> Result<HeldOut> {
        let predictor = self.predictor(network, &self.inputs);
        self.score(|part| predictor.outcomes(self.target, self.split.part(part)))
    }

    /// Tunes a predictor's thresholds on the validation examples, and scores it.
    fn score(&self, predict: impl Fn(Part) -> Result<Vec<ExampleOutcome>>) -> Result<HeldOut> {
        HeldOut::new(self.target, predict(Part::Valid)?, predict(Part::Test)?)
    }
}

fn add_untrained(problem: &Problem, baselines: &mut Baselines) -> Result<()> {
    // A ranking has no commonest answer, so its objective says what a constant is.
    if problem.split.test().ranking.is_none() {
        let constant = |part| baselines::constant(problem.target, problem.split, part);
        baselines.add(Baseline::Constant, problem.score(constant)?);
    }
    let objective = problem.settings.level.objective();
    let on_valid = objective.simple_baselines(problem, Part::Valid)?;
    let on_test = objective.simple_baselines(problem, Part::Test)?;
    for ((baseline, valid), (_, test)) in on_valid.into_iter().zip(on_test) {
        baselines.add(baseline, HeldOut::new(problem.target, valid, test)?);
    }
    Ok(())
}

/// `None` if there are no columns for these trees.
fn trees(
    problem: &Problem,
    inputs: Option<&dyn TreeInputs>,
    baseline: Baseline,
    rng: &mut Rng,
) -> Result<Option<HeldOut>> {
    let Some(inputs) = inputs else {
        return Ok(None);
    };
    let view = View {
        inputs,
        sees_neighbours: baseline == Baseline::TreesWithNeighbours,
    };
    let trees = Trees::fit(view, problem.target, problem.split, rng)?;
    let score = |trees: Trees| problem.score(|part| trees.outcomes(problem.split.part(part)));
    trees.map(score).transpose()
}
