//! Opening a table in any kind of file: text, a workbook, Parquet or Arrow.

use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::Table;

use crate::text::sheet::{Purpose, Sheet};
use crate::{ReadOptions, text};

/// A table that is ready to be read.
pub enum Opened {
    /// Cells of text, among which the header had to be found.
    Sheet(Box<Sheet>),
    /// Columns that came with names and types.
    #[cfg_attr(
        not(feature = "arrow"),
        allow(dead_code, reason = "only Arrow and Parquet have types")
    )]
    Typed(Table),
}

/// The cargo feature that reads tables with this extension, unless they are text.
pub fn binary_kind(extension: &str) -> Option<&'static str> {
    match extension {
        "parquet" | "pq" => Some("parquet"),
        "arrow" | "arrows" | "feather" | "ipc" => Some("arrow"),
        "xlsx" | "xlsm" => Some("excel"),
        _ => None,
    }
}

#[cfg_attr(
    not(feature = "arrow"),
    allow(unused_variables, clippy::ptr_arg, reason = "only typed columns warn")
)]
pub fn open(
    path: &Path,
    purpose: &Purpose,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Opened> {
    let extension = text::extension(path);
    let Some(kind) = binary_kind(&extension) else {
        return Ok(Opened::Sheet(Box::new(Sheet::open(
            path, purpose, options,
        )?)));
    };
    ensure!(
        !text::is_gzip(path),
        Unsupported,
        "a .{extension} file cannot be read through gzip; unpack it first"
    );
    match kind {
        #[cfg(feature = "arrow")]
        "arrow" => crate::arrow::read(path, warnings).map(Opened::Typed),
        #[cfg(feature = "parquet")]
        "parquet" => crate::parquet::read(path, warnings).map(Opened::Typed),
        #[cfg(feature = "excel")]
        "excel" => Ok(Opened::Sheet(Box::new(crate::excel::open(
            path, purpose, options,
        )?))),
        _ => bail!(
            Unsupported,
            "reading .{extension} files needs Sinew's feature `{kind}`"
        ),
    }
}

/// The whole table. Errors name the file.
pub fn read(
    path: &Path,
    purpose: &Purpose,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let mut read = || {
        let table = match open(path, purpose, options, warnings)? {
            Opened::Sheet(sheet) => sheet.into_table(warnings)?,
            Opened::Typed(table) => table,
        };
        ensure!(!table.columns().is_empty(), Format, "the table is empty");
        Ok(table)
    };
    read().map_err(|error: sinew_storage::Error| error.in_file(path))
}
