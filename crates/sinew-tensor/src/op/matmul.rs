//! Matrix products.

use serde::{Deserialize, Serialize};
use sinew_kernel::{MatrixShape, Operation, Primitive};
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Error, Result, Shape};
use smallvec::smallvec;

use super::broadcast::broadcast_shapes;
use super::{Rule, all_may_equal, may_equal, operands, same_dtype, splice};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::backend::{self, compute_output};
use crate::lazy::{self, RowReduction, Rows};
use crate::tensor::Tensor;

fn numeric_dtype(a: &Tensor, b: &Tensor) -> Result<DType> {
    ensure!(
        a.dtype() != DType::Bool,
        DType,
        "it is not defined for bool"
    );
    same_dtype(a, b)
}

/// The product over the last two axes of inputs of rank 2 or more. Earlier axes broadcast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatMul {
    /// Whether the second input's last two axes are swapped first.
    pub transpose_right: bool,
}

/// A larger matrix for each row would push the rest of a tile out of the cache.
const MAX_ROW_MATRIX_ELEMENTS: usize = 1 << 14;

impl MatMul {
    fn shape_of(&self, right: &Tensor) -> Result<MatrixShape> {
        let transposed = self.transpose_right;
        Ok(MatrixShape {
            depth: right.size(if transposed { -1 } else { -2 })?,
            columns: right.size(if transposed { -2 } else { -1 })?,
            transposed,
        })
    }

    /// The product as a lazy expression, if it has one matrix for all rows, for each head or for each row.
    fn lazy(&self, left: &Tensor, right: &Tensor, ty: &Type) -> Result<Option<Tensor>> {
        let shape = self.shape_of(right)?;
        if let Some(heads) = heads_of(left, right) {
            let Some(rows) = Rows::of(&[left], ty) else {
                return Ok(None);
            };
            return rows
                .apply(
                    Operation::Product {
                        matrix: right.array()?,
                        shape,
                        heads,
                    },
                    &[left],
                )
                .map(Some);
        }
        let batch = |x: &Tensor| splice(x.shape(), x.rank() - 2..x.rank(), &[]);
        // Two arrays go straight to the batched kernel, which needs no tile.
        let fuses = left.rank() > 2
            && batch(left) == batch(right)
            && shape.depth * shape.columns <= MAX_ROW_MATRIX_ELEMENTS
            && lazy::expr_of(left).or(lazy::expr_of(right)).is_some();
        let Some(rows) = Rows::of(&[left, right], ty).filter(|_| fuses) else {
            return Ok(None);
        };
        rows.apply(
            Operation::RowProduct {
                rows: left.size(-2)?,
                shape,
            },
            &[left, right],
        )
        .map(Some)
    }
}

/// The number of matrices in `right` if all rows of `left` share them: one, or one for each head, as in
/// `[rows, heads, 1, depth]` times `[heads, depth, columns]`.
fn heads_of(left: &Tensor, right: &Tensor) -> Option<usize> {
    match (left.sizes(), right.sizes()) {
        _ if right.rank() == 2 => Some(1),
        (Ok(&[_, heads, 1, _]), Ok(&[own, _, _] | &[1, own, _, _])) if own == heads => Some(heads),
        _ => None,
    }
}

/// Whether the gradient of a weight should not wait to share a pass. That would keep a large saved `input` alive, and
/// spare only reading an `upstream` gradient that is much narrower.
fn is_better_freed_at_once(input: &Tensor, upstream: &Tensor) -> bool {
    const LARGE: usize = 1 << 21;
    const NARROWER: usize = 3;
    let elements = |x: &Tensor| x.sizes().map_or(0, |sizes| sizes.iter().product::<usize>());
    elements(input) >= LARGE && elements(input) / NARROWER >= elements(upstream)
}

/// Has the back end lay out `matrix` now for the products by `op`, and not in the first of them.
pub fn prepack(op: &MatMul, matrix: &Tensor) -> Result<()> {
    if matrix.rank() == 2 && lazy::is_tile_float(matrix.dtype()) {
        // A back end caches the packed form with the matrix, so a product with one row of zeros fills the cache.
        let row = Tensor::zeros([1, op.shape_of(matrix)?.depth], matrix.dtype())?;
        apply_one(op.clone(), &[&row, matrix])?.store()?;
    }
    Ok(())
}

