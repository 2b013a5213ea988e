//! Making examples: each entity at each step of the span, labelled by the rows in the window that follows.

use sinew_storage::Result;
use sinew_storage::internal::error;

use super::parse::Aggregate;
use super::{Events, ExampleLabels, Examples, Future};
use crate::column::{ColumnExt, DataColumn};
use crate::database::dates::latest;
use crate::database::{Database, NEVER, NO_ROW, format_time};
use crate::numbers::Notation;

/// An example takes about 40 bytes, so these are 2 GB. A short span on a long history soon asks for far more.
const MAX_EXAMPLES: u64 = 50_000_000;
/// One each for training, validation and test.
const MIN_WINDOWS: i64 = 3;

/// Windows that follow each other without a gap.
#[derive(Clone, Copy)]
struct Windows {
    start: i64,
    span: i64,
    count: i64,
}

impl Windows {
    /// As many as fit between `first`, which must come before the earliest of them, and `end`.
    fn new(first: i64, end: i64, span: i64) -> Self {
        let count = (end.saturating_sub(first).saturating_sub(1) / span).max(0);
        let start = end - count * span;
        Self { start, span, count }
    }

    /// The window that `time` lies in.
    fn of(self, time: i64) -> Option<i64> {
        let window = time.checked_sub(self.start)?.div_euclid(self.span);
        (0..self.count).contains(&window).then_some(window)
    }

    /// The first window that starts after `time`, or `count` if none does.
    fn after(self, time: i64) -> i64 {
        (time
            .saturating_sub(self.start)
            .div_euclid(self.span)
            .saturating_add(1))
        .clamp(0, self.count)
    }
}

impl Future {
    pub fn examples(&self, database: &Database, entity: usize) -> Result<Examples> {
        let mut examples = self.unsplit(database, entity, MIN_WINDOWS)?;
        let name = self.expression.to_string();
        examples
            .split_by_time(self.within.0)
            .map_err(|it| it.in_option("predict"))?;
        examples
            .check_labels_differ(&name)
            .map_err(|it| it.in_option("predict"))?;
        Ok(examples)
    }

    /// The examples of all windows, of which there must be `min_windows`.
    pub fn unsplit(
        &self,
        database: &Database,
        entity: usize,
        min_windows: i64,
    ) -> Result<Examples> {
        let events = self.events(database, entity)?;
        let table = &database.tables()[events.table];
        let times = table.times().unwrap_or_default();
        let first = events.first_times.iter().copied().min().unwrap_or(NEVER);
        let Some(last) = latest(times).filter(|_| first != NEVER) else {
            let entity = database.tables()[entity].name();
            return Err(error!(
                Input,
                "no dated row of {:?} refers to {entity:?}",
                table.name()
            )
            .in_option("predict"));
        };
        if let Some(condition) = self.conditions.last()
            && events.entities.iter().all(|&entity| entity == NO_ROW)
        {
            let others = if self.conditions.len() > 1 {
                " and the other conditions"
            } else {
                ""
            };
            return Err(error!(
                Input,
                "no row of {:?} meets {condition}{others}",
                table.name()
            )
            .in_option("where"));
        }
        // Windows of whole days start at midnight.
        let end = if self.within.is_whole_days() {
            last - last.rem_euclid(86_400)
        } else {
            last
        };
        let windows = Windows::new(first, end, self.within.0);
        if windows.count < min_windows {
            let need = match min_windows {
                1 => "a whole window must follow the first",
                _ => "training, validation and test need a window each",
            };
            return Err(error!(
                Input,
                "a window of {} is too long: the rows of {:?} run from {} to {}, and {need}",
                self.within,
                table.name(),
                format_time(first),
                format_time(last)
            )
            .in_option("within"));
        }
        self.label(entity, &events, times, windows)
    }

