//! Repeating a tensor along axes, and summing it back.

use serde::{Deserialize, Serialize};
use sinew_kernel::{Primitive, Reduction, View};
use sinew_storage::internal::{Dims, bail, ensure, fresh_dim};
use sinew_storage::{Dim, Result, Shape};
use smallvec::{SmallVec, smallvec};

use super::sizes::{read_sizes, sizes_given_by};
use super::{Movement, Rule, may_equal, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::backend::compute_output;
use crate::lazy::Rows;
use crate::tensor::Tensor;

/// NumPy's rule: shapes align at their ends, and 1 stretches to any size, 0 included.
pub(crate) fn broadcast_shapes(a: &Shape, b: &Shape) -> Result<Shape> {
    let (long, short) = if a.rank() >= b.rank() { (a, b) } else { (b, a) };
    let mut dims = SmallVec::<[Dim; 4]>::from_slice(long.dims());
    for (dim, &other) in dims.iter_mut().rev().zip(short.dims().iter().rev()) {
        *dim = match (dim.size(), other.size()) {
            _ if *dim == other || other == 1 => *dim,
            (Some(1), _) | (None, Some(_)) => other,
            (Some(_), None) => *dim,
            // Either symbol might turn out to be 1.
            (None, None) => fresh_dim(),
            (Some(_), Some(_)) => bail!(Shape, "the shapes {a} and {b} do not broadcast"),
        };
    }
    Ok(dims.as_slice().into())
}

fn check_stretches(from: &Shape, to: &Shape) -> Result<()> {
    let mut pairs = from.dims().iter().rev().zip(to.dims().iter().rev());
    let fits =
        from.rank() <= to.rank() && pairs.all(|(&from, &to)| from == 1 || may_equal(from, to));
    ensure!(fits, Shape, "the shape {from} does not broadcast to {to}");
    Ok(())
}

/// Where an operation finds the shape of its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// These sizes.
    Sizes(Vec<usize>),
    /// The shape of the second input, whose elements are not read.
    Like,
    /// The elements of the second input, a list of integers.
    Value,
}

/// Repeats its first input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Broadcast {
    /// The shape to reach.
    pub target: Target,
    /// Whether a 1 in the target stretches to the input's size too.
    pub bidirectional: bool,
}

impl Rule for Broadcast {
    fn name(&self) -> &'static str {
        "Broadcast"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn reads_elements(&self, input: usize) -> bool {
        input == 0 || self.target != Target::Like
    }

    fn movement(&self) -> Movement {
        Movement::Repeats
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let (x, target) = match (&self.target, inputs) {
            (Target::Sizes(sizes), _) => (operands::<1>(inputs)?[0], sizes.as_slice().into()),
            (Target::Like, [x, like]) => (*x, like.shape().clone()),
            (_, _) => {
                let [x, sizes] = operands(inputs)?;
                (
                    x,
                    sizes_given_by(sizes, || Ok(read_sizes(sizes)?.as_slice().into()))?,
                )
            }
        };
        if self.bidirectional {
            return one_type(x.dtype(), broadcast_shapes(x.shape(), &target)?);
        }
        check_stretches(x.shape(), &target)?;
        one_type(x.dtype(), target)
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        if inputs[0].shape() == &types[0].shape {
            return Ok(Some(smallvec![inputs[0].unlinked()]));
        }
        let Some(rows) = Rows::broadcasting(&inputs[..1], &types[0]) else {
            return Ok(None);
        };
        Ok(Some(smallvec![rows.finish(rows.stretch(inputs[0])?)]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let repeated = View::of(inputs[0].sizes()?).broadcast(types[0].sizes()?);
        compute_output(Primitive::Copy(repeated), &inputs[..1], &types[0])
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        if input > 0 {
            return Ok(Gradient::Zero);
        }
        Gradient::unbroadcast(step.upstream()?.clone(), step.input(0))
    }
}

/// Sums its first input to the shape of the second, where symbols hide which axes were repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SumTo;

impl Rule for SumTo {
    fn name(&self) -> &'static str {
        "SumTo"
    }

    fn reads_elements(&self, input: usize) -> bool {
        input == 0
    }

    fn is_identity_if_type_stays(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, like] = operands(inputs)?;
        check_stretches(like.shape(), x.shape())?;
        one_type(x.dtype(), like.shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        Ok(smallvec![inputs[0].unlinked().sum_like(inputs[1])?])
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        if input == 1 {
            return Ok(Gradient::Zero);
        }
        step.upstream()?
            .broadcast_like(step.input(0))
            .map(Gradient::Dense)
    }
}

impl Tensor {
    /// This tensor repeated to `shape` by NumPy's rule: axes align at the end, and those of size 1 stretch.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([1, 2])?;
    /// assert_eq!(x.broadcast([2, 2])?.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// assert_eq!(x.broadcast_explicit([2, 2], &[0])?.to_vec::<i32>()?, [1, 1, 2, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn broadcast(&self, shape: impl Into<Shape>) -> Result<Self> {
        self.broadcast_to_sizes(&shape.into(), false)
    }

