//! The optimisers' settings and formulas.

use serde::{Deserialize, Deserializer, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::schedule::Schedule;
use crate::weights::strip_parts;

/// Stored by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Method {
    Sgd,
    Adam,
    AdamW,
    Adagrad,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename = "Settings")]
pub(super) struct Hyperparameters {
    method: Method,
    pub rate: f64,
    pub schedule: Schedule,
    pub weight_decay: f64,
    /// Exceptions to `weight_decay`, by name.
    pub decays: Vec<(String, f64)>,
    pub clip_norm: Option<f64>,
    pub momentum: Option<f64>,
    pub nesterov: bool,
    pub betas: Option<[f64; 2]>,
    pub epsilon: Option<f64>,
}

impl Hyperparameters {
    pub fn new(method: Method, rate: f64) -> Self {
        Self {
            method,
            rate,
            schedule: Schedule::constant(),
            weight_decay: 0.0,
            decays: Vec::new(),
            clip_norm: None,
            momentum: None,
            nesterov: false,
            betas: None,
            epsilon: None,
        }
    }

    pub fn deserialize_checked<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Self, D::Error> {
        let settings = Self::deserialize(deserializer)?;
        settings.check().map_err(serde::de::Error::custom)?;
        Ok(settings)
    }

    pub fn check(&self) -> Result<()> {
        let method = self.method;
        ensure!(
            self.momentum.is_none() || method == Method::Sgd,
            Input,
            "{method:?} has no momentum to set"
        );
        let is_adam = matches!(method, Method::Adam | Method::AdamW);
        ensure!(
            self.betas.is_none() || is_adam,
            Input,
            "{method:?} has no betas to set"
        );
        ensure!(
            self.epsilon.is_none() || method != Method::Sgd,
            Input,
            "{method:?} has no epsilon to set"
        );
        let decays = self
            .decays
            .iter()
            .map(|(_, decay)| *decay)
            .chain([self.weight_decay]);
        let others = [
            ("learning rate", self.rate),
            ("epsilon", self.epsilon.unwrap_or(0.0)),
        ];
        for (what, value) in decays.map(|decay| ("weight decay", decay)).chain(others) {
            ensure!(
                value.is_finite() && value >= 0.0,
                Input,
                "the {what} must be finite and at least 0, not {value}"
            );
        }
        for value in self.betas.into_iter().flatten().chain(self.momentum) {
            ensure!(
                (0.0..1.0).contains(&value),
                Input,
                "a momentum or beta is at least 0 and below 1, not {value}"
            );
        }
        self.schedule.check()
    }

    /// A misspelt name would otherwise change nothing, silently.
    pub fn check_names<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        for (prefix, _) in &self.decays {
            let is_used = names
                .clone()
                .any(|name| strip_parts(name, prefix).is_some());
            ensure!(
                is_used,
                NotFound,
                "a weight decay is set for {prefix:?}, which the model does not have"
            );
        }
        Ok(())
    }

    pub fn num_moments(&self) -> usize {
        match self.method {
            Method::Sgd => usize::from(self.momentum.is_some()),
            Method::Adam | Method::AdamW => 2,
            Method::Adagrad => 1,
        }
    }

    /// The weight decay of the parameter called `name`.
    pub fn decay_of(&self, name: &str) -> f64 {
        let exception = self
            .decays
            .iter()
            .rfind(|(prefix, _)| strip_parts(name, prefix).is_some());
        exception.map_or(self.weight_decay, |&(_, decay)| decay)
    }

    /// The value after the parameter's `step`th update, counted from 1. It moves `moments` along.
    pub fn update(
        &self,
        decay: f64,
        rate: f64,
        step: u64,
        mut value: Tensor,
        mut gradient: Tensor,
        moments: &mut [Tensor],
    ) -> Result<Tensor> {
        match decay {
            0.0 => {}
            decay if self.method == Method::AdamW => value = (value * (1.0 - rate * decay))?,
            decay => gradient = (gradient + &value * decay)?,
        }
        let movement = match (self.method, self.momentum) {
            (Method::Sgd, None) => gradient * rate,
            (Method::Sgd, Some(momentum)) => {
                moments[0] = (&moments[0] * momentum + &gradient)?;
                let direction = if self.nesterov {
                    (&moments[0] * momentum + &gradient)?
                } else {
                    moments[0].clone()
                };
                direction * rate
            }
            (Method::Adam | Method::AdamW, _) => {
                let [first, second] = self.betas.unwrap_or([0.9, 0.999]);
                moments[0] = ((&moments[0] * first)? + &gradient * (1.0 - first))?;
                moments[1] = ((&moments[1] * second)? + (&gradient * &gradient)? * (1.0 - second))?;
                // Both bias corrections are applied to the rate and to ε, which spares two passes over the tensor.
                let mean_correction = 1.0 - first.powf(step as f64);
                let root_correction = (1.0 - second.powf(step as f64)).sqrt();
                let divisor = moments[1].sqrt()? + self.epsilon.unwrap_or(1e-8) * root_correction;
                (&moments[0] / divisor)? * (rate * root_correction / mean_correction)
            }
            (Method::Adagrad, _) => {
                moments[0] = (&moments[0] + &gradient * &gradient)?;
                (gradient / (moments[0].sqrt()? + self.epsilon.unwrap_or(1e-10)))? * rate
            }
        };
        value - movement
    }
}
