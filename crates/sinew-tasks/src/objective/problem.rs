//! What a network is trained and scored on.

use super::{Predictor, Split};
use crate::batches::Inputs;
use crate::models::Network;
use crate::names::Level;
use crate::options::Settings;
use crate::prepare::{Encoded, Schema, Target};

/// A run's data as one recipe reads it.
pub struct Problem<'a> {
    pub settings: &'a Settings,
    pub seed: u64,
    pub schema: Schema,
    pub target: &'a Target,
    /// Of every node or graph; empty for links.
    pub truth: &'a [f64],
    pub split: &'a Split,
    pub encoded: Encoded,
    pub inputs: Inputs<'a>,
    /// Those of the plan, of the run and of this recipe.
    pub warnings: Vec<String>,
}

impl Problem<'_> {
    /// A number for each node or graph; empty unless they have exactly one label.
    pub fn truth_of_only_label(&self) -> &[f64] {
        match self.target.num_labels() {
            1 if self.settings.level != Level::Edge => self.truth,
            _ => &[],
        }
    }

    pub fn predictor<'b>(&'b self, network: &'b Network, inputs: &'b Inputs) -> Predictor<'b> {
        Predictor {
            network,
            inputs,
            settings: self.settings,
        }
    }
}
