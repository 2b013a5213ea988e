//! Limiting the size of gradients.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::internal::{check_elements, sparse_rows};
use sinew_tensor::{Device, Gradients, Tensor};

/// The Euclidean norm of all the gradients together, which [`Optimizer::clip_norm`](crate::Optimizer::clip_norm)
/// limits. An embedding's gradient costs only the rows that were used.
///
/// ```
/// # use sinew_nn::gradient_norm;
/// # use sinew_tensor::Tensor;
/// let x = Tensor::new([1.0f32, 1.0])?.tracked()?;
/// assert_eq!(gradient_norm(&(x * Tensor::new([6.0f32, 8.0])?)?.sum(..)?.backward()?)?, 10.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn gradient_norm(gradients: &Gradients) -> Result<f64> {
    norm(gradients.iter().map(|(_, gradient)| gradient))
}

/// The elements of `gradient` that may not be 0.
fn values_of(gradient: &Tensor) -> Result<Tensor> {
    Ok(sparse_rows(gradient)?.map_or_else(|| gradient.clone(), |(_, rows)| rows))
}

fn norm<'a>(gradients: impl Iterator<Item = &'a Tensor>) -> Result<f64> {
    let mut sum = 0.0;
    for gradient in gradients {
        // In `f64`, since the gradients that need clipping most are those whose squares overflow.
        let values = values_of(gradient)?
            .to_device(Device::CPU)?
            .convert(DType::F64)?;
        sum += (&values * &values)?.sum(..)?.to_scalar::<f64>()?;
    }
    Ok(sum.sqrt())
}

fn check_norm(norm: f64) -> Result<()> {
    ensure!(
        norm.is_finite(),
        Input,
        "the gradients cannot be clipped: their norm is {norm}"
    );
    Ok(())
}

/// What the gradients of a step are multiplied by.
pub(super) enum Scale {
    Number(f64),
    /// A device does not wait to learn the factor, nor whether the gradients are finite.
    OnDevice {
        factor: Tensor,
        is_finite: Tensor,
    },
}

impl Scale {
    /// The scale that brings the norm of `gradients` down to `limit`.
    pub(super) fn clipping(gradients: &[&Tensor], limit: f64) -> Result<Self> {
        ensure!(
            limit > 0.0,
            Input,
            "the limit of a gradient's norm must be above 0, not {limit}"
        );
        if gradients.iter().all(|gradient| !gradient.device().is_cpu()) {
            return Self::on_device(gradients, limit);
        }
        let norm = norm(gradients.iter().copied())?;
        check_norm(norm)?;
        Ok(Self::Number((limit / norm).min(1.0)))
    }

    /// A GPU has no `f64`, so the squares are kept from overflowing by dividing by the largest element first.
    fn on_device(gradients: &[&Tensor], limit: f64) -> Result<Self> {
        let mut all = Vec::new();
        for gradient in gradients {
            let values = values_of(gradient)?;
            if !values.sizes()?.contains(&0) {
                all.push(values);
            }
        }
        let floor = Tensor::scalar(f32::MIN_POSITIVE)?;
        let largest = all.iter().try_fold(floor, |largest, values| {
            largest.maximum(values.abs()?.max(..))
        })?;
        let squares = all.iter().try_fold(Tensor::scalar(0f32)?, |sum, values| {
            sum + (values / &largest)?.square()?.sum(..)
        })?;
        let is_finite = largest.le(f32::MAX)?;
        check_elements(
            &largest,
            |_| is_finite.logical_not(),
            |largest| check_norm(largest.to_scalar::<f32>()?.into()),
        )?;
        let factor = (largest.full_like(limit)? / &largest)? / squares.sqrt();
        Ok(Self::OnDevice {
            factor: factor?.minimum(1)?,
            is_finite,
        })
    }

    pub(super) fn apply(&self, gradient: Tensor) -> Result<Tensor> {
        match self {
            Self::Number(1.0) => Ok(gradient),
            &Self::Number(factor) => gradient * factor,
            Self::OnDevice { factor, .. } => gradient * factor,
        }
    }

    /// `new`, unless it came from gradients that could not be clipped.
    pub(super) fn if_valid(&self, new: Tensor, old: &Tensor) -> Result<Tensor> {
        match self {
            Self::Number(_) => Ok(new),
            Self::OnDevice { is_finite, .. } => is_finite.select(new, old),
        }
    }
}
