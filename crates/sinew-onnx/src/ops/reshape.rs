//! The same elements in other shapes, or repeated.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::apply_one;
use sinew_tensor::internal::ops::ReshapeTo;

use super::Converter::{Binary, One};
use super::{OpTable, merge_axes, shape_along_axis};
use crate::call::{OpCall, normalize_axes, normalize_axis};

pub(super) const OPS: OpTable = &[
    ("Expand", Binary(Tensor::broadcast_dynamic)),
    ("Flatten", One(flatten)),
    ("Reshape", One(reshape)),
    ("Squeeze", One(squeeze)),
    ("Tile", Binary(tile)),
    ("Transpose", One(transpose)),
    ("Unsqueeze", One(unsqueeze)),
];

fn flatten(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = call.int("axis", 1)?;
    let cut = if axis == x.rank() as i64 {
        x.rank()
    } else {
        normalize_axis(axis, x.rank())?
    };
    merge_axes(&merge_axes(x, cut..x.rank())?, 0..cut)
}

fn reshape(call: &OpCall) -> Result<Tensor> {
    let copy_zeros = !call.flag("allowzero", false)?;
    apply_one(
        ReshapeTo::Value { copy_zeros },
        &[call.input(0)?, call.input(1)?],
    )
}

fn squeeze(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    let mut axes = match call.axes(13)? {
        Some(axes) if !axes.is_empty() => normalize_axes(&axes, x.rank())?,
        _ => {
            let shape = call.scope.static_shape(x);
            ensure!(
                shape.is_concrete(),
                Unsupported,
                "it needs axes, as the rank of {shape} squeezed may vary"
            );
            (0..x.rank())
                .filter(|&axis| shape.dims()[axis] == 1)
                .collect()
        }
    };
    axes.sort_unstable();
    axes.into_iter()
        .rev()
        .try_fold(x.clone(), |x, axis| x.squeeze(axis as isize))
}

fn unsqueeze(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    let Some(axes) = call.axes(13)? else {
        bail!(Format, "the axes are missing")
    };
    let mut axes = normalize_axes(&axes, x.rank() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter()
        .try_fold(x.clone(), |x, axis| x.unsqueeze(axis as isize))
}

fn transpose(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    match call.ints("perm")? {
        Some(order) => x.permute(&normalize_axes(order, x.rank())?),
        None => x.permute(&Vec::from_iter((0..x.rank()).rev())),
    }
}

/// Repeats along each axis by inserting an axis before it, broadcasting that, and merging the two.
fn tile(x: &Tensor, repeats: &Tensor) -> Result<Tensor> {
    let fits = repeats.dtype() == DType::I64 && repeats.shape() == [x.rank()];
    ensure!(
        fits,
        Shape,
        "the repeats {} are not one i64 for each axis of {}",
        repeats.shape(),
        x.shape()
    );
    (0..x.rank()).try_fold(x.clone(), |x, axis| {
        let times = repeats.slice(0, axis..=axis)?.squeeze(0)?;
        if matches!(times.to_scalar(), Ok(1i64)) {
            return Ok(x);
        }
        let stretched = x
            .unsqueeze(axis as isize)?
            .broadcast_dynamic(&shape_along_axis(x.rank() + 1, axis, &times)?)?;
        merge_axes(&stretched, axis..axis + 2)
    })
}
