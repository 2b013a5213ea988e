//! Tables of nodes, and any other table of text.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{ColumnExt, TableExt};
use sinew_table::{DataColumn, Table};

use crate::ReadOptions;
use crate::text::sheet::Sheet;

/// What spreadsheets and people write at the start of a row of totals.
const TOTALS: [&str; 7] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totaal",
];

/// Reads a table from a text file, as a node table is read.
///
/// Cells may be set apart by commas, semicolons, tabs, bars or spaces. Of the options, those for the node table's
/// header and for the decimal mark apply. Every column is text, which [`DataColumn::numbers`] parses.
///
/// # Errors
/// If the file is empty or no text, a quote is not closed, or a row has more cells than the header.
///
/// ```
/// # use sinew_formats::{ReadOptions, read_table};
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("prices.csv");
/// std::fs::write(&path, "Spring list\n\nitem;price\ntea;2,5\n")?;
/// let table = read_table(&path, &ReadOptions::new())?;
/// assert_eq!(table.column("price")?.numbers()?, [2.5]);
/// assert!(table.warnings()[0].contains("Spring list"));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_table(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Table> {
    let mut warnings = Vec::new();
    let (table, _) = read(path.as_ref(), options, &mut warnings)?;
    Ok(table.with_warnings(warnings))
}

/// The table, and whether it had a header.
pub fn read(
    path: &Path,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<(Table, bool)> {
    let mut read = || {
        let sheet = Sheet::open(path, options, false, &|first, is_spreadsheet| {
            options.node_header.unwrap_or_else(|| {
                !if is_spreadsheet {
                    first.all_numbers()
                } else {
                    first.has_number()
                }
            })
        })?;
        ensure!(!sheet.names.is_empty(), Format, "the table is empty");
        let has_header = sheet.has_header;
        Ok((sheet.into_table(warnings)?, has_header))
    };
    read().map_err(|error: sinew_storage::Error| error.in_file(path))
}

/// The table without its last row, if that starts with a word such as `Total`, or closes a Markdown block, and names none of `nodes`.
pub fn without_totals(
    table: Table,
    path: &Path,
    nodes: &DataColumn,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let Some(last) = table.num_rows().checked_sub(1).filter(|&last| last > 0) else {
        return Ok(table);
    };
    let is_total =
        |cell: &str| TOTALS.contains(&cell.trim_end_matches(':').to_lowercase().as_str());
    let first = table
        .columns()
        .iter()
        .position(|column| !column.cell(last).is_empty())
        .unwrap_or(0);
    let column = &table.columns()[first];
    let word = table.columns()[first].cell(last);
    // The row may also be that of a company called Total, with its id in another column.
    let ids = options
        .graph
        .id_name(&table)
        .and_then(|name| table.position(name).ok())
        .unwrap_or(0);
    let id = table.columns()[ids].cell(last);
    let is_fence = word == "```";
    if !(is_total(&word) || is_fence)
        || !(id.is_empty() || id == word)
        || nodes.texts()?.any(|node| node == id)
    {
        return Ok(table);
    }
    let path = path.display();
    let line = column.origin().describe(last);
    let what = if is_fence {
        "the end of a Markdown block"
    } else {
        "a row of totals"
    };
    warnings.push(format!(
        "{path}, {line}: skipped {word:?} as {what}; if it is a node, move it up"
    ));
    table.take(&Vec::from_iter(0..last as u32))
}
