//! Ready examples: tables of the entity's key, a time and a label.

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Remedy, Result};

use super::{ExampleLabels, Examples};
use crate::column::{ColumnExt, DataColumn, Values};
use crate::database::dates::{Detected, detect};
use crate::database::keys::{self, KeyIndex};
use crate::database::naming::{self, Words};
use crate::database::{Database, DatabaseTable, NEVER, NO_ROW};
use crate::numbers::Notation;
use crate::origin::Origin;
use crate::table::{Table, TableExt, position_by_name, same_name};
use crate::words::listed;

/// Ready examples. Each table has the entity's key, a time and, for training, a label.
#[derive(Clone, Debug)]
pub enum ExampleTables {
    /// All of them, to be split by time.
    Whole(Table),
    /// Already split.
    Split {
        /// To learn from.
        train: Table,
        /// To choose a model by.
        valid: Table,
        /// To score it on.
        test: Table,
    },
}

impl ExampleTables {
    fn tables(&self) -> Vec<&Table> {
        match self {
            Self::Whole(table) => vec![table],
            Self::Split { train, valid, test } => vec![train, valid, test],
        }
    }

    /// Whether all of the tables have a column of this name.
    #[doc(hidden)]
    pub fn has_column(&self, name: &str) -> bool {
        let has = |table: &&Table| position_by_name(&table.names(), name).is_some();
        self.tables().iter().all(has)
    }

    pub(super) fn listed(
        &self,
        database: &Database,
        entity: usize,
        label: &str,
    ) -> Result<Examples> {
        let own = &database.tables()[entity];
        ensure!(
            !own.key().is_empty(),
            Input,
            "the table {:?} has no key for examples to name its rows by",
            own.name()
        );
        let index = KeyIndex::new(&own.columns(own.key()))?;
        let mut examples = Examples::new(entity, Vec::new(), Vec::new());
        for table in self.tables() {
            let key = key_columns(table, own).map_err(|it| in_file(table, it))?;
            let rows = index.find_all(&key)?.rows;
            if let Some(row) = rows.iter().position(|&row| row == NO_ROW) {
                let id = keys::shown(&key, row);
                return Err(
                    key[0].error_at(row, format_args!("{id:?} is no key of {:?}", own.name()))
                );
            }
            let is_other = |it: &&DataColumn| {
                !same_name(it.name(), label) && key.iter().all(|key| key.name() != it.name())
            };
            let others = Vec::from_iter(table.columns().iter().filter(is_other));
            let times =
                times(&others, database, table.num_rows()).map_err(|it| in_file(table, it))?;
            examples.rows.extend(rows);
            examples.times.extend(times);
            examples.warnings.extend_from_slice(table.warnings());
        }
        examples.known_at = vec![NEVER; examples.len()];
        Ok(examples)
    }

    pub(super) fn labelled(
        &self,
        database: &Database,
        entity: usize,
        label: &str,
        within: Option<i64>,
    ) -> Result<Examples> {
        let (mut examples, parts) = self.unsplit(database, entity, label, within)?;
        let span = within.unwrap_or(0);
        let is_dated = examples.times.iter().any(|&time| time != examples.times[0]);
        match self {
            Self::Whole(_) if is_dated => examples.split_by_time(span),
            Self::Whole(_) => Ok(()),
            Self::Split { .. } if within.is_some() => examples.set_split(parts, span),
            Self::Split { .. } => {
                examples.keep_split(parts);
                Ok(())
            }
        }
        .map_err(|it| it.in_option("examples"))?;
        examples
            .check_labels_differ(label)
            .map_err(|it| it.in_option("label"))?;
        Ok(examples)
    }

    /// The examples that have a label, and the positions of those from each table.
    pub(super) fn unsplit(
        &self,
        database: &Database,
        entity: usize,
        label: &str,
        within: Option<i64>,
    ) -> Result<(Examples, [Vec<u32>; 3])> {
        let tables = self.tables();
        tables.iter().try_for_each(|table| {
            check_is_no_table(table, database, database.tables()[entity].name())
        })?;
        let column = |table: &&Table| {
            let at = naming::column_position("examples", &table.names(), label);
            table.columns()[at.map_err(|it| in_file(table, it).in_option("label"))?].as_label()
        };
        let columns = tables.iter().map(column).collect::<Result<Vec<_>>>()?;
        let all = self.listed(database, entity, label)?;
        let mut kept = Vec::new();
        let mut parts = [const { Vec::new() }; 3];
        let mut next = 0..;
        for (column, part) in columns.iter().zip(&mut parts) {
            for (_, at) in column
                .labels()?
                .zip(&mut next)
                .filter(|(label, _)| label.is_some())
            {
                part.push(kept.len() as u32);
                kept.push(at);
            }
            if part.is_empty() {
                return Err(column
                    .origin()
                    .name_file(error!(Input, "no example has a label in {label:?}")));
            }
        }
        let rows = kept.iter().map(|&at| all.rows[at as usize]).collect();
        let times = kept.iter().map(|&at| all.times[at as usize]).collect();
        let mut examples = Examples::new(entity, rows, times);
        if let count @ 1.. = all.len() - kept.len() {
            examples.warnings.push(format!(
                "left out the examples without a label (rows like it: {count})"
            ));
        }
        examples.warnings.extend(all.warnings);
        examples.labels = ExampleLabels::Column(joined(&columns)?.take(&kept)?);
        if let Some(span) = within {
            examples.known_at = examples.times.iter().map(|time| time + span).collect();
        }
        Ok((examples, parts))
    }
}

