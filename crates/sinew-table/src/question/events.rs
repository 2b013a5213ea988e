//! The rows that a question counts, each with the entity that it belongs to.

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};

use super::Future;
use super::condition::Condition;
use super::parse::{Aggregate, Expression};
use crate::database::naming::unquoted;
use crate::database::{Cells, Database, DatabaseTable, ForeignKey, NEVER, NO_ROW};
use crate::table::same_name;
use crate::words::{is_blank, listed};

/// The rows of the table that a question aggregates.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Events {
    /// The position of the table.
    pub table: usize,
    /// The entity of each row, or [`NO_ROW`] if it has none or does not count.
    pub entities: Vec<u32>,
    /// The column that is aggregated, if there is one.
    pub values: Vec<f64>,
    /// The row that each row adds to a list, if a list is asked for.
    pub items: Vec<u32>,
    /// The position of the table of those items.
    pub item_table: Option<usize>,
    /// For each entity, the time of its first row, whether or not that counts.
    pub first_times: Vec<i64>,
    /// Whether the label of a window is final when it closes. An ignored column or a later date may have changed since.
    pub is_settled: bool,
    /// The rows that are counted only by way of a later row, which the database did not have at their time.
    pub premature: Vec<u32>,
    pub(super) expression: Expression,
}

impl Future {
    /// Fails if the question names a table or a column that is not there.
    pub fn check_names(&self, database: &Database) -> Result<()> {
        let check = |path: &str| match database.locate(path)? {
            (table, Some(column)) => database.tables()[table].cells(&column).map(drop),
            (_, None) => Ok(()),
        };
        check(&self.expression.path).map_err(|it| it.in_option("predict"))?;
        for condition in &self.conditions {
            if condition.path.contains('.') {
                check(&condition.path).map_err(|it| it.in_option("where"))?;
            }
        }
        Ok(())
    }

    pub fn events(&self, database: &Database, entity: usize) -> Result<Events> {
        let events = self.all_events(database, entity);
        let mut events = events.map_err(|it| {
            if it.remedies().is_empty() {
                it.in_option("predict")
            } else {
                it
            }
        })?;
        for condition in &self.conditions {
            events
                .restrict(database, condition)
                .map_err(|it| it.in_option("where"))?;
        }
        Ok(events)
    }

    fn all_events(&self, database: &Database, entity: usize) -> Result<Events> {
        let (position, column) = database.locate(&self.expression.path)?;
        let table = &database.tables()[position];
        let name = table.name();
        let route = route(database, position, entity, self.via.as_deref())?;
        let entities = follow(&route);
        let Some(times) = table.times() else {
            return Err(error!(
                Input,
                "the rows of {name:?} have no time, so none of them lies in a window"
            ));
        };
        let mut first_times = vec![NEVER; database.tables()[entity].num_rows()];
        for (&entity, &time) in entities.iter().zip(times) {
            if let Some(first) = first_times.get_mut(entity as usize) {
                *first = time.min(*first);
            }
        }
        let mut events = Events {
            table: position,
            entities,
            values: Vec::new(),
            items: Vec::new(),
            item_table: None,
            first_times,
            is_settled: column.as_ref().is_none_or(|it| is_settled(table, it)),
            premature: premature(database, times, &route[..route.len() - 1]),
            expression: self.expression.clone(),
        };
        let aggregate = self.expression.aggregate;
        let Some(column) = column else {
            ensure!(
                aggregate == Aggregate::Count,
                Input,
                "{aggregate} needs a column, as in {aggregate}({name}.COLUMN)"
            );
            return Ok(events);
        };
        // As in SQL, rows in which the column is blank do not count.
        let filled: Vec<bool> = match (aggregate, table.cells(&column)?) {
            (Aggregate::Count, Cells::Dates(times)) => {
                times.iter().map(|&it| it != NEVER).collect()
            }
            (Aggregate::Count, Cells::Plain(cells)) => {
                cells.texts()?.map(|it| !is_blank(&it)).collect()
            }
            (Aggregate::List, _) => {
                let keys = table.references();
                let Some(key) = keys
                    .iter()
                    .find(|key| same_name(key.column(), unquoted(&column)))
                else {
                    let keys = listed(keys.iter().map(ForeignKey::column), "and");
                    return Err(error!(
                        Input,
                        "a list is of a foreign key, and {column:?} is none; those of {name:?} are {keys}"
                    ));
                };
                events.items = key.rows().to_vec();
                events.item_table = Some(key.target());
                key.rows().iter().map(|&row| row != NO_ROW).collect()
            }
            _ => {
                events.values = table.plain_column(&column)?.quantities()?;
                events.values.iter().map(|value| !value.is_nan()).collect()
            }
        };
        events.keep(filled);
        Ok(events)
    }
}

