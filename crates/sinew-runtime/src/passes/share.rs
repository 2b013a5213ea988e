//! Common subexpressions: an operation on the same inputs, or a small constant with the same bits, is made once.

use foldhash::HashMap;
use sinew_storage::internal::element_count;
use sinew_storage::{DType, Result, Shape};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Op, to_array, type_of};

use crate::step::{Value, Values};

/// Larger constants are weights, which are equal only when they are the same tensor.
const MAX_COMPARED: usize = 64;

type Contents = (DType, Shape, Vec<u8>);

#[derive(Default)]
pub(super) struct Seen {
    pub(super) operations: HashMap<(String, Values), Values>,
    pub(super) constants: HashMap<Contents, Value>,
}

impl Seen {
    /// Attributes are compared in their stored form. Operations that have none are never shared.
    pub(super) fn key(op: &Op, inputs: &[Value]) -> Option<(String, Values)> {
        Some((serde_json::to_string(op).ok()?, inputs.into()))
    }

    pub(super) fn contents(constant: &Tensor) -> Result<Option<Contents>> {
        if type_of(constant).is_topology || element_count(constant.sizes()?)? > MAX_COMPARED {
            return Ok(None);
        }
        Ok(Some((
            constant.dtype(),
            constant.shape().clone(),
            to_array(constant)?.data().to_vec(),
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{only, operations};
    use crate::{Function, parameter};

    #[test]
    fn what_was_recorded_twice_is_computed_once() -> Result<()> {
        let x = parameter("x", [2]);
        let function = Function::new("f", &[&x], &[&((&x + 2)?.exp()? * (&x + 2)?.exp())?])?;
        let compiled = only(&["share_subexpressions"], &function)?;
        assert_eq!(operations(compiled.function()), ["Add", "Exp", "Multiply"]);
        Ok(())
    }

    #[test]
    fn other_attributes_and_the_two_zeros_are_kept_apart() -> Result<()> {
        let x = parameter("x", [2]);
        let results = [
            x.slice(0, ..1)?,
            x.slice(0, 1..)?,
            (&x / 0.0)?,
            (&x / -0.0)?,
        ];
        let compiled = only(
            &["share_subexpressions"],
            &Function::new("f", &[&x], &results.each_ref())?,
        )?;
        assert_eq!(
            operations(compiled.function()),
            ["Slice", "Slice", "Divide", "Divide"]
        );
        Ok(())
    }
}
