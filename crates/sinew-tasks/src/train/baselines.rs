//! The baselines of one run, and how much the seed moves the model and its opponent.

use sinew_storage::{Result, Rng};

use super::{Experiment, FoundFor, Generators, Learner, Training};
use crate::names::{Baseline, Part};
use crate::prepare::Target;
use crate::report::trees::{TreeInputs, Trees, View};
use crate::report::{Baselines, HeldOut, Progress, baselines};

impl Training<'_> {
    /// `model` is the run's network, and `scored` how it does on the held-out examples.
    pub(super) fn baselines<L: Learner>(
        &mut self,
        data: &impl Experiment,
        learner: &L,
        model: &FoundFor<L>,
        scored: &HeldOut,
        run: usize,
    ) -> Result<Baselines> {
        let settings = learner.settings();
        let mut baselines = Baselines::default();
        if !settings.baselines || learner.split().test().len() == 0 {
            return Ok(baselines);
        }
        add_untrained(learner, &mut baselines)?;

        let tree_inputs = learner.tree_inputs()?;
        let rng = &mut Generators::new(learner.seed()).trees;
        for baseline in [Baseline::Trees, Baseline::TreesWithNeighbours] {
            if let Some(scored) = trees(learner, tree_inputs.as_deref(), baseline, rng)? {
                baselines.add(baseline, scored);
            }
        }

        let no_edges = Some(Baseline::NoEdges);
        let recipes = data.edgeless_recipes();
        let (edgeless, found) = self.search(data, &recipes, run, no_edges)?;
        baselines.add(Baseline::NoEdges, edgeless.held_out(&found.fitted.network)?);

        // Several runs show by themselves what the seed does.
        if settings.runs > 1 {
            return Ok(baselines);
        }
        let again = self.retrain(learner, model, run, None)?;
        let mut reseeded = vec![[scored, &again].map(HeldOut::oriented)];
        let opponent = Baselines::opponent(&[&baselines], settings.metric);
        let again = match opponent {
            Some(Baseline::NoEdges) => Some(self.retrain(&edgeless, &found, run, no_edges)?),
            Some(Baseline::Trees) => trees(learner, tree_inputs.as_deref(), Baseline::Trees, rng)?,
            _ => None,
        };
        if let Some((again, first)) = again.zip(opponent.and_then(|it| baselines.get(it))) {
            reseeded.push([first, &again].map(HeldOut::oriented));
        }
        baselines.reseeded = reseeded;
        Ok(baselines)
    }

    /// Trains a network again from another seed, for as many epochs as it needed.
    fn retrain<L: Learner>(
        &mut self,
        learner: &L,
        first: &FoundFor<L>,
        run: usize,
        baseline: Option<Baseline>,
    ) -> Result<HeldOut> {
        let trainer = self.trainer(Progress {
            baseline,
            recipe: first.position + 1,
            num_recipes: first.recipes.len(),
            is_retraining: true,
            ..Progress::at_start(learner.settings(), learner.warnings(), run)
        });
        let rng = Generators::new(learner.seed()).retraining;
        let fitted = trainer.fit(learner, rng, first.fitted.best.number)?;
        self.journal.end_search();
        learner.held_out(&fitted.network)
    }
}

fn add_untrained(learner: &impl Learner, baselines: &mut Baselines) -> Result<()> {
    let target = learner.target();
    // A ranking has no commonest answer, so its simple baselines say what a constant is.
    if !matches!(target, Target::Items) {
        let constant = |part| baselines::constant(target, learner.split(), part);
        baselines.add(Baseline::Constant, learner.score(constant)?);
    }
    let on_valid = learner.simple_baselines(Part::Valid)?;
    let on_test = learner.simple_baselines(Part::Test)?;
    for ((baseline, valid), (_, test)) in on_valid.into_iter().zip(on_test) {
        baselines.add(baseline, HeldOut::new(target, valid, test)?);
    }
    Ok(())
}

/// `None` if there are no columns for these trees.
fn trees(
    learner: &impl Learner,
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
    let trees = Trees::fit(view, learner.target(), learner.split(), rng)?;
    let score = |trees: Trees| learner.score(|part| trees.outcomes(learner.split().part(part)));
    trees.map(score).transpose()
}