    /// As [`Tensor::broadcast`], but a 1 in `shape` also stretches to this tensor's size.
    pub fn broadcast_bidirectional(&self, shape: impl Into<Shape>) -> Result<Self> {
        self.broadcast_to_sizes(&shape.into(), true)
    }

    /// This tensor repeated to `shape`, its axis `k` becoming axis `axes[k]`. The axes must ascend.
    pub fn broadcast_explicit(&self, shape: impl Into<Shape>, axes: &[usize]) -> Result<Self> {
        let shape = shape.into();
        let fits = axes.len() == self.rank() && axes.is_sorted_by(|a, b| a < b);
        ensure!(
            fits && axes.iter().all(|&axis| axis < shape.rank()),
            Shape,
            "the axes {axes:?} do not place {} in {shape}: give one for each axis, ascending",
            self.shape()
        );
        let mut new_axes = (0..shape.rank()).filter(|axis| !axes.contains(axis));
        new_axes
            .try_fold(self.clone(), |x, axis| x.unsqueeze(axis as isize))?
            .broadcast(shape)
    }

    /// This tensor repeated to the shape of `like`, which may be symbolic.
    pub fn broadcast_like(&self, like: &Self) -> Result<Self> {
        if like.shape().is_concrete() {
            return self.broadcast(like.shape());
        }
        apply_one(
            Broadcast {
                target: Target::Like,
                bidirectional: false,
            },
            &[self, &like.unlinked()],
        )
    }

    /// As [`Tensor::broadcast_bidirectional`], with the shape given as a list of integers.
    pub fn broadcast_dynamic(&self, shape: &Self) -> Result<Self> {
        apply_one(
            Broadcast {
                target: Target::Value,
                bidirectional: true,
            },
            &[self, shape],
        )
    }

    /// Adds axes of size 1 at the end until this tensor has the rank of `other`, so that arithmetic pairs
    /// their rows. NumPy's rule would pair their last axes.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let weights = Tensor::new([1, 10])?;
    /// let rows = Tensor::new([[1, 2], [3, 4]])?;
    /// assert_eq!((weights.align_rows(&rows) * &rows)?.to_vec::<i32>()?, [1, 2, 30, 40]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn align_rows(&self, other: &Self) -> Result<Self> {
        (self.rank()..other.rank()).try_fold(self.clone(), |x, _| x.unsqueeze(-1))
    }

    fn broadcast_to_sizes(&self, shape: &Shape, bidirectional: bool) -> Result<Self> {
        apply_one(
            Broadcast {
                target: Target::Sizes(shape.sizes()?.to_vec()),
                bidirectional,
            },
            &[self],
        )
    }

    /// Undoes a broadcast from the shape of `like`, by summing.
    pub(crate) fn sum_like(&self, like: &Self) -> Result<Self> {
        let added = self.rank() - like.rank();
        let mut axes: Dims = (0..added).collect();
        for (axis, &dim) in (added..).zip(like.shape().dims()) {
            match dim.size() {
                _ if dim == self.shape().dims()[axis] => {}
                Some(1) => axes.push(axis),
                Some(_) => {}
                None => return apply_one(SumTo, &[self, &like.unlinked()]),
            }
        }
        if axes.is_empty() {
            return Ok(self.clone());
        }
        self.reduce(Reduction::Sum, &axes, true)?
            .regroup(0..added, &[])
    }
}
