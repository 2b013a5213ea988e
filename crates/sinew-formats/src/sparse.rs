//! SciPy's sparse matrices, as they come in NumPy archives and pickles.

use sinew_storage::Result;
use sinew_storage::internal::{Array, bail, ensure};

use crate::npy::{elements, positions};

/// The entries of a matrix, in the order stored.
pub struct CooMatrix {
    pub shape: [usize; 2],
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl CooMatrix {
    pub fn from_coo(
        shape: [usize; 2],
        rows: &Array,
        columns: &Array,
        data: &Array,
    ) -> Result<Self> {
        let rows = positions(rows, "row", shape[0])?;
        let columns = positions(columns, "column", shape[1])?;
        let values = elements(data, |value| value);
        ensure!(
            rows.len() == values.len() && columns.len() == values.len(),
            Format,
            "row, col and data differ in length"
        );
        Ok(Self {
            shape,
            rows,
            columns,
            values,
        })
    }

    pub fn from_csr(
        shape: [usize; 2],
        indptr: &Array,
        indices: &Array,
        data: &Array,
    ) -> Result<Self> {
        let (rows, columns) = expand_rows(shape, indptr, indices)?;
        let values = elements(data, |value| value);
        ensure!(
            values.len() == columns.len(),
            Format,
            "indices and data differ in length"
        );
        Ok(Self {
            shape,
            rows,
            columns,
            values,
        })
    }

    /// Compressed columns are the compressed rows of the transpose.
    pub fn from_csc(
        shape: [usize; 2],
        indptr: &Array,
        indices: &Array,
        data: &Array,
    ) -> Result<Self> {
        let transpose = Self::from_csr([shape[1], shape[0]], indptr, indices, data)?;
        Ok(Self {
            shape,
            rows: transpose.columns,
            columns: transpose.rows,
            values: transpose.values,
        })
    }

    /// Compressed rows of dense blocks. `data` is `[blocks, height, width]`.
    pub fn from_bsr(
        shape: [usize; 2],
        indptr: &Array,
        indices: &Array,
        data: &Array,
    ) -> Result<Self> {
        let &[num_blocks, height @ (1..), width @ (1..)] = data.dims() else {
            bail!(
                Shape,
                "data of the shape {:?} is no list of blocks",
                data.dims()
            );
        };
        let (rows, columns) = expand_rows([shape[0] / height, shape[1] / width], indptr, indices)?;
        ensure!(
            num_blocks == rows.len()
                && shape[0].is_multiple_of(height)
                && shape[1].is_multiple_of(width),
            Format,
            "blocks of the shape {:?} do not make a matrix of the shape {shape:?}",
            data.dims()
        );
        let mut matrix = Self::empty(shape);
        for (at, value) in elements(data, |value| value).into_iter().enumerate() {
            let block = at / width / height;
            let row = rows[block] as usize * height + at / width % height;
            let column = columns[block] as usize * width + at % width;
            matrix.push_unless_zero(row, column, value);
        }
        Ok(matrix)
    }

    /// Diagonals: `data[k, j]` lies in column `j` and row `j - offsets[k]`, if the matrix has that place.
    pub fn from_dia(shape: [usize; 2], offsets: &Array, data: &Array) -> Result<Self> {
        let offsets = elements(offsets, |offset| offset as i64);
        let length = match *data.dims() {
            [count, length] if count == offsets.len() => length,
            _ => bail!(
                Shape,
                "data of the shape {:?} does not hold {} diagonals",
                data.dims(),
                offsets.len()
            ),
        };
        let mut matrix = Self::empty(shape);
        for (at, value) in elements(data, |value| value).into_iter().enumerate() {
            let column = at % length;
            let row = (column as i64).saturating_sub(offsets[at / length]);
            if (0..shape[0] as i64).contains(&row) && column < shape[1] {
                matrix.push_unless_zero(row as usize, column, value);
            }
        }
        Ok(matrix)
    }

    fn empty(shape: [usize; 2]) -> Self {
        Self {
            shape,
            rows: Vec::new(),
            columns: Vec::new(),
            values: Vec::new(),
        }
    }

    /// Blocks and diagonals are padded with zeros, which are no entries.
    fn push_unless_zero(&mut self, row: usize, column: usize, value: f64) {
        if value != 0.0 {
            self.rows.push(row as u32);
            self.columns.push(column as u32);
            self.values.push(value);
        }
    }

    pub fn triples(&self) -> impl Iterator<Item = (u32, u32, f32)> {
        (0..self.values.len()).map(|at| (self.rows[at], self.columns[at], self.values[at] as f32))
    }
}

/// The row and the column of each entry of a CSR structure.
fn expand_rows(shape: [usize; 2], indptr: &Array, indices: &Array) -> Result<(Vec<u32>, Vec<u32>)> {
    let columns = positions(indices, "column", shape[1])?;
    let starts = positions(indptr, "offset", columns.len() + 1)?;
    let spans_columns =
        starts.first() == Some(&0) && starts.last() == Some(&(columns.len() as u32));
    ensure!(
        spans_columns && starts.is_sorted() && starts.len() - 1 == shape[0],
        Format,
        "indptr and indices do not make a sparse matrix of the shape {shape:?}"
    );
    let mut rows = Vec::with_capacity(columns.len());
    for (row, &end) in (0..).zip(&starts[1..]) {
        rows.resize(end as usize, row);
    }
    Ok((rows, columns))
}
