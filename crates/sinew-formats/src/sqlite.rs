//! SQLite files, which are opened read-only. Only stored tables are read, since a view may compute without end.

use std::fmt::Write;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use sinew_storage::internal::{bail, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{
    ColumnExt, Notation, Origin, TableExt, Texts, Values, check_implied, check_num_tables, excerpt,
    next_number, same_name,
};
use sinew_table::{DataColumn, DatabaseSchema, Reference, Table, TableSchema};

use crate::limits::{Allowance, MAX_LINE_BYTES};
use crate::text::purpose::Purpose;
use crate::{ReadOptions, files, reading, sheets, text};

/// A blob this short is likely a UUID or a hash, which may be a key. A longer one is a picture or the like.
const MAX_BLOB_BYTES: usize = 32;
/// The byte of the header that is 2 if the file uses a write-ahead log.
const WRITE_VERSION: usize = 18;

struct File<'a> {
    path: &'a Path,
    connection: Connection,
    bytes: u64,
    /// For all the tables together. Defaults and generated columns take no room in the file.
    allowance: Allowance,
}

pub fn table_names(path: &Path) -> Result<Vec<String>> {
    File::open(path)?.table_names()
}

/// The table that the options name; else the only one; else the one named after the purpose.
pub fn read_one(
    path: &Path,
    purpose: &Purpose,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let mut file = File::open(path)?;
    let usual = if purpose.is_edges { "edges" } else { "nodes" };
    let wanted = purpose.sheet(options).unwrap_or(usual);
    if let Some(view) = file.view_names()?.iter().find(|it| same_name(it, wanted)) {
        bail!(Unsupported, "{}", unread_view(view));
    }
    let name = sheets::choose(file.table_names()?, purpose, options, "file", "table")?;
    file.table(&name, warnings)
}

/// Every table, with its name and the keys that the file declares. One that `schema` leaves out is not read, and is empty.
pub fn read_all(
    path: &Path,
    schema: &DatabaseSchema,
    warnings: &mut Vec<String>,
) -> Result<Vec<(String, Table, Option<TableSchema>)>> {
    let mut file = File::open(path)?;
    let names = file.table_names()?;
    check_num_tables(names.len())?;
    let views = file.view_names()?;
    let wanted = views.iter().filter(|view| !schema.leaves_out(view));
    let unread = wanted.map(|view| format!("{}: {}", path.display(), unread_view(view)));
    warnings.extend(unread);
    let mut tables = Vec::new();
    for name in &names {
        if schema.leaves_out(name) {
            tables.push((name.clone(), Table::default(), None));
            continue;
        }
        let in_table = |error: Error| error.context(format_args!("table {:?}", excerpt(name)));
        let table = file.table(name, warnings).map_err(in_table)?;
        let declared = file.declared(name, &names, warnings).map_err(in_table)?;
        tables.push((name.clone(), table, Some(declared)));
    }
    Ok(tables)
}

fn unread_view(name: &str) -> String {
    format!(
        "the view {:?} is not read; to use it, store it with CREATE TABLE ... AS SELECT",
        excerpt(name)
    )
}

fn damaged(cause: rusqlite::Error) -> Error {
    let text: String = cause.to_string().chars().take(200).collect();
    error!(Format, "SQLite cannot read the file: {text}").with_source(cause)
}

