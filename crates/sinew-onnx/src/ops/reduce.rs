//! Reductions along axes.

use sinew_runtime::{Function, branch, typed_parameter};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use super::Rule::One;
use super::{Table, count, precisely, size};
use crate::call::{Call, positions};

pub(super) const OPS: Table = &[
    ("ArgMax", One(|call| position_of(call, Tensor::argmax))),
    ("ArgMin", One(|call| position_of(call, Tensor::argmin))),
    (
        "ReduceL1",
        One(|call| reduce(call, 18, |x, axes| x.abs()?.sum_keepdim(axes))),
    ),
    (
        "ReduceL2",
        One(|call| {
            reduce(call, 18, |x, axes| {
                precisely(x, |x| (x * x)?.sum_keepdim(axes)?.sqrt())
            })
        }),
    ),
    ("ReduceLogSumExp", One(|call| reduce(call, 18, log_sum_exp))),
    ("ReduceMax", One(|call| reduce(call, 18, maximum))),
    ("ReduceMean", One(|call| reduce(call, 18, mean))),
    ("ReduceMin", One(|call| reduce(call, 18, minimum))),
    (
        "ReduceProd",
        One(|call| reduce(call, 18, |x, axes| x.prod_keepdim(axes))),
    ),
    (
        "ReduceSum",
        One(|call| reduce(call, 13, |x, axes| x.sum_keepdim(axes))),
    ),
    (
        "ReduceSumSquare",
        One(|call| reduce(call, 18, |x, axes| (x * x)?.sum_keepdim(axes))),
    ),
];

/// It keeps the axes, with size 1.
type Reduction = fn(&Tensor, &[isize]) -> Result<Tensor>;

fn reduce(call: &Call, axes_input_since: i64, reduction: Reduction) -> Result<Tensor> {
    let x = call.input(0)?;
    let mut axes = positions(&call.axes(axes_input_since)?.unwrap_or_default(), x.rank())?;
    if !call.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes.extend(0..x.rank());
    }
    axes.sort_unstable();
    let axes = Vec::from_iter(axes.into_iter().map(|axis| axis as isize));
    let reduced = reduction(x, &axes)?;
    if call.flag("keepdims", true)? {
        return Ok(reduced);
    }
    axes.iter()
        .rev()
        .try_fold(reduced, |x, &axis| x.squeeze(axis))
}

fn count_reduced(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    count(x, axes.iter().map(|&axis| axis as usize))
}

fn mean(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    if x.dtype().is_float() {
        return x.mean_keepdim(axes);
    }
    x.sum_keepdim(axes)?
        .div_trunc(count_reduced(x, axes)?.convert(x.dtype()))
}

fn log_sum_exp(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    precisely(x, |x| {
        let largest = maximum(x, axes)?;
        let shift = largest.abs()?.lt(f64::INFINITY)?.select(&largest, 0)?;
        (x - &shift)?.exp()?.sum_keepdim(axes)?.log() + shift
    })
}

fn maximum(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    // Converting saturates, which gives each number type its own extreme.
    let least = if x.dtype() == DType::Bool {
        0.0
    } else {
        f64::NEG_INFINITY
    };
    extreme(x, axes, |x, axes| x.max_keepdim(axes), least)
}

fn minimum(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    extreme(x, axes, |x, axes| x.min_keepdim(axes), f64::INFINITY)
}

/// Tensors have no extreme of nothing, but ONNX does, and exported attention takes one over a graph's edges.
fn extreme(x: &Tensor, axes: &[isize], reduction: Reduction, of_nothing: f64) -> Result<Tensor> {
    let filled = |x: &Tensor| {
        let sizes =
            (0..x.rank()).map(|axis| count(x, (!axes.contains(&(axis as isize))).then_some(axis)));
        let shape = Tensor::stack(&sizes.collect::<Result<Vec<_>>>()?, 0)?;
        Tensor::scalar(of_nothing)?
            .convert(x.dtype())?
            .broadcast_dynamic(&shape)
    };
    let sizes = Vec::from_iter(
        axes.iter()
            .map(|&axis| x.shape().dims()[axis as usize].size()),
    );
    if sizes.contains(&Some(0)) {
        return filled(x);
    }
    if !sizes.contains(&None) {
        return reduction(x, axes);
    }
    let inner = typed_parameter("x", x.dtype(), x.shape());
    let usual = reduction(&inner, axes)?;
    let empty = Function::new("empty", &[&inner], &[&filled(&inner)?])?;
    let usual = Function::new("usual", &[&inner], &[&usual])?;
    let chosen = branch(&count_reduced(x, axes)?.eq(0)?, &empty, &usual, &[x])?.swap_remove(0);
    // The branch forgets that the reduced sizes are 1.
    axes.iter()
        .try_fold(chosen, |x, &axis| x.unflatten(axis, [1]))
}

fn position_of(call: &Call, first: fn(&Tensor, isize) -> Result<Tensor>) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = call.axis(0)?;
    let found = if call.flag("select_last_index", false)? {
        ((size(x, axis as usize)? - 1)? - first(&x.slice_step(axis, -1, isize::MIN, -1)?, axis))?
    } else {
        first(x, axis)?
    };
    if call.flag("keepdims", true)? {
        found.unsqueeze(axis)
    } else {
        Ok(found)
    }
}
