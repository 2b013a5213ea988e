//! Constant folding.

use sinew_storage::Result;
use sinew_tensor::internal::{Type, apply};

use super::rewriter::{Call, Replacement, Rewriter};
use crate::branch::Branch;
use crate::step::{Steps, custom};

/// A result may have this many elements more than its inputs. A larger one, such as a broadcast, costs less to
/// compute on the way than to read from memory.
const MAX_GROWTH: usize = 1 << 16;

fn elements<'a>(types: impl Iterator<Item = &'a Type>) -> usize {
    let count = |ty: &Type| {
        let sizes = ty.shape.dims().iter().filter_map(|dim| dim.size());
        if ty.is_topology {
            sizes.fold(0, usize::saturating_add)
        } else {
            sizes.fold(1, usize::saturating_mul)
        }
    };
    types.map(count).fold(0, usize::saturating_add)
}

/// Runs an operation whose inputs are all constants, on the kernel that a call would use.
pub(super) fn compute_constants(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let steps = &rewriter.steps;
    let inputs: Option<Vec<_>> = call
        .inputs
        .iter()
        .map(|&input| steps.constant(input))
        .collect();
    let Some(inputs) = inputs else {
        return Ok(None);
    };
    let held = elements(call.inputs.iter().map(|&input| steps.ty(input)));
    if elements(call.types.iter()).saturating_sub(held) > MAX_GROWTH {
        return Ok(None);
    }
    // An operation that fails stays, and fails in the call: it may be on a side of a branch that is never taken.
    let Ok(outputs) = apply(call.op.clone(), &inputs) else {
        return Ok(None);
    };
    outputs
        .iter()
        .map(|output| rewriter.constant(output.store()?))
        .collect::<Result<_>>()
        .map(Some)
}

/// Replaces a branch on a constant by the side that it takes.
pub(super) fn take_constant_branch(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let Some(branch) = custom::<Branch>(call.op) else {
        return Ok(None);
    };
    let Some(condition) = rewriter.steps.constant(call.inputs[0]) else {
        return Ok(None);
    };
    let side = branch.chosen(condition)?.function();
    rewriter
        .copy(side, &call.inputs[1..], |_, _, _| Ok(None))
        .map(Some)
}

#[cfg(test)]
mod tests {
    use sinew_storage::DType;
    use sinew_tensor::Tensor;

    use super::*;
    use crate::testing::{floats, only, operations};
    use crate::{Function, branch, constant, parameter};

    #[test]
    fn constants_are_folded_at_compile_time_only() -> Result<()> {
        let x = parameter("x", [1]);
        let c = constant(&Tensor::new([1.7f32])?)?;
        let function = Function::new(
            "f",
            &[&x],
            &[&(c.convert(DType::I32)?.convert(DType::F32)? + &x)?],
        )?;
        assert_eq!(operations(&function), ["Convert", "Convert", "Add"]);
        let compiled = only(&["fold_constants"], &function)?;
        assert_eq!(operations(compiled.function()), ["Add"]);
        assert_eq!(
            floats(&compiled.call(&[&Tensor::new([0.0f32])?])?[0]),
            [1.0]
        );
        Ok(())
    }

    #[test]
    fn a_large_broadcast_and_a_failing_operation_are_left_for_the_call() -> Result<()> {
        let zero = constant(&Tensor::scalar(0)?)?;
        let function = Function::new(
            "f",
            &[],
            &[&zero.broadcast([1000, 1000])?, &(&zero / &zero)?],
        )?;
        let compiled = only(&["fold_constants"], &function)?;
        assert_eq!(operations(compiled.function()), ["Broadcast", "Divide"]);
        assert!(
            compiled
                .call(&[])
                .unwrap_err()
                .message()
                .starts_with("node \"Divide_2\"")
        );
        Ok(())
    }

    #[test]
    fn a_branch_on_a_constant_becomes_its_side() -> Result<()> {
        let x = parameter("x", [1]);
        let sine = Function::new("a", &[&x], &[&x.sin()?])?;
        let cosine = Function::new("b", &[&x], &[&x.cos()?])?;
        let chosen = branch(
            &constant(&Tensor::scalar(1)?)?.gt(2)?,
            &sine,
            &cosine,
            &[&x],
        )?;
        let compiled = only(
            &["fold_constants"],
            &Function::new("f", &[&x], &[&chosen[0]])?,
        )?;
        assert_eq!(operations(compiled.function()), ["Cos"]);
        Ok(())
    }
}
