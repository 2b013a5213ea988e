//! Tables that refer to each other by keys, and whose rows have times.

mod ambiguity;
pub(crate) mod dates;
mod draft;
pub(crate) mod keys;
pub(crate) mod naming;
mod references;
mod schema;
pub(crate) mod schema_file;
mod table;
mod times;

use std::path::PathBuf;

use sinew_collective::Ranks;
use sinew_index::TypedIndex;
use sinew_storage::Result;
use sinew_storage::internal::error;

pub use self::ambiguity::Ambiguity;
pub use self::dates::{DateFormat, NEVER, format_time, parse_time};
pub use self::draft::check_num_tables;
pub use self::schema::{DatabaseSchema, Reference, RowTime, TableSchema};
pub(crate) use self::table::Cells;
pub use self::table::{DatabaseTable, DateColumn, ForeignKey};
pub use crate::rows::NO_ROW;
use crate::rows::new_rows;
use crate::table::{Table, TableExt, position_by_name};

/// Tables with their keys and times: a graph in which each table is a node type, and each foreign key a relation.
///
/// Times are Unix seconds. Cloning it is cheap.
///
/// ```
/// # use sinew_table::{DataColumn, Database, DatabaseSchema, Table};
/// let customers = Table::new([DataColumn::from_texts("id", ["ann", "bo"])])?;
/// let orders = Table::new([
///     DataColumn::from_texts("customer_id", ["bo", "ann", "bo"]),
///     DataColumn::from_texts("date", ["2024-01-05", "2024-02-11", "2024-03-02"]),
/// ])?;
/// let shop = Database::new([("customers", customers), ("orders", orders)], &DatabaseSchema::new())?;
/// let orders = shop.table("orders")?;
/// assert_eq!(orders.time(), Some("date"));
/// assert_eq!(orders.references()[0].rows(), [1, 0, 1]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Database {
    tables: Vec<DatabaseTable>,
    /// The tables that were left out.
    ignored: Vec<String>,
    /// Those that stand in the way of every question.
    ambiguities: Vec<Ambiguity>,
    warnings: Vec<String>,
    files: Vec<PathBuf>,
    ranks: Ranks,
}

impl Database {
    /// Joins named tables. What `schema` does not say is found from the names and cells of their columns.
    ///
    /// What cannot be found for sure is listed by [`ambiguities`](Self::ambiguities).
    ///
    /// # Errors
    /// If the schema names a table or column that does not exist, a key is repeated or blank, a date cannot be read,
    /// or tables take their times from each other in a cycle.
    pub fn new(
        tables: impl IntoIterator<Item = (impl Into<String>, Table)>,
        schema: &DatabaseSchema,
    ) -> Result<Self> {
        let tables = tables.into_iter().map(|(name, table)| (name.into(), table));
        let mut draft = draft::DatabaseDraft::new(tables.collect(), schema)?;
        draft.join_keys()?;
        draft.read_dates()?;
        draft.inherit_times()?;
        Ok(draft.finish())
    }

    /// The tables, in the order of the node types of [`index`](Self::index).
    pub fn tables(&self) -> &[DatabaseTable] {
        &self.tables
    }

    /// The position of the table of this name, in any letter case.
    ///
    /// # Errors
    /// If there is none, with the names that exist.
    pub fn position(&self, name: &str) -> Result<usize> {
        naming::table_position(&self.names(), name)
    }

    /// The table at [`position`](Self::position).
    pub fn table(&self, name: &str) -> Result<&DatabaseTable> {
        Ok(&self.tables[self.position(name)?])
    }

    /// The schema with nothing left to find. Other rows of the same tables are joined by it in the same way.
    pub fn schema(&self) -> DatabaseSchema {
        DatabaseSchema::complete(self.tables.iter().map(DatabaseTable::schema).collect())
    }