impl Events {
    /// Keeps the rows that meet a condition on their own table, or on one that they refer to.
    fn restrict(&mut self, database: &Database, condition: &Condition) -> Result<()> {
        let counted = self.table;
        let own = &database.tables()[counted];
        let (table, column) = match database.locate(&condition.path) {
            Ok((table, Some(column))) => (table, column),
            Err(error) if condition.path.contains('.') && own.cells(&condition.path).is_err() => {
                return Err(error);
            }
            _ => (counted, condition.path.clone()),
        };
        let meets = condition.test(database.tables()[table].cells(&column)?)?;
        self.is_settled &= is_settled(&database.tables()[table], &column);
        if table == counted {
            self.keep(meets);
            return Ok(());
        }
        let [route] = &routes(database, counted, table, None)[..] else {
            return Err(error!(
                Input,
                "a condition is on {:?}, or on a table that it refers to in just one way, which {:?} is not",
                own.name(),
                database.tables()[table].name()
            ));
        };
        let rows = follow(route).into_iter();
        let meets = rows.map(|row| meets.get(row as usize) == Some(&true));
        self.keep(meets.collect());
        self.premature
            .extend(premature(database, own.times().unwrap_or_default(), route));
        Ok(())
    }

    fn keep(&mut self, counts: Vec<bool>) {
        for (entity, _) in self
            .entities
            .iter_mut()
            .zip(counts)
            .filter(|(_, counts)| !counts)
        {
            *entity = NO_ROW;
        }
    }
}

fn is_settled(table: &DatabaseTable, column: &str) -> bool {
    let dates = table.dates().iter().map(|date| date.name());
    let mut unsettled = dates.chain(table.ignored().iter().map(String::as_str));
    !unsettled.any(|name| same_name(name, unquoted(column)))
}

/// The foreign keys that lead from one table to the entity.
fn route<'a>(
    database: &'a Database,
    from: usize,
    to: usize,
    via: Option<&str>,
) -> Result<Vec<&'a ForeignKey>> {
    let name = |table: usize| database.tables()[table].name();
    let ends = format!("from {:?} to {:?}", name(from), name(to));
    let mut routes = routes(database, from, to, via);
    match (&routes[..], via) {
        ([_], _) => Ok(routes.remove(0)),
        ([], Some(via)) => Err(error!(
            NotFound,
            "no way {ends} goes through a foreign key {via:?}"
        )
        .in_option("via")),
        ([], None) => Err(error!(Input, "no foreign key leads {ends}")),
        ([first, second, ..], _) => {
            let mut pairs = first.iter().zip(second);
            let fork = pairs.find(|(a, b)| !std::ptr::eq(**a, **b));
            let remedy = |key: &ForeignKey| Remedy::set("via").to(key.column());
            let remedies = fork.into_iter().flat_map(|(a, b)| [remedy(a), remedy(b)]);
            Err(remedies.fold(
                error!(Input, "several foreign keys lead {ends}"),
                |it, remedy| it.with_remedy(remedy),
            ))
        }
    }
}

/// Up to two of the shortest ways along foreign keys, of at least one step, that pass the key `via` if it is given.
fn routes<'a>(
    database: &'a Database,
    from: usize,
    to: usize,
    via: Option<&str>,
) -> Vec<Vec<&'a ForeignKey>> {
    let tables = database.tables();
    let is_via = |table: usize, key: &ForeignKey| {
        let path = format!("{}.{}", tables[table].name(), key.column());
        via.is_some_and(|via| same_name(via, key.column()) || same_name(via, &path))
    };
    // A way is in one of two states at each table: before it has passed `via`, and after.
    let mut is_reached = vec![[false; 2]; tables.len()];
    let mut ways = vec![(from, via.is_none(), Vec::new())];
    while !ways.is_empty() {
        let mut longer = Vec::new();
        let mut arrivals = vec![[0; 2]; tables.len()];
        for (table, has_passed, way) in &ways {
            for key in tables[*table].references() {
                let has_passed = *has_passed || is_via(*table, key);
                let state = usize::from(has_passed);
                if !is_reached[key.target()][state] && arrivals[key.target()][state] < 2 {
                    arrivals[key.target()][state] += 1;
                    longer.push((key.target(), has_passed, [&way[..], &[key]].concat()));
                }
            }
        }
        if arrivals[to][1] > 0 {
            longer.retain(|&(table, has_passed, _)| table == to && has_passed);
            return longer.into_iter().map(|(_, _, way)| way).collect();
        }
        for &(table, has_passed, _) in &longer {
            is_reached[table][usize::from(has_passed)] = true;
        }
        ways = longer;
    }
    Vec::new()
}

/// The rows with these `times` whose `route` passes a later row.
fn premature(database: &Database, times: &[i64], route: &[&ForeignKey]) -> Vec<u32> {
    let mut found = Vec::new();
    for (step, key) in route.iter().enumerate() {
        let Some(others) = database.tables()[key.target()].times() else {
            continue;
        };
        let pairs = follow(&route[..=step]).into_iter().zip(times);
        let is_later =
            pairs.map(|(other, time)| others.get(other as usize).is_some_and(|it| it > time));
        found.extend((0..).zip(is_later).filter(|it| it.1).map(|it| it.0));
    }
    found
}

/// The row at the end of `route` for each row at its start.
fn follow(route: &[&ForeignKey]) -> Vec<u32> {
    let mut rows = route[0].rows().to_vec();
    for key in &route[1..] {
        for row in &mut rows {
            *row = key.rows().get(*row as usize).copied().unwrap_or(NO_ROW);
        }
    }
    rows
}