impl<'a> File<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let file = files::open_file(path)?;
        let mut header = Vec::new();
        (&file).take(100).read_to_end(&mut header)?;
        let absolute = path.canonicalize()?;
        let mut log = absolute.clone().into_os_string();
        log.push("-wal");
        let log_bytes = Path::new(&log).metadata().map(|it| it.len());
        // Even a reader would make a log beside such a file. Where there is none, nobody else has the file open.
        let is_at_rest = header.get(WRITE_VERSION) == Some(&2) && log_bytes.is_err();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let open = || {
            let connection = Connection::open_with_flags(uri(&absolute, is_at_rest), flags)?;
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_LINE_BYTES as i32)?;
            // One transaction shows all the tables as of one moment.
            connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
            Ok(connection)
        };
        let bytes = file.metadata()?.len() + log_bytes.unwrap_or(0);
        Ok(Self {
            path,
            connection: open().map_err(damaged)?,
            bytes,
            allowance: Allowance::of_file(bytes),
        })
    }

    fn query<T>(
        &self,
        sql: &str,
        name: &[&str],
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare(sql).map_err(damaged)?;
        let rows = statement.query_map(rusqlite::params_from_iter(name), read);
        rows.and_then(Iterator::collect).map_err(damaged)
    }

    fn table_names(&self) -> Result<Vec<String>> {
        let sql = r"SELECT name FROM pragma_table_list
            WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";
        self.query(sql, &[], |row| row.get(0))
    }

    /// A virtual table is computed too, so it counts as a view.
    fn view_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM pragma_table_list
            WHERE schema = 'main' AND type IN ('view', 'virtual') ORDER BY name";
        self.query(sql, &[], |row| row.get(0))
    }

    /// The keys of a table. Where it declares none, they are left to be found. `tables` are all the names.
    fn declared(
        &self,
        name: &str,
        tables: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<TableSchema> {
        let mut schema = TableSchema::new(name);
        let sql = "SELECT name FROM pragma_table_info(?1) WHERE pk > 0 ORDER BY pk";
        let key: Vec<String> = self.query(sql, &[name], |row| row.get(0))?;
        if !key.is_empty() {
            schema = schema.key(key);
        }
        // SQLite numbers foreign keys from the last one declared.
        let sql = r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?1) ORDER BY id DESC, seq"#;
        let parts: Vec<(i64, String, String, Option<String>)> =
            self.query(sql, &[name], |row| row.try_into())?;
        let mut references = Vec::new();
        for parts in parts.chunk_by(|a, b| a.0 == b.0) {
            let target = &parts[0].1;
            if tables.iter().any(|table| same_name(table, target)) {
                let reference = Reference::new(parts.iter().map(|it| &it.2), target);
                references.push(reference.to(parts.iter().flat_map(|it| &it.3)));
            } else {
                let path = self.path.display();
                warnings.push(format!(
                    "{path}: the table {name:?} refers to {target:?}, which is not there"
                ));
            }
        }
        Ok(if parts.is_empty() {
            schema
        } else {
            schema.references(references)
        })
    }

    fn table(&mut self, name: &str, warnings: &mut Vec<String>) -> Result<Table> {
        // A name cannot be a parameter, so it is quoted. Without an index the rows come in their stored order.
        let sql = format!(
            r#"SELECT * FROM main."{}" NOT INDEXED"#,
            name.replace('"', r#""""#)
        );
        let mut statement = self.connection.prepare(&sql).map_err(damaged)?;
        let names = Vec::from_iter(statement.column_names().map(String::from));
        let mut columns = Vec::from_iter(names.iter().map(|_| Cells::Integers(Vec::new())));
        let mut count = 0;
        let mut rows = statement.query([]).map_err(damaged)?;
        while let Some(row) = rows.next().map_err(damaged)? {
            count += 1;
            next_number(count)?;
            check_implied("cells", count * columns.len(), self.bytes as usize)?;
            for (at, cells) in columns.iter_mut().enumerate() {
                let value = row.get_ref(at).map_err(damaged)?;
                let text_bytes = value.as_bytes().map_or(0, <[u8]>::len);
                self.allowance.spend(size_of::<f64>() + text_bytes)?;
                let in_cell = |error: Error| {
                    error.context(format_args!(
                        "row {count}: column {:?}",
                        excerpt(&names[at])
                    ))
                };
                cells.push(value).map_err(in_cell)?;
            }
        }
        let origin = Arc::new(Origin::new(self.path));
        let mut table = Table::with_rows(count);
        for (cells, column) in columns.into_iter().zip(names) {
            match cells.into_values() {
                Some(values) => {
                    table.push(DataColumn::block(column, values)?.with_origin(origin.clone()))?
                }
                None => warnings.push(format!(
                    "{}: left out the column {:?} of {:?}, which holds blobs",
                    self.path.display(),
                    excerpt(&column),
                    excerpt(name)
                )),
            }
        }
        table.settle_notation(None);
        Ok(table)
    }
}

