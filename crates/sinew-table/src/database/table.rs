//! One table of a database, with its keys joined and its dates read.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::error;

use super::keys::is_null;
use super::{DateFormat, NEVER, Reference, RowTime, TableSchema, naming};
use crate::column::{ColumnExt, DataColumn, Role};
use crate::rows::NO_ROW;
use crate::table::{Table, TableExt, position_by_name};

/// One table of a [`Database`](crate::Database).
#[derive(Clone, Debug, Default)]
pub struct DatabaseTable {
    pub(super) name: String,
    /// The columns as they were read, but for dates that are no keys.
    pub(super) cells: Table,
    pub(super) key: Vec<String>,
    pub(super) references: Vec<ForeignKey>,
    pub(super) time: RowTime,
    pub(super) time_name: Option<String>,
    pub(super) times: Option<Arc<[i64]>>,
    /// Whether the schema says where the time comes from.
    pub(super) time_is_declared: bool,
    pub(super) features: Vec<DataColumn>,
    /// The columns of dates, but for the one of the row's time.
    pub(super) dates: Vec<DateColumn>,
    pub(super) date_formats: Vec<(String, DateFormat)>,
    pub(super) ignored: Vec<String>,
    /// The columns that are named like ids, and refer to no table.
    pub(super) loose_ids: Vec<String>,
    pub(super) is_virtual: bool,
}

/// The cells of a column that a question names.
pub(crate) enum Cells<'a> {
    Plain(&'a DataColumn),
    Dates(&'a [i64]),
}

impl DatabaseTable {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.cells.num_rows()
    }

    /// The columns that together tell the rows apart; none if there is no key.
    pub fn key(&self) -> &[String] {
        &self.key
    }

    /// Each row's key. The parts of one with several columns are joined by `|`. Without a key, rows count from 1.
    pub fn ids(&self) -> DataColumn {
        match &self.columns(&self.key)[..] {
            [] => DataColumn::numbered(1, self.num_rows()),
            [only] => (*only).clone().with_role(Role::Id),
            parts => {
                let id = |row| Vec::from_iter(parts.iter().map(|part| part.cell(row))).join("|");
                DataColumn::from_texts("id", (0..self.num_rows()).map(id)).with_role(Role::Id)
            }
        }
    }

    /// The foreign keys.
    pub fn references(&self) -> &[ForeignKey] {
        &self.references
    }

    /// The column that holds each row's time: `date`, or `races.date` if it is another table's. A virtual table
    /// has `first row`.
    pub fn time(&self) -> Option<&str> {
        self.time_name.as_deref()
    }

    /// Each row's time, or `i64::MAX` where it is unknown. Without times, the rows have always been known.
    pub fn times(&self) -> Option<&[i64]> {
        self.times.as_deref()
    }

    /// The columns that a model may learn from, other than [`dates`](Self::dates). Keys and other ids are not among them.
    pub fn features(&self) -> &[DataColumn] {
        &self.features
    }

    /// The dates other than the row's own time. Each counts as blank until it has passed.
    pub fn dates(&self) -> &[DateColumn] {
        &self.dates
    }

    /// The columns that are kept from the model.
    pub fn ignored(&self) -> &[String] {
        &self.ignored
    }

    /// The columns that are named like ids and refer to no table. They are no features.
    pub fn loose_ids(&self) -> &[String] {
        &self.loose_ids
    }

    /// Whether no such table is stored, and the rows are the values of the columns that refer to it.
    pub fn is_virtual(&self) -> bool {
        self.is_virtual
    }

    /// The column of this name in any letter case. An ignored one is found too.
    pub(crate) fn cells(&self, name: &str) -> Result<Cells<'_>> {
        let mut dates = Vec::from_iter(self.dates.iter().map(|it| (it.name(), it.times())));
        if let (RowTime::Column(name), Some(times)) = (&self.time, self.times()) {
            dates.push((name, times));
        }
        let mut names = self.cells.names();
        let plain = names.len();
        names.extend(dates.iter().map(|&(name, _)| name));
        // A date that is part of a key is listed twice.
        let at = position_by_name(&names[plain..], name).map(|at| plain + at);
        let at = at.map_or_else(|| naming::column_position(&self.name, &names, name), Ok)?;
        Ok(match at.checked_sub(plain) {
            Some(at) => Cells::Dates(dates[at].1),
            None => Cells::Plain(&self.cells.columns()[at]),
        })
    }

    /// As [`cells`](Self::cells), where dates are of no use.
    pub(crate) fn plain_column(&self, name: &str) -> Result<&DataColumn> {
        match self.cells(name)? {
            Cells::Plain(column) => column.check_single().map(|()| column),
            Cells::Dates(_) => Err(error!(
                Input,
                "the column {name:?} of {:?} holds dates, where numbers or classes are needed",
                self.name
            )),
        }
    }

    /// The columns of these exact names.
    pub(crate) fn columns(&self, names: &[String]) -> Vec<&DataColumn> {
        let find = |name: &String| self.cells.columns().iter().find(|it| it.name() == name);
        names.iter().filter_map(find).collect()
    }

    pub(super) fn schema(&self) -> TableSchema {
        TableSchema {
            name: self.name.clone(),
            key: Some(self.key.clone()),
            references: Some(self.references.iter().map(ForeignKey::schema).collect()),
            time: Some(self.time.clone()),
            dates: self.date_formats.clone(),
            ignored: self.ignored.clone(),
            is_virtual: self.is_virtual,
            is_ignored: false,
        }
    }

    pub(crate) fn rows_before(&self, time: i64) -> Vec<u32> {
        let is_known = |&row: &u32| self.times().is_none_or(|it| it[row as usize] < time);
        (0..self.num_rows() as u32).filter(is_known).collect()
    }

    /// The rows `kept`, as they were before `time`. `renumbered` has the new number of each row of each table.
    pub(super) fn cut(&self, kept: &[u32], renumbered: &[Vec<u32>], time: i64) -> Result<Self> {
        let rows = || kept.iter().map(|&row| row as usize);
        let passed = |times: &[i64]| -> Arc<[i64]> {
            let cell = |row: usize| if times[row] < time { times[row] } else { NEVER };
            rows().map(cell).collect()
        };
        let mut cut = Self {
            cells: self.cells.take(kept)?,
            times: self.times().map(passed),
            ..self.clone()
        };
        let features = Vec::from_iter(self.features.iter().map(|it| it.name().to_owned()));
        cut.features = cut.columns(&features).into_iter().cloned().collect();
        for column in &mut cut.dates {
            column.times = passed(&column.times);
        }
        for key in &mut cut.references {
            let numbers = &renumbered[key.target];
            let target = |row: usize| *numbers.get(key.rows[row] as usize).unwrap_or(&NO_ROW);
            let columns = self.columns(&key.columns);
            let nulls = rows().filter(|&row| key.rows[row] == NO_ROW && is_null(&columns, row));
            key.nulls = nulls.count();
            key.rows = rows().map(target).collect();
        }
        Ok(cut)
    }
}

