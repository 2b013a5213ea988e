//! When each row was written: a date of its own, or that of an event that it refers to.

use std::sync::Arc;

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};

use super::dates::{Detected, detect, latest};
use super::draft::DatabaseDraft;
use super::keys::is_null;
use super::naming::{Words, is_id};
use super::schema_file::{date_line, time_line};
use super::{Ambiguity, DatabaseTable, DateColumn, DateFormat, ForeignKey, NEVER, RowTime};
use crate::rows::NO_ROW;
use crate::table::same_name;
use crate::words::listed;

/// The rows that refer to an event, such as the results of a race, come within days of each other. Those that refer to
/// something that lasts, such as a customer, are spread over more than this.
const MAX_EVENT_SECONDS: i64 = 30 * 86_400;
/// In a short history the bound is lower, so that this many events fit into it.
const MIN_EVENTS_IN_HISTORY: i64 = 5;
/// A table lasts if this share of the rows that refer to it are spread so. Many customers order only once.
const MIN_LASTING_SHARE: f64 = 0.25;
/// A key that is null more often than this is an extra, such as a coupon, and does not say when the row was written.
const MAX_NULL_SHARE: f64 = 0.1;

impl DatabaseDraft {
    /// Reads the columns of dates, and chooses the one that is each row's own time.
    pub fn read_dates(&mut self) -> Result<()> {
        for table in 0..self.tables.len() {
            let declared = match self.said[table].time.clone() {
                Some(RowTime::Column(name)) => Some(self.column(table, &name)?),
                _ => None,
            };
            self.read_date_columns(table, declared.as_deref())?;
            self.tables[table].time_is_declared = self.said[table].time.is_some();
            let name = match self.said[table].time {
                Some(_) => declared,
                None => self.find_time(table),
            };
            let Some(name) = name else { continue };
            let table = &mut self.tables[table];
            let Some(at) = table.dates.iter().position(|column| column.name == name) else {
                let table = &table.name;
                return Err(error!(
                    Input,
                    "the column {name:?} is the time of {table:?}, but is ignored or holds no dates"
                )
                .in_option("schema"));
            };
            table.times = Some(table.dates.remove(at).times);
            table.time_name = Some(name.clone());
            table.time = RowTime::Column(name);
        }
        Ok(())
    }

    fn read_date_columns(&mut self, table: usize, time: Option<&str>) -> Result<()> {
        let said = self.said[table].dates.iter();
        let said = said.map(|(name, format)| Ok((self.column(table, name)?, *format)));
        let said = said.collect::<Result<Vec<_>>>()?;
        let own = &mut self.tables[table];
        for column in own.cells.columns() {
            let name = column.name().to_owned();
            let is_time = time == Some(&name);

            if own.ignored.contains(&name) {
                continue;
            }
            let format = match said.iter().rfind(|(known, _)| *known == name) {
                Some(&(_, format)) => format,
                None if self.is_complete || (is_id(&name) && !is_time) => continue,
                None => match detect(column, is_time) {
                    Detected::Dates(format) => format,
                    Detected::Other if is_time => DateFormat::Text,
                    Detected::Other => continue,
                    Detected::Unclear(cell) => {
                        let ambiguity = unclear_dates(&own.name, &name, &cell);
                        if is_time {
                            return Err(ambiguity.to_error());
                        }
                        self.ambiguities.push(ambiguity);
                        continue;
                    }
                },
            };
            if format == DateFormat::None {
                own.date_formats.push((name, format));
                continue;
            }
            let blame = |error: Error| {
                let error = error.context(format_args!("table {:?}", own.name));
                if is_time || self.is_complete || !error.remedies().is_empty() {
                    return error;
                }
                let ignore = Remedy::set("ignore").to(format_args!("{}.{name}", own.name));
                error.with_remedy(ignore.purpose("to leave the column out"))
            };
            let times = format.read(column).map_err(blame)?;
            own.date_formats
                .push((name.clone(), format.settled(column, &times)));
            own.dates.push(DateColumn {
                name,
                times: times.into(),
            });
        }
        Ok(())
    }

