//! Reductions along axes.

use sinew_runtime::{Function, branch, typed_parameter};
use sinew_storage::internal::bail;
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use super::Converter::One;
use super::{OpTable, in_compute_type, num_elements, padding, size};
use crate::call::{OpCall, normalize_axes, normalize_axis};

pub(super) const OPS: OpTable = &[
    ("ArgMax", One(|call| arg_reduce(call, Tensor::argmax))),
    ("ArgMin", One(|call| arg_reduce(call, Tensor::argmin))),
    ("CumSum", One(cumulative_sum)),
    (
        "ReduceL1",
        One(|call| reduce(call, 18, |x, axes| x.abs()?.sum_keepdim(axes))),
    ),
    (
        "ReduceL2",
        One(|call| {
            reduce(call, 18, |x, axes| {
                in_compute_type(x, |x| (x * x)?.sum_keepdim(axes)?.sqrt())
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

/// A reduction that leaves each reduced axis in place, with size 1.
type KeepdimReduction = fn(&Tensor, &[isize]) -> Result<Tensor>;

fn reduce(call: &OpCall, axes_input_since: i64, reduction: KeepdimReduction) -> Result<Tensor> {
    let x = call.input(0)?;
    let mut axes = normalize_axes(&call.axes(axes_input_since)?.unwrap_or_default(), x.rank())?;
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
    num_elements(x, axes.iter().map(|&axis| axis as usize))
}

fn mean(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    if x.dtype().is_float() {
        return x.mean_keepdim(axes);
    }
    x.sum_keepdim(axes)?
        .div_trunc(count_reduced(x, axes)?.convert(x.dtype()))
}

fn log_sum_exp(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    in_compute_type(x, |x| {
        let largest = maximum(x, axes)?;
        // Subtracting an infinite maximum would give NaN.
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

/// A maximum or minimum that gives `identity` over an empty axis, where tensors give an error.
///
/// Exported attention takes a maximum over the edges, and a graph may have none.
fn extreme(
    x: &Tensor,
    axes: &[isize],
    reduction: KeepdimReduction,
    identity: f64,
) -> Result<Tensor> {
    let filled = |x: &Tensor| {
        let sizes = (0..x.rank())
            .map(|axis| num_elements(x, (!axes.contains(&(axis as isize))).then_some(axis)));
        let shape = Tensor::stack(&sizes.collect::<Result<Vec<_>>>()?, 0)?;
        Tensor::scalar(identity)?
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
    let non_empty = reduction(&inner, axes)?;
    let empty = Function::new("empty", &[&inner], &[&filled(&inner)?])?;
    let non_empty = Function::new("non_empty", &[&inner], &[&non_empty])?;
    let chosen = branch(&count_reduced(x, axes)?.eq(0)?, &empty, &non_empty, &[x])?.swap_remove(0);
    // A branch's result has unknown sizes, so restate that the reduced ones are 1.
    axes.iter()
        .try_fold(chosen, |x, &axis| x.unflatten(axis, [1]))
}

fn arg_reduce(call: &OpCall, first: fn(&Tensor, isize) -> Result<Tensor>) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = call.axis(0)?;
    let found = if call.flag("select_last_index", false)? {
        ((size(x, axis as usize)? - 1)? - first(&flip(x, axis)?, axis))?
    } else {
        first(x, axis)?
    };
    if call.flag("keepdims", true)? {
        found.unsqueeze(axis)
    } else {
        Ok(found)
    }
}

fn flip(x: &Tensor, axis: isize) -> Result<Tensor> {
    x.slice_step(axis, -1, isize::MIN, -1)
}

fn cumulative_sum(call: &OpCall) -> Result<Tensor> {
    let mut x = call.input(0)?.clone();
    let Some(&[axis]) = call.static_ints(1, "axes")?.as_deref() else {
        bail!(Format, "it needs exactly one axis")
    };
    let position = normalize_axis(axis, x.rank())?;
    let axis = position as isize;
    let is_reversed = call.flag("reverse", false)?;
    if is_reversed {
        x = flip(&x, axis)?;
    }
    if call.flag("exclusive", false)? {
        // Shifting is exact, where subtracting `x` from the inclusive sums would cancel digits.
        let zero = padding(&x, position, 1, &Tensor::zeros([], x.dtype())?)?;
        x = Tensor::concat(&[zero, x], axis)?.slice_step(axis, 0, -1, 1)?;
    }
    let sums = x.cumsum(axis)?;
    if is_reversed {
        flip(&sums, axis)
    } else {
        Ok(sums)
    }
}
