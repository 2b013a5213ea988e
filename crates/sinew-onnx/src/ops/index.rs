//! Reading and writing at listed positions.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};
use sinew_tensor::{Combine, Tensor};

use super::Converter::{One, Unary};
use super::{OpTable, compute_type, merge_axes, size};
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

#[derive(Clone, Copy)]
enum ScatterReduction {
    Combine(Combine),
    Mean,
}

const REDUCTIONS: &[(&str, ScatterReduction)] = &[
    ("none", ScatterReduction::Combine(Combine::Replace)),
    ("add", ScatterReduction::Combine(Combine::Add)),
    ("mul", ScatterReduction::Combine(Combine::Multiply)),
    ("max", ScatterReduction::Combine(Combine::Max)),
    ("min", ScatterReduction::Combine(Combine::Min)),
    ("mean", ScatterReduction::Mean),
];

/// Applies the node's updates to `data` under its `reduction`. `scatter` takes data and updates.
fn scatter_updates(
    call: &OpCall,
    data: &Tensor,
    scatter: impl Fn(&Tensor, &Tensor, Combine) -> Result<Tensor>,
) -> Result<Tensor> {
    let updates = call.input(2)?;
    if let ScatterReduction::Combine(combine) = call.choice("reduction", REDUCTIONS)? {
        return scatter(data, updates, combine);
    }
    let dtype = data.dtype();
    ensure!(
        dtype != DType::Bool && updates.dtype() == dtype,
        DType,
        "a mean needs numbers of one type, not {dtype} and {}",
        updates.dtype()
    );
    // A narrow type could hold neither the sums nor the counts.
    let wide = match dtype {
        DType::U64 => dtype,
        _ if dtype.is_integer() => DType::I64,
        _ => compute_type(dtype),
    };
    let data = data.convert(wide)?;
    let updates = updates.convert(wide)?;
    let sums = scatter(&data, &updates, Combine::Add)?;
    // The data is one of the terms, so no count is 0. Integers round down, as ONNX asks.
    let counts = scatter(&data.ones_like()?, &updates.ones_like()?, Combine::Add)?;
    (sums / counts)?.convert(dtype)
}

fn scatter_elements(call: &OpCall) -> Result<Tensor> {
    let axis = call.axis(0)?;
    let indices = call.input(1)?;
    scatter_updates(call, call.input(0)?, |data, updates, combine| {
        data.scatter_elements(axis, indices, updates, combine)
    })
}

fn gather_nd(call: &OpCall) -> Result<Tensor> {
    let batch_axes = usize::try_from(call.int("batch_dims", 0)?).unwrap_or(usize::MAX);
    let (rows, ids) = flatten_indexed_axes(call, batch_axes)?;
    rows.gather(0, &ids)
}

fn scatter_nd(call: &OpCall) -> Result<Tensor> {
    let (rows, ids) = flatten_indexed_axes(call, 0)?;
    let scattered = scatter_updates(call, &rows, |data, updates, combine| {
        data.scatter(0, &ids, updates, combine)
    })?;
    scattered.reshape_like(call.input(0)?)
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
