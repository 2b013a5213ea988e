//! A row of features for each node or edge, dense or sparse.

use std::collections::HashMap;
use std::ops::Range;

use sinew_index::Ids;
use sinew_nn::{Context, Features};
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::kept_on;
use sinew_tensor::{Device, SparseMatrix, Tensor};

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

    /// This matrix on `device`. One that is used in every step is copied once.
    pub fn on(&self, device: Device) -> Result<Self> {
        Ok(match self {
            Self::Dense(dense) => Self::Dense(kept_on(device, dense)?),
            Self::Sparse(sparse) => {
                Self::Sparse(sparse.with_values(&kept_on(device, sparse.values())?)?)
            }
        })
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
        let own = entries(sparse)?.into_iter();
        let new = more.to_vec::<f32>()?.into_iter().enumerate();
        let new = new.map(|(at, value)| ((at / added) as u32, (first + at % added) as u32, value));
        Self::from_entries(sparse.num_rows(), first + added, own.chain(new).collect())
    }

    /// Some columns, in this order.
    pub fn dense_columns(&self, columns: &[u32]) -> Result<Tensor> {
        let sparse = match self {
            Self::Dense(dense) => {
                return dense
                    .gather(1, &Tensor::from_ids(Ids::from(columns))?)?
                    .store();
            }
            Self::Sparse(sparse) => sparse,
        };
        let places: HashMap<u32, usize> = columns.iter().copied().zip(0..).collect();
        let mut values = vec![0.0f32; sparse.num_rows() * columns.len()];
        for (row, column, value) in entries(sparse)? {
            if let Some(place) = places.get(&column) {
                values[row as usize * columns.len() + place] += value;
            }
        }
        Tensor::from_slice(&values, [sparse.num_rows(), columns.len()])
    }

    /// This matrix with the cells of some columns dealt among the rows at random, all in the same way.
    pub fn shuffle_columns(&self, columns: &Range<usize>, rng: &mut Rng) -> Result<Self> {
        self.with_columns_of(self, &random_order(self.num_rows()?, rng).into(), columns)
    }

    /// This matrix with some columns taken from the `rows` of `donor`, which is of its kind and width.
    pub fn with_columns_of(
        &self,
        donor: &Self,
        rows: &Ids,
        columns: &Range<usize>,
    ) -> Result<Self> {
        let width = self.num_columns()?;
        if let (Self::Dense(own), Self::Dense(donor)) = (self, donor) {
            // This spares a second copy of what may be most of the memory.
            if columns.len() == width {
                return Ok(Self::Dense(gather(donor, rows)?.store()?));
            }
            let pieces = [
                own.slice(1, ..columns.start)?,
                gather(&donor.slice(1, columns.clone())?, rows)?,
                own.slice(1, columns.end..)?,
            ];
            return Ok(Self::Dense(Tensor::concat(&pieces, 1)?.store()?));
        }
        let mut entries = Vec::new();
        for (matrix, is_donor) in [(self, false), (&donor.gather(rows)?, true)] {
            matrix.for_each_entry(|row, column, value| {
                if columns.contains(&column) == is_donor {
                    entries.push((row as u32, column as u32, value));
                }
            })?;
        }
        Self::from_entries(rows.len(), width, entries)
    }

    pub fn num_rows(&self) -> Result<usize> {
        match self {
            Self::Dense(dense) => dense.size(0),
            Self::Sparse(sparse) => Ok(sparse.num_rows()),
        }
    }

    pub fn num_columns(&self) -> Result<usize> {
        match self {
            Self::Dense(dense) => dense.size(1),
            Self::Sparse(sparse) => Ok(sparse.num_columns()),
        }
    }

    /// Visits the row, the column and the value of each entry that is set.
    pub fn for_each_entry(&self, mut visit: impl FnMut(usize, usize, f32)) -> Result<()> {
        match self {
            Self::Dense(dense) => {
                let width = dense.size(1)?;
                let cells = dense.to_vec::<f32>()?.into_iter().enumerate();
                for (at, value) in cells.filter(|&(_, value)| value != 0.0) {
                    visit(at / width, at % width, value);
                }
            }
            Self::Sparse(sparse) => {
                let places = sparse.topology().index()?;
                for ((column, row), value) in places.edges().zip(sparse.values().to_vec()?) {
                    visit(row, column, value);
                }
            }
        }
        Ok(())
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

/// The row, the column and the value of each entry.
fn entries(sparse: &SparseMatrix) -> Result<Vec<(u32, u32, f32)>> {
    let places = sparse.topology().index()?;
    let entries = places.edges().zip(sparse.values().to_vec::<f32>()?);
    let entries = entries.map(|((column, row), value)| (row as u32, column as u32, value));
    Ok(entries.collect())
}

/// The numbers below `count`, shuffled.
pub fn random_order(count: usize, rng: &mut Rng) -> Vec<u32> {
    let mut rows = Vec::from_iter(0..count as u32);
    rng.shuffle(&mut rows);
    rows
}

pub fn gather(values: &Tensor, rows: impl Into<Ids>) -> Result<Tensor> {
    values.gather(0, &Tensor::from_ids(rows.into())?)
}
