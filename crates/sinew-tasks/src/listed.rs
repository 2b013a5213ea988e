//! Picking the rows that a caller lists.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use sinew_storage::Result;
use sinew_table::internal::{TableExt, excerpt};
use sinew_table::{DataColumn, Table};

/// The rows that have each of `ids`, in the order of `ids` and each once. An id may stand for several rows.
///
/// `candidates` are rows with their ids. `cause` words the error for an id that none of them has.
pub fn rows_with_ids<'a, Row: Copy>(
    ids: &DataColumn,
    candidates: impl Iterator<Item = Result<(Row, Cow<'a, str>)>>,
    cause: impl Fn(&str) -> String,
) -> Result<Vec<Row>> {
    let mut rows_of_id: HashMap<_, _> = ids.texts()?.map(|id| (id, Vec::new())).collect();
    for candidate in candidates {
        let (row, id) = candidate?;
        if let Some(rows) = rows_of_id.get_mut(&*id) {
            rows.push(row);
        }
    }
    let mut seen = HashSet::new();
    let mut rows = Vec::new();
    for (position, id) in ids.texts()?.enumerate() {
        let found = &rows_of_id[&id];
        if found.is_empty() {
            return Err(ids.error_at(position, cause(&excerpt(&id))));
        }
        if seen.insert(id) {
            rows.extend_from_slice(found);
        }
    }
    Ok(rows)
}

/// The cells of `column` in these rows.
pub fn cells_of(column: &DataColumn, rows: &[u32]) -> Result<DataColumn> {
    Ok(Table::of(column.clone()).take(rows)?.columns()[0].clone())
}
