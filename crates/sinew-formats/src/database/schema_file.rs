//! The TOML file that says what the tables of a database leave open.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::{DatabaseSchema, Reference, RowTime, TableSchema};

use crate::{files, text};

const MAX_SCHEMA_BYTES: u64 = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    tables: BTreeMap<String, Section>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    key: Option<Names>,
    references: Option<References>,
    time: Option<Time>,
    time_from: Option<Names>,
    #[serde(default)]
    dates: BTreeMap<String, String>,
    ignore: Option<Ignored>,
    #[serde(default, rename = "virtual")]
    is_virtual: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes, or a list of them")]
enum Names {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected { column = "table" }, or [{ columns = ["a", "b"], table = "table" }]"#
)]
enum References {
    Short(BTreeMap<String, String>),
    Long(Vec<LongReference>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LongReference {
    columns: Names,
    table: String,
    to: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a column in quotes, or false")]
enum Time {
    Column(String),
    Flag(bool),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of columns, or true")]
enum Ignored {
    Columns(Names),
    Table(bool),
}

/// Reads a schema file, such as [`Database::schema_file`](sinew_table::Database::schema_file) writes.
///
/// # Errors
/// If it is not TOML, or has a setting that is unknown or of the wrong kind.
pub fn read_schema(path: impl AsRef<Path>) -> Result<DatabaseSchema> {
    let path = path.as_ref();
    let read = || {
        // TOML is UTF-8, whatever the encoding of the tables.
        let mut bytes = Vec::new();
        let file = text::decode(files::open_bytes(path)?, None);
        file.take(MAX_SCHEMA_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_SCHEMA_BYTES,
            Limit,
            "a schema has at most {MAX_SCHEMA_BYTES} bytes"
        );
        let file: File = toml::from_slice(&bytes).map_err(|cause| {
            let before = &bytes[..cause.span().map_or(0, |span| span.start)];
            let line = 1 + memchr::memchr_iter(b'\n', before).count() as u64;
            error!(Format, "{}", cause.message())
                .at_line(line)
                .with_source(cause)
        })?;
        file.tables
            .into_iter()
            .try_fold(DatabaseSchema::new(), |schema, (name, section)| {
                let table = section.into_schema(&name);
                Ok(schema
                    .table(table.map_err(|error| error.context(format_args!("table {name:?}")))?))
            })
    };
    read().map_err(|error: Error| error.in_file(path))
}

impl Names {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        }
    }
}

impl Section {
    fn into_schema(self, name: &str) -> Result<TableSchema> {
        let mut table = TableSchema::new(name);
        if let Some(key) = self.key {
            table = table.key(key.into_vec());
        }
        table = match self.references {
            Some(References::Short(pairs)) => table.references(
                pairs
                    .into_iter()
                    .map(|(column, to)| Reference::new([column], to)),
            ),
            Some(References::Long(list)) => table.references(list.into_iter().map(|it| {
                let to = it.to.into_iter().flat_map(Names::into_vec);
                Reference::new(it.columns.into_vec(), it.table).to(to)
            })),
            None => table,
        };
        table = match (self.time, self.time_from.map(Names::into_vec)) {
            (Some(_), Some(_)) => bail!(Format, "give either time or time_from"),
            (Some(Time::Flag(true)), _) => bail!(Format, "time is a column in quotes, or false"),
            (_, Some(keys)) if keys.is_empty() => bail!(Format, "time_from names no foreign key"),
            (Some(Time::Flag(false)), _) => table.time(RowTime::None),
            (Some(Time::Column(column)), _) => table.time(RowTime::Column(column)),
            (_, Some(keys)) => table.time(RowTime::From(keys)),
            (None, None) => table,
        };
        for (column, format) in self.dates {
            table = table.date(column, format.parse()?);
        }
        table = match self.ignore {
            Some(Ignored::Columns(names)) => names
                .into_vec()
                .into_iter()
                .fold(table, TableSchema::ignore),
            Some(Ignored::Table(true)) => table.ignore_all(),
            _ => table,
        };
        Ok(if self.is_virtual {
            table.virtual_table()
        } else {
            table
        })
    }
}
