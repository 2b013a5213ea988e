//! Regrouping and reordering axes.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sinew_kernel::{Operation, Primitive, View};
use sinew_storage::internal::{bail, element_count, ensure, fresh_dim};
use sinew_storage::{Dim, Result, Shape};
use smallvec::{SmallVec, smallvec};

use super::sizes::sizes_given_by;
use super::{Movement, Rule, operands, splice};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient};
use crate::axes::resolve_axis;
use crate::backend::compute_output;
use crate::lazy::{self, Rows};
use crate::size_list::Sizes;
use crate::tensor::Tensor;

/// The dimensions that `sizes` makes of `from`. One size may be -1, for whatever is left.
fn regrouped(from: &[Dim], sizes: &[i64]) -> Result<SmallVec<[Dim; 4]>> {
    let unknown = sizes.iter().filter(|&&size| size < 0).count();
    let is_valid = unknown <= 1 && sizes.iter().all(|&size| size >= -1);
    ensure!(
        is_valid,
        Shape,
        "the sizes {sizes:?} may hold one -1, and no other negative number"
    );
    let known = sizes.iter().filter_map(|&size| usize::try_from(size).ok());
    let given = element_count(&known.collect::<SmallVec<[_; 4]>>())?;
    let held = element_count(
        &from
            .iter()
            .filter_map(|dim| dim.size())
            .collect::<SmallVec<[_; 4]>>(),
    )?;
    let mut symbols = from.iter().filter(|dim| dim.size().is_none());
    let rest = match (symbols.next(), symbols.next()) {
        (Some(&symbol), None) if held == given => symbol,
        (Some(_), _) => fresh_dim(),
        (None, _) if unknown == 0 && held == given => Dim::from(1),
        (None, _) if unknown == 1 && given > 0 && held % given == 0 => Dim::from(held / given),
        (None, _) => bail!(Shape, "the sizes {from:?} cannot become {sizes:?}"),
    };
    Ok(sizes
        .iter()
        .map(|&size| usize::try_from(size).map_or(rest, Dim::from))
        .collect())
}

fn same_elements(x: &Tensor, ty: &Type) -> Result<Outputs> {
    match lazy::reshaped(x, ty) {
        Some(lazy) => Ok(smallvec![lazy]),
        None => one_array(x.array()?.reshaped(ty.sizes()?)),
    }
}

/// Replaces some neighbouring axes by others with as many elements. The remaining axes keep their symbols.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reshape {
    /// The axes to replace.
    pub axes: Range<usize>,
    /// What replaces them; one size may be -1.
    pub sizes: Vec<i64>,
}

impl Rule for Reshape {
    fn name(&self) -> &'static str {
        "Reshape"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn movement(&self) -> Movement {
        Movement::Reshapes
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        let Some(from) = x.shape().dims().get(self.axes.clone()) else {
            bail!(
                OutOfRange,
                "the axes {:?} are out of range for the shape {}",
                self.axes,
                x.shape()
            )
        };
        one_type(
            x.dtype(),
            splice(x.shape(), self.axes.clone(), &regrouped(from, &self.sizes)?),
        )
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        element_count(types[0].sizes()?)?;
        same_elements(inputs[0], &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        step.upstream()?
            .reshape_like(step.input(0))
            .map(Gradient::Dense)
    }
}

/// Reshapes its first input to a shape that the second gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReshapeTo {
    /// The second input's shape.
    Like,
    /// The second input's elements, of which one may be -1.
    Value {
        /// Whether 0 stands for the first input's size on that axis.
        copy_zeros: bool,
    },
}

impl Rule for ReshapeTo {
    fn name(&self) -> &'static str {
        "Reshape"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn reads_elements(&self, input: usize) -> bool {
        input == 0 || *self != Self::Like
    }

    fn movement(&self) -> Movement {
        Movement::Reshapes
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x, target] = operands(inputs)?;
        let Self::Value { copy_zeros } = *self else {
            if let (Ok(from), Ok(to)) = (x.sizes(), target.sizes()) {
                ensure!(
                    element_count(from)? == element_count(to)?,
                    Shape,
                    "{from:?} cannot become {to:?}"
                );
            }
            return one_type(x.dtype(), target.shape());
        };
        let known = || {
            let mut sizes = target.signed_integers()?.to_vec::<i64>()?;
            let copied = |axis: usize| x.shape().dims().get(axis).filter(|_| copy_zeros).copied();
            for (axis, size) in sizes.iter_mut().enumerate().filter(|(_, size)| **size == 0) {
                match copied(axis).map(Dim::size) {
                    Some(Some(own)) => *size = own as i64,
                    Some(None) => return Ok((0..target.size(0)?).map(|_| fresh_dim()).collect()),
                    None => {}
                }
            }
            Ok(Shape::from(regrouped(x.shape().dims(), &sizes)?.as_slice()))
        };
        one_type(x.dtype(), sizes_given_by(target, known)?)
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        same_elements(inputs[0], &types[0])
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        if input == 1 {
            return Ok(Gradient::Zero);
        }
        step.upstream()?
            .reshape_like(step.input(0))
            .map(Gradient::Dense)
    }
}

