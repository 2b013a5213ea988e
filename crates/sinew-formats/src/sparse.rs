//! SciPy's compressed sparse rows, as they come in NumPy archives and pickles.

use sinew_storage::Result;
use sinew_storage::internal::{Array, ensure};

use crate::npy::{elements, positions};

/// The entries of a matrix, in the order stored.
pub struct CooMatrix {
    pub shape: [usize; 2],
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl CooMatrix {
    pub fn from_csr(
        shape: [usize; 2],
        indptr: &Array,
        indices: &Array,
        data: &Array,
    ) -> Result<Self> {
        let columns = positions(indices, "column", shape[1])?;
        let values = elements(data, |value| value);
        let starts = positions(indptr, "offset", columns.len() + 1)?;
        let spans = starts.first() == Some(&0)
            && starts.last() == Some(&(columns.len() as u32))
            && starts.is_sorted();
        let fits = spans && starts.len() - 1 == shape[0] && values.len() == columns.len();
        ensure!(
            fits,
            Format,
            "indptr, indices and data do not make a sparse matrix of the shape {shape:?}"
        );
        let repeated =
            |(row, span): (u32, &[u32])| std::iter::repeat_n(row, (span[1] - span[0]) as usize);
        Ok(Self {
            shape,
            rows: (0..).zip(starts.windows(2)).flat_map(repeated).collect(),
            columns,
            values,
        })
    }

    pub fn triples(&self) -> impl Iterator<Item = (u32, u32, f32)> {
        (0..self.values.len()).map(|at| (self.rows[at], self.columns[at], self.values[at] as f32))
    }
}
