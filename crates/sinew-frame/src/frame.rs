//! Named columns of equal length.

use std::fmt;
use std::sync::Arc;

use sinew_index::{Ids, IntoIds};
use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::change::{append, overwrite, replace};
use crate::closure::Registry;
use crate::column::{Column, Scheme};
use crate::fields::{Fields, Name, counted_list, field_list, find, in_field, no_field};
use crate::initializer::{Initializer, Initializers};
use crate::rows::RowSelection;

/// A table of named [`Column`]s with the same number of rows, in the order in which they were added.
///
/// Cloning is O(1), and a clone is a snapshot. Gradients pass through every read, write and append. A call that
/// fails changes nothing.
///
/// ```
/// # use sinew_frame::Frame;
/// # use sinew_tensor::Tensor;
/// let mut frame = Frame::from_fields([("h", Tensor::new([[1, 2], [3, 4], [5, 6]])?)])?;
/// frame.write_rows([2], [("seen", Tensor::new([true])?)])?;
/// let picked = frame.rows([2, 0])?;
/// assert_eq!(picked.get("h")?.to_vec::<i32>()?, [5, 6, 1, 2]);
/// assert_eq!(picked.get("seen")?.to_vec::<bool>()?, [true, false]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Frame {
    pub(crate) num_rows: usize,
    pub(crate) columns: Arc<Vec<(Name, Column)>>,
    pub(crate) initializers: Arc<Initializers>,
}

impl Frame {
    /// An empty frame. Its first column sets the row count.
    pub fn new() -> Self {
        Self::default()
    }

    /// A frame of `num_rows` rows and no columns.
    pub fn with_rows(num_rows: usize) -> Self {
        Self {
            num_rows,
            ..Self::default()
        }
    }

    /// A frame of these tensors, which must have the same number of rows.
    pub fn from_fields(fields: impl Fields) -> Result<Self> {
        let (fields, num_rows) = counted_list(fields)?;
        let mut frame = Self::with_rows(num_rows);
        replace(num_rows, fields)?.commit(&mut frame)?;
        Ok(frame)
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.num_rows
    }

    /// The number of columns.
    pub fn num_columns(&self) -> usize {
        self.columns.len()
    }

