//! Operations that change nothing. Exporters leave many, and they hide what is equal to what.

use sinew_storage::DType;
use sinew_tensor::Device;
use sinew_tensor::internal::ops::{Binary, Slice};
use sinew_tensor::internal::{Movement, Op};

use super::rewriter::{Call, Replacement, Rewriter, replace_by};
use crate::step::{Step, Steps, Value};

/// How far back a chain of reshapes is followed, so that a very long one does not take quadratic time.
const MAX_RESHAPES: usize = 16;

/// The first input of the operation that gives `value`, if that moves its elements in this way.
fn input_of(steps: &[Step], value: Value, movement: Movement) -> Option<Value> {
    let (op, inputs) = steps.producer(value)?;
    (op.rule().movement() == movement).then(|| inputs[0])
}

/// `value`, then what it is a reshape of, and so on.
pub(super) fn same_elements(steps: &[Step], value: Value) -> impl Iterator<Item = Value> {
    let before = |&value: &Value| input_of(steps, value, Movement::Reshapes);
    std::iter::successors(Some(value), before).take(MAX_RESHAPES)
}

/// What `value` is a broadcast of, or else `value`.
pub(super) fn before_broadcast(steps: &[Step], value: Value) -> Value {
    input_of(steps, value, Movement::Repeats).unwrap_or(value)
}

/// The one element that `value` repeats, if it is known to be such a repetition.
pub(super) fn repeated_element(steps: &[Step], value: Value) -> Option<Value> {
    Some(before_broadcast(steps, value))
        .filter(|&one| steps.ty(one).shape.dims().iter().all(|&dim| dim == 1))
}

/// Whether every element of `value` is known to be `number`.
pub(super) fn is_filled_with(steps: &[Step], value: Value, number: f64) -> bool {
    let constant = repeated_element(steps, value).and_then(|one| steps.constant(one));
    constant.is_some_and(|one| {
        one.to_device(Device::CPU)
            .and_then(|one| one.convert(DType::F64)?.to_scalar::<f64>())
            .ok()
            == Some(number)
    })
}

/// A broadcast to the same shape, a whole slice, a product with 1, and the like.
pub(super) fn drop_unchanging_op(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let steps = &rewriter.steps[..];
    let keeps_type = |input: Value| call.types == [steps.ty(input).clone()];
    let is_one = |input| is_filled_with(steps, input, 1.0);
    match (call.op, call.inputs) {
        (op, &[x, ..]) if op.rule().is_identity_if_type_stays() && keeps_type(x) => replace_by(x),
        (
            Op::Concat(_)
            | Op::Slice(Slice {
                start: 0,
                end: i64::MAX,
                step: 1,
                ..
            }),
            &[x],
        ) => replace_by(x),
        (Op::Binary(Binary::Multiply | Binary::Divide), &[x, one])
            if keeps_type(x) && is_one(one) =>
        {
            replace_by(x)
        }
        (Op::Binary(Binary::Multiply), &[one, x]) if keeps_type(x) && is_one(one) => replace_by(x),
        _ => Ok(None),
    }
}

/// Reshapes that lead back to a shape that the same elements already had.
pub(super) fn undo_reshapes(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    if call.op.rule().movement() != Movement::Reshapes {
        return Ok(None);
    }
    let steps = &rewriter.steps;
    let earliest = same_elements(steps, call.inputs[0])
        .filter(|&value| steps.ty(value) == &call.types[0])
        .last();
    earliest.map_or(Ok(None), replace_by)
}

/// A broadcast that the arithmetic after it would do anyway.
pub(super) fn let_arithmetic_broadcast(rewriter: &mut Rewriter, call: &Call) -> Replacement {
    let (Op::Binary(_), &[a, b]) = (call.op, call.inputs) else {
        return Ok(None);
    };
    let steps = &rewriter.steps;
    let mut narrower = [
        [before_broadcast(steps, a), b],
        [a, before_broadcast(steps, b)],
    ]
    .into_iter();
    let gives_the_same = |inputs: &[Value; 2]| {
        steps
            .infer(call.op, inputs)
            .is_ok_and(|types| *types == *call.types)
    };
    match narrower.find(|inputs| *inputs != [a, b] && gives_the_same(inputs)) {
        Some(inputs) => replace_by(rewriter.apply(call.op.clone(), &inputs)?),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Result;
    use sinew_tensor::Tensor;

    use crate::testing::{only, operations};
    use crate::{Function, parameter, shape};

    fn simplified(body: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Vec<&'static str>> {
        let x = parameter("x", shape!["n", 4]);
        Ok(operations(
            only(&["simplify"], &Function::new("f", &[&x], &[&body(&x)?])?)?.function(),
        ))
    }

    #[test]
    fn operations_that_change_nothing_are_dropped() -> Result<()> {
        let left =
            simplified(|x| Tensor::concat(&[(x * 1)?.slice(0, ..)?.permute(&[0, 1])?], 0)?.exp())?;
        assert_eq!(left, ["Exp"]);
        Ok(())
    }

    #[test]
    fn a_reversal_and_a_product_that_widens_are_kept() -> Result<()> {
        assert_eq!(
            simplified(|x| x.slice_step(1, -1, isize::MIN, -1))?,
            ["Slice"]
        );
        assert_eq!(
            simplified(|x| x * Tensor::ones([1, 1, 1], x.dtype()))?,
            ["Multiply"]
        );
        Ok(())
    }

    #[test]
    fn reshapes_that_cancel_are_dropped() -> Result<()> {
        assert_eq!(
            simplified(|x| x
                .unflatten(1, [2, 2])?
                .unsqueeze(0)?
                .reshape([-1, 4])?
                .exp())?,
            ["Exp"]
        );
        Ok(())
    }

    #[test]
    fn arithmetic_does_its_own_broadcasting_where_the_shape_stays() -> Result<()> {
        assert_eq!(
            simplified(|x| x / x.sum_keepdim(1)?.broadcast_like(x))?,
            ["ReduceSum", "Divide"]
        );
        assert_eq!(
            simplified(|x| x.sum_keepdim(1)?.broadcast_like(x)? + 2)?,
            ["ReduceSum", "Broadcast", "Add"]
        );
        Ok(())
    }
}
