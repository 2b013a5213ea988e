//! Reading a database: a folder of tables, a SQLite file or a workbook.

mod examples;
mod folder;
mod schema_file;
mod shop;

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_table::internal::{
    ColumnExt, DatabaseExt, TableExt, Values, check_num_tables, same_name,
};
use sinew_table::{Database, DatabaseSchema, Table};

pub use self::examples::read_examples;
use self::folder::{read_table, table_files, unread_folders, unread_tables};
pub use self::schema_file::read_schema;
pub use self::shop::{generated_shop, is_generated_shop};
use crate::applicable::{self, Subject};
use crate::detect::locate;
use crate::limits::Allowance;
use crate::shares::{self, Contents, Folder};
use crate::{ReadOptions, reading, tables};

/// The schema of the folder that it is in.
const SCHEMA_FILE: &str = "sinew.toml";

/// Named tables, and what their file declares about them.
#[derive(Clone, Default)]
pub struct Found {
    pub tables: Vec<(String, Table)>,
    /// What the files declare, and in the end what the options say too.
    pub schema: DatabaseSchema,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
    is_partition: bool,
}

/// Whether `path` is to be read with [`read_database`], and not as a graph.
///
/// That is so for a folder of tables that is of no graph format, and for a SQLite file or a workbook with several
/// tables, none of which is called `edges` or named by the options.
pub fn is_database(path: impl AsRef<Path>, options: &ReadOptions) -> bool {
    let path = path.as_ref();
    if options.schema.is_some() || is_generated_shop(path) {
        return true;
    }
    let is_for_graphs = options.format.is_some()
        || options.nodes.is_some()
        || options.ends.is_some()
        || options.edge_sheet.is_some();
    if is_for_graphs {
        return false;
    }
    if shares::is_partition(path) {
        return Folder::open(path)
            .is_ok_and(|it| matches!(it.contents(), Contents::Database { .. }));
    }
    if path.is_dir() {
        return locate(path).is_err() && !table_files(path).is_empty();
    }
    let names = tables::names(path).ok().flatten().unwrap_or_default();
    names.len() > 1 && !names.iter().any(|name| same_name(name, "edges"))
}

/// Reads a folder of CSV, Parquet, Arrow or Excel tables, a SQLite file or a workbook. Nothing is written to them.
///
/// The schema is what the option `schema` or the folder's `sinew.toml` says, then what SQLite declares, and the rest is
/// found. The path `shop`, where there is no such file, is the [generated shop](generated_shop).
///
/// # Errors
/// Those of [`read_table`](crate::read_table), [`read_schema`] and [`Database::new`].
///
/// ```
/// # use sinew_formats::{ReadOptions, read_database};
/// # let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("customers.csv"), "id,city\n1,Oslo\n2,Lima\n")?;
/// std::fs::write(folder.path().join("orders.csv"), "customer_id,date\n2,2024-03-01\n")?;
/// let shop = read_database(folder.path(), &ReadOptions::new())?;
/// assert_eq!(shop.table("orders")?.references()[0].table(), "customers");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn read_database(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Database> {
    let path = path.as_ref();
    let database = find(path, options)?.join(options);
    database.map_err(|error| error.in_file(path))
}

/// The tables at `path`, not yet joined.
pub fn find(path: &Path, options: &ReadOptions) -> Result<Found> {
    let add = |found: &mut Found, schema: &DatabaseSchema| {
        if is_generated_shop(path) {
            found.tables = generated_shop(shop::USUAL_CUSTOMERS, 0);
        } else if shares::is_partition(path) {
            found.add_partition(&Folder::open_with(path, options)?, schema)?;
        } else if path.metadata()?.is_dir() {
            found.add_folder(path, schema, options)?;
        } else if !found.add_all(path, schema, options)? {
            bail!(
                Input,
                "a database is a folder of tables, a SQLite file or a workbook, and this is none"
            );
        }
        Ok(())
    };
    read(Some(path), options, add).map_err(|error| error.in_file(path))
}

/// Reads a database whose named tables each have a file of their own, or are [in memory](ReadOptions::with_table).
///
/// # Errors
/// As [`read_database`].
pub fn read_database_tables(
    tables: impl IntoIterator<Item = (impl Into<String>, impl AsRef<Path>)>,
    options: &ReadOptions,
) -> Result<Database> {
    let found = read(None, options, |found, schema| {
        for (name, path) in tables {
            found.add_table(name.into(), path.as_ref(), schema, options)?;
        }
        Ok(())
    });
    found?.join(options)
}

/// Checks the options, and returns the tables that `add` finds. It is given their schema, so that it can skip those that
/// are left out. `folder` is where a schema file may lie.
fn read(
    folder: Option<&Path>,
    options: &ReadOptions,
    add: impl FnOnce(&mut Found, &DatabaseSchema) -> Result<()>,
) -> Result<Found> {
    applicable::check(options, Subject::Database)?;
    let mut found = Found::default();
    let (schema, mut files) = reading::scope(options.encoding.as_deref(), || {
        let schema = schema(folder, options)?;
        add(&mut found, &schema)?;
        Ok(schema)
    })?;
    files.extend(examples::files(options));
    Ok(Found {
        schema: schema.over(found.schema),
        files,
        ..found
    })
}