    /// The name and the values of each column.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.columns
            .iter()
            .map(|(name, column)| (&**name, column.tensor()))
    }

    /// The name, element type and row shape of each column.
    pub fn schemes(&self) -> impl ExactSizeIterator<Item = (&str, Scheme)> {
        self.columns
            .iter()
            .map(|(name, column)| (&**name, column.scheme()))
    }

    /// The column of that name, if there is one.
    pub fn column(&self, name: &str) -> Option<&Column> {
        find(&self.columns, name)
    }

    /// The values of a column. O(1).
    pub fn get(&self, name: &str) -> Result<Tensor> {
        read(self, "field", name, &RowSelection::all(self.num_rows))
    }

    /// Adds a column, or replaces the one of that name in its place, whatever its scheme.
    pub fn set(&mut self, name: &str, values: impl AsRef<Tensor>) -> Result<()> {
        let (fields, given_rows) = counted_list([(name, values)])?;
        let is_empty = self.num_rows == 0 && self.columns.is_empty();
        replace(if is_empty { given_rows } else { self.num_rows }, fields)?.commit(self)
    }

    /// Takes a column out. The row count and the column's initialiser stay.
    pub fn remove(&mut self, name: &str) -> Result<Column> {
        let place = self
            .place(name)
            .ok_or_else(|| no_field("field", name, &self.columns))?;
        Ok(Arc::make_mut(&mut self.columns).remove(place).1)
    }

    /// Leaves no columns and no rows. The initialisers stay.
    pub fn clear(&mut self) {
        self.num_rows = 0;
        self.columns = Arc::default();
    }

    /// A frame of the listed rows, in that order, with the same initialisers. An id may repeat.
    pub fn rows(&self, ids: impl IntoIds) -> Result<Self> {
        read_all(
            self,
            &RowSelection::listed(ids.into_ids()?, "row", self.num_rows)?,
        )
    }

    /// Replaces the listed rows of some columns; with a repeated id the last row wins. A column keeps its
    /// scheme. One that does not exist is created, and its initialiser fills the other rows.
    ///
    /// Costs the rows written, and one copy of a column if something else holds it: tensors that were read
    /// earlier never change.
    pub fn write_rows(&mut self, ids: impl IntoIds, fields: impl Fields) -> Result<()> {
        let rows = RowSelection::listed(ids.into_ids()?, "row", self.num_rows)?;
        overwrite(self, &rows, field_list(fields)?)?.commit(self)
    }

    /// Adds the rows of a frame or of named tensors at the end, in amortised constant time each. Where one side
    /// lacks a column of the other, this frame's initialiser fills it.
    ///
    /// ```
    /// # use sinew_frame::Frame;
    /// # use sinew_tensor::Tensor;
    /// let mut frame = Frame::from_fields([("age", Tensor::new([30])?)])?;
    /// frame.append([("height", Tensor::new([1.8f32])?)])?;
    /// assert_eq!(frame.get("age")?.to_vec::<i32>()?, [30, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn append(&mut self, fields: impl Fields) -> Result<()> {
        let (fields, count) = counted_list(fields)?;
        append(self, count, fields)?.commit(self)
    }

    /// Adds `count` rows, which the initialisers fill.
    pub fn add_rows(&mut self, count: usize) -> Result<()> {
        append(self, count, Vec::new())?.commit(self)
    }

    /// Sets the initialiser of a column, which need not exist yet; with `None`, of all that have no own one.
    pub fn set_initializer<'a>(
        &mut self,
        name: impl Into<Option<&'a str>>,
        initializer: Initializer,
    ) {
        let initializers = Arc::make_mut(&mut self.initializers);
        match name.into() {
            Some(name) => drop(initializers.own.insert(name.into(), initializer)),
            None => initializers.default = initializer,
        }
    }

    /// Gives the named closures of a loaded frame their code.
    ///
    /// # Errors
    /// If `registry` lacks one.
    pub fn bind(&mut self, registry: &Registry) -> Result<()> {
        self.initializers = Arc::new(self.initializers.bound(registry)?);
        Ok(())
    }

    pub(crate) fn place(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(own, _)| **own == *name)
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(&format!("Frame({} rows)", self.num_rows));
        for (name, scheme) in self.schemes() {
            fields.field(&format!("{name:?}"), &format_args!("{scheme}"));
        }
        fields.finish()
    }
}

/// Some rows of one column; `what` is a noun for the error, such as "node field".
pub fn read(frame: &Frame, what: &str, name: &str, rows: &RowSelection) -> Result<Tensor> {
    frame
        .column(name)
        .ok_or_else(|| no_field(what, name, &frame.columns))?
        .read(rows)
}

/// Some rows of every column.
pub fn read_all(frame: &Frame, rows: &RowSelection) -> Result<Frame> {
    let pick =
        |(name, column): &(Name, Column)| Ok((name.clone(), Column::new(column.read(rows)?)?));
    let columns = Arc::new(frame.columns.iter().map(pick).collect::<Result<_>>()?);
    Ok(Frame {
        num_rows: rows.count(),
        columns,
        initializers: frame.initializers.clone(),
    })
}

/// Fills the rows of `values` at `places` from the initialiser of the column `name`, as its rows `ids`. They must
/// hold zeros, since the default initialiser then has nothing to do.
pub fn initialize(
    frame: &Frame,
    name: &str,
    ids: &Ids,
    values: &mut Tensor,
    places: &RowSelection,
) -> Result<()> {
    let initializer = frame.initializers.of(name);
    if !initializer.is_zeros() {
        places.write(
            values,
            &initializer.rows(ids, values).map_err(in_field(name))?,
        )?;
    }
    Ok(())
}
