//! Cutting a tensor into parts, and joining parts.

use serde::{Deserialize, Serialize};
use sinew_kernel::{Operation, Primitive};
use sinew_storage::internal::{bail, ensure, fresh_dim};
use sinew_storage::{Dim, Result};
use smallvec::smallvec;

use super::{Rule, all_may_equal, operands, same_dtype, splice};
use crate::apply::{Outputs, Type, apply, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::axes::{check_axis, resolve_axis};
use crate::backend::compute_output;
use crate::lazy::Rows;
use crate::tensor::Tensor;

/// An empty axis divides into any number of equal parts, so their number needs a bound of its own.
const MAX_EQUAL_PARTS: usize = 1 << 24;

/// How long the parts of a [`Split`] are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parts {
    /// This many, of one length.
    Equal(usize),
    /// These lengths; one may be -1, for the rest.
    Lengths(Vec<i64>),
    /// As long as the further inputs are on the same axis.
    Like,
}

/// Cuts its first input along an axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The axis to cut.
    pub axis: usize,
    /// The parts, one for each output.
    pub parts: Parts,
}

fn total(lengths: impl IntoIterator<Item = Dim>) -> Option<usize> {
    lengths.into_iter().try_fold(0usize, |sum, length| {
        Some(sum.saturating_add(length.size()?))
    })
}

impl Split {
    fn lengths(&self, size: Option<usize>, others: &[&Tensor]) -> Result<Vec<Dim>> {
        Ok(match self.parts {
            Parts::Equal(count) => {
                ensure!(
                    (1..=MAX_EQUAL_PARTS).contains(&count),
                    Input,
                    "there cannot be {count} parts"
                );
                vec![size.map_or_else(fresh_dim, |size| (size / count).into()); count]
            }
            Parts::Lengths(ref lengths) => {
                let is_valid = lengths
                    .iter()
                    .filter(|&&length| length < 0)
                    .map(|&l| i128::from(l))
                    .sum::<i128>()
                    >= -1;
                ensure!(
                    is_valid,
                    Shape,
                    "the lengths {lengths:?} may hold one -1, and no other negative number"
                );
                let given = |&length: &i64| usize::try_from(length).ok().map(Dim::from);
                let rest = size.zip(total(lengths.iter().filter_map(given)));
                let rest =
                    rest.map_or_else(fresh_dim, |(size, given)| size.saturating_sub(given).into());
                lengths
                    .iter()
                    .map(|length| given(length).unwrap_or(rest))
                    .collect()
            }
            Parts::Like => {
                let length = |like: &&Tensor| {
                    check_axis(self.axis, like.rank()).map(|()| like.shape().dims()[self.axis])
                };
                others.iter().map(length).collect::<Result<_>>()?
            }
        })
    }
}

impl Rule for Split {
    fn name(&self) -> &'static str {
        "Split"
    }

    fn is_row_wise(&self) -> bool {
        self.axis > 0
    }

    fn reads_elements(&self, input: usize) -> bool {
        input == 0
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let (x, others) = match inputs {
            [x, others @ ..] if self.parts == Parts::Like => (*x, others),
            _ => (operands::<1>(inputs)?[0], &[][..]),
        };
        check_axis(self.axis, x.rank())?;
        let size = x.shape().dims()[self.axis].size();
        let lengths = self.lengths(size, others)?;
        ensure!(!lengths.is_empty(), Input, "there cannot be 0 parts");
        if let Some((size, _)) = size
            .zip(total(lengths.iter().copied()))
            .filter(|(size, sum)| size != sum)
        {
            match self.parts {
                Parts::Equal(count) => {
                    bail!(
                        Shape,
                        "an axis of size {size} does not divide into {count} parts"
                    )
                }
                _ => bail!(
                    Shape,
                    "the lengths {lengths:?} do not add up to the size {size}"
                ),
            }
        }
        let part = |&length| {
            Type::new(
                x.dtype(),
                splice(x.shape(), self.axis..self.axis + 1, &[length]),
            )
        };
        Ok(lengths.iter().map(part).collect())
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let x = inputs[0].unlinked();
        let mut end = 0;
        let part = |ty: &Type| {
            let start = end;
            end += ty.sizes()?[self.axis];
            x.slice(self.axis as isize, start..end)
        };
        types.iter().map(part).collect()
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        if input > 0 {
            return Ok(Gradient::Zero);
        }
        Tensor::concat(&step.upstreams()?, self.axis as isize).map(Gradient::Dense)
    }
}