    /// The only column of dates, or the one that is named as a row's own time, if it has no blanks.
    fn find_time(&mut self, table: usize) -> Option<String> {
        let own = &self.tables[table];
        // Nobody's row is written on the day of their birth.
        let dates = own
            .dates
            .iter()
            .filter(|it| !Words::of_column(&it.name).is_birth());
        let rank = |it: &DateColumn| Words::of_column(&it.name).time_rank(&self.words[table]);
        let best = dates.clone().map(rank).max()?;
        let leading = Vec::from_iter(dates.filter(|it| rank(it) == best));
        let blanks = |it: &DateColumn| it.times.iter().filter(|&&time| time == NEVER).count();
        let problem = match leading[..] {
            [only] if blanks(only) == 0 => return Some(only.name.clone()),
            // Dates such as `cancelled_at` are blank because they have not come yet.
            _ if best < 2 && leading.iter().all(|it| blanks(it) > 0) => return None,
            [only] => format!(
                "the column {:?} is named as the time of {:?}, but has blanks (rows like it: {})",
                only.name,
                own.name,
                blanks(only)
            ),
            _ => format!(
                "the time of {:?} may be {}",
                own.name,
                listed(leading.iter().map(|it| &it.name), "or")
            ),
        };
        let choice = |it: &&DateColumn| {
            let meaning = match blanks(it) {
                0 => "if rows are written then",
                _ => "to hide the rows in which it is blank",
            };
            (time_line(&RowTime::Column(it.name.clone())), meaning.into())
        };
        let mut choices = Vec::from_iter(leading.iter().map(choice));
        choices.push((
            time_line(&RowTime::None),
            "if they have always been known".into(),
        ));
        self.ambiguities
            .push(Ambiguity::new(&own.name, problem, choices));
        None
    }

    /// Gives undated tables the times of the events that they refer to.
    pub fn inherit_times(&mut self) -> Result<()> {
        let declared = (0..self.tables.len()).map(|table| self.declared_sources(table));
        let declared = declared.collect::<Result<Vec<_>>>()?;
        self.check_no_cycle(&declared)?;
        // Whether a table holds lasting things or events shows only once the tables that refer to it have times, so a
        // first pass goes by names alone.
        let mut lasting = self.named_as_lasting();
        if !self.is_complete {
            self.pass_times_on(&declared, &lasting);
            lasting = self.find_lasting(lasting);
        }
        self.pass_times_on(&declared, &lasting);
        for (table, sources) in self.tables.iter().zip(&declared) {
            let mut sources = sources.iter().map(|&key| &table.references[key]);
            if let Some(key) = sources.find(|key| self.tables[key.target].times.is_none()) {
                return Err(error!(
                    Input,
                    "the table {:?} takes its time from {:?}, which has none",
                    table.name,
                    key.table
                )
                .in_option("schema"));
            }
        }
        for table in 0..self.tables.len() {
            if self.tables[table].is_virtual {
                self.date_by_first_mention(table);
            }
        }
        Ok(())
    }

    /// The foreign keys that the schema says a table takes its time through. It may name the column or its table.
    fn declared_sources(&self, table: usize) -> Result<Vec<usize>> {
        let Some(RowTime::From(names)) = &self.said[table].time else {
            return Ok(Vec::new());
        };
        let own = &self.tables[table];
        let keys = &own.references;
        let find = |name: &String| {
            let by_column = keys.iter().position(|key| same_name(&key.name, name));
            let by_table = || keys.iter().position(|key| same_name(&key.table, name));
            by_column.or_else(by_table).ok_or_else(|| {
                let keys = listed(keys.iter().map(ForeignKey::column), "and");
                error!(
                    NotFound,
                    "the table {:?} takes its time through {name:?}, but its foreign keys are {keys}",
                    own.name
                )
                .in_option("schema")
            })
        };
        names.iter().map(find).collect()
    }

    fn targets_of(&self, table: usize, keys: &[usize]) -> Vec<usize> {
        let references = &self.tables[table].references;
        keys.iter().map(|&key| references[key].target).collect()
    }

