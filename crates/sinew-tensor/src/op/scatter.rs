//! Writing at listed positions.

use std::mem;

use serde::{Deserialize, Serialize};
use sinew_kernel::{Primitive, Reduction};
use sinew_storage::internal::{Array, Dims, bail, ensure};
use sinew_storage::{DType, Result};
use smallvec::smallvec;

use super::gather::check_positions;
use super::{Op, Rule, all_may_equal, no_gradient, operands, same_dtype, splice};
use crate::apply::{Outputs, Type, apply_one, infer, one_array, one_type};
use crate::autograd::{self, Backward, Gradient, Reads};
use crate::axes::resolve_axis;
use crate::backend;
use crate::devices::{check_devices, pass_on_data};
use crate::tensor::{Tensor, from_array};

/// How [`Tensor::scatter`] joins a new value to the one in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Combine {
    /// The new value replaces it; of repeated indices, the last wins.
    Replace,
    /// They are added.
    Add,
    /// They are multiplied. This has no gradient.
    Multiply,
    /// The larger stays. The first of a tie gets the gradient, and the value in place comes first.
    Max,
    /// The smaller stays. Ties are settled as for [`Combine::Max`].
    Min,
}

/// Inputs: a tensor, indices, and values shaped as a gather by those indices would be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scatter {
    /// The axis that the indices address.
    pub axis: usize,
    /// What happens at each index.
    pub combine: Combine,
}

impl Combine {
    fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }
}

impl Scatter {
    /// The gradient of `input` under a maximum or minimum: all of it goes to the first value that attains each.
    fn gradient_of_extreme(&self, input: usize, step: &Backward) -> Result<Tensor> {
        let axis = self.axis as isize;
        let g = step.upstream()?;
        let ids = step.input(1);
        let extremes = step.output(0).unlinked();
        // NaN wins wherever it takes part, though it equals nothing.
        let attains = |x: &Tensor, extremes: &Tensor| x.eq(extremes)?.logical_or(x.ne(x));
        let target_wins = attains(step.input(0), &extremes)?;
        if input == 0 {
            return target_wins.select(g, 0);
        }
        let trailing = vec![1; g.rank() - self.axis - 1];
        let turns = ids
            .flatten(0)?
            .positions(0)?
            .reshape_like(ids)?
            .regroup(ids.rank()..ids.rank(), &trailing)?;
        let never = Tensor::scalar(i64::MAX)?;
        let claims =
            attains(step.input(2), &extremes.gather(axis, ids)?)?.select(&turns, &never)?;
        let first_turns =
            target_wins
                .select(-1, &never)?
                .scatter(axis, ids, &claims, Combine::Min)?;
        first_turns
            .gather(axis, ids)?
            .eq(turns)?
            .select(g.gather(axis, ids), 0)
    }

    /// Leaves `target` as it was if it fails.
    pub(crate) fn write(&self, target: &mut Array, ids: &Tensor, values: &Tensor) -> Result<()> {
        let reduction = match self.combine {
            Combine::Replace => None,
            Combine::Add => Some(Reduction::Sum),
            Combine::Multiply => Some(Reduction::Product),
            Combine::Max => Some(Reduction::Max),
            Combine::Min => Some(Reduction::Min),
        };
        let ids = ids.array()?;
        let values = values.array()?;
        let dtype = target.dtype();
        let dims = Dims::from_slice(target.dims());
        // The target moves in and out of the inputs, since a second handle to it would force a copy.
        let mut inputs = [mem::replace(target, ids.clone()), ids, values];
        let written = backend::compute(
            Primitive::Scatter {
                axis: self.axis,
                reduction,
            },
            &mut inputs,
            dtype,
            &dims,
        );
        let [old, ..] = inputs;
        *target = written.as_ref().unwrap_or(&old).clone();
        written.map(drop)
    }
}

