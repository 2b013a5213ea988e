//! Reductions along axes.

use serde::{Deserialize, Serialize};
use sinew_kernel::{AxisReduction, Operation, Primitive, Reduction};
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Dim, Result, Shape};
use smallvec::smallvec;

use super::{Rule, no_gradient, operands, splice};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::axes::{Axes, check_axis, resolve_axis};
use crate::backend::{self, compute_output};
use crate::lazy::{self, RowReduction, Rows};
use crate::tensor::Tensor;

/// Reduces neighbouring axes, which stay with size 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reduce {
    /// How elements combine.
    pub reduction: Reduction,
    /// The axes to reduce; at least one.
    pub axes: std::ops::Range<usize>,
}

impl Reduce {
    /// This reduction on an array of `dims`.
    fn along(&self, dims: &[usize]) -> AxisReduction {
        AxisReduction {
            reduction: self.reduction,
            len: dims[self.axes.clone()].iter().product(),
            stride: dims[self.axes.end..].iter().product(),
        }
    }
}

fn check_reducible(reduction: Reduction, x: &Tensor, axes: &std::ops::Range<usize>) -> Result<()> {
    ensure!(!axes.is_empty(), Input, "the axes {axes:?} are none");
    check_axis(axes.end - 1, x.rank())?;
    if reduction.is_extreme() {
        let has_elements = x.shape().dims()[axes.clone()].iter().all(|&dim| dim != 0);
        ensure!(
            has_elements,
            Shape,
            "an empty axis of {} has no extreme",
            x.shape()
        );
    } else {
        ensure!(
            x.dtype() != DType::Bool,
            DType,
            "it is not defined for bool; convert the tensor first"
        );
    }
    Ok(())
}

