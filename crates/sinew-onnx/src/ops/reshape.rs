//! The same elements in other shapes, or repeated.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::apply_one;
use sinew_tensor::internal::ops::ReshapeTo;

use super::Rule::{Binary, One};
use super::{Table, merge, ones_but};
use crate::call::{Call, position, positions};

pub(super) const OPS: Table = &[
    ("Expand", Binary(Tensor::broadcast_dynamic)),
    ("Flatten", One(flatten)),
    ("Reshape", One(reshape)),
    ("Squeeze", One(squeeze)),
    ("Tile", Binary(tile)),
    ("Transpose", One(transpose)),
    ("Unsqueeze", One(unsqueeze)),
];

fn flatten(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let axis = call.int("axis", 1)?;
    let cut = if axis == x.rank() as i64 {
        x.rank()
    } else {
        position(axis, x.rank())?
    };
    merge(&merge(x, cut..x.rank())?, 0..cut)
}

fn reshape(call: &Call) -> Result<Tensor> {
    let copy_zeros = !call.flag("allowzero", false)?;
    apply_one(
        ReshapeTo::Value { copy_zeros },
        &[call.input(0)?, call.input(1)?],
    )
}

fn squeeze(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let mut axes = match call.axes(13)? {
        Some(axes) if !axes.is_empty() => positions(&axes, x.rank())?,
        _ => {
            let shape = call.scope.known_shape(x);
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

fn unsqueeze(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let Some(axes) = call.axes(13)? else {
        bail!(Format, "the axes are missing")
    };
    let mut axes = positions(&axes, x.rank() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter()
        .try_fold(x.clone(), |x, axis| x.unsqueeze(axis as isize))
}

fn transpose(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    match call.ints("perm")? {
        Some(order) => x.permute(&positions(order, x.rank())?),
        None => x.permute(&Vec::from_iter((0..x.rank()).rev())),
    }
}

/// Each axis gets a new one before it, which is stretched and then merged with it.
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
        let stretched = x.unsqueeze(axis as isize)?.broadcast_dynamic(&ones_but(
            x.rank() + 1,
            axis,
            &times,
        )?)?;
        merge(&stretched, axis..axis + 2)
    })
}