impl Rule for Scatter {
    fn name(&self) -> &'static str {
        "Scatter"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, ids, values] = operands(inputs)?;
        check_positions(x, self.axis, ids)?;
        let needed = splice(x.shape(), self.axis..self.axis + 1, ids.shape().dims());
        let given = values.shape();
        ensure!(
            all_may_equal(needed.dims(), given.dims()),
            Shape,
            "the values are {given}, not {needed}"
        );
        let is_arithmetic = matches!(self.combine, Combine::Add | Combine::Multiply);
        ensure!(
            !is_arithmetic || x.dtype() != DType::Bool,
            DType,
            "{:?} is not defined for bool",
            self.combine
        );
        one_type(same_dtype(x, values)?, x.shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let mut target = inputs[0].array()?;
        self.write(&mut target, inputs[1], inputs[2])?;
        one_array(target)
    }

    fn saves(&self, _: usize) -> Reads {
        if self.combine.is_extreme() {
            Reads::INPUTS.and(Reads::OUTPUTS)
        } else {
            Reads::input(1)
        }
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let axis = self.axis as isize;
        let ids = step.input(1).clone();
        match (self.combine, input) {
            (Combine::Add, 0) => step.take_upstream(),
            (Combine::Add, _) => step.upstream()?.gather(axis, &ids),
            (Combine::Replace, 0) => {
                // Taking the gradient lets this write happen in place, so a chain of small writes stays linear.
                let mut g = step.take_upstream()?;
                g.scatter_in_place(axis, &ids, &step.input(2).zeros_like()?, Combine::Replace)
                    .map(|()| g)
            }
            (Combine::Replace, _) => {
                let g = step.upstream()?;
                let survivors = apply_one(Survivors { axis: self.axis }, &[g, &ids])?;
                let trailing = vec![1; g.rank() - self.axis - 1];
                survivors
                    .regroup(ids.rank()..ids.rank(), &trailing)?
                    .select(g.gather(axis, &ids), 0)
            }
            (Combine::Max | Combine::Min, _) => self.gradient_of_extreme(input, step),
            (Combine::Multiply, _) => bail!(Unsupported, "a scatter by Multiply has no gradient"),
        }
        .map(Gradient::Dense)
    }
}

/// True for each index that no later one repeats. Inputs: the tensor addressed, and the indices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survivors {
    /// The axis that the indices address.
    pub axis: usize,
}

impl Rule for Survivors {
    fn name(&self) -> &'static str {
        "Survivors"
    }

    fn reads_elements(&self, input: usize) -> bool {
        input > 0
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, ids] = operands(inputs)?;
        check_positions(x, self.axis, ids)?;
        one_type(DType::Bool, ids.shape())
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let ids = backend::positions(inputs[1], inputs[0].sizes()?[self.axis], DType::I64)?;
        let mut seen = foldhash::HashSet::default();
        let mut is_last: Vec<bool> = ids
            .data::<i64>()
            .iter()
            .rev()
            .map(|&id| seen.insert(id))
            .collect();
        is_last.reverse();
        one_array(Array::from_slice(&is_last, types[0].sizes()?)?)
    }

    no_gradient!();
}

impl Tensor {
    /// This tensor with `values` written at `indices` along `axis`, in their order: the inverse of
    /// [`Tensor::gather`].
    ///
    /// ```
    /// # use sinew_tensor::{Combine, Tensor};
    /// let x = Tensor::new([0, 0, 0])?;
    /// let at = Tensor::new([2, 2])?;
    /// assert_eq!(x.scatter(0, &at, &Tensor::new([3, 4])?, Combine::Add)?.to_vec::<i32>()?, [0, 0, 7]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn scatter(
        &self,
        axis: isize,
        indices: &Self,
        values: &Self,
        combine: Combine,
    ) -> Result<Self> {
        apply_one(
            Scatter {
                axis: resolve_axis(axis, self.rank())?,
                combine,
            },
            &[self, indices, values],
        )
    }

    /// Replaces this handle by the result of [`Tensor::scatter`]. If nothing else holds the elements, that
    /// costs only the values written. Clones are unchanged, and so is this tensor if the call fails.
    pub fn scatter_in_place(
        &mut self,
        axis: isize,
        indices: &Self,
        values: &Self,
        combine: Combine,
    ) -> Result<()> {
        let is_recorded = self.is_symbolic() || indices.is_symbolic() || values.is_symbolic();
        let gradient_reads_target =
            combine.is_extreme() && (self.is_tracked() || values.is_tracked());
        if is_recorded || gradient_reads_target {
            *self = self.scatter(axis, indices, values, combine)?;
            return Ok(());
        }
        let scatter = Scatter {
            axis: resolve_axis(axis, self.rank())?,
            combine,
        };
        let op = Op::from(scatter.clone());
        let in_context = |error: sinew_storage::Error| error.context(op.name());
        check_devices(&[self, indices, values]).map_err(in_context)?;
        infer(&op, &[self, indices, values]).map_err(in_context)?;
        let mut target = self.array()?;
        // This handle lets go of the elements, so that `target` may be their only owner and be written in place.
        self.data = self.meta().data;
        self.form = None;
        let written = scatter.write(&mut target, indices, values);
        self.data = from_array(target).data;
        written.map_err(in_context)?;
        let mut outputs = smallvec![self.unlinked()];
        pass_on_data(&[self, values], &mut outputs);
        autograd::extend_tape(op, &[self, indices, values], &mut outputs);
        *self = outputs.swap_remove(0);
        Ok(())
    }

    /// The inverse of [`Tensor::gather_elements`]; `values` has the shape of `indices`.
    pub fn scatter_elements(
        &self,
        axis: isize,
        indices: &Self,
        values: &Self,
        combine: Combine,
    ) -> Result<Self> {
        self.flatten(0)?
            .scatter(0, &self.flat_index(axis, indices)?, values, combine)?
            .reshape_like(self)
    }
}
