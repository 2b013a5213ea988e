//! Limiting the size of gradients.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::internal::{from_sparse_rows, sparse_rows};
use sinew_tensor::{Gradients, Tensor};

/// The Euclidean norm of all the gradients together.
pub fn gradient_norm(gradients: &Gradients) -> Result<f64> {
    norm(gradients.iter().map(|(_, gradient)| gradient))
}

/// The gradients, scaled down together if their [norm](gradient_norm) is above `limit`. A norm that is not
/// finite is an error. [`Optimizer::clip_norm`](crate::Optimizer::clip_norm) does this in every step.
///
/// ```
/// # use sinew_nn::clip_gradients;
/// # use sinew_tensor::Tensor;
/// let x = Tensor::new([1.0f32, 1.0])?.tracked()?;
/// let grads = (&x * Tensor::new([6.0f32, 8.0])?)?.sum(..)?.backward()?;
/// assert_eq!(clip_gradients(&grads, 5.0)?.get(&x).unwrap().to_vec::<f32>()?, [3.0, 4.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn clip_gradients(gradients: &Gradients, limit: f64) -> Result<Gradients> {
    match factor(gradient_norm(gradients)?, limit)? {
        1.0 => Ok(gradients.clone()),
        scale => gradients.map(|gradient| match sparse_rows(gradient)? {
            Some((ids, rows)) => from_sparse_rows(gradient, &ids, &(rows * scale)?),
            None => gradient * scale,
        }),
    }
}

pub(super) fn norm<'a>(gradients: impl Iterator<Item = &'a Tensor>) -> Result<f64> {
    let mut sum = 0.0;
    for gradient in gradients {
        // In `f64`, since the gradients that need clipping most are those whose squares overflow.
        let values =
            sparse_rows(gradient)?.map_or_else(|| gradient.clone(), |(_, rows)| rows).convert(DType::F64)?;
        sum += (&values * &values)?.sum(..)?.to_scalar::<f64>()?;
    }
    Ok(sum.sqrt())
}

pub(super) fn factor(norm: f64, limit: f64) -> Result<f64> {
    ensure!(limit > 0.0, Input, "the limit of a gradient's norm must be above 0, not {limit}");
    ensure!(norm.is_finite(), Input, "the gradients cannot be clipped: their norm is {norm}");
    Ok((limit / norm).min(1.0))
}
