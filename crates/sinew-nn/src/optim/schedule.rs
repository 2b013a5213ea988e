//! Learning rates that change as training goes on.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;

/// A factor on the learning rate, by the number of steps that the optimiser has taken.
///
/// Lengths are in steps: for a schedule by epoch, multiply by the batches of an epoch.
///
/// ```
/// # use sinew_nn::Schedule;
/// let halving = Schedule::step(100, 0.5).warmup(4);
/// assert_eq!([0, 3, 103, 104].map(|steps| halving.factor(steps)), [0.25, 1.0, 1.0, 0.5]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Schedule")]
pub struct Schedule {
    curve: Curve,
    warmup: usize,
}

/// Stored by position: add new ones at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Curve {
    Constant,
    Step { every: usize, factor: f64 },
    Cosine { steps: usize, floor: f64 },
}

impl Schedule {
    /// Always 1.
    pub fn constant() -> Self {
        Self {
            curve: Curve::Constant,
            warmup: 0,
        }
    }

    /// Multiplies the rate by `factor` after `every` steps, again and again.
    pub fn step(every: usize, factor: f64) -> Self {
        Self {
            curve: Curve::Step { every, factor },
            warmup: 0,
        }
    }

    /// Falls from 1 to 0 along half a cosine in `steps` steps, and stays there.
    pub fn cosine(steps: usize) -> Self {
        Self::cosine_to(steps, 0.0)
    }

    /// As [`Schedule::cosine`], ending at the factor `floor`.
    pub fn cosine_to(steps: usize, floor: f64) -> Self {
        Self {
            curve: Curve::Cosine { steps, floor },
            warmup: 0,
        }
    }

    /// Puts `steps` steps in front, in which the factor rises evenly to 1.
    #[must_use]
    pub fn warmup(self, steps: usize) -> Self {
        Self {
            warmup: steps,
            ..self
        }
    }

    /// The factor once `steps` steps have been taken.
    pub fn factor(&self, steps: usize) -> f64 {
        let Some(done) = steps.checked_sub(self.warmup) else {
            return (steps + 1) as f64 / self.warmup as f64;
        };
        match self.curve {
            Curve::Constant => 1.0,
            Curve::Step { every, factor } => factor.powf((done / every.max(1)) as f64),
            Curve::Cosine { steps, floor } if done >= steps => floor,
            Curve::Cosine { steps, floor } => {
                floor + (1.0 - floor) * 0.5 * (1.0 + (PI * done as f64 / steps as f64).cos())
            }
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Curve::Step {
            every: length,
            factor,
        }
        | Curve::Cosine {
            steps: length,
            floor: factor,
        } = self.curve
        {
            ensure!(length > 0, Input, "a schedule must last at least one step");
            ensure!(
                factor.is_finite() && factor >= 0.0,
                Input,
                "a schedule cannot scale the rate by {factor}"
            );
        }
        Ok(())
    }
}
