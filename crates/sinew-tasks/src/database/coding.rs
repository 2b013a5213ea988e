//! How the rows of a database become features, and the database in that form.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_table::internal::{NO_ROW, same_name};
use sinew_table::{Database, DatabaseTable, Role};

use super::grouped::GroupedRows;
use crate::names::Level;
use crate::prepare::{Cells, Feature, Findings, Fitting, KindCoding, sampled_rows};
use sinew_table::internal::Digest;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The cycles in which a row's own time has a place: a day, a week and a mean year.
const CYCLES: [i64; 3] = [DAY, 7 * DAY, 31_556_952];
/// The windows in which rows are counted, if the question has no span of its own.
const WINDOWS: [i64; 5] = [HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
/// Whether a date has passed, how long ago, and how long after its row's own time.
const FEATURES_OF_A_DATE: usize = 3;

/// All that was fitted on the tables. It finds tables and columns by name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DatabaseCoding {
    pub tables: Vec<TableCoding>,
    pub keys: Vec<Key>,
    /// In seconds, the shortest first.
    pub windows: Vec<i64>,
    /// Ages below this many seconds hardly differ.
    age_unit: f64,
}

/// A row's features are: 1, its columns, its other dates, its age, and its place in each cycle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableCoding {
    pub name: String,
    columns: Vec<(String, KindCoding)>,
    dates: Vec<String>,
    /// The column that its times come from, as `table.column`, if it has any.
    time: Option<String>,
    /// The key through which it takes the time of another row.
    pub inherits_through: Option<usize>,
}

/// A foreign key. Tables are positions in the coding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub table: usize,
    pub column: String,
    pub target: usize,
}

/// Some features of a table's rows that come from one column.
pub struct ColumnSpan {
    /// As `table.column`.
    pub name: String,
    pub features: Range<usize>,
    pub role: Role,
    pub is_vocabulary: bool,
}

impl DatabaseCoding {
    /// Fits on the rows before `end`, and on the rows of `entity` at that time too, which their own examples see.
    pub fn fit(
        database: &Database,
        entity: usize,
        end: i64,
        span: Option<i64>,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let all = database.tables();
        let seen = all.iter().enumerate().map(|(position, table)| {
            let end = end.saturating_add(i64::from(position == entity));
            let is_seen = |&row: &u32| table.times().is_none_or(|times| times[row as usize] < end);
            Vec::from_iter((0..table.num_rows() as u32).filter(is_seen))
        });
        let seen = Vec::from_iter(seen);

        let mut keys = Vec::new();
        let mut referred = vec![Vec::new(); all.len()];
        let mut inherits_through = vec![None; all.len()];
        for (position, table) in all.iter().enumerate() {
            for key in table.references() {
                let target = key.target();
                let links = sampled_rows(&seen[position], 1).map(|row| (row, key.rows()[row]));
                let links =
                    Vec::from_iter(links.filter(|it| seen[target].binary_search(&it.1).is_ok()));
                if has_same_times(table, &all[target], &links) {
                    inherits_through[position] = Some(keys.len());
                }
                // An entity's name would only tell one entity from the others, which does not carry over to new ones.
                if target != entity {
                    referred[target].extend(links.iter().map(|link| link.1));
                }
                keys.push(Key {
                    table: position,
                    column: key.column().to_owned(),
                    target,
                });
            }
        }

        let mut tables = Vec::new();
        for (position, table) in all.iter().enumerate() {
            let fitting = Fitting {
                table: table.name(),
                rows: &seen[position],
                referred: &referred[position],
                times: table.times(),
            };
            let mut columns = Vec::new();
            for column in table.features() {
                let codings = KindCoding::fit(column, &fitting, warnings)?;
                columns.extend(codings.into_iter().map(|it| (column.name().to_owned(), it)));
            }
            tables.push(TableCoding {
                name: table.name().to_owned(),
                columns,
                dates: table.dates().iter().map(|it| it.name().into()).collect(),
                time: time_name(database, table),
                inherits_through: inherits_through[position],
            });
        }
        let around = |span: i64| {
            vec![
                span / 4,
                span,
                span.saturating_mul(3),
                span.saturating_mul(12),
            ]
        };
        Ok(Self {
            tables,
            keys,
            windows: span.map_or(WINDOWS.into(), around),
            age_unit: span.map_or(HOUR as f64, |span| span as f64 / 30.0),
        })
    }

