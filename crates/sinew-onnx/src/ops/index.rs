//! Reading and writing at listed positions.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::{Combine, Tensor};

use super::Rule::{One, Unary};
use super::{Table, merge, size};
use crate::call::Call;

pub(super) const OPS: Table = &[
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

fn scatter_elements(call: &Call) -> Result<Tensor> {
    let combine = call.choice("reduction", REDUCTIONS)?;
    call.input(0)?
        .scatter_elements(call.axis(0)?, call.input(1)?, call.input(2)?, combine)
}

fn gather_nd(call: &Call) -> Result<Tensor> {
    let batch_axes = usize::try_from(call.int("batch_dims", 0)?).unwrap_or(usize::MAX);
    let (rows, ids) = as_rows(call, batch_axes)?;
    rows.gather(0, &ids)
}

fn scatter_nd(call: &Call) -> Result<Tensor> {
    let (rows, ids) = as_rows(call, 0)?;
    rows.scatter(
        0,
        &ids,
        call.input(2)?,
        call.choice("reduction", REDUCTIONS)?,
    )?
    .reshape_like(call.input(0)?)
}

/// The data with the axes that the coordinates address made one, and each coordinate as a position on that axis.
fn as_rows(call: &Call, batch_axes: usize) -> Result<(Tensor, Tensor)> {
    let data = call.input(0)?;
    let coordinates = call.input(1)?;
    let rank = coordinates.rank();
    ensure!(
        batch_axes < rank,
        Shape,
        "the indices {} need more axes than batch_dims",
        coordinates.shape()
    );
    let Some(depth) = call.scope.known_size(coordinates, rank - 1) else {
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
        let places = count_up(&size(data, axis)?)?;
        let own = match axis.checked_sub(batch_axes) {
            Some(column) => coordinates.gather(-1, &Tensor::scalar(column as i64)?)?,
            None => (axis + 2..rank)
                .try_fold(count_up(&size(coordinates, axis)?)?, |x, _| x.unsqueeze(-1))?,
        };
        // Looking each one up wraps the negative, and refuses those past their own axis.
        ids = (ids * size(data, axis)? + places.gather(0, &own)?)?;
    }
    Ok((merge(data, 0..addressed)?, ids))
}

fn count_up(limit: &Tensor) -> Result<Tensor> {
    Tensor::range(&Tensor::scalar(0i64)?, limit, &Tensor::scalar(1i64)?)
}
