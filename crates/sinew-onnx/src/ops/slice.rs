//! Cutting tensors and joining them.

use sinew_runtime::internal::slice_by;
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::apply;
use sinew_tensor::internal::ops::{Parts, Split};

use super::Converter::{Many, One};
use super::{OpTable, padding, shape_along_axis, size};
use crate::call::{OpCall, normalize_axes};
use crate::proto::AttributeType;

pub(super) const OPS: OpTable = &[
    ("Concat", One(concat)),
    ("Pad", One(pad)),
    ("Slice", One(slice)),
    ("Split", Many(split)),
];

fn concat(call: &OpCall) -> Result<Tensor> {
    call.required("axis", AttributeType::Int)?;
    Tensor::concat(&call.inputs()?, call.axis(0)?)
}

/// The `count` integers in `list`, as `i64` scalars.
fn unstack_ints(list: &Tensor, count: usize, what: &str) -> Result<Vec<Tensor>> {
    let fits = list.dtype().is_integer() && list.shape() == [count];
    ensure!(
        fits,
        Shape,
        "the {what} are {} {}, not a list of {count} integers",
        list.dtype(),
        list.shape()
    );
    let list = list.convert(DType::I64)?;
    (0..count)
        .map(|at| list.slice(0, at..=at)?.squeeze(0))
        .collect()
}

/// The value of a scalar, unless it is symbolic.
fn as_constant(scalar: &Tensor) -> Option<i64> {
    scalar.to_scalar().ok()
}

fn slice(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    let starts = call.input(1)?;
    let count = starts.size(0)?;
    ensure!(
        count <= x.rank(),
        Shape,
        "there are {count} starts for the axes of {}",
        x.shape()
    );
    let axes = call
        .static_ints(3, "axes")?
        .unwrap_or_else(|| (0..count as i64).collect());
    let axes = normalize_axes(&axes, x.rank())?;
    let ones = Tensor::ones([count], DType::I64)?;
    let starts = unstack_ints(starts, axes.len(), "starts")?;
    let ends = unstack_ints(call.input(2)?, axes.len(), "ends")?;
    let steps = unstack_ints(call.optional(4).unwrap_or(&ones), axes.len(), "steps")?;
    axes.into_iter()
        .enumerate()
        .try_fold(x.clone(), |x, (at, axis)| {
            let mut start = starts[at].clone();
            let step = &steps[at];
            // Going backward from before the first element, Python takes nothing but ONNX takes that element.
            if as_constant(step).is_none_or(|step| step < 0)
                && as_constant(&start).is_none_or(|start| start < -1)
            {
                start = start.maximum(-size(&x, axis)?)?;
            }
            slice_by(&x, axis, &start, &ends[at], step)
        })
}

fn split(call: &OpCall) -> Result<Vec<Tensor>> {
    let x = call.input(0)?;
    let axis = call.axis(0)? as usize;
    let count = call.num_outputs();
    ensure!(count > 0, Format, "it has no outputs");
    let listed = match call.opset() {
        ..13 => call.ints("split")?.map(Tensor::new).transpose()?,
        _ => call.optional(1).cloned(),
    };
    let lengths = match (listed, call.attribute("num_outputs", AttributeType::Int)?) {
        (Some(list), None) => unstack_ints(&list, count, "lengths")?,
        (None, None) => return x.split(axis as isize, count),
        (None, Some(parts)) if parts.i == count as i64 => {
            // Every part has the size rounded up, and the last takes what remains.
            let whole = size(x, axis)?;
            let mut lengths = vec![((&whole + (count - 1))? / count)?; count];
            lengths[count - 1] = (whole - &lengths[0] * (count - 1))?;
            lengths
        }
        _ => bail!(
            Format,
            "num_outputs must be the number of outputs, and cannot come with lengths"
        ),
    };
    if let Some(numbers) = lengths.iter().map(as_constant).collect::<Option<Vec<_>>>() {
        ensure!(
            numbers.iter().all(|&length| length >= 0),
            Shape,
            "one of the lengths {numbers:?} is negative"
        );
        return Ok(apply(
            Split {
                axis,
                parts: Parts::Lengths(numbers),
            },
            &[x],
        )?
        .into_vec());
    }
    // Lengths that vary between calls are passed as the shapes of placeholder tensors.
    let like = |length| {
        Tensor::scalar(false)?.broadcast_dynamic(&shape_along_axis(axis + 1, axis, length)?)
    };
    let likes = lengths.iter().map(like).collect::<Result<Vec<_>>>()?;
    Ok(apply(
        Split {
            axis,
            parts: Parts::Like,
        },
        &Vec::from_iter([x].into_iter().chain(&likes)),
    )?
    .into_vec())
}

fn pad(call: &OpCall) -> Result<Tensor> {
    call.choice("mode", &[("constant", ())])?;
    let x = call.input(0)?;
    let fill = call
        .optional(2)
        .map_or_else(|| Tensor::zeros([], x.dtype()), |fill| fill.reshape([]))?;
    let axes = call
        .static_ints(3, "axes")?
        .unwrap_or_else(|| (0..x.rank() as i64).collect());
    let axes = normalize_axes(&axes, x.rank())?;
    let pads = call.static_ints(1, "pads")?.unwrap_or_default();
    ensure!(
        pads.len() == 2 * axes.len(),
        Shape,
        "there are {} pads for {} axes",
        pads.len(),
        axes.len()
    );
    let (before, after) = pads.split_at(axes.len());
    axes.iter().zip(before.iter().zip(after)).try_fold(
        x.clone(),
        |x, (&axis, (&before, &after))| {
            if (before, after) == (0, 0) {
                return Ok(x);
            }
            let border = |width: i64| padding(&x, axis, width.max(0), &fill);
            let padded = Tensor::concat(&[&border(before)?, &x, &border(after)?], axis as isize)?;
            // A negative pad removes elements.
            let start = before.min(0).saturating_neg();
            let end = if after < 0 { after } else { i64::MAX };
            padded.slice_step(axis as isize, start as isize, end as isize, 1)
        },
    )
}