    /// Every column that is read, as `table.column`.
    pub fn features(&self) -> Vec<Feature> {
        let mut features: Vec<Feature> = Vec::new();
        for table in &self.tables {
            for span in table.spans() {
                match features.iter_mut().find(|known| known.name == span.name) {
                    Some(known) => known.width += span.features.len(),
                    None => features.push(Feature {
                        name: span.name,
                        level: Level::Node,
                        role: span.role,
                        width: span.features.len(),
                    }),
                }
            }
        }
        features
    }

    pub fn key_name(&self, key: usize) -> String {
        let Key { table, column, .. } = &self.keys[key];
        format!("{}.{column}", self.tables[*table].name)
    }

    /// Whether training could have made it. A damaged file may hold any other.
    pub fn is_sound(&self) -> bool {
        let has_ends = |key: &Key| key.table.max(key.target) < self.tables.len();
        self.keys.iter().all(has_ends) && self.age_unit > 0.0
    }

    /// A length of time, on a scale on which a day against a week counts as much as a year against seven.
    pub fn age(&self, seconds: i64) -> f32 {
        let units = (seconds as f64 / self.age_unit) as f32;
        (1.0 + units.abs()).ln().copysign(units) / 2.0
    }

    pub fn encode<'a>(
        &'a self,
        database: &'a Database,
        findings: &mut Findings,
    ) -> Result<EncodedDatabase<'a>> {
        let tables = self.tables.iter().map(|coding| {
            let table = database.table(&coding.name)?;
            coding.encode(table, findings)
        });
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let mut keys = Vec::new();
        for (position, key) in self.keys.iter().enumerate() {
            let table = tables[key.table].table;
            let target = tables[key.target].table;
            let mut references = table.references().iter();
            let found = references
                .find(|it| same_name(it.column(), &key.column) && it.table() == target.name());
            let found = found.ok_or_else(|| {
                let name = self.key_name(position);
                error!(
                    NotFound,
                    "the model follows the key {name:?} to {:?}, and this database does not",
                    target.name()
                )
            })?;
            keys.push(EncodedKey {
                targets: found.rows(),
                referrers: GroupedRows::new(found.rows(), target.num_rows(), table.times()),
            });
        }
        Ok(EncodedDatabase {
            coding: self,
            tables,
            keys,
        })
    }
}

/// A time that comes from another table has that table's name already.
fn time_name(database: &Database, table: &DatabaseTable) -> Option<String> {
    let name = table.time().filter(|_| table.times().is_some())?;
    let is_qualified = name
        .split_once('.')
        .is_some_and(|(table, _)| database.table(table).is_ok());
    Some(match is_qualified {
        true => name.to_owned(),
        false => format!("{}.{name}", table.name()),
    })
}

fn has_same_times(table: &DatabaseTable, target: &DatabaseTable, links: &[(usize, u32)]) -> bool {
    let Some((own, others)) = table.times().zip(target.times()) else {
        return false;
    };
    !links.is_empty()
        && links
            .iter()
            .all(|&(row, other)| own[row] == others[other as usize])
}

impl TableCoding {
    pub fn has_times(&self) -> bool {
        self.time.is_some()
    }

    /// The row that lent it its time has a place in the cycles already.
    fn num_cycles(&self) -> usize {
        CYCLES.len() * usize::from(self.has_times() && self.inherits_through.is_none())
    }

    pub fn spans(&self) -> Vec<ColumnSpan> {
        let mut spans = Vec::new();
        let mut end = 1;
        let mut add = |name: String, width: usize, role: Role, is_vocabulary: bool| {
            spans.push(ColumnSpan {
                name,
                features: end..end + width,
                role,
                is_vocabulary,
            });
            end += width;
        };
        let qualified = |column: &str| format!("{}.{column}", self.name);
        for (name, coding) in &self.columns {
            add(
                qualified(name),
                coding.width(),
                coding.role(),
                coding.is_vocabulary(),
            );
        }
        for name in &self.dates {
            add(qualified(name), FEATURES_OF_A_DATE, Role::Numeric, false);
        }
        if let Some(name) = &self.time {
            add(
                name.clone(),
                1 + 2 * self.num_cycles(),
                Role::Numeric,
                false,
            );
        }
        spans
    }

    pub fn width(&self) -> usize {
        self.spans().last().map_or(1, |span| span.features.end)
    }