/// A column, or several, whose cells name rows of a table.
#[derive(Clone, Debug)]
pub struct ForeignKey {
    pub(super) name: String,
    pub(super) columns: Vec<String>,
    pub(super) table: String,
    pub(super) target: usize,
    /// The columns of the target, unless they are its key.
    pub(super) to: Vec<String>,
    pub(super) rows: Arc<[u32]>,
    pub(super) nulls: usize,
}

impl ForeignKey {
    /// The column; several are joined by commas.
    pub fn column(&self) -> &str {
        &self.name
    }

    /// The name of the table that it refers to.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The position of that table.
    pub fn target(&self) -> usize {
        self.target
    }

    /// For each row, the row that it refers to, or `u32::MAX` if its key is null or dangling.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The number of rows whose key is blank.
    pub fn num_null(&self) -> usize {
        self.nulls
    }

    /// The number of rows whose key is in no row of the other table.
    pub fn num_dangling(&self) -> usize {
        self.rows.iter().filter(|&&row| row == NO_ROW).count() - self.nulls
    }

    fn schema(&self) -> Reference {
        Reference::new(&self.columns, &self.table).to(&self.to)
    }
}

/// A column of dates.
#[derive(Clone, Debug)]
pub struct DateColumn {
    pub(super) name: String,
    pub(super) times: Arc<[i64]>,
}

impl DateColumn {
    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each cell in Unix seconds, or `i64::MAX` where it is blank.
    pub fn times(&self) -> &[i64] {
        &self.times
    }
}
