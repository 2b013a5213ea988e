//! Reading and writing at listed positions.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::{Combine, Tensor};

use super::Converter::{One, Unary};
use super::{OpTable, merge_axes, size};
use crate::call::OpCall;

pub(super) const OPS: OpTable = &[
    (
        "Gather",
        One(|call| call.input(0)?.gather(call.axis(0)?, call.input(1)?)),
    ),
    (
        "GatherElements",
        One(|call| {
            call.input(0)?
                .gather_elements(call.axis(0)?, call.input(1)?)
        }),
    ),
    ("GatherND", One(gather_nd)),
    ("NonZero", Unary(|x| x.nonzero()?.transpose(0, 1))),
    ("ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_nd)),
];

const REDUCTIONS: &[(&str, Combine)] = &[
    ("none", Combine::Replace),
    ("add", Combine::Add),
    ("mul", Combine::Multiply),
    ("max", Combine::Max),
    ("min", Combine::Min),
];

fn scatter_elements(call: &OpCall) -> Result<Tensor> {
    let combine = call.choice("reduction", REDUCTIONS)?;
    call.input(0)?
        .scatter_elements(call.axis(0)?, call.input(1)?, call.input(2)?, combine)
}

fn gather_nd(call: &OpCall) -> Result<Tensor> {
    let batch_axes = usize::try_from(call.int("batch_dims", 0)?).unwrap_or(usize::MAX);
    let (rows, ids) = flatten_indexed_axes(call, batch_axes)?;
    rows.gather(0, &ids)
}

fn scatter_nd(call: &OpCall) -> Result<Tensor> {
    let (rows, ids) = flatten_indexed_axes(call, 0)?;
    rows.scatter(
        0,
        &ids,
        call.input(2)?,
        call.choice("reduction", REDUCTIONS)?,
    )?
    .reshape_like(call.input(0)?)
}

/// Turns N-dimensional indexing into indexing along axis 0. Returns the data with its indexed axes
/// flattened, and the row-major position of each coordinate.
fn flatten_indexed_axes(call: &OpCall, batch_axes: usize) -> Result<(Tensor, Tensor)> {
    let data = call.input(0)?;
    let coordinates = call.input(1)?;
    let rank = coordinates.rank();
    ensure!(
        batch_axes < rank,
        Shape,
        "the indices {} need more axes than batch_dims",
        coordinates.shape()
    );
    let Some(depth) = call.scope.static_size(coordinates, rank - 1) else {
        bail!(
            Unsupported,
            "the last size of the indices must not depend on the model's inputs"
        )
    };
    let addressed = batch_axes + depth;
    let fits = depth > 0 && addressed <= data.rank();
    ensure!(
        fits,
        Shape,
        "the indices {} do not address {}",
        coordinates.shape(),
        data.shape()
    );
    if addressed == 1 {
        return Ok((data.clone(), coordinates.squeeze(-1)?));
    }
    let mut ids = Tensor::zeros([], DType::I64)?;
    for axis in 0..addressed {
        let valid = arange(&size(data, axis)?)?;
        let coordinate = match axis.checked_sub(batch_axes) {
            Some(column) => coordinates.gather(-1, &Tensor::scalar(column as i64)?)?,
            // On a batch axis, the coordinate is the position of the index itself.
            None => (axis + 2..rank)
                .try_fold(arange(&size(coordinates, axis)?)?, |x, _| x.unsqueeze(-1))?,
        };
        // Gathering from `0..size` wraps negative coordinates, and refuses one that is past its own
        // axis, which the flat position would hide.
        ids = (ids * size(data, axis)? + valid.gather(0, &coordinate)?)?;
    }
    Ok((merge_axes(data, 0..addressed)?, ids))
}

fn arange(limit: &Tensor) -> Result<Tensor> {
    Tensor::range(&Tensor::scalar(0i64)?, limit, &Tensor::scalar(1i64)?)
}
