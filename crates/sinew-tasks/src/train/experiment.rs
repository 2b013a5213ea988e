//! All that a training needs to know of its data, be it a graph or a database.

use sinew_storage::{Result, Rng};

use super::trainer::Trainable;
use crate::examples::Examples;
use crate::names::{Baseline, Part};
use crate::objective::{ExampleOutcome, Split};
use crate::options::Settings;
use crate::prepare::Target;
use crate::report::trees::TreeInputs;
use crate::report::{HeldOut, Importance, MapPoint, Scores};

/// The data of one run, split and prepared for all recipes.
pub trait Experiment {
    /// What the training makes.
    type Model;
    type Learner<'a>: Learner
    where
        Self: 'a;

    /// The settings that the network without edges tries.
    fn edgeless_recipes(&self) -> Vec<Settings>;

    /// The data as one recipe reads it, with its structure or without.
    fn learner<'a>(&'a self, settings: &'a Settings, has_edges: bool) -> Result<Self::Learner<'a>>;

    /// The trained model. `target` has the thresholds of this network.
    fn model<'a>(
        &'a self,
        learner: &Self::Learner<'a>,
        target: Target,
        network: <Self::Learner<'a> as Trainable>::Network,
    ) -> Result<Self::Model>;
}

/// One recipe on the data of one run: how it is scored, beside how it is trained.
pub trait Learner: Trainable {
    fn settings(&self) -> &Settings;

    /// That of the run.
    fn seed(&self) -> u64;

    fn target(&self) -> &Target;

    fn split(&self) -> &Split;

    fn warnings(&self) -> &[String];

    /// What the network predicts of each of `examples`, beside what is true.
    fn outcomes(
        &self,
        network: &Self::Network,
        target: &Target,
        examples: &Examples,
    ) -> Result<Vec<ExampleOutcome>>;

    /// The training examples that are scored in place of all, if those are too many.
    fn training_sample(&self) -> Option<Examples>;

    /// The predictors that need no training, with their outcomes on one part of the split.
    fn simple_baselines(&self, part: Part) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>>;

    /// What boosted trees see of the examples. Without it, no trees are fitted.
    fn tree_inputs(&self) -> Result<Option<Box<dyn TreeInputs + '_>>>;

    fn map(&self, network: &Self::Network, rng: &mut Rng) -> Result<Vec<MapPoint>>;

    fn importances(&self, network: &Self::Network, rng: &mut Rng) -> Result<Vec<Importance>>;

    fn held_out(&self, network: &Self::Network) -> Result<HeldOut> {
        self.score(|part| self.outcomes(network, self.target(), self.split().part(part)))
    }

    /// Tunes a predictor's thresholds on the validation examples, and scores it.
    fn score(&self, predict: impl Fn(Part) -> Result<Vec<ExampleOutcome>>) -> Result<HeldOut> {
        HeldOut::new(self.target(), predict(Part::Valid)?, predict(Part::Test)?)
    }

    fn training_scores(&self, network: &Self::Network, target: &Target) -> Result<Scores> {
        let sample = self.training_sample();
        let examples = sample.as_ref().unwrap_or(self.split().train());
        let mut scores = target.scores(&self.outcomes(network, target, examples)?)?;
        if sample.is_some() {
            scores.count = self.split().examples_in_epoch();
        }
        Ok(scores)
    }
}
