//! The column that says when each edge or node came about.

use sinew_storage::internal::error;
use sinew_storage::{ErrorKind, Result};

use crate::column::{DataColumn, Role};
use crate::dates::{is_date, seconds_of_days};
use crate::draft::Draft;
use crate::edge_columns::EdgeColumns;
use crate::table::{TableExt, position_by_name};
use crate::words::{excerpt, is_blank};

/// Each cell as a time, NaN where blank. A date is its Unix seconds, and a number stays as it is.
pub fn seconds(column: &DataColumn) -> Result<Vec<f64>> {
    if !holds_dates(column)? {
        let numbers = column.numbers();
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
        match seconds(column)?.iter().position(|time| time.is_nan()) {
            Some(row) => Err(column.error_at(row, "the time is blank")),
            None => Ok(()),
        }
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
