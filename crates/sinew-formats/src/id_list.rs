//! Lists of ids, such as the rows to predict.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::DataColumn;
use sinew_table::internal::{Name, same_name};

use crate::text::header::{FirstRow, Top};
use crate::text::purpose::Purpose;
use crate::{ReadOptions, reading, tables};

/// Reads some of the ids `known` from a table: its column of the same name, or else its first.
///
/// The first row is a header if it has that name, or starts with a usual one that is no id. Of the options, only
/// the encoding applies.
///
/// # Errors
/// As [`read_table`](crate::read_table), and if there is no row.
pub fn read_ids(
    path: impl AsRef<Path>,
    known: &DataColumn,
    options: &ReadOptions,
) -> Result<DataColumn> {
    let path = path.as_ref();
    let is_name = |cell: &str| same_name(cell, known.name()) && cell.parse::<usize>().is_err();
    let is_id = |cell: &str| known.texts().is_ok_and(|mut ids| ids.any(|id| id == cell));
    // Whatever is in doubt is data. A header is then refused as an unknown id, where an id would be lost in silence.
    let judge = |top: Top| {
        let first = top.first.cells.get(0);
        let has_names = top.first.cells.iter().any(is_name) || Name::new(first).is_common();
        if has_names && !is_id(first) {
            FirstRow::Header
        } else {
            FirstRow::Data
        }
    };
    let purpose = Purpose {
        is_edges: false,
        header: None,
        judge: &judge,
    };
    let read = || {
        let table = tables::read(path, &purpose, &options.tables_alone(), &mut Vec::new())?;
        ensure!(table.num_rows() > 0, Format, "the table lists no id");
        let mut columns = table.columns().iter();
        let named = columns.find(|column| is_name(column.name()));
        Ok(named.unwrap_or(&table.columns()[0]).clone())
    };
    let (ids, _) =
        reading::scope(options.encoding.as_deref(), read).map_err(|error| error.in_file(path))?;
    Ok(ids)
}