fn schema(folder: Option<&Path>, options: &ReadOptions) -> Result<DatabaseSchema> {
    if let Some(schema) = &options.preferred_schema {
        return Ok(schema.clone());
    }
    let beside = folder
        .map(|folder| folder.join(SCHEMA_FILE))
        .filter(|file| file.is_file());
    let file = options.schema.clone().or(beside);
    let schema = file.map(read_schema).transpose()?.unwrap_or_default();
    Ok(options
        .ignore
        .iter()
        .flatten()
        .fold(schema, DatabaseSchema::ignore))
}

impl Found {
    pub fn join(mut self, options: &ReadOptions) -> Result<Database> {
        // A partition has done both with what it stores.
        if !self.is_partition {
            reading::check_same_on_all(&options.ranks, &self.files)?;
            for (_, table) in &mut self.tables {
                table.apply_conventions(&options.for_graphs());
            }
        }
        let database = Database::new(self.tables, &self.schema)?;
        Ok(database
            .with_files(self.files, self.warnings)
            .with_ranks(options.ranks.clone()))
    }

    fn add_partition(&mut self, folder: &Folder, given: &DatabaseSchema) -> Result<()> {
        let Contents::Database { tables, schema } = folder.contents() else {
            bail!(
                Input,
                "this is the partition of a graph, where a database is needed"
            );
        };
        for (number, name) in tables.iter().enumerate() {
            let table = if given.leaves_out(name) {
                Table::default()
            } else {
                folder.table(number)?
            };
            self.tables.push((name.clone(), table));
        }
        self.schema = schema.clone();
        self.is_partition = true;
        Ok(())
    }

    fn add_folder(
        &mut self,
        folder: &Path,
        schema: &DatabaseSchema,
        options: &ReadOptions,
    ) -> Result<()> {
        let mut files = table_files(folder);
        let examples = examples::files(options);
        let examples = Vec::from_iter(examples.iter().filter_map(|file| file.canonicalize().ok()));
        files.retain(|(_, file)| {
            !file
                .canonicalize()
                .is_ok_and(|file| examples.contains(&file))
        });
        ensure!(
            !files.is_empty(),
            Input,
            "the folder has no CSV, Parquet, Arrow, Excel or SQLite files"
        );
        check_num_tables(files.len())?;
        self.warnings.extend(unread_tables(folder));
        self.warnings.extend(unread_folders(folder, &examples));
        for (name, file) in files {
            // A workbook of one sheet is named by its file, since the sheet is usually just `Sheet1`.
            let names = tables::names(&file).ok().flatten().unwrap_or_default();
            if names.len() > 1 || tables::is_sqlite(&file) {
                self.add_all(&file, schema, options)
                    .map_err(|error| error.in_file(&file))?;
            } else {
                self.add_table(name, &file, schema, options)?;
            }
        }
        Ok(())
    }

    fn add_table(
        &mut self,
        name: String,
        file: &Path,
        schema: &DatabaseSchema,
        options: &ReadOptions,
    ) -> Result<()> {
        let table = if schema.leaves_out(&name) {
            Table::default()
        } else {
            read_table(file, options, &mut self.warnings)?
        };
        self.tables.push((name, table));
        Ok(())
    }

    /// Adds the tables of a SQLite file or a workbook. False if it is neither.
    fn add_all(
        &mut self,
        path: &Path,
        schema: &DatabaseSchema,
        options: &ReadOptions,
    ) -> Result<bool> {
        #[cfg(feature = "sqlite")]
        if tables::is_sqlite(path) {
            for (name, table, declared) in
                crate::sqlite::read_all(path, schema, &mut self.warnings)?
            {
                self.tables.push((name, table));
                if let Some(declared) = declared {
                    self.schema = std::mem::take(&mut self.schema).table(declared);
                }
            }
            return Ok(true);
        }
        let Some(sheets) = tables::names(path)? else {
            return Ok(false);
        };
        let mut allowance = Allowance::of_file(path.metadata()?.len());
        for name in sheets {
            let table = if schema.leaves_out(&name) {
                Table::default()
            } else {
                let table =
                    read_table(path, &options.clone().node_sheet(&name), &mut self.warnings);
                table.map_err(|error| error.context(format_args!("sheet {name:?}")))?
            };
            allowance.spend(bytes_in_memory(&table))?;
            self.tables.push((name, table));
        }
        Ok(true)
    }
}

/// Roughly, for a table of single cells.
fn bytes_in_memory(table: &Table) -> usize {
    let columns = table.columns().iter().map(|column| match column.values() {
        Values::Text(cells, _) => cells.iter().map(str::len).sum(),
        _ => 0,
    });
    columns
        .map(|text| text + table.num_rows() * size_of::<usize>())
        .sum()
}
