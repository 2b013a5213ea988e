//! One tensor whose rows can be written and added to.

use std::fmt;

use sinew_index::IntoIds;
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use crate::rows::RowSelection;

/// What all rows of a column have in common: the element type and the shape of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scheme {
    dtype: DType,
    row_shape: Vec<usize>,
}

impl Scheme {
    pub(crate) fn of(tensor: &Tensor) -> Self {
        Self {
            dtype: tensor.dtype(),
            row_shape: row_shape(tensor).to_vec(),
        }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The sizes of the axes after the first.
    pub fn row_shape(&self) -> &[usize] {
        &self.row_shape
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype, self.row_shape)
    }
}

fn row_shape(tensor: &Tensor) -> &[usize] {
    tensor
        .sizes()
        .ok()
        .and_then(|dims| dims.get(1..))
        .unwrap_or_default()
}

/// The shape of `count` rows like those of `tensor`.
pub(crate) fn shape_of_rows(count: usize, tensor: &Tensor) -> Vec<usize> {
    [&[count], row_shape(tensor)].concat()
}

pub(crate) fn row_count(tensor: &Tensor) -> Result<usize> {
    ensure!(
        tensor.rank() > 0,
        Shape,
        "a tensor without axes has no rows"
    );
    Ok(tensor.sizes()?[0])
}

/// Fails unless `tensor` has `needed` rows.
pub fn check_rows(tensor: &Tensor, needed: usize) -> Result<()> {
    let given = row_count(tensor)?;
    ensure!(
        given == needed,
        Shape,
        "the shape {} has {given} rows, not {needed}",
        tensor.shape()
    );
    Ok(())
}

/// Fails unless the rows of `given` can join those of `held`.
pub fn check_scheme(held: &Tensor, given: &Tensor) -> Result<()> {
    let scheme = Scheme::of;
    ensure!(
        held.dtype() == given.dtype(),
        DType,
        "its rows are {}, not {}",
        scheme(held),
        scheme(given)
    );
    ensure!(
        row_shape(held) == row_shape(given),
        Shape,
        "its rows are {}, not {}",
        scheme(held),
        scheme(given)
    );
    Ok(())
}

/// A tensor seen as a list of rows along its first axis. Cloning is O(1), and a clone is a snapshot.
///
/// Gradients pass through every read, write and append.
///
/// ```
/// # use sinew_frame::Column;
/// # use sinew_tensor::Tensor;
/// let mut column = Column::new(Tensor::new([10, 20])?)?;
/// column.append(Tensor::new([30])?)?;
/// column.write_rows(0, Tensor::new([5])?)?;
/// assert_eq!(column.rows([2, 0])?.to_vec::<i32>()?, [30, 5]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Column {
    len: usize,
    /// The rows, and after them any spare ones that an append left for the next.
    buffer: Tensor,
    /// If there are spare rows, the buffer without them, in the same memory.
    trimmed: Option<Tensor>,
}

impl Column {
    /// The rows of `tensor`, which must have an axis. A lazy tensor is computed now.
    pub fn new(tensor: impl AsRef<Tensor>) -> Result<Self> {
        Ok(Self {
            len: row_count(tensor.as_ref())?,
            buffer: tensor.as_ref().store()?,
            trimmed: None,
        })
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.len
    }

    /// The element type and the shape of one row.
    pub fn scheme(&self) -> Scheme {
        Scheme::of(&self.buffer)
    }

    /// All rows.
    pub fn tensor(&self) -> &Tensor {
        self.trimmed.as_ref().unwrap_or(&self.buffer)
    }

    /// The listed rows, in that order. An id may repeat.
    pub fn rows(&self, ids: impl IntoIds) -> Result<Tensor> {
        self.read(&RowSelection::listed(ids.into_ids()?, "row", self.len)?)
    }

    /// Replaces the listed rows; with a repeated id the last row wins. Tensors read earlier are unchanged.
    ///
    /// Costs the rows written, and one copy of the column if something else holds it.
    pub fn write_rows(&mut self, ids: impl IntoIds, values: impl AsRef<Tensor>) -> Result<()> {
        let rows = RowSelection::listed(ids.into_ids()?, "row", self.len)?;
        let values = values.as_ref();
        check_rows(values, rows.count())?;
        check_scheme(&self.buffer, values)?;
        self.write(&rows, values)
    }

    /// Adds rows at the end, in amortised constant time each.
    pub fn append(&mut self, values: impl AsRef<Tensor>) -> Result<()> {
        let values = values.as_ref();
        check_scheme(&self.buffer, values)?;
        let len = self.len.saturating_add(row_count(values)?);
        match self.regrown(values)? {
            Some(grown) => *self = grown,
            None => self.fill_spare_rows(values)?,
        }
        self.set_len(len)
    }

    pub(crate) fn read(&self, rows: &RowSelection) -> Result<Tensor> {
        // Listed rows are read from the buffer itself: a gradient through the trimming slice would cost all rows.
        rows.read(if rows.is_all() {
            self.tensor()
        } else {
            &self.buffer
        })
    }

    /// Writes listed rows whose values have been checked.
    pub(crate) fn write(&mut self, rows: &RowSelection, values: &Tensor) -> Result<()> {
        self.change_buffer(|buffer| rows.write(buffer, values))
    }

    fn change_buffer(&mut self, change: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        // Letting go of the trimmed tensor leaves the buffer unshared.
        self.trimmed = None;
        let changed = change(&mut self.buffer);
        self.trim().and(changed)
    }

    /// This column followed by `values`, in new memory; `None` if they fit in the spare rows.
    pub(crate) fn regrown(&self, values: &Tensor) -> Result<Option<Self>> {
        let len = self.len.saturating_add(row_count(values)?);
        if len <= row_count(&self.buffer)? {
            return Ok(None);
        }
        // Growing by half keeps each append amortised O(1).
        let spare = self.len.saturating_add(self.len / 2).saturating_sub(len);
        let spare = Tensor::zeros(shape_of_rows(spare, values), values.dtype())?;
        let mut grown = Self {
            len,
            ..Self::new(Tensor::concat(&[self.tensor(), values, &spare], 0)?)?
        };
        grown.trim()?;
        Ok(Some(grown))
    }

    /// Writes `values` after the last row, where nobody sees them before [`set_len`](Self::set_len).
    pub(crate) fn fill_spare_rows(&mut self, values: &Tensor) -> Result<()> {
        let end = self.len + row_count(values)?;
        if end > self.len {
            self.write(
                &RowSelection::listed((self.len..end).into(), "row", end)?,
                values,
            )?;
        }
        Ok(())
    }

    pub(crate) fn set_len(&mut self, len: usize) -> Result<()> {
        self.len = len;
        self.trim()
    }

    pub(crate) fn detach(&mut self) {
        self.buffer = self.buffer.detach();
        self.trimmed = self.trimmed.as_ref().map(Tensor::detach);
    }

    fn trim(&mut self) -> Result<()> {
        let has_spare = self.len < row_count(&self.buffer)?;
        self.trimmed = has_spare
            .then(|| self.buffer.slice(0, ..self.len))
            .transpose()?;
        Ok(())
    }
}

/// Makes now the copy that the next write to `column` would need, if any. Nothing that can be seen changes.
pub fn unshare(column: &mut Column) -> Result<()> {
    column.change_buffer(sinew_tensor::internal::unshare)
}

impl AsRef<Tensor> for Column {
    fn as_ref(&self) -> &Tensor {
        self.tensor()
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Column({} rows of {})", self.len, self.scheme())
    }
}
