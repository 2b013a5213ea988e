//! Tensors that are zero but for a few rows, as the gradient of an embedding table is.

use sinew_kernel::Device;
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use crate::apply::infer;
use crate::backend;
use crate::op::scatter::{Combine, Scatter};
use crate::op::splice;
use crate::tensor::{Contents, Tensor, from_array};

const ADD_ROWS: Scatter = Scatter {
    axis: 0,
    combine: Combine::Add,
};

/// The rows of a tensor that is zero elsewhere. Ids may repeat, and their rows then add up.
pub(crate) struct SparseRows {
    ids: Tensor,
    rows: Tensor,
}

impl SparseRows {
    pub(crate) fn device(&self) -> Device {
        self.rows.device()
    }

    pub(crate) fn to_dense(&self, dims: &[usize]) -> Result<Array> {
        let mut dense = backend::zeros(self.device(), self.rows.dtype(), dims)?;
        ADD_ROWS.write(&mut dense, &self.ids, &self.rows)?;
        Ok(dense)
    }
}

/// A tensor of the type of `like` that is zero but for `rows` at `ids`, and costs only those until it is read.
pub fn from_sparse_rows(like: &Tensor, ids: &Tensor, rows: &Tensor) -> Result<Tensor> {
    infer(&ADD_ROWS.into(), &[like, ids, rows])?;
    let rows = SparseRows {
        ids: from_array(ids.array()?),
        rows: from_array(rows.array()?),
    };
    Ok(Tensor::from_contents(
        like.ty().clone(),
        Contents::Sparse(rows),
    ))
}

/// If `gradient` is zero but for some rows: their distinct ids, ascending, and those rows.
pub fn sparse_rows(gradient: &Tensor) -> Result<Option<(Tensor, Tensor)>> {
    let Contents::Sparse(SparseRows { ids, rows }) = gradient.contents() else {
        return Ok(None);
    };
    let ids = backend::positions(ids, gradient.size(0)?, DType::I64)?;
    let mut distinct = ids.to_vec::<i64>()?;
    distinct.sort_unstable();
    distinct.dedup();
    let place_of = |id: &i64| distinct.partition_point(|other| other < id) as i64;
    let places = Tensor::new(Vec::from_iter(ids.data().iter().map(place_of)))?;
    let shape = splice(rows.shape(), 0..1, &[distinct.len().into()]);
    let mut sums = from_array(backend::zeros(rows.device(), rows.dtype(), shape.sizes()?)?);
    sums.scatter_in_place(0, &places, rows, Combine::Add)?;
    Ok(Some((Tensor::new(distinct)?, sums)))
}
