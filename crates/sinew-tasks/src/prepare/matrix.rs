//! A row of features for each node or edge, dense or sparse.

use sinew_index::Ids;
use sinew_nn::Features;
use sinew_storage::Result;
use sinew_tensor::{SparseMatrix, Tensor};

#[derive(Clone, Debug)]
pub enum Matrix {
    Dense(Tensor),
    Sparse(SparseMatrix),
}

impl Matrix {
    pub fn as_features(&self) -> &dyn Features {
        match self {
            Self::Dense(dense) => dense,
            Self::Sparse(sparse) => sparse,
        }
    }

    pub fn gather(&self, rows: &Ids) -> Result<Self> {
        Ok(match self {
            Self::Dense(dense) => Self::Dense(gather(dense, rows)?),
            Self::Sparse(sparse) => Self::Sparse(sparse.gather_rows(rows)?),
        })
    }

    pub fn into_dense(self) -> Result<Tensor> {
        match self {
            Self::Dense(dense) => Ok(dense),
            Self::Sparse(sparse) => sparse.to_dense(),
        }
    }
}

pub fn gather(values: &Tensor, rows: impl Into<Ids>) -> Result<Tensor> {
    values.gather(0, &Tensor::from_ids(rows.into())?)
}