    /// The examples in order of time and row.
    fn label(
        &self,
        entity: usize,
        events: &Events,
        times: &[i64],
        windows: Windows,
    ) -> Result<Examples> {
        let first_window = |entity: u32| windows.after(events.first_times[entity as usize]);
        let mut counted = Vec::new();
        for (row, (&entity, &time)) in (0u32..).zip(events.entities.iter().zip(times)) {
            if let Some(window) = windows
                .of(time)
                .filter(|&it| entity != NO_ROW && it >= first_window(entity))
            {
                counted.push((window, entity, row));
            }
        }
        counted.sort_unstable();
        let mut groups = counted.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).peekable();
        let mut answers = Answers::new(events);
        let mut rows = Vec::new();
        let mut starts = Vec::new();
        let mut add = |window: i64, entity: u32, group: &[(i64, u32, u32)]| {
            rows.push(entity);
            starts.push(windows.start + window * windows.span);
            answers.push(group.iter().map(|&(_, _, row)| row as usize));
        };
        if self.expression.aggregate.needs_a_row() {
            groups.for_each(|group| add(group[0].0, group[0].1, group));
        } else {
            let entities = 0..events.first_times.len() as u32;
            let mut arrivals =
                Vec::from_iter(entities.map(|entity| (first_window(entity), entity)));
            self.check_count(&arrivals, windows)?;
            arrivals.sort_unstable();
            let mut arrivals = arrivals.into_iter().peekable();
            let mut present = Vec::new();
            for window in 0..windows.count {
                while let Some((_, entity)) = arrivals.next_if(|&(first, _)| first == window) {
                    present.push(entity);
                }
                // This merges two sorted runs, in linear time.
                present.sort();
                for &entity in &present {
                    let group =
                        groups.next_if(|group| (group[0].0, group[0].1) == (window, entity));
                    add(window, entity, group.unwrap_or_default());
                }
            }
        }
        let mut examples = Examples::new(entity, rows, starts);
        examples.known_at = examples
            .times
            .iter()
            .map(|time| time + windows.span)
            .collect();
        examples.labels = answers.into_labels(self);
        Ok(examples)
    }

    /// `arrivals` has the first window of each entity.
    fn check_count(&self, arrivals: &[(i64, u32)], windows: Windows) -> Result<()> {
        let each = arrivals
            .iter()
            .map(|&(first, _)| (windows.count - first) as u64);
        match each.fold(0, u64::saturating_add) {
            ..=MAX_EXAMPLES => Ok(()),
            count => Err(error!(
                Limit,
                "steps of {} since {} make {count} examples, past the limit of {MAX_EXAMPLES}",
                self.within,
                format_time(windows.start)
            )
            .in_option("within")),
        }
    }
}

/// The aggregate of each window so far.
struct Answers<'a> {
    events: &'a Events,
    numbers: Vec<f64>,
    offsets: Vec<usize>,
    items: Vec<u32>,
}

impl<'a> Answers<'a> {
    fn new(events: &'a Events) -> Self {
        Self {
            events,
            numbers: Vec::new(),
            offsets: vec![0],
            items: Vec::new(),
        }
    }

    fn push(&mut self, rows: impl ExactSizeIterator<Item = usize> + Clone) {
        if let Some(number) = self.events.aggregate(rows.clone()) {
            self.numbers.push(number);
            return;
        }
        let mut items = Vec::from_iter(rows.map(|row| self.events.items[row]));
        items.sort_unstable();
        items.dedup();
        self.items.extend(items);
        self.offsets.push(self.items.len());
    }

    fn into_labels(self, future: &Future) -> ExampleLabels {
        let name = future.expression.to_string();
        match (self.events.item_table, future.expression.comparison) {
            (Some(table), _) => ExampleLabels::Lists {
                table,
                offsets: self.offsets,
                items: self.items,
            },
            (None, None) => ExampleLabels::Numbers(DataColumn::from_numbers(name, self.numbers)),
            (None, Some((operator, bound))) => {
                let class = |it: &f64| {
                    if operator.holds(it.partial_cmp(&bound)) {
                        "true"
                    } else {
                        "false"
                    }
                };
                let classes = self.numbers.iter().map(class).collect();
                ExampleLabels::Classes(DataColumn::written(name, classes, Notation::Boolean))
            }
        }
    }
}

impl Events {
    /// The label of a window that holds these rows: their aggregate, or 1 or 0 after a comparison. A list has none, nor
    /// has the mean, the least or the greatest of no rows.
    pub fn label(&self, rows: &[u32]) -> Option<f64> {
        if rows.is_empty() && self.expression.aggregate.needs_a_row() {
            return None;
        }
        let number = self.aggregate(rows.iter().map(|&row| row as usize))?;
        Some(match self.expression.comparison {
            Some((operator, bound)) => f64::from(operator.holds(number.partial_cmp(&bound))),
            None => number,
        })
    }

    /// `None` for a list.
    fn aggregate(&self, rows: impl ExactSizeIterator<Item = usize>) -> Option<f64> {
        let count = rows.len() as f64;
        let values = rows.map(|row| self.values[row]);
        Some(match self.expression.aggregate {
            Aggregate::Count => count,
            Aggregate::Sum => sum(values),
            Aggregate::Mean => sum(values) / count,
            Aggregate::Min => values.fold(f64::INFINITY, f64::min),
            Aggregate::Max => values.fold(f64::NEG_INFINITY, f64::max),
            Aggregate::List => return None,
        })
    }
}

/// Neumaier's compensated sum, so that prices which add up to a round bound are not a hair above or below it.
fn sum(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0f64;
    let mut lost = 0.0;
    for value in values {
        let next = sum + value;
        lost += if sum.abs() > value.abs() {
            (sum - next) + value
        } else {
            (value - next) + sum
        };
        sum = next;
    }
    sum + lost
}
