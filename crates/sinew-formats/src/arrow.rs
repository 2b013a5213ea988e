//! Arrow's files, also called Feather; and Arrow's arrays as columns, which Parquet is read through too.

mod cells;
mod sizes;
mod spilling;

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{ColumnExt, Origin, TableExt, check_implied, excerpt, next_number};
use sinew_table::{DataColumn, Table};

use self::cells::Cells;
use self::spilling::SpillingCells;
use crate::files;
use crate::limits::{Allowance, MAX_COLUMNS};
use crate::spill::Spill;

pub fn read(path: &Path, spill: Option<&Spill>, warnings: &mut Vec<String>) -> Result<Table> {
    let mut file = BufReader::new(files::open_file(path)?);
    let bytes = file.get_ref().metadata()?.len();
    let mut magic = Vec::new();
    file.by_ref().take(6).read_to_end(&mut magic)?;
    ensure!(
        !magic.starts_with(b"FEA1"),
        Unsupported,
        "this is version 1 of Feather; save it as version 2"
    );
    let is_stream = magic != b"ARROW1";
    // The magic is padded to eight bytes, and a stream follows it.
    file.seek(SeekFrom::Start(if is_stream { 0 } else { 8 }))?;
    Allowance::of_file(bytes).spend(sizes::unpacked_bytes(&mut file))?;
    file.rewind()?;
    without_panics(|| {
        let batches: Box<dyn RecordBatchReader> = if is_stream {
            Box::new(StreamReader::try_new(file, None).map_err(damaged)?)
        } else {
            Box::new(FileReader::try_new(file, None).map_err(damaged)?)
        };
        copy_batches(batches, path, bytes, spill, warnings)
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
    let table = without_panics(|| copy_batches(batches, name, u64::MAX, None, &mut warnings));
    Ok(table
        .map_err(|error| error.in_file(name))?
        .with_warnings(warnings))
}

fn copy_batches(
    batches: impl RecordBatchReader,
    path: &Path,
    bytes: u64,
    spill: Option<&Spill>,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let mut columns = Columns::new(batches.schema(), bytes, spill)?;
    columns.append(batches)?;
    columns.into_table(path, warnings)
}

/// A run of equal values takes a few bytes, however long it is. A value takes a bit at least.
pub fn check_cells(cells: u64, bytes: u64) -> Result<()> {
    let clamped = |count| usize::try_from(count).unwrap_or(usize::MAX);
    check_implied("cells", clamped(cells), clamped(bytes.saturating_mul(8)))
}

/// The cells of the batches so far.
pub struct Columns {
    schema: SchemaRef,
    /// `None` for a type that no column can hold, such as a struct.
    cells: Vec<Option<SpillingCells>>,
    rows: usize,
    /// The size of the source.
    bytes: u64,
    allowance: Allowance,
}

impl Columns {
    /// Columns of floats go to `spill`, if there is one.
    pub fn new(schema: SchemaRef, bytes: u64, spill: Option<&Spill>) -> Result<Self> {
        let fields = schema.fields();
        ensure!(
            fields.len() <= MAX_COLUMNS,
            Limit,
            "the table has more than {MAX_COLUMNS} columns"
        );
        let cells = fields.iter().map(|it| Cells::of_type(it.data_type()));
        Ok(Self {
            cells: cells
                .map(|cells| Some(SpillingCells::new(cells?, spill)))
                .collect(),
            schema,
            rows: 0,
            bytes,
            allowance: Allowance::of_file(bytes),
        })
    }

    /// Returns the number of rows that were added.
    pub fn append(&mut self, batches: impl RecordBatchReader) -> Result<usize> {
        let schema = batches.schema();
        let [own, other] = [&self.schema, &schema].map(|schema| {
            let fields = schema.fields().iter();
            fields.map(|field| (field.name(), field.data_type()))
        });
        ensure!(
            own.eq(other),
            Format,
            "its columns differ from those of the first part, in their names or their types"
        );
        let before = self.rows;
        for batch in batches {
            let batch = batch.map_err(damaged)?;
            self.rows = self.rows.saturating_add(batch.num_rows());
            next_number(self.rows)?;
            check_cells(self.rows as u64 * self.cells.len() as u64, self.bytes)?;
            for ((cells, array), field) in self
                .cells
                .iter_mut()
                .zip(batch.columns())
                .zip(schema.fields())
            {
                if let Some(cells) = cells {
                    let appended = cells.append(array, &mut self.allowance);
                    appended.map_err(|error| {
                        error.context(format_args!("column {:?}", excerpt(field.name())))
                    })?;
                }
            }
        }
        Ok(self.rows - before)
    }

    pub fn into_table(self, path: &Path, warnings: &mut Vec<String>) -> Result<Table> {
        let origin = Arc::new(Origin::new(path));
        let mut table = Table::with_rows(self.rows);
        for (cells, field) in self.cells.into_iter().zip(self.schema.fields()) {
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
}
