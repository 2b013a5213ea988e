//! What a forward pass needs besides its inputs.

use std::sync::atomic::{AtomicU64, Ordering};

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{GradientId, Tensor};

use crate::features::Features;
use crate::module::Module;
use crate::parameter::Parameter;

/// How many contexts have been made. It is the clock that tells whether a parameter was read during a pass.
static PASSES: AtomicU64 = AtomicU64::new(0);

/// The number of the pass that began last. They count from 1.
pub(crate) fn latest_pass() -> u64 {
    PASSES.load(Ordering::Relaxed)
}

/// The mode of one forward pass, its random numbers, and the running statistics that it computed.
///
/// ```
/// # use sinew_nn::Context;
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let x = Tensor::full([100], 1.0f32)?;
/// let dropped = Context::training(&mut Rng::new(0)).dropout(&x, 0.5)?;
/// assert!(dropped.to_vec::<f32>()?.contains(&0.0));
/// assert_eq!(Context::inference().dropout(&x, 0.5)?.to_vec::<f32>()?, [1.0; 100]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Debug)]
pub struct Context {
    /// Present in training.
    rng: Option<Rng>,
    gradients: bool,
    updates: Vec<(GradientId, Tensor)>,
    pass: u64,
}

impl Context {
    fn begin(rng: Option<Rng>) -> Self {
        Self {
            gradients: rng.is_some(),
            rng,
            updates: Vec::new(),
            pass: PASSES.fetch_add(1, Ordering::Relaxed) + 1,
        }
    }

    /// Dropout is on, batch norms use the batch, and parameters get gradients. It forks `rng`.
    ///
    /// [`Optimizer::minimize`](crate::Optimizer::minimize) makes one for each step. To add up the gradients of
    /// several batches, run them all in one context, and hand it to [`Optimizer::step`](crate::Optimizer::step).
    pub fn training(rng: &mut Rng) -> Self {
        Self::begin(Some(rng.fork()))
    }

    /// Dropout is off, batch norms use their running statistics, and nothing is kept for gradients.
    pub fn inference() -> Self {
        Self::begin(None)
    }

    /// Sets whether parameters get gradients, whatever the mode.
    #[must_use]
    pub fn with_gradients(self, gradients: bool) -> Self {
        Self { gradients, ..self }
    }

    /// Whether this pass is in training mode.
    pub fn is_training(&self) -> bool {
        self.rng.is_some()
    }

    /// The generator of a pass in training mode.
    pub fn rng(&mut self) -> Option<&mut Rng> {
        self.rng.as_mut()
    }

    /// The value of `parameter` in this pass: tracked if the pass takes gradients and it is trainable.
    pub fn read(&self, parameter: &Parameter) -> Tensor {
        match self.updated(parameter) {
            Some(value) => value.clone(),
            None if self.gradients && parameter.is_trainable() => parameter.as_ref().clone(),
            None => parameter.detached(),
        }
    }

    /// In training, sets each element to 0 with probability `rate` and scales up the others. Sparse features
    /// stay sparse.
    pub fn dropout<F: Features + Clone>(&mut self, x: &F, rate: f64) -> Result<F> {
        ensure!(
            (0.0..=1.0).contains(&rate),
            Input,
            "the dropout rate {rate} is not between 0 and 1"
        );
        match &mut self.rng {
            Some(rng) if rate > 0.0 => x.dropped(rate, rng),
            _ => Ok(x.clone()),
        }
    }

    /// Gives `parameter` another value for the rest of this pass, and for good at the next
    /// [`Optimizer::step`](crate::Optimizer::step) or [`Context::commit`].
    ///
    /// Batch norm keeps its running statistics this way. Gradients flow into `value`, so it also lets a
    /// [`GradientCheck`](sinew_tensor::GradientCheck) vary a parameter.
    ///
    /// ```
    /// # use sinew_nn::{Context, Parameter};
    /// # use sinew_tensor::Tensor;
    /// let mut calls = Parameter::buffer(Tensor::scalar(0i64)?)?;
    /// let mut cx = Context::inference();
    /// cx.update(&calls, (cx.read(&calls) + 1)?)?;
    /// cx.commit(&mut calls)?;
    /// assert_eq!(calls.value().to_scalar::<i64>()?, 1);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn update(&mut self, parameter: &Parameter, value: Tensor) -> Result<()> {
        parameter.check_fits(&value)?;
        self.updates.retain(|(id, _)| *id != parameter.id());
        self.updates.push((parameter.id(), value));
        Ok(())
    }

    /// Writes this pass's updates into the parameters of `model` that they belong to. An optimiser's step does it
    /// too; call this to measure a batch norm's statistics again without training.
    pub fn commit(&self, model: &mut (impl Module + ?Sized)) -> Result<()> {
        self.write(model.parameters_mut())
    }

    fn write(&self, parameters: Vec<(String, &mut Parameter)>) -> Result<()> {
        let mut changes = Vec::new();
        for (name, parameter) in parameters {
            if let Some(value) = self
                .lasting_value(parameter)
                .map_err(|error| error.context(name))?
            {
                changes.push((value, parameter));
            }
        }
        changes
            .into_iter()
            .try_for_each(|(value, parameter)| parameter.replace(&value))
    }

    /// The update of `parameter`, if it has one, ready to be written.
    pub(crate) fn lasting_value(&self, parameter: &Parameter) -> Result<Option<Tensor>> {
        self.updated(parameter)
            .map(|value| {
                parameter
                    .check_fits(value)
                    .and_then(|()| parameter.placed(value))
            })
            .transpose()
    }

    /// Whether this pass takes gradients, and yet read the trainable `parameter` in the way that gives it none.
    pub(crate) fn was_bypassed_for(&self, parameter: &Parameter) -> bool {
        self.gradients && parameter.is_trainable() && parameter.is_read_by_value_since(self.pass)
    }

    fn updated(&self, parameter: &Parameter) -> Option<&Tensor> {
        self.updates
            .iter()
            .find(|(id, _)| *id == parameter.id())
            .map(|(_, value)| value)
    }

    /// `x` plus a bias that may be absent.
    pub(crate) fn add_bias(&self, x: Tensor, bias: Option<&Parameter>) -> Result<Tensor> {
        match bias {
            Some(bias) => x + self.read(bias),
            None => Ok(x),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trainable_parameters_in_a_pass_with_gradients_are_tracked() -> Result<()> {
        let mut parameter = Parameter::zeros([2])?;
        let training = Context::training(&mut Rng::new(0));
        assert!(training.read(&parameter).is_tracked());
        assert!(!Context::inference().read(&parameter).is_tracked());
        assert!(
            Context::inference()
                .with_gradients(true)
                .read(&parameter)
                .is_tracked()
        );
        parameter.set_trainable(false);
        assert!(!training.read(&parameter).is_tracked());
        Ok(())
    }

    #[test]
    fn a_bad_dropout_rate_is_refused_in_either_mode() -> Result<()> {
        assert!(
            Context::inference()
                .dropout(&Tensor::scalar(1.0f32)?, 1.5)
                .is_err()
        );
        assert!(
            Context::training(&mut Rng::new(0))
                .dropout(&Tensor::scalar(1.0f32)?, f64::NAN)
                .is_err()
        );
        Ok(())
    }
}
