//! A row of features for each node or edge, dense or sparse.

use sinew_index::Ids;
use sinew_nn::{Context, Features};
use sinew_storage::Result;
use sinew_tensor::{SparseMatrix, Tensor};

#[derive(Clone, Debug)]
pub enum Matrix {
    Dense(Tensor),
    Sparse(SparseMatrix),
}

impl Matrix {
    /// A sparse matrix from the row, the column and the value of each entry.
    pub fn from_entries(
        rows: usize,
        columns: usize,
        mut entries: Vec<(u32, u32, f32)>,
    ) -> Result<Self> {
        // Products are fastest with the entries in the order of their rows.
        entries.sort_by_key(|entry| entry.0);
        let (row_ids, column_ids, values): (Vec<u32>, Vec<u32>, Vec<f32>) =
            entries.into_iter().collect();
        SparseMatrix::from_entries(rows, columns, row_ids, column_ids, &Tensor::new(values)?)
            .map(Self::Sparse)
    }

    /// This matrix with the dense columns `more` after its own.
    pub fn with_columns(&self, more: &Tensor) -> Result<Self> {
        let sparse = match self {
            Self::Dense(dense) => {
                return Ok(Self::Dense(
                    Tensor::concat(&[dense.clone(), more.clone()], 1)?.store()?,
                ));
            }
            Self::Sparse(sparse) => sparse,
        };
        let first = sparse.num_columns();
        let added = more.size(1)?;
        let places = sparse.topology().index()?;
        let own = places.edges().zip(sparse.values().to_vec::<f32>()?);
        let own = own.map(|((column, row), value)| (row as u32, column as u32, value));
        let new = more.to_vec::<f32>()?.into_iter().enumerate();
        let new = new.map(|(at, value)| ((at / added) as u32, (first + at % added) as u32, value));
        Self::from_entries(sparse.num_rows(), first + added, own.chain(new).collect())
    }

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

    pub fn dropout(&self, rate: f64, cx: &mut Context) -> Result<Self> {
        Ok(match self {
            Self::Dense(dense) => Self::Dense(cx.dropout(dense, rate)?),
            Self::Sparse(sparse) => Self::Sparse(cx.dropout(sparse, rate)?),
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
