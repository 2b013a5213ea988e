//! Limiting the size of gradients.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::internal::sparse_rows;
use sinew_tensor::{Gradients, Tensor};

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

pub(super) fn norm<'a>(gradients: impl Iterator<Item = &'a Tensor>) -> Result<f64> {
    let mut sum = 0.0;
    for gradient in gradients {
        // In `f64`, since the gradients that need clipping most are those whose squares overflow.
        let values = sparse_rows(gradient)?
            .map_or_else(|| gradient.clone(), |(_, rows)| rows)
            .convert(DType::F64)?;
        sum += (&values * &values)?.sum(..)?.to_scalar::<f64>()?;
    }
    Ok(sum.sqrt())
}

pub(super) fn factor(norm: f64, limit: f64) -> Result<f64> {
    ensure!(
        limit > 0.0,
        Input,
        "the limit of a gradient's norm must be above 0, not {limit}"
    );
    ensure!(
        norm.is_finite(),
        Input,
        "the gradients cannot be clipped: their norm is {norm}"
    );
    Ok((limit / norm).min(1.0))
}
