//! A database while its schema is applied, and the rest of it found.

use std::collections::HashSet;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use super::naming::{self, Words, is_id};
use super::{Ambiguity, Database, DatabaseSchema, DatabaseTable, NEVER, RowTime, TableSchema};
use crate::limits::next_number;
use crate::names::is_unnamed_index;
use crate::table::{Table, TableExt, position_by_name, same_name};
use crate::words::{excerpt, fold};

/// Finding keys compares each column with each table, so these bound the time that names alone can cost.
const MAX_TABLES: usize = 500;
const MAX_COLUMNS: usize = 20_000;

pub struct DatabaseDraft {
    pub tables: Vec<DatabaseTable>,
    /// What the schema says about each table.
    pub said: Vec<TableSchema>,
    /// The name of each table.
    pub words: Vec<Words>,
    /// Whether nothing is to be found.
    pub is_complete: bool,
    pub ignored: Vec<String>,
    pub ambiguities: Vec<Ambiguity>,
    pub warnings: Vec<String>,
}

impl DatabaseDraft {
    pub fn new(given: Vec<(String, Table)>, schema: &DatabaseSchema) -> Result<Self> {
        let (ignored, mut given): (Vec<_>, Vec<_>) = given
            .into_iter()
            .partition(|(name, _)| schema.leaves_out(name));
        check_limits(&given, schema)?;
        let mut draft = Self {
            tables: Vec::new(),
            said: Vec::new(),
            words: Vec::new(),
            is_complete: schema.is_complete,
            ignored: ignored.into_iter().map(|(name, _)| name).collect(),
            ambiguities: Vec::new(),
            warnings: Vec::new(),
        };
        if schema.is_complete {
            // The tables keep the order and the names that a model knows them by.
            let names = Vec::from_iter(given.iter().map(|(name, _)| name.as_str()));
            for said in &schema.tables {
                let cells = if said.is_virtual {
                    Table::default()
                } else {
                    given[naming::table_position(&names, &said.name)?].1.clone()
                };
                draft.add(said.name.clone(), cells, said.is_virtual)?;
            }
        } else {
            for (name, cells) in given.drain(..) {
                draft.add(name, cells, false)?;
            }
            for said in schema.tables.iter().filter(|said| said.is_virtual) {
                if !schema.leaves_out(&said.name) {
                    draft.add(said.name.clone(), Table::default(), true)?;
                }
            }
        }
        ensure!(!draft.tables.is_empty(), Input, "there are no tables");
        draft.apply(schema)?;
        Ok(draft)
    }

    fn add(&mut self, name: String, cells: Table, is_virtual: bool) -> Result<()> {
        ensure!(!name.trim().is_empty(), Input, "a table has no name");
        let is_taken = self.tables.iter().any(|it| same_name(&it.name, &name));
        ensure!(!is_taken, Input, "two tables are called {name:?}");
        next_number(cells.num_rows())?;
        let mut seen = HashSet::new();
        if let Some(column) = cells.names().into_iter().find(|it| !seen.insert(fold(it))) {
            let column = excerpt(column);
            bail!(
                Input,
                "the table {name:?} has two columns called {column:?}"
            );
        }
        self.warnings.extend_from_slice(cells.warnings());
        self.words.push(Words::of_table(&name));
        self.said.push(TableSchema::new(&name));
        self.tables.push(DatabaseTable {
            name,
            cells,
            is_virtual,
            ..DatabaseTable::default()
        });
        Ok(())
    }

    /// Sorts what the schema says by table, and notes the ignored columns.
    fn apply(&mut self, schema: &DatabaseSchema) -> Result<()> {
        for said in &schema.tables {
            let is_left_out = self.is_ignored(&said.name) || (said.is_virtual && said.is_ignored);
            if !is_left_out {
                let table = self
                    .position(&said.name)
                    .map_err(|it| it.in_option("schema"))?;
                self.said[table].update(said);
            }
        }
        for table in 0..self.tables.len() {
            for name in self.said[table].ignored.clone() {
                // What a model never saw, such as its label, need not be there when it predicts.
                match self.column(table, &name) {
                    Err(_) if self.is_complete => {}
                    column => self.tables[table].ignored.push(column?),
                }
            }
        }
        for path in &schema.ignored {
            self.ignore(path).map_err(|it| it.in_option("ignore"))?;
        }
        Ok(())
    }

