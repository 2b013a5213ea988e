//! Tables of nodes, and any other table.

pub mod footer;

use std::path::Path;

use sinew_storage::Result;
use sinew_table::Table;
use sinew_table::internal::TableExt;

use crate::text::purpose::Purpose;
use crate::{ReadOptions, reading, tables};

/// Reads a table as a node table is read: from text or, with their features, from Parquet, Arrow or Excel.
///
/// Cells of text may be set apart by commas, semicolons, tabs, bars or spaces. They stay text, which
/// [`DataColumn::numbers`](sinew_table::DataColumn::numbers) parses. The options for the node table apply, and those
/// for the encoding, the decimal mark, dates and labels.
///
/// # Errors
/// If the file is empty or damaged, a quote is not closed, or a row has more cells than the header.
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
    let (mut table, _) = reading::scope(options.encoding.as_deref(), || {
        read(path.as_ref(), options, &mut warnings)
    })?;
    table.apply_conventions(&options.for_graphs());
    Ok(table.with_warnings(warnings))
}

pub fn read(path: &Path, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<Table> {
    let named = Vec::from_iter(options.id.as_deref());
    let purpose = Purpose {
        is_edges: false,
        header: options.node_header,
        judge: &|top| top.of_nodes(&named),
    };
    tables::read(path, &purpose, options, warnings)
}