    fn check_no_cycle(&self, declared: &[Vec<usize>]) -> Result<()> {
        let targets = (0..)
            .zip(declared)
            .map(|(table, keys)| self.targets_of(table, keys));
        let targets = Vec::from_iter(targets);
        for table in 0..targets.len() {
            if let Some(cycle) = targets[table]
                .iter()
                .find_map(|&next| path(&targets, next, table))
            {
                let names = [table].into_iter().chain(cycle);
                let names = Vec::from_iter(names.map(|at| format!("{:?}", self.tables[at].name)));
                let cycle = names.join(" from ");
                return Err(error!(Input, "tables take their times in a cycle: {cycle}")
                    .in_option("schema"));
            }
        }
        Ok(())
    }

    /// Sets every inherited time anew. Tables that are `lasting` give and take none unless that is declared.
    fn pass_times_on(&mut self, declared: &[Vec<usize>], lasting: &[bool]) {
        let tables = 0..self.tables.len();
        let mut sources = declared.to_vec();
        let mut targets =
            Vec::from_iter(tables.clone().map(|at| self.targets_of(at, &declared[at])));
        for (at, table) in self.tables.iter().enumerate() {
            if table.time_is_declared || matches!(table.time, RowTime::Column(_)) || lasting[at] {
                continue;
            }
            for (position, key) in table.references.iter().enumerate() {
                let is_filled = key.nulls as f64 <= MAX_NULL_SHARE * table.num_rows() as f64;
                if is_filled && !lasting[key.target] && path(&targets, key.target, at).is_none() {
                    sources[at].push(position);
                    targets[at].push(key.target);
                }
            }
        }
        // There is no cycle, so each round settles at least one table.
        let mut is_settled = vec![false; tables.len()];
        while let Some(table) = (tables.clone())
            .find(|&at| !is_settled[at] && targets[at].iter().all(|&target| is_settled[target]))
        {
            if !matches!(self.tables[table].time, RowTime::Column(_)) {
                self.take_time(table, &sources[table]);
            }
            is_settled[table] = true;
        }
    }

    /// Gives each row the latest time among the rows that the keys at `sources` refer to.
    fn take_time(&mut self, table: usize, sources: &[usize]) {
        let own = &self.tables[table];
        let mut times: Option<Vec<i64>> = None;
        let mut keys = Vec::new();
        let mut names = Vec::new();
        for key in sources.iter().map(|&key| &own.references[key]) {
            let target = &self.tables[key.target];
            let Some(theirs) = target.times() else {
                continue;
            };
            let columns = own.columns(&key.columns);
            let times = times.get_or_insert_with(|| vec![i64::MIN; own.num_rows()]);
            for (row, (time, &referred)) in times.iter_mut().zip(key.rows()).enumerate() {
                if referred != NO_ROW {
                    *time = theirs[referred as usize].max(*time);
                } else if !is_null(&columns, row) {
                    // The missing row may be one from the future that was cut off.
                    *time = NEVER;
                }
            }
            keys.push(key.name.clone());
            names.push(qualified_time(target));
        }
        let known = |time| if time == i64::MIN { NEVER } else { time };
        let own = &mut self.tables[table];
        own.times = times.map(|times| times.into_iter().map(known).collect());
        own.time_name = own.times.is_some().then(|| names.join(", "));
        own.time = if keys.is_empty() {
            RowTime::None
        } else {
            RowTime::From(keys)
        };
    }

    /// For each table, whether its name or that of its time says that its rows last.
    fn named_as_lasting(&self) -> Vec<bool> {
        let is_lasting = |(table, words): (&DatabaseTable, &Words)| {
            let is_founded = matches!(&table.time, RowTime::Column(name) if Words::of_column(name).is_founding());
            table.is_virtual || is_founded || words.is_thing()
        };
        self.tables
            .iter()
            .zip(&self.words)
            .map(is_lasting)
            .collect()
    }