impl Rule for MatMul {
    fn name(&self) -> &'static str {
        "MatMul"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [a, b] = operands(inputs)?;
        let left = a.shape();
        let right = b.shape();
        let ([batch_a @ .., rows, depth], [batch_b @ .., first, second]) =
            (left.dims(), right.dims())
        else {
            bail!(Shape, "the shapes {left} and {right} are not both matrices")
        };
        let (inner, columns) = if self.transpose_right {
            (second, first)
        } else {
            (first, second)
        };
        let transposed = if self.transpose_right {
            " transposed"
        } else {
            ""
        };
        ensure!(
            may_equal(*depth, *inner),
            Shape,
            "{left} cannot be multiplied by {right}{transposed}"
        );
        let batch = broadcast_shapes(&batch_a.into(), &batch_b.into())?;
        one_type(
            numeric_dtype(a, b)?,
            batch
                .dims()
                .iter()
                .chain([rows, columns])
                .copied()
                .collect::<Shape>(),
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        Ok(self
            .lazy(inputs[0], inputs[1], &types[0])?
            .map(|product| smallvec![product]))
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(
            Primitive::MatMul {
                transpose_left: false,
                transpose_right: self.transpose_right,
            },
            inputs,
            &types[0],
        )
    }

    fn saves(&self, input: usize) -> Reads {
        Reads::input(1 - input)
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let a = step.input(0);
        let b = step.input(1);
        if input == 0 {
            let back = Self {
                transpose_right: !self.transpose_right,
            };
            return Gradient::unbroadcast(apply_one(back, &[g, b])?, a);
        }
        let (left, right) = if self.transpose_right { (g, a) } else { (a, g) };
        if let Some(heads) = heads_of(a, b)
            && (heads > 1 || !is_better_freed_at_once(a, g))
            && let Some(postponed) = Gradient::outer(left, right, heads, b)?
        {
            return Ok(postponed);
        }
        let full = if b.rank() == 2 {
            left.transposed_matmul(right)
        } else {
            left.transpose(-1, -2)?.matmul(right)
        };
        Gradient::unbroadcast(full?, b)
    }
}

/// The sum of the outer products of its inputs' last axes, over all their other axes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outer;

impl Rule for Outer {
    fn name(&self) -> &'static str {
        "TransposedMatMul"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [a, b] = operands(inputs)?;
        match (a.shape().dims(), b.shape().dims()) {
            ([left @ .., rows], [right @ .., columns])
                if !left.is_empty() && all_may_equal(left, right) =>
            {
                one_type(numeric_dtype(a, b)?, Shape::from_iter([*rows, *columns]))
            }
            _ => bail!(
                Shape,
                "{} and {} must be matrices that differ in the last axis only",
                a.shape(),
                b.shape()
            ),
        }
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let dims = types[0].sizes()?;
        if let Some(product) = RowReduction::outer(inputs[0], inputs[1], 1)? {
            return one_array(product.run()?.reshaped(dims));
        }
        let as_matrix = |x: &Tensor| {
            let (&columns, others) = x
                .sizes()?
                .split_last()
                .expect("an input has two axes or more");
            Ok::<_, Error>(x.array()?.reshaped(&[others.iter().product(), columns]))
        };
        let mut matrices = [as_matrix(inputs[0])?, as_matrix(inputs[1])?];
        let product = Primitive::MatMul {
            transpose_left: true,
            transpose_right: false,
        };
        one_array(backend::compute(
            product,
            &mut matrices,
            types[0].dtype,
            dims,
        )?)
    }

    fn saves(&self, input: usize) -> Reads {
        Reads::input(1 - input)
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        apply_one(
            MatMul {
                transpose_right: input == 0,
            },
            &[step.input(1 - input), step.upstream()?],
        )
        .map(Gradient::Dense)
    }
}

impl Tensor {
    /// The matrix product, as NumPy's `@`: axes before the last two broadcast, and a vector counts as a row
    /// on the left and as a column on the right.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1.0f32, 2.0], [3.0, 4.0]])?;
    /// assert_eq!(x.matmul(&Tensor::new([1.0f32, 1.0])?)?.to_vec::<f32>()?, [3.0, 7.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        if other.rank() == 1 {
            return self.matmul(&other.unsqueeze(1)?)?.squeeze(-1);
        }
        self.product(other, false)
    }

    /// `self · otherᵀ`, without a transposed copy: a linear layer whose weight is `[out, in]`.
    pub fn matmul_transposed(&self, other: &Self) -> Result<Self> {
        self.product(other, true)
    }

    /// `selfᵀ · other`, without a transposed copy: `[.., a]` and `[.., b]` give `[a, b]`, summed over the rest.
    pub fn transposed_matmul(&self, other: &Self) -> Result<Self> {
        apply_one(Outer, &[self, other])
    }

    fn product(&self, other: &Self, transpose_right: bool) -> Result<Self> {
        if self.rank() == 1 {
            return self
                .unsqueeze(0)?
                .product(other, transpose_right)?
                .squeeze(-2);
        }
        apply_one(MatMul { transpose_right }, &[self, other])
    }
}
