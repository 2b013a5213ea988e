//! Cells that are not in this process's memory: they are in a file, or with the other ranks of a job.

use std::fmt::Debug;
use std::sync::Arc;

use sinew_storage::Result;

use super::{DataColumn, Values};

/// Where the cells of a column can be had.
pub trait CellSource: Debug + Send + Sync {
    /// The given rows, in that order.
    fn read(&self, rows: &[u32]) -> Result<Values>;

    /// The rows of this rank's own nodes, if the rest are with other ranks.
    fn own_rows(&self) -> Result<Option<DataColumn>> {
        Ok(None)
    }
}

/// The cells of a column that must be read before they can be used.
#[derive(Clone, Debug)]
pub struct Elsewhere {
    /// No rows of the same kind and width.
    pub(super) empty: Box<Values>,
    pub(super) rows: usize,
    pub(super) source: Arc<dyn CellSource>,
    /// The source's row for each of these, unless they are in its order.
    picked: Option<Arc<[u32]>>,
}

impl PartialEq for Elsewhere {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && (self.rows, &self.picked) == (other.rows, &other.picked)
    }
}

impl Elsewhere {
    /// `empty` has no rows, and shows their kind and width.
    pub fn new(empty: Values, rows: usize, source: impl CellSource + 'static) -> Self {
        Self {
            empty: Box::new(empty),
            rows,
            source: Arc::new(source),
            picked: None,
        }
    }

    /// The given rows, which stay where they are.
    pub(super) fn take(&self, rows: &[u32]) -> Self {
        // Rows that are only added spare a list for each of perhaps hundreds of columns.
        let only_adds = rows.len() >= self.rows && rows.iter().copied().eq(0..rows.len() as u32);
        let stays_in_order = only_adds && self.picked.is_none();
        Self {
            rows: rows.len(),
            picked: (!stays_in_order).then(|| self.source_rows(rows).into()),
            ..self.clone()
        }
    }

    pub(super) fn read(&self, rows: &[u32]) -> Result<Values> {
        self.source.read(&self.source_rows(rows))
    }

    fn source_rows(&self, rows: &[u32]) -> Vec<u32> {
        let Some(picked) = &self.picked else {
            return rows.to_vec();
        };
        let source_row = |&row: &u32| picked.get(row as usize).copied().unwrap_or(u32::MAX);
        rows.iter().map(source_row).collect()
    }
}
