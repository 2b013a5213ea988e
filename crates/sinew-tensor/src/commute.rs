//! The one algebraic rewrite: a linear map that mixes rows, such as a gather or a sum over edges, commutes with a
//! matrix product. So the product goes to the side where rows are fewer, or the mixing to where they are narrower.
//!
//! The tape keeps both ways. `backward` takes the cheaper one, and `grad`, which may be asked about any tensor on the
//! way, takes the written one. The rewrite changes rounding, so it looks only at how a tensor was written and at
//! shapes, and never at what has been computed.

mod form;

use std::sync::Arc;

use sinew_kernel::Reduction;
use sinew_storage::Result;

pub(crate) use self::form::LinearForm;
use self::form::{Affine, Gathering, Passive};
use crate::apply::apply_one;
use crate::lazy;
use crate::op::Op;
use crate::op::aggregate::{Aggregate, AtEnd};
use crate::op::matmul::MatMul;
use crate::tensor::Tensor;
use crate::topology::Topology;

/// The product of a smaller tensor takes less time than the extra operations of a rewrite.
const MIN_ELEMENTS: usize = 1 << 12;

/// Multiplying terms or parts one by one takes more operations, which fewer multiply-adds than this would not repay.
const MIN_WORK_TO_SPLIT: usize = 1 << 21;

/// A product with one matrix on the right.
#[derive(Clone, Debug)]
pub struct Product {
    /// `[inputs, outputs]`, or its transpose.
    pub matrix: Tensor,
    /// Whether `matrix` is `[outputs, inputs]`.
    pub transposed: bool,
}

impl Product {
    fn of(op: &MatMul, matrix: &Tensor) -> Self {
        Self {
            matrix: matrix.without_form(),
            transposed: op.transpose_right,
        }
    }

    fn apply(&self, rows: &Tensor) -> Result<Tensor> {
        apply_one(
            MatMul {
                transpose_right: self.transposed,
            },
            &[rows, &self.matrix],
        )
    }

    fn input_axis(&self) -> isize {
        isize::from(self.transposed)
    }

    fn inputs(&self) -> Result<usize> {
        self.matrix.size(self.input_axis())
    }

    fn outputs(&self) -> Result<usize> {
        self.matrix.size(1 - self.input_axis())
    }
}

/// `mix(x · matrix)`, which is also `mix(x) · matrix`, for a linear `mix` of rows such as a sum over edges.
///
/// Mixing costs edges times width, so it runs on the narrower side. On a tie it goes first, since it never adds
/// rows to multiply, and an input without a gradient then needs no mixing in backward.
pub fn mix_and_multiply(
    x: &Tensor,
    product: &Product,
    mix: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    if product.inputs()? <= product.outputs()? {
        product.apply(&mix(x)?)
    } else {
        mix(&product.apply(x)?)
    }
}

/// Whether a sum of `rows` by node would be rewritten.
pub(crate) fn is_product(rows: &Tensor) -> bool {
    matches!(rows.form.as_deref(), Some(LinearForm::Affine(_)))
}

/// Whether `rows` are those of the nodes at one end of each edge, so that a product with them would be rewritten.
pub(crate) fn is_at_end(rows: &Tensor) -> bool {
    at_end(rows).is_some()
}

fn at_end(rows: &Tensor) -> Option<(&Topology, AtEnd, &Passive)> {
    match rows.form.as_deref()? {
        LinearForm::Gathered(Gathering::AtEnd(g, end), nodes) => Some((g, *end, nodes)),
        _ => None,
    }
}

/// Gives `output`, which `op` made of `inputs`, a form if a later rewrite could use one.
pub(crate) fn note_form(op: &Op, inputs: &[&Tensor], output: &mut Tensor) -> Result<()> {
    if lazy::expr_of(output).is_some_and(|expr| expr.elements() >= MIN_ELEMENTS)
        && output.rank() >= 2
    {
        output.form = LinearForm::of(op, inputs, output)?.map(Arc::new);
    }
    Ok(())
}

/// Whether [`rewrite`] is worth asking about an operation on `inputs`.
pub(crate) fn may_rewrite(inputs: &[&Tensor]) -> bool {
    inputs.iter().any(|input| input.form.is_some())
        && !inputs.iter().any(|input| input.is_symbolic())
}

