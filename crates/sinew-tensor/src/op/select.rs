//! Choosing between two tensors, element by element.

use serde::{Deserialize, Serialize};
use sinew_kernel::{Operation, Primitive};
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use super::broadcast::broadcast_shapes;
use super::{Rule, operands, same_dtype};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::backend::compute_output;
use crate::lazy;
use crate::operand::Operand;
use crate::tensor::Tensor;

/// Inputs: the condition, the value where it holds, the value elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Select;

impl Rule for Select {
    fn name(&self) -> &'static str {
        "Select"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [condition, a, b] = operands(inputs)?;
        ensure!(
            condition.dtype() == DType::Bool,
            DType,
            "the condition is {}, not bool",
            condition.dtype()
        );
        one_type(
            same_dtype(a, b)?,
            broadcast_shapes(condition.shape(), &broadcast_shapes(a.shape(), b.shape())?)?,
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        lazy::elementwise(Operation::Select, inputs, &types[0])
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Select, inputs, &types[0])
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::input(0)
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let condition = step.input(0);
        let full = if input == 1 {
            condition.select(g, 0)
        } else {
            condition.select(0, g)
        };
        Gradient::unbroadcast(full?, step.input(input))
    }
}

impl Tensor {
    /// `if_true` where this `bool` tensor is true, else `if_false`. Two plain numbers give `f32`.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([-1.0f32, 2.0])?;
    /// assert_eq!(x.lt(0)?.select(9, &x)?.to_vec::<f32>()?, [9.0, 2.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn select(&self, if_true: impl Operand, if_false: impl Operand) -> Result<Self> {
        let dtype = if_true
            .own_dtype()
            .or(if_false.own_dtype())
            .unwrap_or(DType::F32);
        apply_one(
            Select,
            &[
                self,
                &if_true.into_tensor(dtype)?,
                &if_false.into_tensor(dtype)?,
            ],
        )
    }
}
