//! Shapes as values, and sizes that depend on values.

use serde::{Deserialize, Serialize};
use sinew_kernel::Primitive;
use sinew_storage::internal::{Array, Dims, ensure, error, fresh_dim};
use sinew_storage::{DType, Dim, Result, Shape};

use super::{Rule, no_gradient, operands, same_dtype};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient};
use crate::backend::compute_output;
use crate::tensor::Tensor;

/// No model comes near this rank, and a file must not make us allocate for whatever it claims.
const MAX_AXES: usize = 64;

/// The shape that the list `sizes` describes: `known()` if it has a value, else fresh symbols.
pub(super) fn sizes_given_by(
    sizes: &Tensor,
    known: impl FnOnce() -> Result<Shape>,
) -> Result<Shape> {
    let is_list = sizes.dtype().is_integer() && sizes.rank() == 1;
    ensure!(
        is_list,
        DType,
        "a shape is a list of integers, not {}",
        sizes.ty()
    );
    let rank = sizes.size(0)?;
    ensure!(
        rank <= MAX_AXES,
        Limit,
        "a shape has at most {MAX_AXES} axes, not {rank}"
    );
    if sizes.is_symbolic() {
        Ok((0..rank).map(|_| fresh_dim()).collect())
    } else {
        known()
    }
}

pub(super) fn read_sizes(sizes: &Tensor) -> Result<Dims> {
    let size = |&size: &i64| {
        usize::try_from(size).map_err(|_| error!(Shape, "the size {size} is negative"))
    };
    sizes
        .signed_integers()?
        .data::<i64>()
        .iter()
        .map(size)
        .collect()
}

/// The sizes of its input as a list of `i64`; of a topology, its counts of sources, destinations and edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShapeOf;

impl Rule for ShapeOf {
    fn name(&self) -> &'static str {
        "ShapeOf"
    }

    fn accepts(&self, _: usize, _: bool) -> bool {
        true
    }

    fn reads_elements(&self, _: usize) -> bool {
        false
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        one_type(DType::I64, [x.rank()])
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let sizes: Vec<i64> = inputs[0].sizes()?.iter().map(|&size| size as i64).collect();
        one_array(Array::from_slice(&sizes, &[sizes.len()])?)
    }

    no_gradient!();
}

/// Evenly spaced numbers. Inputs, all scalars: start, limit, step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range;

impl Rule for Range {
    fn name(&self) -> &'static str {
        "Range"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [start, ..] = operands::<3>(inputs)?;
        for input in inputs {
            let is_number = same_dtype(start, input)? != DType::Bool && input.rank() == 0;
            ensure!(
                is_number,
                Shape,
                "start, limit and step are single numbers, not {}",
                input.ty()
            );
        }
        one_type(start.dtype(), Shape::from_iter([fresh_dim()]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Range, inputs, &types[0])
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        Ok(match input {
            0 => Gradient::Dense(g.sum(..)?),
            1 => Gradient::Zero,
            _ => Gradient::Dense((g * g.positions(0)?.convert(g.dtype()))?.sum(..)?),
        })
    }
}

/// The coordinates of its input's elements that are not 0, as `[count, rank]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NonZero;

impl Rule for NonZero {
    fn name(&self) -> &'static str {
        "NonZero"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        one_type(
            DType::I64,
            Shape::from_iter([fresh_dim(), Dim::from(x.rank())]),
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::NonZero, inputs, &types[0])
    }

    no_gradient!();
}

impl Tensor {
    /// The `i64` numbers from 0 up to but not including `count`.
    pub fn arange(count: usize) -> Result<Self> {
        Self::scalar(i64::try_from(count).unwrap_or(i64::MAX))?.count_up()
    }

    /// The numbers from `start` in steps of `step`, stopping before `limit`. All three are scalars of one type.
    pub fn range(start: &Self, limit: &Self, step: &Self) -> Result<Self> {
        apply_one(Range, &[start, limit, step])
    }

    /// The sizes of the axes as a list of `i64`. In a function, they are those of each call.
    pub fn shape_tensor(&self) -> Result<Self> {
        match self.sizes() {
            Ok(sizes) => Self::new(sizes.iter().map(|&size| size as i64).collect::<Vec<_>>()),
            Err(_) => apply_one(ShapeOf, &[self]),
        }
    }

    /// The coordinates of the elements that are not 0, in row-major order: `i64 [count, rank]`.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let rows = Tensor::new([true, false, true])?.nonzero()?.flatten(0)?;
    /// assert_eq!(rows.to_vec::<i64>()?, [0, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn nonzero(&self) -> Result<Self> {
        apply_one(NonZero, &[self])
    }

    /// The size of `axis` as an `i64` scalar, which is symbolic only if that size is.
    pub(crate) fn size_tensor(&self, axis: usize) -> Result<Self> {
        match self.shape().dims()[axis].size() {
            Some(size) => Self::scalar(size as i64),
            None => self.shape_tensor()?.slice(0, axis..=axis)?.squeeze(0),
        }
    }

    /// 0, 1, 2 and so on, for each position along `axis`.
    pub(crate) fn positions(&self, axis: usize) -> Result<Self> {
        self.size_tensor(axis)?.count_up()
    }

    fn count_up(&self) -> Result<Self> {
        Self::range(&Self::scalar(0i64)?, self, &Self::scalar(1i64)?)
    }
}
