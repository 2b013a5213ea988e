//! Norms, padding and indicator matrices, composed of other operations.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use crate::axes::{Axes, resolve_axis};
use crate::devices::for_any_device;
use crate::operand::Operand;
use crate::tensor::Tensor;

impl Tensor {
    /// Each element times itself.
    pub fn square(&self) -> Result<Self> {
        self * self
    }

    /// The Euclidean length over `axes`. At a length of 0 its derivatives are 0, where those of a plain square
    /// root are NaN, so the distances of a graph with self-loops can be trained on.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([[3.0f32, 4.0], [0.0, 0.0]])?.norm(1)?.to_vec::<f32>()?, [5.0, 0.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn norm(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.length(axes.into(), Self::sum)
    }

    /// As [`Tensor::norm`], leaving each of `axes` with size 1.
    pub fn norm_keepdim(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.length(axes.into(), Self::sum_keepdim)
    }

    fn length(&self, axes: Axes, sum: fn(&Self, Axes) -> Result<Self>) -> Result<Self> {
        ensure!(
            self.dtype().is_float(),
            DType,
            "a norm needs floats, not {}",
            self.dtype()
        );
        self.at_full_precision(|x| sum(&x.square()?, axes)?.sqrt_flat_at_zero())
    }

    /// The square root, with derivatives of 0 at 0.
    pub(crate) fn sqrt_flat_at_zero(&self) -> Result<Self> {
        let is_zero = self.eq(0)?;
        is_zero.select(0, is_zero.select(1, self)?.sqrt())
    }

    /// This tensor with `before` slices of `value` ahead of it along `axis`, and `after` slices behind it.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([[1], [2]])?.pad(1, 0, 2, 9)?.to_vec::<i32>()?, [1, 9, 9, 2, 9, 9]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn pad(
        &self,
        axis: isize,
        before: usize,
        after: usize,
        value: impl Operand,
    ) -> Result<Self> {
        let position = resolve_axis(axis, self.rank())?;
        let value = value.into_tensor(self.dtype())?;
        // A sum over no slices costs nothing, and has this tensor's other sizes even if they are symbols.
        let one_slice = self
            .detach()
            .slice(axis, ..0)?
            .convert(DType::U8)?
            .sum_keepdim(axis)?;
        let padding = |count: usize| {
            let mut sizes = vec![1; self.rank()];
            sizes[position] = count;
            value
                .broadcast_like(&one_slice)?
                .broadcast_bidirectional(sizes)
        };
        Self::concat(&[&padding(before)?, self, &padding(after)?], axis)
    }

    /// These integers with a new last axis of size `classes`, which holds 1 at the integer and 0 elsewhere. A
    /// negative integer, which marks a missing label, gives all zeros; one of `classes` or more is an error.
    ///
    /// ```
    /// # use sinew_storage::DType;
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([1, -1])?.one_hot(2, DType::F32)?.to_vec::<f32>()?, [0.0, 1.0, 0.0, 0.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn one_hot(&self, classes: usize, dtype: DType) -> Result<Self> {
        ensure!(
            self.dtype().is_integer(),
            DType,
            "classes are integers, not {}",
            self.dtype()
        );
        let all = Self::arange(classes)?;
        // The gather is the check of the range, in a compiled function too.
        let checked = self.lt(0)?.select(-1, all.gather(0, &self.maximum(0)?))?;
        checked.unsqueeze(-1)?.eq(all)?.convert(dtype)
    }

    /// The identity matrix, `[size, size]`.
    pub fn eye(size: usize, dtype: DType) -> Result<Self> {
        Self::arange(size)?.one_hot(size, dtype).map(for_any_device)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grad;

    #[test]
    fn both_derivatives_of_a_norm_are_zero_at_zero() -> Result<()> {
        let x = Tensor::new([[0.0f64, 0.0], [0.0, 2.0]])?.tracked()?;
        let slope = grad(&x.norm_keepdim(1)?.sum(..)?, &[&x])?.remove(0);
        assert_eq!(slope.to_vec::<f64>()?, [0.0, 0.0, 0.0, 1.0]);
        assert_eq!(
            grad(&slope.sum(..)?, &[&x])?[0].to_vec::<f64>()?,
            [0.0, 0.0, 0.5, 0.0]
        );
        Ok(())
    }

    #[test]
    fn one_hot_names_a_class_out_of_range_and_takes_any_size() -> Result<()> {
        let error = Tensor::new([0u8, 7])?
            .one_hot(3, DType::F32)
            .unwrap_err()
            .to_string();
        assert!(error.contains("7 is out of range"), "{error}");
        assert_eq!(Tensor::eye(2, DType::I32)?.to_vec::<i32>()?, [1, 0, 0, 1]);
        assert_eq!(Tensor::eye(0, DType::F32)?.shape(), [0, 0]);
        assert!(
            Tensor::eye(1 << 40, DType::F32).is_err()
                && Tensor::eye(usize::MAX, DType::F32).is_err()
        );
        Ok(())
    }
}
