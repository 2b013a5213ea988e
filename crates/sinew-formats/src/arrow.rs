//! Arrow's files, also called Feather; and Arrow's arrays as columns, which Parquet is read through too.

mod cells;

use std::io::{BufReader, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{ColumnExt, Origin, TableExt, check_implied, excerpt, next_number};
use sinew_table::{DataColumn, Table};

use self::cells::Cells;
use crate::files;
use crate::limits::MAX_COLUMNS;

pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Table> {
    let mut file = BufReader::new(files::open_file(path)?);
    let mut magic = Vec::new();
    file.by_ref().take(6).read_to_end(&mut magic)?;
    file.rewind()?;
    without_panics(|| match &magic[..] {
        b"ARROW1" => into_table(
            FileReader::try_new(file, None).map_err(damaged)?,
            path,
            warnings,
        ),
        [b'F', b'E', b'A', b'1', ..] => bail!(
            Unsupported,
            "this is version 1 of Feather; save it as version 2"
        ),
        _ => into_table(
            StreamReader::try_new(file, None).map_err(damaged)?,
            path,
            warnings,
        ),
    })
}

pub fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    let text: String = cause.to_string().chars().take(200).collect();
    error!(
        Format,
        "the table is damaged, or of a kind that cannot be read: {text}"
    )
    .with_source(cause)
}

/// The decoders of Arrow and Parquet panic on some damaged files.
pub fn without_panics(read: impl FnOnce() -> Result<Table>) -> Result<Table> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(error!(Format, "the table is damaged")))
}

/// A table from Arrow's arrays in memory, as if from a file that is called `name`.
#[doc(hidden)]
pub fn read_batches(batches: impl RecordBatchReader, name: &Path) -> Result<Table> {
    let mut warnings = Vec::new();
    let table = without_panics(|| copy_batches(batches, name, usize::MAX, &mut warnings));
    Ok(table
        .map_err(|error| error.in_file(name))?
        .with_warnings(warnings))
}

/// Copies the batches of a file into columns.
pub fn into_table(
    batches: impl RecordBatchReader,
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let bytes = usize::try_from(path.metadata()?.len()).unwrap_or(usize::MAX);
    copy_batches(batches, path, bytes, warnings)
}

/// Columns of a type that none can hold, such as structs, are left out. `bytes` is the size of the source.
fn copy_batches(
    batches: impl RecordBatchReader,
    path: &Path,
    bytes: usize,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let schema = batches.schema();
    ensure!(
        schema.fields().len() <= MAX_COLUMNS,
        Limit,
        "the table has more than {MAX_COLUMNS} columns"
    );
    let mut columns: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| Cells::of_type(field.data_type()))
        .collect();
    let mut rows = 0usize;
    for batch in batches {
        let batch = batch.map_err(damaged)?;
        rows = rows.saturating_add(batch.num_rows());
        next_number(rows)?;
        // A run of equal values takes a few bytes, however long it is. A value takes a bit at least.
        check_implied(
            "cells",
            rows.saturating_mul(columns.len()),
            bytes.saturating_mul(8),
        )?;
        for (cells, array) in columns.iter_mut().zip(batch.columns()) {
            cells.iter_mut().try_for_each(|cells| cells.append(array))?;
        }
    }

    let origin = Arc::new(Origin::new(path));
    let mut table = Table::with_rows(rows);
    for (cells, field) in columns.into_iter().zip(schema.fields()) {
        let Some(cells) = cells else {
            let name = excerpt(field.name());
            let kind = excerpt(&field.data_type().to_string());
            warnings.push(format!(
                "{}: left out the column {name:?}, which is of the type {kind}",
                path.display()
            ));
            continue;
        };
        table.push(
            DataColumn::block(field.name(), cells.into_values())?.with_origin(origin.clone()),
        )?;
    }
    table.settle_notation(None);
    Ok(table)
}
