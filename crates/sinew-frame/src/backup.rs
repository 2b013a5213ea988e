//! Undoing a series of writes.

use std::sync::Arc;

use sinew_storage::Result;

use crate::change::overwrite;
use crate::fields::{FieldList, find};
use crate::frame::Frame;
use crate::rows::RowSelection;

/// Some rows of the columns that have been written since it was made. A clone of the frame would do too, but
/// would make the first write copy whole columns.
#[derive(Debug)]
pub struct Backup {
    rows: RowSelection,
    num_columns: usize,
    saved: FieldList,
}

impl Backup {
    /// For writes to `frame` that stay within `rows`.
    pub fn new(frame: &Frame, rows: RowSelection) -> Self {
        Self {
            rows,
            num_columns: frame.num_columns(),
            saved: Vec::new(),
        }
    }

    /// Writes `fields` at `rows`, which are among those given to [`new`](Self::new).
    pub fn write(
        &mut self,
        frame: &mut Frame,
        rows: &RowSelection,
        fields: FieldList,
    ) -> Result<()> {
        for (name, column) in &frame.columns[..self.num_columns] {
            if find(&fields, name).is_some() && find(&self.saved, name).is_none() {
                self.saved
                    .push((name.clone(), column.read(&self.rows)?.store()?));
            }
        }
        overwrite(frame, rows, fields)?.commit(frame)
    }

    /// Undoes every [`write`](Self::write).
    pub fn restore(self, frame: &mut Frame) -> Result<()> {
        Arc::make_mut(&mut frame.columns).truncate(self.num_columns);
        overwrite(frame, &self.rows, self.saved.clone())?.commit(frame)?;
        // A column that was not on the tape must not be left there by writes that are now undone.
        for (name, column) in Arc::make_mut(&mut frame.columns) {
            if find(&self.saved, name).is_some_and(|old| !old.is_tracked()) {
                column.detach();
            }
        }
        Ok(())
    }
}