    /// What was noticed and let pass, as sentences for the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The files that were read, with those of any ready examples that the options named.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The second after the last row's time, from which every row is seen. Without such times, the other dates count.
    pub fn now(&self) -> i64 {
        let of_rows = self.tables.iter().filter_map(DatabaseTable::times);
        let cells = self.tables.iter().flat_map(DatabaseTable::dates);
        let last = of_rows.filter_map(dates::latest).max();
        last.or_else(|| cells.filter_map(|it| dates::latest(it.times())).max())
            .map_or(0, |last| last + 1)
    }

    /// The structure, with each row's time. A foreign key gives the relation `table.column` and its reverse.
    pub fn index(&self) -> Result<TypedIndex> {
        let mut index = TypedIndex::new();
        for table in &self.tables {
            index.add_node_type(&table.name, table.num_rows())?;
            if let Some(times) = &table.times {
                index.set_node_times(&table.name, times.clone())?;
            }
        }
        for table in &self.tables {
            for key in &table.references {
                let edges = (0..).zip(key.rows()).filter(|&(_, &row)| row != NO_ROW);
                let (src, dst): (Vec<u32>, Vec<u32>) = edges.unzip();
                let name = format!("{}.{}", table.name, key.column());
                index.add_relation((table.name(), name.as_str(), key.table()), src, dst)?;
            }
        }
        index.with_reverse_relations()
    }

    /// The database as it was just before `time`: without later rows, and with later dates blank.
    pub fn before(&self, time: i64) -> Result<Self> {
        let kept: Vec<_> = self.tables.iter().map(|it| it.rows_before(time)).collect();
        let renumbered: Vec<_> = (self.tables.iter().zip(&kept))
            .map(|(table, kept)| new_rows(kept, table.num_rows()))
            .collect();
        let tables = self.tables.iter().zip(&kept);
        let tables = tables.map(|(table, kept)| table.cut(kept, &renumbered, time));
        Ok(Self {
            tables: tables.collect::<Result<_>>()?,
            ..self.clone()
        })
    }

    fn names(&self) -> Vec<&str> {
        self.tables.iter().map(DatabaseTable::name).collect()
    }

    /// The table and the column in `TABLE.COL`, or the table alone.
    pub(crate) fn locate(&self, path: &str) -> Result<(usize, Option<String>)> {
        naming::split_path(&self.names(), path)
    }

    /// Keeps a column from the model, with the relation that it gives. It can still be asked about.
    pub(crate) fn hide(&mut self, table: usize, column: &str) -> Result<()> {
        let table = &mut self.tables[table];
        let Some(at) = position_by_name(&table.cells.names(), column) else {
            return Ok(());
        };
        let name = table.cells.columns()[at].name().to_owned();
        if matches!(&table.time, RowTime::From(keys) if keys.contains(&name)) {
            let table = &table.name;
            return Err(error!(
                Input,
                "the column {name:?} gives the rows of {table:?} their time, so it cannot be hidden"
            ));
        }
        table.features.retain(|feature| feature.name() != name);
        table.references.retain(|key| !key.columns.contains(&name));
        if !table.ignored.contains(&name) {
            table.ignored.push(name);
        }
        Ok(())
    }

    /// How the first table with times of its own writes them.
    pub(crate) fn time_format(&self) -> Option<DateFormat> {
        self.tables.iter().find_map(|table| {
            let mut formats = table.date_formats.iter();
            let own = formats
                .find(|(name, _)| matches!(&table.time, RowTime::Column(time) if time == name));
            own.map(|&(_, format)| format)
        })
    }
}

/// The methods of a [`Database`] that are not public.
pub trait DatabaseExt {
    /// The same database, with the files that it came from.
    fn with_files(self, files: Vec<PathBuf>, warnings: Vec<String>) -> Self;

    /// The same database, as each of these ranks has it.
    fn with_ranks(self, ranks: Ranks) -> Self;

    /// The ranks that share the work on it.
    fn ranks(&self) -> &Ranks;
}

impl DatabaseExt for Database {
    fn with_files(mut self, files: Vec<PathBuf>, warnings: Vec<String>) -> Self {
        self.warnings.splice(0..0, warnings);
        Self { files, ..self }
    }

    fn with_ranks(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    fn ranks(&self) -> &Ranks {
        &self.ranks
    }
}
