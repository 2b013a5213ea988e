//! The tensors that a model learns or keeps.

use std::sync::atomic::{AtomicU64, Ordering};

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result, Rng, Shape};
use sinew_tensor::internal::{leaf, new_leaf_id, stored_gradient};
use sinew_tensor::{Combine, GradientId, Gradients, Tensor};

use crate::context::latest_pass;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Training {
    Trained,
    Frozen,
    Buffer,
}

/// Whether a parameter was made to share the gradients of another.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tie {
    None,
    Tied,
    /// A clone of a tied parameter. `Clone` sees one parameter at a time, so it cannot tie the copies to each other.
    Lost,
}

/// A tensor that belongs to a model, and keeps its identity as an optimiser changes it.
///
/// A layer reads it with [`Context::read`](crate::Context::read). A clone is a copy, which costs nothing until
/// one of the two changes. For tied weights see [`Module::tied`](crate::Module::tied).
///
/// ```
/// # use sinew_nn::{Context, Parameter};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let scale = Parameter::new(Tensor::new([1.0f32, 2.0])?)?;
/// let cx = Context::training(&mut Rng::new(0));
/// let grads = (cx.read(&scale) * 3)?.sum(..)?.backward()?;
/// assert_eq!(grads.get(&scale).unwrap().to_vec::<f32>()?, [3.0, 3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Debug)]
pub struct Parameter {
    /// Tracked unless this is a buffer.
    value: Tensor,
    id: GradientId,
    /// Counts changes, so that a gradient taken before one can be told from a fresh one.
    version: u64,
    training: Training,
    by_rows: bool,
    tie: Tie,
    /// The number of the latest pass that had begun when [`Parameter::value`] was last called.
    value_read_in: AtomicU64,
}

impl Clone for Parameter {
    fn clone(&self) -> Self {
        let tie = if self.tie == Tie::None {
            Tie::None
        } else {
            Tie::Lost
        };
        self.with_identity(new_leaf_id(), tie)
    }
}

impl Parameter {
    /// A trainable parameter that starts as these floats.
    pub fn new(value: Tensor) -> Result<Self> {
        Self::with_training(&value, Training::Trained)
    }

    /// A tensor of any type that is saved with the model but never trained, such as a running mean.
    pub fn buffer(value: Tensor) -> Result<Self> {
        Self::with_training(&value, Training::Buffer)
    }

    /// `f32` zeros.
    pub fn zeros(shape: impl Into<Shape>) -> Result<Self> {
        Self::new(Tensor::zeros(shape, DType::F32)?)
    }

    /// `f32` numbers drawn evenly between `-bound` and `bound`.
    pub fn uniform(shape: impl Into<Shape>, bound: f64, rng: &mut Rng) -> Result<Self> {
        Self::new(((Tensor::rand(shape, rng)? - 0.5)? * (2.0 * bound))?)
    }

    /// Glorot and Bengio's initialiser: uniform within `sqrt(6 / (a + b))`, for the last two sizes `a` and `b`.
    pub fn glorot(shape: impl Into<Shape>, rng: &mut Rng) -> Result<Self> {
        let shape = shape.into();
        let &[.., a, b] = shape.sizes()? else {
            bail!(Shape, "Glorot's initialiser needs two axes, not {shape}")
        };
        Self::uniform(shape, (6.0 / (a as f64 + b as f64)).sqrt(), rng)
    }

    /// PyTorch's default: uniform within `1 / sqrt(fan_in)`.
    pub(crate) fn for_inputs(
        shape: impl Into<Shape>,
        fan_in: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let bound = if fan_in == 0 {
            0.0
        } else {
            (fan_in as f64).sqrt().recip()
        };
        Self::uniform(shape, bound, rng)
    }

    fn with_training(value: &Tensor, training: Training) -> Result<Self> {
        let mut parameter = Self {
            value: value.detach(),
            id: new_leaf_id(),
            version: 0,
            training,
            by_rows: false,
            tie: Tie::None,
            value_read_in: AtomicU64::new(0),
        };
        parameter.replace(&concrete(value)?)?;
        Ok(parameter)
    }

    /// Sets whether an optimiser's step touches only the rows that were gathered from this table. The others
    /// then get no momentum and no weight decay in that step.
    #[must_use]
    pub fn with_row_updates(self, by_rows: bool) -> Self {
        Self { by_rows, ..self }
    }

    /// The present value, for looking at. No gradient flows through it, so a forward pass uses
    /// [`Context::read`](crate::Context::read): a parameter that training reads only this way is an error.
    pub fn value(&self) -> Tensor {
        self.value_read_in.store(latest_pass(), Ordering::Relaxed);
        self.detached()
    }

    /// Replaces the value by one of the same type and shape. Gradients taken before become stale.
    pub fn set(&mut self, value: &Tensor) -> Result<()> {
        self.check_fits(value)?;
        self.replace(&self.placed(value)?)
    }