/// Reorders axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transpose {
    /// For each axis of the result, the input's axis.
    pub order: Vec<usize>,
}

impl Rule for Transpose {
    fn name(&self) -> &'static str {
        "Transpose"
    }

    fn is_row_wise(&self) -> bool {
        self.order.first() == Some(&0)
    }

    fn movement(&self) -> Movement {
        Movement::Picks
    }

    fn is_identity_if_type_stays(&self) -> bool {
        self.order.is_sorted()
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        let order = &self.order;
        let mut sorted = order.clone();
        sorted.sort_unstable();
        ensure!(
            sorted.into_iter().eq(0..x.rank()),
            Shape,
            "{order:?} is no order of the axes of {}",
            x.shape()
        );
        one_type(
            x.dtype(),
            order
                .iter()
                .map(|&axis| x.shape().dims()[axis])
                .collect::<Shape>(),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        let Some(rows) = Rows::of(inputs, &types[0]).filter(|_| self.is_row_wise()) else {
            return Ok(None);
        };
        let view = View::of(inputs[0].sizes()?).permuted(&self.order);
        Ok(Some(smallvec![
            rows.apply(Operation::View(view.of_one_row()), inputs)?
        ]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let permuted = View::of(inputs[0].sizes()?).permuted(&self.order);
        compute_output(Primitive::Copy(permuted), inputs, &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let mut inverse: Vec<usize> = (0..self.order.len()).collect();
        inverse.sort_by_key(|&axis| self.order[axis]);
        step.upstream()?.permute(&inverse).map(Gradient::Dense)
    }
}

impl Tensor {
    /// The same elements under new [`Sizes`]. One size may be -1, for whatever is left.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::arange(12)?.reshape([-1, 6])?;
    /// assert_eq!(x.unflatten(1, [2, 3])?.shape(), [2, 2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn reshape<Kind>(&self, sizes: impl Sizes<Kind>) -> Result<Self> {
        self.regroup(0..self.rank(), &sizes.signed()?)
    }

    /// The same elements in the shape of `like`, which may be symbolic.
    pub fn reshape_like(&self, like: &Self) -> Result<Self> {
        match like.sizes() {
            _ if self.shape() == like.shape() => Ok(self.clone()),
            Ok(sizes) => self.reshape(sizes),
            Err(_) => apply_one(ReshapeTo::Like, &[self, &like.unlinked()]),
        }
    }

    /// As [`Tensor::reshape`], with the sizes given as a list of integers.
    pub fn reshape_dynamic(&self, sizes: &Self) -> Result<Self> {
        apply_one(ReshapeTo::Value { copy_zeros: false }, &[self, sizes])
    }

    /// Merges the axes from `first` to the last into one.
    pub fn flatten(&self, first: isize) -> Result<Self> {
        let first = if self.rank() == 0 && first == 0 {
            0
        } else {
            resolve_axis(first, self.rank())?
        };
        self.regroup(first..self.rank(), &[-1])
    }

    /// Splits `axis` into several. One size may be -1.
    pub fn unflatten<Kind>(&self, axis: isize, sizes: impl Sizes<Kind>) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank())?;
        self.regroup(axis..axis + 1, &sizes.signed()?)
    }

    /// Adds an axis of size 1, which becomes `axis` of the result.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.rank() + 1)?;
        self.regroup(axis..axis, &[1])
    }

    /// Removes `axis`, whose size must be 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        self.unflatten(axis, [])
    }

    /// Reorders the axes: axis `k` of the result is axis `order[k]` of this tensor.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        apply_one(
            Transpose {
                order: order.to_vec(),
            },
            &[self],
        )
    }

    /// Swaps two axes.
    pub fn transpose(&self, a: isize, b: isize) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.rank()).collect();
        order.swap(resolve_axis(a, self.rank())?, resolve_axis(b, self.rank())?);
        self.permute(&order)
    }

    pub(crate) fn regroup(&self, axes: Range<usize>, sizes: &[isize]) -> Result<Self> {
        if axes.is_empty() && sizes.is_empty() {
            return Ok(self.clone());
        }
        apply_one(
            Reshape {
                axes,
                sizes: sizes.iter().map(|&size| size as i64).collect(),
            },
            &[self],
        )
    }
}
