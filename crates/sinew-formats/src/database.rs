//! Reading a database: a folder of tables, a SQLite file or a workbook.

mod schema_file;
mod shop;

use std::path::{Path, PathBuf};

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};
use sinew_table::internal::{DatabaseExt, TableExt, same_name};
use sinew_table::{Database, DatabaseSchema, ExampleTables, Table};

pub use self::schema_file::read_schema;
pub use self::shop::{generated_shop, is_generated_shop};
use crate::detect::{file_names, locate};
use crate::node_table::footer;
use crate::split::SplitPart;
use crate::text::header::{FirstRow, Top};
use crate::text::sheet::Purpose;
use crate::{ReadOptions, reading, tables, text};

/// The schema of the folder that it is in.
const SCHEMA_FILE: &str = "sinew.toml";

/// Named tables, and what their file declares about them.
#[derive(Default)]
pub struct Found {
    pub tables: Vec<(String, Table)>,
    pub declared: DatabaseSchema,
    pub warnings: Vec<String>,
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
    let read = || {
        let schema = schema(Some(path), options)?;
        let mut found = Found::default();
        if is_generated_shop(path) {
            found.tables = generated_shop(shop::USUAL_CUSTOMERS, 0);
        } else if path.metadata()?.is_dir() {
            found.add_folder(path, &schema, options)?;
        } else if !found.add_all(path, &schema, options)? {
            bail!(
                Input,
                "a database is a folder of tables, a SQLite file or a workbook, and this is none"
            );
        }
        found.join(schema, options)
    };
    listing_files(options, read).map_err(|error| error.in_file(path))
}

/// Reads a database whose named tables each have a file of their own, or are [in memory](ReadOptions::with_table).
///
/// # Errors
/// As [`read_database`].
pub fn read_database_tables(
    tables: impl IntoIterator<Item = (impl Into<String>, impl AsRef<Path>)>,
    options: &ReadOptions,
) -> Result<Database> {
    listing_files(options, || {
        let schema = schema(None, options)?;
        let mut found = Found::default();
        for (name, path) in tables {
            found.add_table(name.into(), path.as_ref(), &schema, options)?;
        }
        found.join(schema, options)
    })
}

/// Calls `read` with the encoding of the options, and notes in the database its warnings and the files that it opened.
fn listing_files(
    options: &ReadOptions,
    read: impl FnOnce() -> Result<(Database, Vec<String>)>,
) -> Result<Database> {
    let ((database, warnings), files) = reading::scope(options.encoding.as_deref(), read)?;
    Ok(database.with_files(files, warnings))
}

/// Reads ready examples: one table, or a folder with the tables `train`, `val` (or `valid`) and `test`.
///
/// # Errors
/// Those of [`read_table`](crate::read_table), and if a folder lacks one of the three.
pub fn read_examples(path: impl AsRef<Path>, options: &ReadOptions) -> Result<ExampleTables> {
    let path = path.as_ref();
    let table = |path: &Path| {
        let mut warnings = Vec::new();
        let mut table = read_table(path, options, &mut warnings)?;
        table.apply_conventions(&options.for_graphs());
        Ok(table.with_warnings(warnings))
    };
    let part = |part: SplitPart| {
        let mut files = table_files(path);
        files.retain(|(name, _)| SplitPart::from_word(name) == Some(part));
        match &files[..] {
            [(_, file)] => table(file),
            [] => bail!(
                NotFound,
                "a folder of examples has the tables train, val and test, and {} is missing",
                part.name()
            ),
            _ => bail!(
                Input,
                "the folder has several tables of examples for {}",
                part.name()
            ),
        }
    };
    let read = || {
        if !path.is_dir() {
            return table(path).map(ExampleTables::Whole);
        }
        Ok(ExampleTables::Split {
            train: part(SplitPart::Train)?,
            valid: part(SplitPart::Valid)?,
            test: part(SplitPart::Test)?,
        })
    };
    let read = reading::scope(options.encoding.as_deref(), read);
    Ok(read.map_err(|error| error.in_file(path))?.0)
}