impl Rule for Reduce {
    fn name(&self) -> &'static str {
        match self.reduction {
            Reduction::Sum => "ReduceSum",
            Reduction::Product => "ReduceProd",
            Reduction::Max => "ReduceMax",
            Reduction::Min => "ReduceMin",
        }
    }

    fn is_row_wise(&self) -> bool {
        self.axes.start > 0
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        check_reducible(self.reduction, x, &self.axes)?;
        let kept = |(axis, &dim)| {
            if self.axes.contains(&axis) {
                Dim::from(1)
            } else {
                dim
            }
        };
        one_type(
            x.dtype(),
            x.shape()
                .dims()
                .iter()
                .enumerate()
                .map(kept)
                .collect::<Shape>(),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        let Some(rows) = Rows::of(inputs, &types[0]).filter(|_| self.is_row_wise()) else {
            return Ok(None);
        };
        let along = self.along(inputs[0].sizes()?);
        Ok(Some(smallvec![
            rows.apply(Operation::Reduce(along), inputs)?
        ]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let x = inputs[0];
        let sums_lazy_rows =
            self.reduction == Reduction::Sum && self.axes.start == 0 && lazy::expr_of(x).is_some();
        let total = if sums_lazy_rows {
            RowReduction::total(x)?
        } else {
            None
        };
        let x = match total {
            Some(total) => total.run()?.reshaped(&[&[1], &x.sizes()?[1..]].concat()),
            None => x.array()?,
        };
        let reduce = Primitive::Reduce(self.along(x.dims()));
        one_array(backend::compute(
            reduce,
            &mut [x],
            types[0].dtype,
            types[0].sizes()?,
        )?)
    }

    fn saves(&self, _: usize) -> Reads {
        if self.reduction == Reduction::Sum {
            Reads::NOTHING
        } else {
            Reads::INPUTS
        }
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let x = step.input(0);
        let reduced = |reduction, x: &Tensor| {
            apply_one(
                Self {
                    reduction,
                    axes: self.axes.clone(),
                },
                &[x],
            )
        };
        match self.reduction {
            Reduction::Sum => g.broadcast_like(x),
            Reduction::Max | Reduction::Min => {
                apply_one(FirstExtreme(self.clone()), &[x])?.select(g, 0)
            }
            Reduction::Product => {
                // The product of the others, without dividing by a zero.
                let is_zero = x.eq(0)?;
                let factors = is_zero.select(1, x)?;
                let zeros = is_zero.convert(x.dtype())?;
                let other_zeros = (reduced(Reduction::Sum, &zeros) - zeros)?;
                other_zeros
                    .eq(0)?
                    .select(g * reduced(Reduction::Product, &factors) / &factors, 0)
            }
        }
        .map(Gradient::Dense)
    }
}

/// True at the first element that attains each maximum or minimum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstExtreme(pub Reduce);

fn check_has_extreme(Reduce { reduction, axes }: &Reduce, x: &Tensor) -> Result<()> {
    ensure!(
        reduction.is_extreme(),
        Input,
        "{reduction:?} picks no element"
    );
    check_reducible(*reduction, x, axes)
}

impl Rule for FirstExtreme {
    fn name(&self) -> &'static str {
        "FirstExtreme"
    }

    fn is_row_wise(&self) -> bool {
        self.0.is_row_wise()
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        check_has_extreme(&self.0, x)?;
        one_type(DType::Bool, x.shape())
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        let Some(rows) = Rows::of(inputs, &types[0]).filter(|_| self.is_row_wise()) else {
            return Ok(None);
        };
        let along = self.0.along(inputs[0].sizes()?);
        Ok(Some(smallvec![
            rows.apply(Operation::FirstExtreme(along), inputs)?
        ]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(
            Primitive::FirstExtreme(self.0.along(inputs[0].sizes()?)),
            inputs,
            &types[0],
        )
    }

    no_gradient!();
}

/// The position of the first maximum or minimum. The reduced axes are removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgExtreme(pub Reduce);

impl Rule for ArgExtreme {
    fn name(&self) -> &'static str {
        if self.0.reduction == Reduction::Max {
            "ArgMax"
        } else {
            "ArgMin"
        }
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        check_has_extreme(&self.0, x)?;
        one_type(DType::I64, splice(x.shape(), self.0.axes.clone(), &[]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(
            Primitive::ArgExtreme(self.0.along(inputs[0].sizes()?)),
            inputs,
            &types[0],
        )
    }

    no_gradient!();
}

macro_rules! methods {
    ($($(#[$doc:meta])+ $method:ident $keeping:ident $reduction:ident;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            pub fn $method(&self, axes: impl Into<Axes>) -> Result<Self> {
                self.reduce(Reduction::$reduction, &axes.into().resolve(self.rank())?, false)
            }

            #[doc = concat!("As [`Tensor::", stringify!($method), "`], but the axes stay, with size 1.")]
            pub fn $keeping(&self, axes: impl Into<Axes>) -> Result<Self> {
                self.reduce(Reduction::$reduction, &axes.into().resolve(self.rank())?, true)
            }
        )+}
    };
}

methods! {
    /// The sum along `axes`, which are removed. Long sums are taken in blocks, so they stay accurate.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1, 2], [3, 4]])?;
    /// assert_eq!(x.sum(-1)?.to_vec::<i32>()?, [3, 7]);
    /// assert_eq!(x.sum(..)?.to_scalar::<i32>()?, 10);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    sum sum_keepdim Sum;
    /// The product along `axes`, which are removed.
    prod prod_keepdim Product;
    /// The maximum along `axes`, which are removed; NaN if any element is. The first of a tie gets the gradient.
    max max_keepdim Max;
    /// The minimum along `axes`, which are removed; NaN if any element is. The first of a tie gets the gradient.
    min min_keepdim Min;
}

impl Tensor {
    /// The mean of floats along `axes`, which are removed.
    pub fn mean(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.average(&axes.into().resolve(self.rank())?, false)
    }

    /// As [`Tensor::mean`], but the axes stay, with size 1.
    pub fn mean_keepdim(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.average(&axes.into().resolve(self.rank())?, true)
    }

    /// The position of the first maximum along `axis`, which is removed, as `i64`.
    pub fn argmax(&self, axis: isize) -> Result<Self> {
        self.arg_extreme(Reduction::Max, axis)
    }

    /// The position of the first minimum along `axis`, which is removed, as `i64`.
    pub fn argmin(&self, axis: isize) -> Result<Self> {
        self.arg_extreme(Reduction::Min, axis)
    }

    fn arg_extreme(&self, reduction: Reduction, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        apply_one(
            ArgExtreme(Reduce {
                reduction,
                axes: axis..axis + 1,
            }),
            &[self],
        )
    }

    fn average(&self, axes: &[usize], keep: bool) -> Result<Self> {
        ensure!(
            self.dtype().is_float(),
            DType,
            "a mean needs floats, not {}; convert them first",
            self.dtype()
        );
        let count = self.count_along(axes)?;
        self.at_full_precision(|x| x.reduce(Reduction::Sum, axes, keep)? / count.convert(x.dtype()))
    }

    /// How many elements a reduction along `axes` combines, as an `i64` scalar.
    pub(crate) fn count_along(&self, axes: &[usize]) -> Result<Self> {
        let mut sizes = axes.iter().map(|&axis| self.size_tensor(axis));
        let first = sizes.next().unwrap_or_else(|| Self::scalar(1i64))?;
        sizes.try_fold(first, |count, size| count * size)
    }

    /// One operation for each run of neighbouring axes, the last first so that ties go to the first element.
    pub(crate) fn reduce(&self, reduction: Reduction, axes: &[usize], keep: bool) -> Result<Self> {
        let mut runs = axes
            .chunk_by(|a, b| a + 1 == *b)
            .rev()
            .map(|run| run[0]..run[0] + run.len());
        self.at_full_precision(|x| {
            runs.try_fold(x.clone(), |x, axes| {
                let reduced = apply_one(
                    Reduce {
                        reduction,
                        axes: axes.clone(),
                    },
                    &[&x],
                )?;
                if keep {
                    Ok(reduced)
                } else {
                    reduced.regroup(axes, &[])
                }
            })
        })
    }
}