    /// Tells the tables of things that last, such as customers and products, from those of events. The date on which
    /// a product was launched says nothing of when its reviews were written. `lasting` are those known so far.
    fn find_lasting(&self, mut lasting: Vec<bool>) -> Vec<bool> {
        for (at, table) in self.tables.iter().enumerate() {
            let Some(times) = table.times() else { continue };
            for key in table.references.iter().filter(|key| key.target != at) {
                let rows = self.tables[key.target].num_rows();
                lasting[key.target] = lasting[key.target] || is_spread(times, key.rows(), rows);
            }
        }
        // If an undated table holds lasting things, so do the tables that it refers to, such as a customer's branch.
        let mut pending = Vec::from_iter((0..lasting.len()).filter(|&at| lasting[at]));
        while let Some(table) = pending.pop() {
            let table = &self.tables[table];
            if !matches!(table.time, RowTime::Column(_)) {
                let targets = table.references.iter().map(|key| key.target);
                pending.extend(targets.filter(|&at| !std::mem::replace(&mut lasting[at], true)));
            }
        }
        lasting
    }

    /// A row of a virtual table exists from the first row that refers to it, if all of those have times.
    fn date_by_first_mention(&mut self, target: usize) {
        let mut first = vec![NEVER; self.tables[target].num_rows()];
        for table in &self.tables {
            for key in table.references.iter().filter(|key| key.target == target) {
                let Some(times) = table.times() else { return };
                for (&row, &time) in key.rows().iter().zip(times) {
                    if let Some(first) = first.get_mut(row as usize) {
                        *first = time.min(*first);
                    }
                }
            }
        }

        self.tables[target].times = Some(Arc::from(first));
        self.tables[target].time_name = Some("first row".into());
    }
}

fn qualified_time(table: &DatabaseTable) -> String {
    match &table.time {
        RowTime::Column(name) => format!("{}.{name}", table.name),
        _ => table.time_name.clone().unwrap_or_default(),
    }
}

/// Whether many of the rows at `times` refer to a row that others refer to much earlier or later.
fn is_spread(times: &[i64], referred: &[u32], targets: usize) -> bool {
    let mut spans = vec![(i64::MAX, i64::MIN, 0usize); targets];
    for (&time, &row) in times
        .iter()
        .zip(referred)
        .filter(|&(&time, _)| time != NEVER)
    {
        if let Some((first, last, count)) = spans.get_mut(row as usize) {
            *first = time.min(*first);
            *last = time.max(*last);
            *count += 1;
        }
    }
    let first = times.iter().copied().min().unwrap_or(0);
    let history = latest(times).map_or(0, |last| last - first);
    let max_seconds = MAX_EVENT_SECONDS.min(history / MIN_EVENTS_IN_HISTORY);
    spans.retain(|&(first, last, _)| last.saturating_sub(first) > max_seconds);
    let spread: usize = spans.iter().map(|&(_, _, count)| count).sum();
    spread as f64 > MIN_LASTING_SHARE * times.len() as f64
}

/// A shortest way from one table to another, with both ends, given the tables that each leads to.
fn path(targets: &[Vec<usize>], from: usize, to: usize) -> Option<Vec<usize>> {
    let mut previous = vec![None; targets.len()];
    let mut reached = vec![from];
    let mut next = 0;
    while *reached.get(next)? != to {
        let table = reached[next];
        for &target in &targets[table] {
            if target != from && previous[target].is_none() {
                previous[target] = Some(table);
                reached.push(target);
            }
        }
        next += 1;
    }
    let mut path = Vec::from_iter(std::iter::successors(Some(to), |&table| previous[table]));
    path.reverse();
    Some(path)
}

fn unclear_dates(table: &str, column: &str, cell: &str) -> Ambiguity {
    let mut formats = vec![(DateFormat::None, "if it holds no dates")];
    if cell.parse::<f64>().is_ok() {
        formats.splice(
            0..0,
            [
                (DateFormat::Digits, "for a year, a month and a day"),
                (DateFormat::Seconds, "for a count of seconds"),
                (DateFormat::Days, "for a count of days"),
                (DateFormat::Excel, "for a spreadsheet's dates"),
            ],
        );
    }
    let choice = |(format, meaning): (_, &str)| (date_line(column, format), meaning.into());
    let problem = format!(
        "the column {column:?} of {table:?} should hold dates, but {cell:?} is no clear date"
    );
    Ambiguity::new(table, problem, formats.into_iter().map(choice).collect())
}
