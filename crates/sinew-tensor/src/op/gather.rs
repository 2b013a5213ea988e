//! Reading at listed positions.

use serde::{Deserialize, Serialize};
use sinew_kernel::Primitive;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use smallvec::smallvec;

use super::scatter::Combine;
use super::{Movement, Rule, no_gradient, operands, splice};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::axes::{check_axis, resolve_axis};
use crate::backend::compute_output;
use crate::lazy;
use crate::tensor::Tensor;

pub(super) fn check_positions(x: &Tensor, axis: usize, ids: &Tensor) -> Result<()> {
    ensure!(
        ids.dtype().is_integer(),
        DType,
        "indices are integers, not {}",
        ids.dtype()
    );
    check_axis(axis, x.rank())
}

/// Inputs: a tensor, and indices of any shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gather {
    /// The axis that the indices replace.
    pub axis: usize,
}

impl Rule for Gather {
    fn name(&self) -> &'static str {
        "Gather"
    }

    fn movement(&self) -> Movement {
        Movement::Picks
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, ids] = operands(inputs)?;
        check_positions(x, self.axis, ids)?;
        one_type(
            x.dtype(),
            splice(x.shape(), self.axis..self.axis + 1, ids.shape().dims()),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        if self.axis > 0 || inputs[1].rank() != 1 {
            return Ok(None);
        }
        Ok(lazy::lookup(inputs[0], inputs[1], &types[0])?.map(|rows| smallvec![rows]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Gather { axis: self.axis }, inputs, &types[0])
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::input(1)
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        gradient_of_positions(step.input(0), self.axis, step.input(1), step.upstream()?)
    }
}

/// The gradient of `x`, given that of its positions `ids` along `axis`.
pub(super) fn gradient_of_positions(
    x: &Tensor,
    axis: usize,
    ids: &Tensor,
    g: &Tensor,
) -> Result<Gradient> {
    if axis == 0 {
        return Gradient::of_rows(x, ids.flatten(0)?, g.regroup(0..ids.rank(), &[-1])?);
    }
    x.zeros_like()?
        .scatter(axis as isize, ids, g, Combine::Add)
        .map(Gradient::Dense)
}

/// Turns indices along one axis, one for each element, into positions in the flattened tensor.
/// Inputs: the tensor addressed, and the indices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlatIndex {
    /// The axis that the indices address.
    pub axis: usize,
}

impl Rule for FlatIndex {
    fn name(&self) -> &'static str {
        "FlatIndex"
    }

    fn reads_elements(&self, input: usize) -> bool {
        input > 0
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, ids] = operands(inputs)?;
        check_positions(x, self.axis, ids)?;
        let mut sizes = ids
            .shape()
            .dims()
            .iter()
            .zip(x.shape().dims())
            .map(|(a, b)| a.size().zip(b.size()))
            .enumerate();
        let fits =
            sizes.all(|(axis, pair)| axis == self.axis || pair.is_none_or(|(ids, x)| ids <= x));
        ensure!(
            ids.rank() == x.rank() && fits,
            Shape,
            "indices {} do not fit in {}",
            ids.shape(),
            x.shape()
        );
        one_type(DType::I64, ids.shape())
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let dims = inputs[0].sizes()?.to_vec();
        compute_output(
            Primitive::FlatIndex {
                axis: self.axis,
                dims,
            },
            &inputs[1..],
            &types[0],
        )
    }

    no_gradient!();
}

impl Tensor {
    /// The slices at `indices` along `axis`, whose place the indices' axes take. Negative indices count from
    /// the end. Along axis 0 the gradient costs only the rows that were read.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1, 2], [3, 4], [5, 6]])?;
    /// assert_eq!(x.gather(0, &Tensor::new([2, 0])?)?.to_vec::<i32>()?, [5, 6, 1, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn gather(&self, axis: isize, indices: &Self) -> Result<Self> {
        apply_one(
            Gather {
                axis: resolve_axis(axis, self.rank())?,
            },
            &[self, indices],
        )
    }

    /// One element for each index: along `axis` it is at the index, along other axes where the index is.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1, 2], [3, 4]])?;
    /// assert_eq!(x.gather_elements(1, &Tensor::new([[1], [0]])?)?.to_vec::<i32>()?, [2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn gather_elements(&self, axis: isize, indices: &Self) -> Result<Self> {
        self.flatten(0)?.gather(0, &self.flat_index(axis, indices)?)
    }

    pub(super) fn flat_index(&self, axis: isize, indices: &Self) -> Result<Self> {
        apply_one(
            FlatIndex {
                axis: resolve_axis(axis, self.rank())?,
            },
            &[self, indices],
        )
    }
}
