//! Evenly spaced positions along one axis.

use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};
use sinew_kernel::{Operation, Primitive, View};
use sinew_storage::internal::{ensure, fresh_dim};
use sinew_storage::{Dim, Result};
use smallvec::smallvec;

use super::gather::gradient_of_positions;
use super::{Movement, Rule, operands, splice};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient};
use crate::axes::{check_axis, resolve_axis};
use crate::backend::compute_output;
use crate::lazy::Rows;
use crate::tensor::Tensor;

/// Python's `x[start:end:step]`: negative bounds count from the end, and bounds are clamped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// The axis to cut.
    pub axis: usize,
    /// The first position.
    pub start: i64,
    /// The position at which to stop.
    pub end: i64,
    /// The distance between positions; not 0.
    pub step: i64,
}

impl Slice {
    /// The first position and the number of positions, on an axis of `size`.
    fn span(&self, size: usize) -> (usize, usize) {
        let size = size as i128;
        let step = i128::from(self.step);
        let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
        let place =
            |bound: i64| (i128::from(bound) + if bound < 0 { size } else { 0 }).clamp(low, high);
        let start = place(self.start);
        let end = place(self.end);
        let count = ((end - start) * step.signum())
            .max(0)
            .unsigned_abs()
            .div_ceil(step.unsigned_abs());
        (start.max(0) as usize, count as usize)
    }

    fn view(&self, x: &Tensor) -> Result<View> {
        let (start, count) = self.span(x.sizes()?[self.axis]);
        Ok(View::of(x.sizes()?).sliced(self.axis, start, count, self.step as isize))
    }
}

impl Rule for Slice {
    fn name(&self) -> &'static str {
        "Slice"
    }

    fn is_row_wise(&self) -> bool {
        self.axis > 0
    }

    fn movement(&self) -> Movement {
        Movement::Picks
    }

    fn is_identity_if_type_stays(&self) -> bool {
        self.step == 1
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        check_axis(self.axis, x.rank())?;
        ensure!(self.step != 0, Input, "the step is 0");
        let count = x.shape().dims()[self.axis]
            .size()
            .map_or_else(fresh_dim, |size| self.span(size).1.into());
        one_type(
            x.dtype(),
            splice(x.shape(), self.axis..self.axis + 1, &[count]),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        let Some(rows) = Rows::of(inputs, &types[0]).filter(|_| self.is_row_wise()) else {
            return Ok(None);
        };
        Ok(Some(smallvec![rows.apply(
            Operation::View(self.view(inputs[0])?.of_one_row()),
            inputs
        )?]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        if self.axis == 0 && self.step == 1 {
            let (start, count) = self.span(inputs[0].size(0)?);
            return one_array(inputs[0].array()?.rows(start..start + count));
        }
        compute_output(Primitive::Copy(self.view(inputs[0])?), inputs, &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let x = step.input(0);
        let axis = self.axis;
        let positions = match x.shape().dims()[axis]
            .size()
            .map(|size| (size, self.span(size)))
        {
            // Padding is row-wise, so the gradient of a message's columns stays fused.
            Some((size, (start, count)))
                if axis > 0 && self.step == 1 && g.shape().is_concrete() =>
            {
                let zeros = |len: usize| {
                    Tensor::zeros([], g.dtype())?.broadcast(splice(
                        g.shape(),
                        axis..axis + 1,
                        &[Dim::from(len)],
                    ))
                };
                let parts = [&zeros(start)?, g, &zeros(size - start - count)?];
                return Tensor::concat(&parts, axis as isize).map(Gradient::Dense);
            }
            Some((_, (start, count))) => Tensor::new(
                (0..count as i64)
                    .map(|k| start as i64 + k * self.step)
                    .collect::<Vec<_>>(),
            )?,
            None => apply_one(Self { axis: 0, ..*self }, &[&x.positions(axis)?])?,
        };
        gradient_of_positions(x, axis, &positions, g)
    }
}

impl Tensor {
    /// The positions `range` of `axis`. A range past the end is an error.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1, 2, 3], [4, 5, 6]])?;
    /// assert_eq!(x.slice(1, 1..)?.to_vec::<i32>()?, [2, 3, 5, 6]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn slice(&self, axis: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => Some(last.saturating_add(1)),
            Bound::Excluded(&end) => Some(end),
            Bound::Unbounded => None,
        };
        if let Some(size) = self.shape().dims()[resolve_axis(axis, self.rank())?].size() {
            let end = end.unwrap_or(size);
            ensure!(
                start <= end && end <= size,
                OutOfRange,
                "{start}..{end} is out of range: the size is {size}"
            );
        }
        let signed = |bound: usize| isize::try_from(bound).unwrap_or(isize::MAX);
        self.slice_step(axis, signed(start), end.map_or(isize::MAX, signed), 1)
    }

    /// Python's `x[start:end:step]` along `axis`: negative bounds count from the end, bounds past an end
    /// are clamped, and a negative step goes backward.
    pub fn slice_step(&self, axis: isize, start: isize, end: isize, step: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        apply_one(
            Slice {
                axis,
                start: start as i64,
                end: end as i64,
                step: step as i64,
            },
            &[self],
        )
    }
}
