//! Parquet files.

mod folder;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeListArray, LargeStringArray,
    RecordBatch, RecordBatchReader,
};
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sinew_io::write_atomically;
use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Error, ErrorKind, Result};
use sinew_table::internal::{ColumnExt, Notation, Origin, TableExt, Texts, Values};
use sinew_table::{DataColumn, Role, Table};

use self::folder::Part;
use crate::arrow::{Columns, check_cells, damaged, without_panics};
use crate::files;
use crate::limits::Allowance;
use crate::spill::Spill;

/// Reads a file, or a partitioned folder.
pub fn read(path: &Path, spill: Option<&Spill>, warnings: &mut Vec<String>) -> Result<Table> {
    let parts = folder::parts(path)?;
    let Some(first) = parts.first() else {
        bail!(Format, "the folder has no Parquet files");
    };
    let sizes = parts.iter().map(|part| Ok(part.path.metadata()?.len()));
    let bytes = sizes.sum::<Result<u64>>()?;
    without_panics(|| {
        let mut columns = None;
        let mut lengths = Vec::new();
        for part in &parts {
            let mut append = || {
                ensure!(
                    key_names(part).eq(key_names(first)),
                    Format,
                    "its folders name other columns than those of the first part"
                );
                let batches = open(&part.path)?;
                let columns = match &mut columns {
                    Some(columns) => columns,
                    None => columns.insert(Columns::new(batches.schema(), bytes, spill)?),
                };
                columns.append(batches)
            };
            lengths.push(append().map_err(|error| error.in_file(&part.path))?);
        }
        let mut table = columns
            .expect("there is a part")
            .into_table(path, warnings)?;
        let mut allowance = Allowance::of_file(bytes);
        for (at, name) in key_names(first).enumerate() {
            // Some writers keep the column in the files too.
            if table.names().contains(&name) {
                continue;
            }
            let mut cells = Texts::default();
            for (part, &rows) in parts.iter().zip(&lengths) {
                let value = &part.keys[at].1;
                allowance.spend(rows.saturating_mul(value.len() + 1))?;
                (0..rows).for_each(|_| cells.push(value));
            }
            let column = DataColumn::block(name, Values::Text(cells, Notation::Point))?;
            table.push(column.with_origin(Origin::new(path)))?;
        }
        Ok(table)
    })
}

fn key_names(part: &Part) -> impl Iterator<Item = &str> {
    part.keys.iter().map(|(name, _)| name.as_str())
}

/// Checks the sizes that the file declares, since the decoder fills a whole batch before its cells can be counted.
fn open(path: &Path) -> Result<ParquetRecordBatchReader> {
    let file = files::open_file(path)?;
    let bytes = file.metadata()?.len();
    let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map_err(damaged)?;
    let mut allowance = Allowance::of_file(bytes);
    let mut cells = 0u64;
    for group in found.metadata().row_groups() {
        for chunk in group.columns() {
            allowance.spend(chunk.uncompressed_size())?;
            cells = cells.saturating_add(chunk.num_values().unsigned_abs());
        }
    }
    check_cells(cells, bytes)?;
    let fields = Fields::from_iter(found.schema().fields().iter().map(with_views));
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    let metadata = ArrowReaderMetadata::try_new(found.metadata().clone(), options);
    ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.map_err(damaged)?)
        .build()
        .map_err(damaged)
}

/// As views, a string that many rows share is not copied for each.
fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::LargeList(item) => DataType::LargeList(with_views(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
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
        Values::Elsewhere(_) => return to_array(&*column.in_memory()?),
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