/// Joins its inputs along an axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concat {
    /// The axis that grows.
    pub axis: usize,
}

impl Rule for Concat {
    fn name(&self) -> &'static str {
        "Concat"
    }

    fn is_row_wise(&self) -> bool {
        self.axis > 0
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let axis = self.axis;
        let Some(first) = inputs.first() else {
            bail!(Input, "there is nothing to join")
        };
        check_axis(axis, first.rank())?;
        let others = |part: &Tensor| splice(part.shape(), axis..axis + 1, &[]);
        for part in &inputs[1..] {
            same_dtype(first, part)?;
            let fits = part.rank() == first.rank()
                && all_may_equal(others(first).dims(), others(part).dims());
            ensure!(
                fits,
                Shape,
                "the shapes {} and {} may differ on axis {axis} only",
                first.shape(),
                part.shape()
            );
        }
        let length = total(inputs.iter().map(|part| part.shape().dims()[axis]))
            .map_or_else(fresh_dim, Dim::from);
        one_type(
            first.dtype(),
            splice(first.shape(), axis..axis + 1, &[length]),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        if !self.is_row_wise() {
            return Ok(None);
        }
        let parts: Vec<&Tensor> = inputs
            .iter()
            .copied()
            .filter(|part| part.shape().dims()[self.axis] != 0)
            .collect();
        let Some(rows) = Rows::of(&parts, &types[0]) else {
            return Ok(None);
        };
        let groups = types[0].sizes()?[1..self.axis].iter().product();
        Ok(Some(smallvec![
            rows.apply(Operation::Concat { groups }, &parts)?
        ]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Concat { axis: self.axis }, inputs, &types[0])
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let pieces = step.for_all_inputs(|step| {
            let g = step.upstream()?;
            let parts = step.inputs();
            let known = parts
                .iter()
                .map(|part| Some(part.shape().dims()[self.axis].size()? as i64));
            if let Some(lengths) = known.collect() {
                return apply(
                    Split {
                        axis: self.axis,
                        parts: Parts::Lengths(lengths),
                    },
                    &[g],
                );
            }
            let likes: Vec<_> = parts.iter().map(Tensor::unlinked).collect();
            apply(
                Split {
                    axis: self.axis,
                    parts: Parts::Like,
                },
                &[g].into_iter().chain(&likes).collect::<Vec<_>>(),
            )
        })?;
        Ok(Gradient::Dense(pieces[input].clone()))
    }
}

impl Tensor {
    /// Joins `parts` along `axis`. Their other axes must agree.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let joined = Tensor::concat(&[&Tensor::new([1, 2, 3])?, &Tensor::new([4])?], 0)?;
    /// assert_eq!(joined.split(0, 2)?[1].to_vec::<i32>()?, [3, 4]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn concat(parts: &[impl AsRef<Self>], axis: isize) -> Result<Self> {
        let parts: Vec<&Self> = parts.iter().map(AsRef::as_ref).collect();
        let axis = parts
            .first()
            .map_or(Ok(0), |first| resolve_axis(axis, first.rank()))?;
        apply_one(Concat { axis }, &parts)
    }

    /// Joins `parts`, all of one shape, along a new axis.
    pub fn stack(parts: &[impl AsRef<Self>], axis: isize) -> Result<Self> {
        Self::concat(
            &parts
                .iter()
                .map(|part| part.as_ref().unsqueeze(axis))
                .collect::<Result<Vec<_>>>()?,
            axis,
        )
    }

    /// Cuts `axis` into `count` parts of equal length.
    pub fn split(&self, axis: isize, count: usize) -> Result<Vec<Self>> {
        self.split_into(axis, Parts::Equal(count))
    }

    /// Cuts `axis` into parts of the given lengths. One may be -1, for the rest.
    pub fn split_lengths(&self, axis: isize, lengths: &[isize]) -> Result<Vec<Self>> {
        self.split_into(
            axis,
            Parts::Lengths(lengths.iter().map(|&length| length as i64).collect()),
        )
    }

    fn split_into(&self, axis: isize, parts: Parts) -> Result<Vec<Self>> {
        Ok(apply(
            Split {
                axis: resolve_axis(axis, self.rank())?,
                parts,
            },
            &[self],
        )?
        .into_vec())
    }
}