/// Examples that are also a table of the database would show each label to later examples before its window closes.
fn check_is_no_table(examples: &Table, database: &Database, entity: &str) -> Result<()> {
    let is_same = |table: &&DatabaseTable| {
        let has_all = examples
            .names()
            .iter()
            .all(|name| table.cells(name).is_ok());
        table.num_rows() == examples.num_rows() && has_all && table.name() != entity
    };
    match database.tables().iter().find(is_same) {
        Some(table) => Err(error!(
            Input,
            "the examples are also the table {:?}, which gives their labels away",
            table.name()
        )
        .with_remedy(Remedy::set("ignore").to(table.name()))),
        None => Ok(()),
    }
}

fn in_file(table: &Table, error: Error) -> Error {
    table
        .columns()
        .iter()
        .take(1)
        .fold(error, |error, first| first.origin().name_file(error))
}

/// The columns that are named like the entity's key, or else the one that is named after the entity, or `id`.
fn key_columns<'a>(table: &'a Table, entity: &DatabaseTable) -> Result<Vec<&'a DataColumn>> {
    let names = table.names();
    let columns = table.columns();
    let words = Words::of_table(entity.name());
    let best = |test: &dyn Fn(&Words) -> bool| {
        let column = columns.iter().find(|it| test(&Words::of_column(it.name())));
        column
            .filter(|_| entity.key().len() == 1)
            .map(|column| vec![column])
    };
    let same = entity
        .key()
        .iter()
        .map(|key| Some(&columns[position_by_name(&names, key)?]));
    // Where the entity's key is `id`, a column `id` beside `customer_id` numbers the examples.
    let found =
        best(&|it| it.likeness(&words) == Some(naming::Likeness::Exact) && entity.key() == ["id"])
            .or_else(|| same.collect())
            .or_else(|| best(&|it| it.likeness(&words).is_some()))
            .or_else(|| best(&Words::is_plain_id));
    found.ok_or_else(|| {
        error!(
            NotFound,
            "the examples need the key of {:?}, which is {}; their columns are {}",
            entity.name(),
            listed(entity.key(), "and"),
            listed(&names, "and")
        )
    })
}

/// The time of each example, from the only one of `columns` with dates, or the one that is named as a time.
fn times(columns: &[&DataColumn], database: &Database, rows: usize) -> Result<Vec<i64>> {
    let table = Words::of_table("examples");
    let rank = |column: &DataColumn| Words::of_column(column.name()).time_rank(&table);
    let mut dates = Vec::new();
    for &column in columns {
        let format = match detect(column, columns.len() == 1 || rank(column) == 2) {
            Detected::Dates(format) => Some(format),
            // Numbers that show no unit count as those of the database do.
            Detected::Unclear(_) if rank(column) == 2 => database.time_format(),
            _ => None,
        };
        dates.extend(format.map(|format| (column, format)));
    }
    let best = dates.iter().map(|(column, _)| rank(column)).max();
    dates.retain(|(column, _)| Some(rank(column)) == best);
    match dates[..] {
        [(column, format)] => {
            let times = format.read(column)?;
            match times.iter().position(|&time| time == NEVER) {
                Some(row) => Err(column.error_at(row, "the time is blank")),
                None => Ok(times),
            }
        }
        [] if rows == 0 || database.time_format().is_none() => Ok(vec![database.now(); rows]),
        [] => Err(error!(
            NotFound,
            "the examples need a column of dates, to say what each may see"
        )),
        _ => Err(error!(
            Input,
            "the time of the examples may be {}; call the right one \"time\"",
            listed(dates.iter().map(|(column, _)| column.name()), "or")
        )),
    }
}

/// The labels of all the tables as one column. Numbers are parsed first, since each file may write them its own way.
fn joined(columns: &[DataColumn]) -> Result<DataColumn> {
    let values = match columns
        .iter()
        .map(|it| it.plain_numbers())
        .collect::<Option<Vec<_>>>()
    {
        Some(numbers) => Values::Numbers(numbers.concat()),
        None => {
            let notation = match columns[0].values() {
                Values::Text(_, notation) => *notation,
                _ => Notation::Unknown,
            };
            let cells = columns
                .iter()
                .map(DataColumn::texts)
                .collect::<Result<Vec<_>>>()?;
            Values::Text(cells.into_iter().flatten().collect(), notation)
        }
    };
    Ok(columns[0]
        .with_values(values)
        .with_origin(Origin::default()))
}
