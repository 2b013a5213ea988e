//! The column that says when each edge or node came about.

use sinew_storage::internal::error;
use sinew_storage::{ErrorKind, Result};

use crate::column::{ColumnExt, DataColumn, Role};
use crate::database::dates::{Detected, detect, seconds_of_numbered_dates};
use crate::database::naming::Words;
use crate::dates::{SECONDS_PER_DAY, is_date, seconds_of_days};
use crate::draft::Draft;
use crate::edge_columns::EdgeColumns;
use crate::table::{TableExt, position_by_name};
use crate::words::{excerpt, is_blank};

/// Each cell as a time, NaN where blank. A date is its Unix seconds however it is written, and any other number stays as it is.
pub fn seconds(column: &DataColumn) -> Result<Vec<f64>> {
    if !holds_dates(column)? {
        let numbers = seconds_of_numbered_dates(column).map_or_else(|| column.numbers(), Ok);
        return numbers.map_err(|error| error.context("a time is a date or a number"));
    }
    Ok(column
        .quantities()?
        .into_iter()
        .map(seconds_of_days)
        .collect())
}

/// Whether its first cell is a date.
pub fn holds_dates(column: &DataColumn) -> Result<bool> {
    let first = column.texts()?.find(|cell| !is_blank(cell));
    Ok(first.is_some_and(|cell| is_date(&cell)))
}

/// Whether a column that nobody named as the time seems to hold times, as dates or as numbers.
pub fn seems_to_hold_times(column: &DataColumn) -> bool {
    if column.is_block() {
        return false;
    }
    // Without a header, a column is named by its position, and only its cells can tell.
    let is_unnamed = column.name().parse::<usize>().is_ok();
    matches!(detect(column, is_unnamed), Detected::Dates(_))
        || Words::of_column(column.name()).promises_time()
}

/// Fails if one column holds dates and the other plain numbers, which cannot be set in one order.
fn check_comparable(nodes: &DataColumn, edges: &DataColumn) -> Result<()> {
    let is_dated = |column| -> Result<bool> {
        Ok(holds_dates(column)? || seconds_of_numbered_dates(column).is_some())
    };
    let plain = match (is_dated(nodes)?, is_dated(edges)?) {
        (true, false) => edges,
        (false, true) => nodes,
        _ => return Ok(()),
    };
    // Unix seconds before 1980 are not recognised as dates, but no count of days or years is this large.
    let is_too_small = |time: &f64| time.abs() < SECONDS_PER_DAY * 10.0;
    let times = plain.numbers()?;
    let is_known = |time: &f64| !time.is_nan() && *time != 0.0;
    match times.iter().position(is_known) {
        Some(row) if times.iter().filter(|it| is_known(it)).all(is_too_small) => Err(plain
            .error_at(
                row,
                "the time is a plain number here and a date in the other table; write both alike",
            )),
        _ => Ok(()),
    }
}

impl Draft {
    /// Makes the column `name` the time of the edges, of the nodes, or of both. A position is that of an edge column,
    /// if there is one.
    pub(crate) fn assign_times(&mut self, name: &str) -> Result<()> {
        let columns = EdgeColumns {
            others: &self.edges,
            end_positions: self.end_positions,
            end_names: self.end_names.as_ref(),
        };
        let of_edges = columns.position(name);
        let of_nodes = match &of_edges {
            Ok(_) if name.trim().parse::<usize>().is_ok() => None,
            Ok(_) => position_by_name(&self.nodes.names(), name),
            Err(_) => self.nodes.position(name).ok(),
        };
        if let Some(at) = of_nodes {
            check_is_free(&self.nodes.columns[at])?;
            self.nodes.columns[at] = self.nodes.columns[at].in_memory()?.into_owned();
            seconds(self.nodes.assign_at(Role::Time, at))?;
        }
        let at = match of_edges {
            Ok(at) => at,
            Err(_) if of_nodes.is_some() => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(error.context("neither the edges nor the nodes have this column"));
            }
            Err(error) => return Err(error),
        };
        check_is_free(&self.edges.columns[at])?;
        let column = self.edges.assign_at(Role::Time, at);
        if let Some(row) = seconds(column)?.iter().position(|time| time.is_nan()) {
            return Err(column.error_at(row, "the time is blank"));
        }
        of_nodes.map_or(Ok(()), |at| {
            check_comparable(&self.nodes.columns[at], column)
        })
    }
}

fn check_is_free(column: &DataColumn) -> Result<()> {
    let other_use = match column.role {
        Some(Role::Id) => "the ids",
        Some(Role::NodeType | Role::Relation) => "the types",
        Some(Role::Weight) => "the weights",
        _ => return Ok(()),
    };
    let name = excerpt(&column.name);
    Err(error!(Input, "the column {name:?} holds {other_use}"))
}
