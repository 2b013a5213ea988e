//! What is declared about the tables of a database.

use serde::{Deserialize, Serialize};

use super::DateFormat;
use crate::table::same_name;

/// What is known about the tables of a [`Database`](crate::Database). Whatever it leaves open is found.
///
/// ```
/// # use sinew_table::{DatabaseSchema, Reference, RowTime, TableSchema};
/// let schema = DatabaseSchema::new()
///     .table(TableSchema::new("lines").time(RowTime::From(vec!["order_id".into()])))
///     .table(TableSchema::new("staff").references([Reference::new(["head"], "staff")]))
///     .ignore("orders.status");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DatabaseSchema {
    pub(super) tables: Vec<TableSchema>,
    /// Each is `TABLE.COL` or `TABLE`.
    pub(super) ignored: Vec<String>,
    /// Whether it came from a database. Then nothing is found, and other tables are left out.
    pub(super) is_complete: bool,
}

impl DatabaseSchema {
    /// A schema that leaves everything to be found.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn complete(tables: Vec<TableSchema>) -> Self {
        Self {
            tables,
            ignored: Vec::new(),
            is_complete: true,
        }
    }

    /// Adds what is known about a table. It comes before whatever was said of the same table earlier.
    #[must_use]
    pub fn table(mut self, table: TableSchema) -> Self {
        self.tables.push(table);
        self
    }

    /// Keeps the column `TABLE.COL` from the model, or leaves out the whole of `TABLE`.
    #[must_use]
    pub fn ignore(mut self, name: impl Into<String>) -> Self {
        self.ignored.push(name.into());
        self
    }

    /// This schema, with `base` for what it leaves open.
    #[must_use]
    #[doc(hidden)]
    pub fn over(mut self, base: Self) -> Self {
        if !self.is_complete {
            self.tables.splice(0..0, base.tables);
            self.ignored.splice(0..0, base.ignored);
        }
        self
    }

    /// Whether the table of this name is left out, so that it need not be read.
    #[doc(hidden)]
    pub fn leaves_out(&self, table: &str) -> bool {
        let mut said = self.tables.iter().filter(|it| same_name(&it.name, table));
        if self.is_complete {
            return said.all(|it| it.is_virtual);
        }
        said.any(|it| it.is_ignored) || self.ignored.iter().any(|name| same_name(name, table))
    }
}

/// What is known about one table. Whatever is not set is found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableSchema {
    pub(super) name: String,
    pub(super) key: Option<Vec<String>>,
    pub(super) references: Option<Vec<Reference>>,
    pub(super) time: Option<RowTime>,
    pub(super) dates: Vec<(String, DateFormat)>,
    pub(super) ignored: Vec<String>,
    pub(super) is_virtual: bool,
    pub(super) is_ignored: bool,
}

impl TableSchema {
    /// Nothing yet about the table of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The columns that together tell the rows apart. No columns say that there is no key.
    #[must_use]
    pub fn key(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.key = Some(texts(columns));
        self
    }

    /// All the foreign keys.
    #[must_use]
    pub fn references(mut self, references: impl IntoIterator<Item = Reference>) -> Self {
        self.references = Some(references.into_iter().collect());
        self
    }

    /// When each row was written.
    #[must_use]
    pub fn time(mut self, time: RowTime) -> Self {
        self.time = Some(time);
        self
    }

    /// How a column writes its dates.
    #[must_use]
    pub fn date(mut self, column: impl Into<String>, format: DateFormat) -> Self {
        self.dates.push((column.into(), format));
        self
    }

    /// Keeps a column from the model. A question can still use it.
    #[must_use]
    pub fn ignore(mut self, column: impl Into<String>) -> Self {
        self.ignored.push(column.into());
        self
    }

    /// Leaves out the whole table.
    #[must_use]
    pub fn ignore_all(mut self) -> Self {
        self.is_ignored = true;
        self
    }

    /// Says that no such table is stored. Its rows are the values of the columns that refer to it, and it needs a key.
    #[must_use]
    pub fn virtual_table(mut self) -> Self {
        self.is_virtual = true;
        self
    }

    /// Takes on what `later` says.
    pub(super) fn update(&mut self, later: &Self) {
        let later = later.clone();
        self.key = later.key.or(self.key.take());
        self.references = later.references.or(self.references.take());
        self.time = later.time.or(self.time.take());
        self.dates.extend(later.dates);
        self.ignored.extend(later.ignored);
    }
}

/// Where the rows of a table get their time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RowTime {
    /// They have none, and have always been known.
    #[default]
    None,
    /// From a column of dates. A row in which it is blank is never seen.
    Column(String),
    /// From the latest of the rows that these foreign keys refer to.
    From(Vec<String>),
}

/// A declared foreign key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub(super) columns: Vec<String>,
    pub(super) table: String,
    /// The columns of `table`, unless they are its key.
    pub(super) to: Vec<String>,
}

impl Reference {
    /// Says that `columns` hold the key of `table`.
    pub fn new(columns: impl IntoIterator<Item: Into<String>>, table: impl Into<String>) -> Self {
        Self {
            columns: texts(columns),
            table: table.into(),
            to: Vec::new(),
        }
    }

    /// Refers to these unique columns of the table, in place of its key.
    #[must_use]
    pub fn to(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.to = texts(columns);
        self
    }
}

fn texts(items: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