    fn ignore(&mut self, path: &str) -> Result<()> {
        let mut names = self.names();
        names.extend(self.ignored.iter().map(String::as_str));
        let (table, column) = naming::split_path(&names, path)?;
        if let (Some(column), Some(table)) = (column, self.tables.get_mut(table)) {
            let columns = table.cells.names();
            let name = columns[naming::column_position(&table.name, &columns, &column)?].to_owned();
            if !table.ignored.contains(&name) {
                table.ignored.push(name);
            }
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<&str> {
        self.tables.iter().map(DatabaseTable::name).collect()
    }

    pub fn position(&self, table: &str) -> Result<usize> {
        naming::table_position(&self.names(), table)
    }

    pub fn is_ignored(&self, table: &str) -> bool {
        let ignored = Vec::from_iter(self.ignored.iter().map(String::as_str));
        position_by_name(&ignored, table).is_some() && self.position(table).is_err()
    }

    /// The exact name of a column that the schema names.
    pub fn column(&self, table: usize, name: &str) -> Result<String> {
        let table = &self.tables[table];
        let names = table.cells.names();
        match naming::column_position(&table.name, &names, name) {
            Ok(at) => Ok(names[at].to_owned()),
            Err(error) if self.is_complete => Err(error),
            Err(error) => Err(error.in_option("schema")),
        }
    }

    pub fn columns(&self, table: usize, names: &[String]) -> Result<Vec<String>> {
        names.iter().map(|name| self.column(table, name)).collect()
    }

    pub fn finish(mut self) -> Database {
        for table in &mut self.tables {
            choose_features(table);
            self.warnings.extend(warnings(table));
        }
        Database {
            tables: self.tables,
            ignored: self.ignored,
            ambiguities: self.ambiguities,
            warnings: self.warnings,
            files: Vec::new(),
            ranks: Default::default(),
        }
    }
}

/// Refuses too many tables. A reader asks before it reads any.
pub fn check_num_tables(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_TABLES,
        Limit,
        "{count} tables are past the limit of {MAX_TABLES}"
    );
    Ok(())
}

fn check_limits(tables: &[(String, Table)], schema: &DatabaseSchema) -> Result<()> {
    check_num_tables(tables.len() + schema.tables.iter().filter(|it| it.is_virtual).count())?;
    let count: usize = tables.iter().map(|(_, it)| it.columns().len()).sum();
    ensure!(
        count <= MAX_COLUMNS,
        Limit,
        "{count} columns are past the limit of {MAX_COLUMNS} for a database"
    );
    Ok(())
}

/// Sorts the columns that are neither keys nor dates into features and ids, and frees the text of dates.
fn choose_features(table: &mut DatabaseTable) {
    let foreign = table.references.iter().flat_map(|key| &key.columns);
    let keys: HashSet<_> = foreign.chain(&table.key).map(String::as_str).collect();
    let mut dates: HashSet<_> = table.dates.iter().map(|it| it.name.as_str()).collect();
    if let RowTime::Column(name) = &table.time {
        dates.insert(name);
    }
    for (position, column) in table.cells.columns().iter().enumerate() {
        let name = column.name();
        let is_ignored = table.ignored.iter().any(|it| it == name);
        if keys.contains(name) || dates.contains(name) || is_ignored {
            continue;
        }
        if is_id(name) {
            table.loose_ids.push(name.to_owned());
        } else if !is_unnamed_index(name, position) {
            table.features.push(column.clone());
        }
    }
    let columns = table.cells.columns_mut();
    columns.retain(|it| keys.contains(it.name()) || !dates.contains(it.name()));
}

fn warnings(table: &DatabaseTable) -> Vec<String> {
    let name = &table.name;
    let mut warnings = Vec::new();
    for key in &table.references {
        if let count @ 1.. = key.num_dangling() {
            warnings.push(format!(
                "the column {:?} of {name:?} has keys that are not in {:?}, and give no edge (rows like it: {count})",
                key.column(),
                key.table()
            ));
        }
    }
    let times = table.times().unwrap_or_default();
    if let count @ 1.. = times.iter().filter(|&&time| time == NEVER).count() {
        warnings.push(format!(
            "the table {name:?} has rows without a time, which no example sees (rows like it: {count})"
        ));
    }
    warnings
}
