//! Changing a frame in two phases, so that a call that fails changes nothing.
//!
//! Planning checks everything, computes lazy tensors and runs the initialisers, but changes nothing that can be
//! seen. Committing then only moves rows.

use std::sync::Arc;

use sinew_index::Ids;
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_tensor::Tensor;

use crate::column::{Column, check_rows, check_scheme, unshare};
use crate::fields::{FieldList, Name, find, in_field};
use crate::frame::Frame;
use crate::rows::RowSelection;

/// A checked change to the frame that it was planned for.
#[derive(Debug)]
#[must_use]
pub struct Change {
    num_rows: usize,
    columns: Vec<ColumnChange>,
}

#[derive(Debug)]
enum ColumnChange {
    /// Adds or replaces a whole column.
    Set(Name, Column),
    /// Writes some rows of the column at this position.
    Write(usize, RowSelection, Tensor),
    /// Takes in the spare rows of the column at this position, which hold the new values already.
    Lengthen(usize),
}

impl Change {
    fn plan(
        num_rows: usize,
        fields: FieldList,
        mut plan_column: impl FnMut(Name, &Tensor) -> Result<ColumnChange>,
    ) -> Result<Self> {
        let columns = fields
            .iter()
            .map(|(name, values)| plan_column(name.clone(), values).map_err(in_field(name)));
        Ok(Self {
            num_rows,
            columns: columns.collect::<Result<_>>()?,
        })
    }

    /// Makes the change. Only a write of listed rows can fail, for want of memory to copy a shared column, and
    /// those copies come before any row is written.
    pub fn commit(self, frame: &mut Frame) -> Result<()> {
        // The first change needs no copy in advance: if it fails, nothing has been written yet.
        for change in self.columns.iter().skip(1) {
            if let ColumnChange::Write(place, ..) = change {
                unshare(&mut Arc::make_mut(&mut frame.columns)[*place].1)?;
            }
        }
        for change in self.columns {
            let columns = Arc::make_mut(&mut frame.columns);
            match change {
                ColumnChange::Set(name, column) => {
                    match columns.iter_mut().find(|(own, _)| *own == name) {
                        Some((_, old)) => *old = column,
                        None => columns.push((name, column)),
                    }
                }
                ColumnChange::Write(place, rows, values) => {
                    columns[place].1.write(&rows, &values)?
                }
                ColumnChange::Lengthen(place) => columns[place].1.set_len(self.num_rows)?,
            }
        }
        frame.num_rows = self.num_rows;
        Ok(())
    }
}

/// Plans to set whole columns of `num_rows` rows, of any scheme.
pub fn replace(num_rows: usize, fields: FieldList) -> Result<Change> {
    Change::plan(num_rows, fields, |name, values| {
        check_rows(values, num_rows)?;
        Ok(ColumnChange::Set(name, Column::new(values)?))
    })
}

/// Plans to write `rows`. Columns keep their schemes, even if those are all the rows.
pub fn overwrite(frame: &Frame, rows: &RowSelection, fields: FieldList) -> Result<Change> {
    Change::plan(frame.num_rows, fields, |name, values| {
        check_rows(values, rows.count())?;
        let place = frame.place(&name);
        if let Some(place) = place {
            check_scheme(frame.columns[place].1.tensor(), values)?;
        }
        Ok(match place {
            _ if rows.is_all() => ColumnChange::Set(name, Column::new(values)?),
            Some(place) => ColumnChange::Write(place, rows.clone(), values.store()?),
            None => {
                let mut column = initial_column(frame, &name, values)?;
                column.write(rows, values)?;
                ColumnChange::Set(name, column)
            }
        })
    })
}

/// Plans to add `count` rows, of which `fields` gives some columns.
pub fn append(frame: &mut Frame, count: usize, mut fields: FieldList) -> Result<Change> {
    let num_rows = frame
        .num_rows
        .checked_add(count)
        .ok_or_else(|| error!(Limit, "that is too many rows"))?;
    let new_ids = Ids::from(frame.num_rows..num_rows);
    for (name, column) in frame.columns.iter() {
        if count > 0 && find(&fields, name).is_none() {
            let values = frame
                .initializers
                .of(name)
                .rows(&new_ids, column.tensor())
                .map_err(in_field(name))?;
            fields.push((name.clone(), values));
        }
    }
    Change::plan(num_rows, fields, |name, values| {
        check_rows(values, count)?;
        let Some(place) = frame.place(&name) else {
            if frame.num_rows == 0 {
                return Ok(ColumnChange::Set(name, Column::new(values)?));
            }
            let mut column = initial_column(frame, &name, values)?;
            column.append(values)?;
            return Ok(ColumnChange::Set(name, column));
        };
        let column = &frame.columns[place].1;
        check_scheme(column.tensor(), values)?;
        Ok(match column.regrown(values)? {
            Some(grown) => ColumnChange::Set(name, grown),
            None => {
                Arc::make_mut(&mut frame.columns)[place]
                    .1
                    .fill_spare_rows(values)?;
                ColumnChange::Lengthen(place)
            }
        })
    })
}

fn initial_column(frame: &Frame, name: &str, like: &Tensor) -> Result<Column> {
    Column::new(
        frame
            .initializers
            .of(name)
            .rows(&(0..frame.num_rows).into(), like)?,
    )
}
