//! Opening a table in any kind of file: text, a workbook, Parquet, Arrow or SQLite. Or it is in memory already.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::Table;
use sinew_table::internal::TableExt;

use crate::parts::is_partitioned;
use crate::text::purpose::Purpose;
use crate::text::sheet::Sheet;
use crate::{ReadOptions, files};

/// A table that is ready to be read.
pub enum Opened {
    /// Cells of text, among which the header had to be found.
    Sheet(Box<Sheet>),
    /// Columns that came with names and types.
    Typed(Table),
}

/// Whether the file is SQLite's. Such files go by many extensions, and by none.
pub fn is_sqlite(path: &Path) -> bool {
    let mut magic = [0; 16];
    // Peeking into a pipe would take its first bytes from the reader.
    let is_read = path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok();
    (is_read && magic == *b"SQLite format 3\0")
        || matches!(files::extension(path).as_str(), "sqlite" | "sqlite3")
}

/// The cargo feature that reads this file, unless it is text.
fn kind(path: &Path) -> Option<&'static str> {
    files::binary_kind(&files::extension(path))
        .or_else(|| is_sqlite(path).then_some("sqlite"))
        .or_else(|| is_partitioned(path).then_some("parquet"))
}

/// Whether the file is of a kind that holds several tables: a workbook or SQLite.
pub fn has_sheets(path: &Path) -> bool {
    matches!(kind(path), Some("excel" | "sqlite"))
}

/// The tables of a kind of file that holds several: a workbook or SQLite.
pub fn names(path: &Path) -> Result<Option<Vec<String>>> {
    match kind(path) {
        #[cfg(feature = "excel")]
        Some("excel") => crate::excel::sheet_names(path).map(Some),
        #[cfg(feature = "sqlite")]
        Some("sqlite") => crate::sqlite::table_names(path).map(Some),
        Some(kind) if has_sheets(path) => {
            bail!(
                Unsupported,
                "reading this file needs Sinew's feature `{kind}`"
            )
        }
        _ => Ok(None),
    }
}

pub fn open(
    path: &Path,
    purpose: &Purpose,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Opened> {
    if let Some(table) = options.table(path) {
        warnings.extend_from_slice(table.warnings());
        return Ok(Opened::Typed(table.clone().with_warnings(Vec::new())));
    }
    let extension = files::extension(path);
    let Some(kind) = kind(path) else {
        return Ok(Opened::Sheet(Box::new(Sheet::open(
            path, purpose, options,
        )?)));
    };
    ensure!(
        !files::is_gzip(path),
        Unsupported,
        "a .{extension} file cannot be read through gzip; unpack it first"
    );
    #[cfg(feature = "arrow")]
    let spill = options
        .spill
        .as_ref()
        .filter(|_| !purpose.is_edges && options.nodes.as_deref() == Some(path));
    match kind {
        #[cfg(feature = "arrow")]
        "arrow" => crate::arrow::read(path, spill, warnings).map(Opened::Typed),
        #[cfg(feature = "parquet")]
        "parquet" => crate::parquet::read(path, spill, warnings).map(Opened::Typed),
        #[cfg(feature = "excel")]
        "excel" => Ok(Opened::Sheet(Box::new(crate::excel::open(
            path, purpose, options,
        )?))),
        #[cfg(feature = "sqlite")]
        "sqlite" => crate::sqlite::read_one(path, purpose, options, warnings).map(Opened::Typed),
        _ => bail!(
            Unsupported,
            "reading this file needs Sinew's feature `{kind}`"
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
