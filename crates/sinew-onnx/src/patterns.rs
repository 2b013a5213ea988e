//! Ops that an exporter has written as several nodes, and that lose precision in that form.

use std::collections::HashMap;

use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::call::{OpCall, normalize_axes};
use crate::proto::NodeProto;
use crate::scope::{FunctionScope, SymbolTable, look_up};

/// The nodes that are converted already, by the names of their outputs.
pub(crate) type Producers<'a> = HashMap<&'a str, &'a NodeProto>;

/// The value of `node`, if it is the subtraction in `x - log(sum(exp(x)))`.
///
/// That is how ONNX itself expands `LogSoftmax` before opset 29. Node by node, the sum rounds to 1
/// when one class dominates, and that class's log-probability becomes 0.
pub(crate) fn expanded_log_softmax(
    scope: &FunctionScope,
    node: &NodeProto,
    producers: &Producers,
    values: &SymbolTable,
) -> Result<Option<Tensor>> {
    let Some(sum) = sum_of_exponentials(node, producers) else {
        return Ok(None);
    };
    let x = look_up(values, &node.input[0])?;
    let sum = OpCall::new(scope, sum, values)?;
    let axes = normalize_axes(&sum.axes(13)?.unwrap_or_default(), x.rank())?;
    let [axis] = axes[..] else {
        return Ok(None);
    };
    // An open axis may be empty in some call, which the separate nodes allow but a softmax does not.
    if !sum.flag("keepdims", true)? || x.shape().dims()[axis].size().is_none() {
        return Ok(None);
    }
    x.log_softmax(axis as isize).map(Some)
}

/// The `ReduceSum` node, if `node` is `Sub(x, Log(ReduceSum(Exp(x))))`.
fn sum_of_exponentials<'a>(node: &NodeProto, producers: &Producers<'a>) -> Option<&'a NodeProto> {
    let producer = |of: &NodeProto, input: usize, op: &str| {
        let found = *producers.get(of.input.get(input)?.as_str())?;
        (found.op_type == op).then_some(found)
    };
    if node.op_type != "Sub" {
        return None;
    }
    let log = producer(node, 1, "Log")?;
    let sum = producer(log, 0, "ReduceSum")?;
    let exp = producer(sum, 0, "Exp")?;
    (exp.input.first() == node.input.first()).then_some(sum)
}
