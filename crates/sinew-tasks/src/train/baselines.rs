//! The baselines of one run, and how much the seed moves the model and its opponent.

use sinew_storage::{Result, Rng};

use super::{Experiment, FoundFor, Learner, Training};
use crate::generators::Generators;
use crate::names::{Baseline, Part};
use crate::prepare::Target;
use crate::report::trees::{TreeInputs, Trees, View};
use crate::report::verdict::{self, Trial};
use crate::report::{Baselines, HeldOut, Progress, baselines};

/// Two seeds tell little of how far seeds differ. More are trained only while that alone leaves the verdict open.
const MAX_RETRAININGS: usize = 3;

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
        let Some(opponent) = Baselines::opponent(&[&baselines], settings.metric) else {
            return Ok(baselines);
        };
        let first = baselines.get(opponent).expect("the opponent is a baseline");
        let mut seeds = [scored, first].map(|it| vec![it.oriented()]);
        for retraining in 1..=MAX_RETRAININGS {
            seeds[0].push(
                self.retrain(learner, model, run, None, retraining)?
                    .oriented(),
            );
            let again = match opponent {
                Baseline::NoEdges => {
                    Some(self.retrain(&edgeless, &found, run, no_edges, retraining)?)
                }
                Baseline::Trees => trees(learner, tree_inputs.as_deref(), opponent, rng)?,
                _ => None,
            };
            seeds[1].extend(again.as_ref().map(HeldOut::oriented));
            let trial = Trial {
                examples: learner.split().test(),
                outcomes: [&seeds[0][0], &seeds[1][0]],
            };
            let gain = verdict::gain(settings.metric, &[trial], &seeds, rng)?;
            let goes_on = gain.is_some_and(|gain| gain.needs_more_seeds);
            if !self.ranks.broadcast(|| Ok(goes_on))? {
                break;
            }
        }
        baselines.reseeded = seeds.into();
        Ok(baselines)
    }

    /// Trains a network again from another seed, for as many epochs as it needed.
    fn retrain<L: Learner>(
        &mut self,
        learner: &L,
        first: &FoundFor<L>,
        run: usize,
        baseline: Option<Baseline>,
        retraining: usize,
    ) -> Result<HeldOut> {
        let trainer = self.trainer(Progress {
            baseline,
            recipe: first.position + 1,
            num_recipes: first.recipes.len(),
            retraining,
            ..Progress::at_start(learner.settings(), learner.warnings(), run)
        });
        let mut rng = Generators::new(learner.seed()).retraining;
        for _ in 1..retraining {
            rng = rng.fork();
        }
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