fn schema(folder: Option<&Path>, options: &ReadOptions) -> Result<DatabaseSchema> {
    check_no_graph_options(options)?;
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

/// An option such as `time` would do nothing here, while its user believed that it had been applied.
fn check_no_graph_options(options: &ReadOptions) -> Result<()> {
    let given = [
        ("nodes", options.nodes.is_some()),
        ("id", options.id.is_some()),
        ("unlisted", options.unlisted.is_some()),
        ("ends", options.ends.is_some()),
        ("node_types", options.node_types.is_some()),
        ("weight", options.weight.is_some()),
        ("relation", options.relation.is_some()),
        ("time", options.time.is_some()),
        ("smiles", options.smiles.is_some()),
        ("sparse", options.sparse.is_some()),
        ("directed", options.directed.is_some()),
        ("format", options.format.is_some()),
        ("edge_sheet", options.edge_sheet.is_some()),
    ];
    match given.into_iter().find(|&(_, is_given)| is_given) {
        Some((option, _)) => Err(error!(
            Input,
            "it is for graphs; a database has its keys and times in its schema"
        )
        .in_option(option)),
        None => Ok(()),
    }
}

impl Found {
    fn add_folder(
        &mut self,
        folder: &Path,
        schema: &DatabaseSchema,
        options: &ReadOptions,
    ) -> Result<()> {
        let mut files = table_files(folder);
        let examples = options
            .examples
            .as_ref()
            .and_then(|path| path.canonicalize().ok());
        let is_examples = |name: &str, file: &Path| {
            let is_part = SplitPart::from_word(name).is_some();
            let same = |path: &Path| examples.is_some() && path.canonicalize().ok() == examples;
            same(file) || (is_part && same(folder))
        };
        files.retain(|(name, file)| !is_examples(name, file));
        ensure!(
            !files.is_empty(),
            Input,
            "the folder has no CSV, Parquet, Arrow, Excel or SQLite files"
        );
        self.warnings.extend(unread_tables(folder));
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

    /// The database, and the warnings about its tables.
    fn join(
        mut self,
        schema: DatabaseSchema,
        options: &ReadOptions,
    ) -> Result<(Database, Vec<String>)> {
        for (_, table) in &mut self.tables {
            table.apply_conventions(&options.for_graphs());
        }
        let database = Database::new(self.tables, &schema.over(self.declared))?;
        Ok((database, self.warnings))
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
            return crate::sqlite::read_all(path, schema, self).map(|()| true);
        }
        let Some(sheets) = tables::names(path)? else {
            return Ok(false);
        };
        for name in sheets {
            let table = if schema.leaves_out(&name) {
                Table::default()
            } else {
                let table =
                    read_table(path, &options.clone().node_sheet(&name), &mut self.warnings);
                table.map_err(|error| error.context(format_args!("sheet {name:?}")))?
            };
            self.tables.push((name, table));
        }
        Ok(true)
    }
}

/// The files of a folder that hold tables, each with its name less the extension.
fn table_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let table = |name: String| {
        let path = folder.join(&name);
        let extension = text::extension(&path);
        let is_table = matches!(extension.as_str(), "csv" | "tsv")
            || tables::binary_kind(&extension).is_some()
            || tables::is_sqlite(&path);
        let unpacked = if text::is_gzip(&path) {
            name.rsplit_once('.')?.0
        } else {
            &name
        };
        let stem = unpacked.rsplit_once('.').map_or(unpacked, |(stem, _)| stem);
        // Excel keeps `~$NAME` beside a workbook that is open.
        (is_table && !name.starts_with("~$")).then(|| (stem.to_owned(), path))
    };
    file_names(folder).into_iter().filter_map(table).collect()
}

/// A warning for each file that may hold a table, but is not named as one.
fn unread_tables(folder: &Path) -> impl Iterator<Item = String> {
    let may_be_table = |name: &String| {
        let is_note = ["readme", "licen", "notes"]
            .iter()
            .any(|start| name.to_lowercase().starts_with(start));
        let extension = text::extension(name.as_ref());
        !is_note
            && matches!(
                extension.as_str(),
                "txt" | "asc" | "dat" | "tab" | "jsonl" | "xls"
            )
    };
    file_names(folder)
        .into_iter()
        .filter(may_be_table)
        .map(move |name| {
            let path = folder.join(name);
            format!(
                "{}: left out this file; if it is a table, save it as .csv",
                path.display()
            )
        })
}

/// Keys are found by the names of columns, so a first row of words is a header, and there must be one.
fn read_table(path: &Path, options: &ReadOptions, warnings: &mut Vec<String>) -> Result<Table> {
    let judge = |top: Top| match top.of_nodes(&[]) {
        FirstRow::Header => FirstRow::Header,
        _ if !top.first.has_number() => FirstRow::Likely,
        verdict => verdict,
    };
    let purpose = Purpose {
        is_edges: false,
        header: options.node_header,
        judge: &judge,
    };
    let table = tables::read(path, &purpose, options, warnings)?;
    if !table.has_header() {
        return Err(
            error!(Format, "the table needs a first row that names its columns").in_file(path),
        );
    }
    footer::remove_by_words(table, path, warnings)
}
