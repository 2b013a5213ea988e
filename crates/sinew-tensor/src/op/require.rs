//! Checks on values, which a compiled function repeats in each call.

use serde::{Deserialize, Serialize};
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use smallvec::smallvec;

use super::{Rule, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient};
use crate::deferred_checks::check_elements;
use crate::tensor::Tensor;

/// Its input, unless an element is below 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NonNegative {
    /// What the error calls an element, before its position.
    pub element: String,
}

impl Rule for NonNegative {
    fn name(&self) -> &'static str {
        "NonNegative"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        ensure!(
            x.dtype().is_float(),
            DType,
            "it is not defined for {}",
            x.dtype()
        );
        one_type(x.dtype(), x.shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let x = inputs[0].unlinked().store()?;
        let element = self.element.clone();
        let check = move |x: &Tensor| {
            let values = x.convert(DType::F64)?.to_vec::<f64>()?;
            match values.iter().position(|&value| value < 0.0) {
                None => Ok(()),
                Some(position) => bail!(
                    Input,
                    "{} {position} is {}, which is below 0",
                    element.escape_debug(),
                    values[position]
                ),
            }
        };
        check_elements(&x, |x| x.lt(0), check)?;
        Ok(smallvec![x])
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        step.take_upstream().map(Gradient::Dense)
    }
}

/// `x`, stored; or an error that names its first negative element as `element` and a position.
pub fn require_non_negative(x: &Tensor, element: &str) -> Result<Tensor> {
    apply_one(
        NonNegative {
            element: element.to_owned(),
        },
        &[x],
    )
}
