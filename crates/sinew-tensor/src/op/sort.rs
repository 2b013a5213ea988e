//! Putting elements in order.

use serde::{Deserialize, Serialize};
use sinew_kernel::Primitive;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use super::{Rule, no_gradient, operands, splice};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::axes::{check_axis, resolve_axis};
use crate::backend::compute_output;
use crate::tensor::Tensor;

/// The positions that sort its input stably. NaN is above every number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgSort {
    /// The axis to sort along.
    pub axis: usize,
    /// Whether the largest comes first.
    pub descending: bool,
    /// How many positions to give, if not all.
    pub count: Option<usize>,
}

impl Rule for ArgSort {
    fn name(&self) -> &'static str {
        self.count.map_or("ArgSort", |_| "TopK")
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        let axis = self.axis;
        check_axis(axis, x.rank())?;
        let size = x.shape().dims()[axis];
        if let Some((count, size)) = self.count.zip(size.size()) {
            ensure!(
                count <= size,
                OutOfRange,
                "axis {axis} of {} has fewer than {count} elements",
                x.shape()
            );
        }
        let count = self.count.map_or(size, Into::into);
        one_type(DType::I64, splice(x.shape(), axis..axis + 1, &[count]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let primitive = Primitive::ArgSort {
            axis: self.axis,
            descending: self.descending,
        };
        compute_output(primitive, inputs, &types[0])
    }

    no_gradient!();
}

impl Tensor {
    /// The `i64` positions that put the elements in ascending order along `axis`. Equal elements keep their order,
    /// and NaN counts as above every number.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([2.0, f32::NAN, 1.0, 2.0])?;
    /// assert_eq!(x.argsort(0)?.to_vec::<i64>()?, [2, 0, 3, 1]);
    /// assert_eq!(x.argsort_descending(0)?.to_vec::<i64>()?, [1, 0, 3, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn argsort(&self, axis: isize) -> Result<Self> {
        self.order(axis, false, None)
    }

    /// As [`Tensor::argsort`], with the largest first. Equal elements still keep their order.
    pub fn argsort_descending(&self, axis: isize) -> Result<Self> {
        self.order(axis, true, None)
    }

    /// The elements in the order of [`Tensor::argsort`], and the positions that they came from.
    pub fn sort(&self, axis: isize) -> Result<(Self, Self)> {
        self.with_elements(axis, self.argsort(axis)?)
    }

    /// The elements in the order of [`Tensor::argsort_descending`], and the positions that they came from.
    pub fn sort_descending(&self, axis: isize) -> Result<(Self, Self)> {
        self.with_elements(axis, self.argsort_descending(axis)?)
    }

    /// The first `k` of [`Tensor::sort_descending`], found without sorting the rest. A shorter axis is an error.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let (values, positions) = Tensor::new([5, 9, 1, 7])?.topk(2, 0)?;
    /// assert_eq!(values.to_vec::<i32>()?, [9, 7]);
    /// assert_eq!(positions.to_vec::<i64>()?, [1, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn topk(&self, k: usize, axis: isize) -> Result<(Self, Self)> {
        self.with_elements(axis, self.order(axis, true, Some(k))?)
    }

    fn order(&self, axis: isize, descending: bool, count: Option<usize>) -> Result<Self> {
        let op = ArgSort {
            axis: resolve_axis(axis, self.rank())?,
            descending,
            count,
        };
        apply_one(op, &[self])
    }

    fn with_elements(&self, axis: isize, positions: Self) -> Result<(Self, Self)> {
        Ok((self.gather_elements(axis, &positions)?, positions))
    }
}