    fn encode<'a>(
        &self,
        table: &'a DatabaseTable,
        findings: &mut Findings,
    ) -> Result<EncodedTable<'a>> {
        let table_name = &self.name;
        let lacking = |column: &str| {
            let name = format!("{table_name}.{column}");
            error!(
                NotFound,
                "the model reads the column {name:?}, which this database lacks or leaves out"
            )
        };
        ensure!(
            self.has_times() == table.times().is_some(),
            Input,
            "the table {table_name:?} has times in only one of this database and the model's"
        );
        // It is no error, since a database that was cut early may have none yet.
        if table.num_rows() == 0 {
            let warning = format!("the table {table_name:?} has no rows");
            findings.warnings.push(warning);
        }
        let mut columns = Vec::new();
        let mut first = 1;
        for (name, coding) in &self.columns {
            let column = table
                .features()
                .iter()
                .find(|it| same_name(it.name(), name));
            let column = column.ok_or_else(|| lacking(name))?;
            let cells = coding.encode(column, &format!("{table_name}.{name}"), findings)?;
            columns.push((first, cells));
            first += coding.width();
        }
        let dates = self.dates.iter().map(|name| {
            let date = table.dates().iter().find(|it| same_name(it.name(), name));
            Ok(date.ok_or_else(|| lacking(name))?.times())
        });
        Ok(EncodedTable {
            table,
            times: table.times(),
            columns,
            dates: dates.collect::<Result<_>>()?,
            first_date: first,
            num_cycles: self.num_cycles(),
        })
    }
}

/// Tables and keys are in the order of the coding.
pub struct EncodedDatabase<'a> {
    pub coding: &'a DatabaseCoding,
    pub tables: Vec<EncodedTable<'a>>,
    pub keys: Vec<EncodedKey<'a>>,
}

pub struct EncodedTable<'a> {
    pub table: &'a DatabaseTable,
    pub times: Option<&'a [i64]>,
    /// Each with the position of its first feature.
    columns: Vec<(usize, Cells)>,
    dates: Vec<&'a [i64]>,
    first_date: usize,
    num_cycles: usize,
}

pub struct EncodedKey<'a> {
    targets: &'a [u32],
    pub referrers: GroupedRows<'a>,
}

impl EncodedTable<'_> {
    pub fn exists_before(&self, row: u32, time: i64) -> bool {
        self.times.is_none_or(|times| times[row as usize] < time)
    }
}

impl EncodedDatabase<'_> {
    /// The row that a row refers to, if that is earlier than `time`.
    pub fn look_up(&self, key: usize, row: u32, time: i64) -> Option<u32> {
        let target = self.keys[key].targets[row as usize];
        let table = &self.tables[self.coding.keys[key].target];
        (target != NO_ROW && table.exists_before(target, time)).then_some(target)
    }

    /// Gives each feature of a row that may not be 0, as it was known at `time`.
    #[inline]
    pub fn visit(&self, table: usize, row: u32, time: i64, mut visit: impl FnMut(usize, f32)) {
        let table = &self.tables[table];
        let row = row as usize;
        visit(0, 1.0);
        for (first, cells) in &table.columns {
            cells.visit(row, |feature, value| visit(first + feature, value));
        }
        let own_time = table.times.map(|times| times[row]);
        let mut first = table.first_date;
        for dates in &table.dates {
            let date = dates[row];
            if date < time {
                visit(first, 1.0);
                visit(first + 1, self.coding.age(time.saturating_sub(date)));
                let delay = own_time.map_or(0, |own| date.saturating_sub(own));
                visit(first + 2, self.coding.age(delay));
            }
            first += FEATURES_OF_A_DATE;
        }
        let Some(own_time) = own_time else { return };
        visit(first, self.coding.age(time.saturating_sub(own_time)));
        for (position, cycle) in CYCLES[..table.num_cycles].iter().enumerate() {
            let turn = own_time.rem_euclid(*cycle) as f32 / *cycle as f32;
            let (sine, cosine) = (turn * std::f32::consts::TAU).sin_cos();
            visit(first + 1 + 2 * position, sine);
            visit(first + 2 + 2 * position, cosine);
        }
    }

    /// Adds all that a model can read of it.
    pub fn add_to(&self, digest: &mut Digest) {
        for (position, table) in self.tables.iter().enumerate() {
            for row in 0..table.table.num_rows() as u32 {
                self.visit(position, row, i64::MAX, |feature, value| {
                    digest.add(feature as u64);
                    digest.add(value.to_bits().into());
                });
            }
            for times in table.times.iter().chain(&table.dates) {
                times.iter().for_each(|&time| digest.add(time as u64));
            }
        }
        for key in &self.keys {
            key.targets.iter().for_each(|&row| digest.add(row.into()));
        }
    }
}
