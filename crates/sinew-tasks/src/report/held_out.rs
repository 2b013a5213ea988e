//! How a predictor does on the examples that it was not trained on, and which baseline is the one to beat.

use sinew_storage::Result;

use super::Scores;
use super::verdict::Seeds;
use crate::names::{Baseline, Metric};
use crate::objective::ExampleOutcome;
use crate::prepare::Target;

/// The baselines that ignore the structure. Of equals, the first is the opponent.
pub const OPPONENTS: [Baseline; 4] = [
    Baseline::NoEdges,
    Baseline::Trees,
    Baseline::Popularity,
    Baseline::Constant,
];

pub struct HeldOut {
    /// With the thresholds that the validation examples gave this predictor.
    pub target: Target,
    pub valid: Scores,
    pub test: Scores,
    pub test_outcomes: Vec<ExampleOutcome>,
}

impl HeldOut {
    /// No threshold has been applied to the outcomes yet.
    pub fn new(
        target: &Target,
        valid: Vec<ExampleOutcome>,
        test: Vec<ExampleOutcome>,
    ) -> Result<Self> {
        let target = target.tuned(&valid);
        let test_outcomes = target.decide(test);
        Ok(Self {
            valid: target.scores(&target.decide(valid))?,
            test: target.scores(&test_outcomes)?,
            test_outcomes,
            target,
        })
    }

    /// The test outcomes, with the rarer of two classes second.
    pub fn oriented(&self) -> Vec<ExampleOutcome> {
        self.target.oriented(&self.test_outcomes)
    }
}

/// Those of one run.
#[derive(Default)]
pub struct Baselines {
    scored: Vec<(Baseline, HeldOut)>,
    /// The oriented test outcomes of the model from each seed, and then those of its opponent.
    pub reseeded: Vec<Seeds>,
}

impl Baselines {
    pub fn add(&mut self, baseline: Baseline, scored: HeldOut) {
        self.scored.push((baseline, scored));
    }

    pub fn get(&self, baseline: Baseline) -> Option<&HeldOut> {
        let mut all = self.scored.iter();
        all.find(|it| it.0 == baseline).map(|it| &it.1)
    }

    /// Of the baselines that ignore the structure, the best on validation over all runs.
    pub fn opponent(runs: &[&Self], metric: Metric) -> Option<Baseline> {
        let mut best: Option<(Baseline, f64)> = None;
        for baseline in OPPONENTS {
            let scored: Option<Vec<_>> = runs.iter().map(|run| run.get(baseline)).collect();
            let Some(scored) = scored else { continue };
            let values = scored.iter().filter_map(|it| it.valid.get(metric));
            let merit = metric.merit(values.sum());
            if best.is_none_or(|(_, best)| merit > best) {
                best = Some((baseline, merit));
            }
        }
        best.map(|(baseline, _)| baseline)
    }
}
