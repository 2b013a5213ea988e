//! Matrix products.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_ops::matmul::{self, Packed};
use sinew_ops::tile::Operation;
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result, Shape};
use smallvec::smallvec;

use super::broadcast::broadcast_shapes;
use super::{Rule, all_may_equal, may_equal, operands, same_dtype};
use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::defer::{self, Rows};
use crate::tensor::{Tensor, Value};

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

impl MatMul {
    /// The right side as the kernel reads it, if it is one matrix of a type that has that kernel.
    fn packed(&self, right: &Tensor) -> Result<Option<Arc<Packed>>> {
        Ok(match right.value() {
            Value::Packed(_, packed) if packed.is_transposed() == self.transpose_right => {
                Some(packed.clone())
            }
            _ if right.rank() == 2 && matches!(right.dtype(), DType::F32 | DType::F64) => Some(
                Arc::new(Packed::new(&right.array()?, self.transpose_right)?),
            ),
            _ => None,
        })
    }
}

/// `matrix`, laid out once for all the products by `op` that have it on the right.
pub fn prepack(op: &MatMul, matrix: &Tensor) -> Result<Tensor> {
    Ok(match op.packed(matrix)? {
        Some(packed) => {
            Tensor::from_value(matrix.ty().clone(), Value::Packed(matrix.array()?, packed))
        }
        None => matrix.clone(),
    })
}

impl Rule for MatMul {
    fn name(&self) -> &'static str {
        "MatMul"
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

    fn defer(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        if inputs[1].rank() == 2
            && let Some(rows) = Rows::of(&inputs[..1], &types[0])
            && let Some(packed) = self.packed(inputs[1])?
        {
            return Ok(Some(smallvec![
                rows.apply(Operation::Product(packed), &inputs[..1])?
            ]));
        }
        Ok(None)
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        let left = inputs[0].array()?;
        let dims = types[0].sizes()?;
        one_array(match self.packed(inputs[1])? {
            Some(packed) => matmul::by_packed(&left, &packed, dims)?,
            None => matmul::batched(&left, &inputs[1].array()?, self.transpose_right, dims)?,
        })
    }

    fn reads(&self, input: usize) -> Reads {
        Reads::input(1 - input)
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let a = step.input(0);
        let b = step.input(1);
        let (left, right) = if self.transpose_right { (g, a) } else { (a, g) };
        let full = match input {
            0 => apply_one(
                Self {
                    transpose_right: !self.transpose_right,
                },
                &[g, b],
            ),
            _ if b.rank() == 2 => left.transposed_matmul(right),
            _ => left.transpose(-1, -2)?.matmul(right),
        };
        full?.sum_like(step.input(input)).map(Gradient::Dense)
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

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        if let Some(product) = defer::outer(inputs[0], inputs[1])? {
            return one_array(product);
        }
        let [a, b] = operands(inputs)?.map(|x| x.unlinked().regroup(0..x.rank() - 1, &[-1]));
        Ok(smallvec![a?.transpose(0, 1)?.matmul(&b?)?])
    }

    fn reads(&self, input: usize) -> Reads {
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
