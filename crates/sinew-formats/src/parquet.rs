//! Parquet files.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeListArray, LargeStringArray, RecordBatch,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sinew_io::write_atomically;
use sinew_storage::internal::bail;
use sinew_storage::{Error, ErrorKind, Result};
use sinew_table::internal::{ColumnExt, Values};
use sinew_table::{DataColumn, Role, Table};

use crate::arrow::{damaged, into_table, without_panics};
use crate::files;

pub fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Table> {
    let file = files::open_file(path)?;
    without_panics(|| {
        let batches =
            ParquetRecordBatchReaderBuilder::try_new(file).and_then(|builder| builder.build());
        into_table(batches.map_err(damaged)?, path, warnings)
    })
}

/// Writes a table as Parquet, atomically.
///
/// A column of text becomes 64-bit integers or floats if that loses nothing, but ids never become floats. A blank is
/// null, and a dense block is a column of lists.
///
/// # Errors
/// If a column is a sparse block, or the file cannot be written.
///
/// ```
/// # use sinew_formats::{ReadOptions, read_table, write_parquet};
/// # use sinew_table::{DataColumn, Table};
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("users.parquet");
/// write_parquet(&path, &Table::new([DataColumn::from_integers("id", [i64::MAX])])?)?;
/// assert_eq!(read_table(&path, &ReadOptions::new())?.column("id")?.text(0)?, "9223372036854775807");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn write_parquet(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    write_atomically(path, |out| write(out, table))
}

pub fn write(out: &mut dyn Write, table: &Table) -> Result<()> {
    let arrays = table
        .columns()
        .iter()
        .map(|column| Ok((column.name(), to_array(column)?, true)));
    let batch = RecordBatch::try_from_iter_with_nullable(arrays.collect::<Result<Vec<_>>>()?)
        .map_err(|cause| Error::caused_by(ErrorKind::Input, cause))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    // The writer wants a sink that it can send to other threads, which `out` is not.
    let encode = || {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
        writer.write(&batch)?;
        writer.into_inner()
    };
    let bytes = encode().map_err(|cause| Error::caused_by(ErrorKind::Format, cause))?;
    Ok(out.write_all(&bytes)?)
}

fn to_array(column: &DataColumn) -> Result<ArrayRef> {
    let floats = |numbers: &[f64]| {
        Float64Array::from_iter(
            numbers
                .iter()
                .map(|&number| (!number.is_nan()).then_some(number)),
        )
    };
    let cells = match column.values() {
        Values::Text(cells, _) => || {
            cells
                .iter()
                .map(|cell| Some(cell).filter(|cell| !cell.is_empty()))
        },
        Values::Integers(integers) => return Ok(Arc::new(Int64Array::from_iter(integers))),
        Values::Numbers(numbers) => return Ok(Arc::new(floats(numbers))),
        Values::Dense(block) => {
            let rows = (0..block.rows()).map(|row| Some(block.row(row).iter().copied().map(Some)));
            return Ok(Arc::new(LargeListArray::from_iter_primitive::<
                Float32Type,
                _,
                _,
            >(rows)));
        }
        Values::Sparse(_) => bail!(
            Unsupported,
            "Parquet cannot hold the sparse column {:?}",
            column.name()
        ),
    };
    // `007` and `+7` are not written as the integer 7 is.
    let integer = |cell: &str| {
        cell.parse::<i64>()
            .ok()
            .filter(|integer| integer.to_string() == cell)
    };
    Ok(if cells().flatten().all(|cell| integer(cell).is_some()) {
        Arc::new(Int64Array::from_iter(cells().map(|cell| integer(cell?))))
    } else if column.is_boolean() {
        Arc::new(BooleanArray::from_iter(
            cells().map(|cell| Some(cell? == "true")),
        ))
    } else if let Some(numbers) = column
        .plain_numbers()
        .filter(|_| column.role() != Some(Role::Id))
    {
        Arc::new(floats(&numbers))
    } else {
        Arc::new(LargeStringArray::from_iter(cells()))
    })
}