/// The file as a URI, in which no character of its name has a meaning.
fn uri(path: &Path, is_immutable: bool) -> String {
    let mut uri = String::from("file:");
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'/' {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri + if is_immutable { "?immutable=1" } else { "" }
}

/// The cells of a column so far. In SQLite any cell may be of any type, so a column is of the widest that it has met.
enum Cells {
    Integers(Vec<Option<i64>>),
    Numbers(Vec<f64>),
    Text(Texts, Notation),
    Blobs,
}

impl Cells {
    fn push(&mut self, value: ValueRef<'_>) -> Result<()> {
        let is_exact = |integer: i64| integer.unsigned_abs() < 1 << f64::MANTISSA_DIGITS;
        match (&mut *self, value) {
            (Self::Blobs, _) => {}
            (_, ValueRef::Blob(bytes)) if bytes.len() > MAX_BLOB_BYTES => *self = Self::Blobs,
            (Self::Integers(cells), ValueRef::Null | ValueRef::Text(b"")) => cells.push(None),
            (Self::Integers(cells), ValueRef::Integer(integer)) => cells.push(Some(integer)),
            (Self::Integers(cells), ValueRef::Real(number))
                if cells.iter().flatten().all(|&it| is_exact(it)) =>
            {
                let earlier = cells
                    .iter()
                    .map(|cell| cell.map_or(f64::NAN, |it| it as f64));
                *self = Self::Numbers(earlier.chain([number]).collect());
            }
            (Self::Numbers(cells), ValueRef::Null | ValueRef::Text(b"")) => cells.push(f64::NAN),
            (Self::Numbers(cells), ValueRef::Integer(integer)) if is_exact(integer) => {
                cells.push(integer as f64)
            }
            (Self::Numbers(cells), ValueRef::Real(number)) => cells.push(number),
            (Self::Text(cells, notation), value) => {
                if let ValueRef::Real(_) = value {
                    *notation = Notation::Point;
                }
                cells.push(&as_text(value)?);
            }
            (Self::Integers(cells), _) => {
                let cell = |cell: &Option<i64>| cell.map_or(String::new(), |it| it.to_string());
                *self = Self::Text(cells.iter().map(cell).collect(), Notation::Unknown);
                return self.push(value);
            }
            (Self::Numbers(cells), _) => {
                let cell = |cell: &f64| {
                    if cell.is_nan() {
                        String::new()
                    } else {
                        cell.to_string()
                    }
                };
                *self = Self::Text(cells.iter().map(cell).collect(), Notation::Point);
                return self.push(value);
            }
        }
        Ok(())
    }

    fn into_values(self) -> Option<Values> {
        match self {
            Self::Integers(cells) => Some(Values::Integers(cells)),
            Self::Numbers(cells) => Some(Values::Numbers(cells)),
            Self::Text(cells, notation) => Some(Values::Text(cells, notation)),
            Self::Blobs => None,
        }
    }
}

fn as_text(value: ValueRef<'_>) -> Result<std::borrow::Cow<'_, str>> {
    Ok(match value {
        ValueRef::Null => "".into(),
        ValueRef::Integer(integer) => integer.to_string().into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        ValueRef::Text(bytes) => {
            let encoding = reading::encoding().unwrap_or(encoding_rs::UTF_8);
            let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
            text.ok_or_else(text::not_utf8)?
        }
    })
}
