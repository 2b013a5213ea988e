//! Changing the element type.

use serde::{Deserialize, Serialize};
use sinew_kernel::{Operation, Primitive};
use sinew_storage::{DType, Result};
use smallvec::smallvec;

use super::{Rule, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::backend::compute_output;
use crate::lazy;
use crate::tensor::Tensor;

/// Converts its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convert {
    /// The type of the result.
    pub to: DType,
}

impl Rule for Convert {
    fn name(&self) -> &'static str {
        "Convert"
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn is_identity_if_type_stays(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        one_type(self.to, x.shape())
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        match (inputs[0].dtype(), self.to) {
            (from, to) if from == to => Ok(Some(smallvec![inputs[0].unlinked()])),
            (DType::Bool, _) => lazy::elementwise(Operation::Copy, inputs, &types[0]),
            (_, DType::Bool) => Ok(Some(smallvec![inputs[0].unlinked().ne(0)?])),
            _ => Ok(None),
        }
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Convert, inputs, &types[0])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        step.upstream()?
            .convert(step.input(0).dtype())
            .map(Gradient::Dense)
    }
}

impl Tensor {
    /// The elements as another type.
    ///
    /// A float becomes an integer by rounding toward zero and saturating, NaN giving 0. An integer that does
    /// not fit another wraps. Floats round to the nearest. Anything but 0 is true.
    ///
    /// ```
    /// # use sinew_storage::DType;
    /// # use sinew_tensor::Tensor;
    /// let small = Tensor::new([1.7f32, -1.7, 300.0])?.convert(DType::I8)?;
    /// assert_eq!(small.to_vec::<i8>()?, [1, -1, 127]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn convert(&self, to: DType) -> Result<Self> {
        if to == self.dtype() {
            return Ok(self.clone());
        }
        let mut converted = apply_one(Convert { to }, &[self])?;
        // Whole numbers in several columns are features. One column is more likely to be degrees, labels or a mask.
        let has_columns = self.shape().dims().iter().skip(1).any(|&dim| dim != 1);
        converted.is_data |= has_columns && !self.dtype().is_float();
        Ok(converted)
    }
}