    /// Whether it gets gradients and is changed by optimisers.
    pub fn is_trainable(&self) -> bool {
        self.training == Training::Trained
    }

    /// Freezes or thaws it. A buffer is never trainable.
    pub fn set_trainable(&mut self, trainable: bool) {
        if self.training != Training::Buffer {
            self.training = if trainable {
                Training::Trained
            } else {
                Training::Frozen
            };
        }
    }

    /// As [`Parameter::value`], for the library's own reads, which are no mistake.
    pub(crate) fn detached(&self) -> Tensor {
        self.value.detach()
    }

    /// Whether [`Parameter::value`] was called after the pass of this number began.
    pub(crate) fn is_read_by_value_since(&self, pass: u64) -> bool {
        self.value_read_in.load(Ordering::Relaxed) >= pass
    }

    /// A parameter that shares this one's gradients and updates.
    pub(crate) fn alias(&self) -> Self {
        self.with_identity(self.id, Tie::Tied)
    }

    /// A copy that is tied to nothing, on purpose.
    pub(crate) fn untied(&self) -> Self {
        self.with_identity(new_leaf_id(), Tie::None)
    }

    pub(crate) fn has_lost_tie(&self) -> bool {
        self.tie == Tie::Lost
    }

    fn with_identity(&self, id: GradientId, tie: Tie) -> Self {
        let value = match self.training {
            Training::Buffer => self.detached(),
            _ => leaf(&self.detached(), id, self.version).expect("the value is a leaf already"),
        };
        Self {
            value,
            id,
            tie,
            value_read_in: AtomicU64::new(0),
            ..*self
        }
    }

    /// `value`, stored on this parameter's device.
    pub(crate) fn placed(&self, value: &Tensor) -> Result<Tensor> {
        concrete(value)?.to_device(self.value.device())
    }

    pub(crate) fn id(&self) -> GradientId {
        self.id
    }

    pub(crate) fn is_updated_by_rows(&self) -> bool {
        self.by_rows
    }

    pub(crate) fn check_fits(&self, value: &Tensor) -> Result<()> {
        let dtype = self.value.dtype();
        let shape = self.value.shape();
        ensure!(
            value.shape() == shape,
            Shape,
            "the parameter is {shape}, not {}",
            value.shape()
        );
        ensure!(
            value.dtype() == dtype,
            DType,
            "the parameter holds {dtype}, not {}",
            value.dtype()
        );
        Ok(())
    }

    /// Its gradient, if it is trainable and has one; an error if that was taken at an earlier value.
    pub(crate) fn fresh_gradient<'a>(
        &self,
        gradients: &'a Gradients,
    ) -> Result<Option<&'a Tensor>> {
        let Some((gradient, version)) =
            stored_gradient(gradients, self.id).filter(|_| self.is_trainable())
        else {
            return Ok(None);
        };
        ensure!(
            version == self.version,
            Input,
            "the gradient is stale: it was taken before the last change"
        );
        Ok(Some(gradient))
    }

    /// Takes a stored value of any shape and float type.
    pub(crate) fn replace(&mut self, value: &Tensor) -> Result<()> {
        let version = self.version + 1;
        self.value = if self.training == Training::Buffer {
            value.detach()
        } else {
            leaf(value, self.id, version)?
        };
        self.version = version;
        Ok(())
    }

    /// Costs only `rows`, unless a snapshot shares the table.
    pub(crate) fn write_rows(&mut self, ids: &Tensor, rows: &Tensor) -> Result<()> {
        self.value = self.value.detach();
        let written = self.value.scatter_in_place(0, ids, rows, Combine::Replace);
        self.replace(&self.detached()).and(written)
    }
}

/// `value`, computed and cut off from whatever it came from.
pub(crate) fn concrete(value: &Tensor) -> Result<Tensor> {
    ensure!(
        !value.is_symbolic(),
        Input,
        "a parameter needs a value, not a symbolic tensor"
    );
    value.detach().store()
}

/// The tensor under which [`Gradients`] keeps this parameter's gradient.
impl AsRef<Tensor> for Parameter {
    fn as_ref(&self) -> &Tensor {
        &self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::values;

    #[test]
    fn glorot_fills_its_range_and_no_more() -> Result<()> {
        let drawn = values(&Parameter::glorot([4, 50, 100], &mut Rng::new(0))?.value());
        let (low, high) = drawn.iter().fold((0.0f64, 0.0f64), |(low, high), &x| {
            (low.min(x), high.max(x))
        });
        assert!((-0.200_001..-0.199).contains(&low) && (0.199..0.200_001).contains(&high));
        Ok(())
    }

    #[test]
    fn a_value_of_another_shape_or_type_is_refused() -> Result<()> {
        let mut parameter = Parameter::zeros([2])?;
        assert!(parameter.set(&Tensor::new([1.0f32])?).is_err());
        assert!(parameter.set(&Tensor::new([1.0f64, 2.0])?).is_err());
        assert_eq!(values(&parameter.value()), [0.0, 0.0]);
        Ok(())
    }
}
