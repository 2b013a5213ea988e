//! Tables of nodes, and any other table of text.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::text::sheet::Sheet;
use crate::{ReadOptions, Table};

/// Reads a table from a text file, as a node table is read, and returns it with the reader's warnings.
///
/// Cells may be set apart by commas, semicolons, tabs, bars or spaces. Of the options, those for the node table's
/// header and for the decimal mark apply. Every column is text, which [`DataColumn::numbers`](crate::DataColumn::numbers) parses.
///
/// # Errors
/// If the file is empty or no text, a quote is not closed, or a row has more cells than the header.
pub fn read_table(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Table, Vec<String>)> {
    let mut warnings = Vec::new();
    Ok((read(path.as_ref(), options, &mut warnings)?.0, warnings))
}

/// The table, and whether it had a header.
pub fn read(path: &Path, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<(Table, bool)> {
    let mut read = || {
        let sheet = Sheet::open(path, options, false, &|first, is_spreadsheet| {
            options
                .node_header
                .unwrap_or_else(|| !if is_spreadsheet { first.all_numbers() } else { first.has_number() })
        })?;
        ensure!(!sheet.names.is_empty(), Format, "the table is empty");
        let has_header = sheet.has_header;
        Ok((sheet.into_table(warnings)?, has_header))
    };
    read().map_err(|error: sinew_storage::Error| error.in_file(path))
}
