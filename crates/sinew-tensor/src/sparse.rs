//! Sparse matrices, as a bipartite topology with a value on each edge.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sinew_index::internal::{End, adjacency, checked_ids, from_parts};
use sinew_index::{GraphIndex, IntoIds};
use sinew_kernel::Device;
use sinew_storage::internal::{bail, ensure, try_with_capacity};
use sinew_storage::{Result, Rng};

use crate::op::scatter::Combine;
use crate::tensor::Tensor;
use crate::topology::{Count, Topology};

/// A matrix that holds only its listed entries, such as bags of words. Cheap to clone.
///
/// ```
/// # use sinew_tensor::{SparseMatrix, Tensor};
/// let bags = SparseMatrix::from_entries(2, 3, [0, 1], [2, 0], &Tensor::new([1.0f32, 5.0])?)?;
/// let weights = Tensor::new([[1.0f32], [2.0], [3.0]])?;
/// assert_eq!(bags.matmul(&weights)?.to_vec::<f32>()?, [3.0, 5.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparseMatrix {
    index: GraphIndex,
    topology: Topology,
    values: Tensor,
}

impl SparseMatrix {
    /// A matrix whose entry `i` is `values[i]`, at `row_ids[i]` and `column_ids[i]`. Repeated places add up.
    pub fn from_entries(
        rows: usize,
        columns: usize,
        row_ids: impl IntoIds,
        column_ids: impl IntoIds,
        values: &Tensor,
    ) -> Result<Self> {
        Self::on(
            GraphIndex::bipartite(columns, rows, column_ids, row_ids)?,
            values,
        )
    }

    /// The entries of a matrix that are not 0.
    pub fn from_dense(dense: &Tensor) -> Result<Self> {
        let &[rows, columns] = dense.sizes()? else {
            bail!(Shape, "{} is no matrix", dense.shape())
        };
        let places = dense.nonzero()?;
        let row_ids = places.slice(1, 0..1)?.squeeze(1)?;
        let column_ids = places.slice(1, 1..2)?.squeeze(1)?;
        let values = dense
            .flatten(0)?
            .gather(0, &(&row_ids * columns + &column_ids)?)?;
        Self::from_entries(rows, columns, &row_ids, &column_ids, &values)
    }

    fn on(index: GraphIndex, values: &Tensor) -> Result<Self> {
        let topology = Topology::from(&index);
        ensure!(
            values.rank() == 1,
            Shape,
            "the values are {}, not a list",
            values.shape()
        );
        Count::Edges.check_rows(&topology.0, values)?;
        Ok(Self {
            index,
            topology,
            values: values.clone(),
        })
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.index.num_dst()
    }

    /// The number of columns.
    pub fn num_columns(&self) -> usize {
        self.index.num_src()
    }

    /// An edge for each entry, from its column to its row.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The value of each entry.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The same places with other values.
    pub fn with_values(&self, values: &Tensor) -> Result<Self> {
        Self::on(self.index.clone(), values)
    }

    /// This matrix on `device`, as by [`Tensor::to_device`].
    pub fn to_device(&self, device: Device) -> Result<Self> {
        self.with_values(&self.values.to_device(device)?)
    }

    /// The rows `ids`, which may repeat, in that order. The cost follows their entries.
    pub fn gather_rows(&self, ids: impl IntoIds) -> Result<Self> {
        let ids = ids.into_ids()?;
        let ids = checked_ids(&ids, "row", self.num_rows())?;
        let by_row = adjacency(&self.index, End::Dst)?;
        let span = |id: u32| by_row.offsets()[id as usize]..by_row.offsets()[id as usize + 1];
        let count = ids
            .iter()
            .fold(0usize, |count, &id| count.saturating_add(span(id).len()));
        ensure!(
            count < u32::MAX as usize,
            Limit,
            "{count} entries are more than a sparse matrix can hold"
        );
        let mut columns = try_with_capacity(count)?;
        let mut rows = try_with_capacity(count)?;
        let mut entries = try_with_capacity(count)?;
        for (&id, row) in ids.iter().zip(0..=u32::MAX) {
            columns.extend_from_slice(&by_row.neighbours()[span(id)]);
            entries.extend_from_slice(&by_row.edges()[span(id)]);
            rows.resize(columns.len(), row);
        }
        let index = from_parts(self.num_columns(), ids.len(), true, columns, rows)?;
        Self::on(index, &self.values.gather(0, &Tensor::new(entries)?)?)
    }

    /// [`Tensor::dropout`] on the entries; the matrix stays sparse.
    pub fn dropout(&self, rate: f64, rng: &mut Rng) -> Result<Self> {
        self.with_values(&self.values.dropout(rate, rng)?)
    }

    /// The product with `dense`, which has a row for each column of this matrix.
    pub fn matmul(&self, dense: &Tensor) -> Result<Tensor> {
        self.topology
            .sum(&(self.values.align_rows(dense)? * self.topology.src(dense))?)
    }

    /// The matrix with its zeros.
    pub fn to_dense(&self) -> Result<Tensor> {
        let dense = Tensor::zeros([self.num_rows(), self.num_columns()], self.values.dtype())?;
        let places = (self.topology.dst_ids()? * self.num_columns() + self.topology.src_ids()?)?;
        dense
            .flatten(0)?
            .scatter(0, &places, &self.values, Combine::Add)?
            .reshape_like(&dense)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "SparseMatrix")]
struct StoredSparseMatrix {
    index: GraphIndex,
    values: Tensor,
}

impl Serialize for SparseMatrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredSparseMatrix {
            index: self.index.clone(),
            values: self.values.clone(),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SparseMatrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredSparseMatrix { index, values } = StoredSparseMatrix::deserialize(deserializer)?;
        Self::on(index, &values).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparse_matrix_too_large_to_make_is_an_error() -> Result<()> {
        let size = 1 << 20;
        let ones = Tensor::full([1 << 16], 1.0f32)?;
        for huge in [1 << 40, usize::MAX] {
            assert!(SparseMatrix::from_entries(huge, size, 0, 0..1 << 16, &ones).is_err());
            assert!(SparseMatrix::from_entries(size, huge, 0, 0..1 << 16, &ones).is_err());
        }
        let one_long_row = SparseMatrix::from_entries(size, size, 0, 0..1 << 16, &ones)?;
        assert!(
            one_long_row.to_dense().is_err()
                && one_long_row.gather_rows(vec![0usize; 1 << 17]).is_err()
        );
        Ok(())
    }
}