/// The result of `op` by a cheaper way, if there is one. The inputs have passed its checks.
pub(crate) fn rewrite(op: &Op, inputs: &[&Tensor]) -> Result<Option<Tensor>> {
    match (op, inputs) {
        (Op::MatMul(op), [rows, matrix]) if matrix.rank() == 2 => {
            multiply_before_gathering(rows, &Product::of(op, matrix))
        }
        (
            Op::Aggregate(Aggregate {
                reduction: Reduction::Sum,
                ..
            }),
            [g, messages],
        ) => match messages.form.as_deref() {
            Some(LinearForm::Affine(affine)) => {
                multiply_after_summing(&Topology((*g).clone()), affine)
            }
            _ => Ok(None),
        },
        (Op::Outer(_), [a, b]) => sum_before_outer_product(a, b),
        _ => Ok(None),
    }
}

/// `src(x) · W` is `src(x · W)`, and so for each term of a sum and each part of a concatenation.
fn multiply_before_gathering(rows: &Tensor, product: &Product) -> Result<Option<Tensor>> {
    let work = rows
        .size(0)?
        .saturating_mul(product.inputs()?)
        .saturating_mul(product.outputs()?);
    match rows.form.as_deref() {
        // The matrix's gradient would sum over the whole table, where a row that was never read may hold NaN.
        Some(LinearForm::Gathered(Gathering::Lookup(_), _)) if product.matrix.is_tracked() => {
            Ok(None)
        }
        Some(LinearForm::Gathered(gathering, source)) => {
            gathering.apply(&product.apply(&source.get())?).map(Some)
        }
        Some(LinearForm::Terms([a, b])) if work >= MIN_WORK_TO_SPLIT => {
            (product.apply(&a.get())? + product.apply(&b.get())?).map(Some)
        }
        Some(LinearForm::Parts(parts)) if work >= MIN_WORK_TO_SPLIT => {
            let parts: Vec<Tensor> = parts.iter().map(Passive::get).collect();
            let widths = parts
                .iter()
                .map(|part| Ok(part.size(-1)? as isize))
                .collect::<Result<Vec<_>>>()?;
            let matrices = product
                .matrix
                .split_lengths(product.input_axis(), &widths)?;
            let term = |(part, matrix): (&Tensor, Tensor)| {
                Product {
                    matrix,
                    transposed: product.transposed,
                }
                .apply(part)
            };
            parts
                .iter()
                .zip(matrices)
                .map(term)
                .reduce(|sum, term| sum? + term)
                .transpose()
        }
        _ => Ok(None),
    }
}

/// `sum(w * (m · W + b))` is `sum(w * m) · W + sum(w) * b`.
fn multiply_after_summing(g: &Topology, affine: &Affine) -> Result<Option<Tensor>> {
    if g.num_dst()? > g.num_edges()? {
        return Ok(None);
    }
    let rows = affine.rows.get();
    let weights = affine.weights.as_ref().map(Passive::get);
    let messages = weights
        .as_ref()
        .map_or_else(|| Ok(rows.clone()), |weights| weights * &rows)?;
    drop(rows);
    let mut sums = affine.product.apply(&g.sum(&messages)?)?;
    let degrees = g.in_degrees(sums.dtype())?.align_rows(&sums)?;
    if let Some(bias) = &affine.bias {
        let counts = weights.map_or_else(|| Ok(degrees.clone()), |weights| g.sum(&weights))?;
        sums = (sums + counts * bias)?;
    }
    // A node without edges sums nothing. Its zero must not meet an infinity in the bias, or in a gradient.
    degrees.gt(0)?.select(&sums, 0).map(Some)
}

/// `src(x)ᵀ · m` is `xᵀ` times the sum of `m` by source.
fn sum_before_outer_product(a: &Tensor, b: &Tensor) -> Result<Option<Tensor>> {
    let sum_at = |g: &Topology, end, rows| {
        if end == AtEnd::Source {
            g.reversed()?.sum(rows)
        } else {
            g.sum(rows)
        }
    };
    match (at_end(a), at_end(b)) {
        (Some((g, end, nodes)), _) => nodes.get().transposed_matmul(&sum_at(g, end, b)?).map(Some),
        (_, Some((g, end, nodes))) => sum_at(g, end, a)?.transposed_matmul(&nodes.get()).map(Some),
        _ => Ok(None),
    }
}
