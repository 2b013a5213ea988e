//! Finding the columns of edges by the names and positions that they had in their file.

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::column::DataColumn;
use crate::ends::edge_column;
use crate::table::{Table, TableExt};
use crate::words::excerpt;

/// Finds columns of the edges as the user sees them in the file, where a position counts the two ends too.
pub(crate) struct EdgeColumns<'a> {
    pub others: &'a Table,
    pub end_positions: Option<[usize; 2]>,
    pub end_names: Option<&'a [String; 2]>,
}

impl EdgeColumns<'_> {
    /// The place of one column among the others.
    pub fn position(&self, name: &str) -> Result<usize> {
        let table = self.with_ends();
        self.among_others(&table, edge_column(&table.names(), name)?)
    }

    /// The places of a list of columns among the others.
    pub fn select(&self, list: &str) -> Result<Vec<usize>> {
        let table = self.with_ends();
        let positions = table.select_positions(list)?.into_iter();
        positions.map(|at| self.among_others(&table, at)).collect()
    }

    /// The columns in their places, with an empty one for each end. It serves only to look up names.
    fn with_ends(&self) -> Table {
        let mut table = self.others.clone();
        let Some(positions) = self.end_positions else {
            return table;
        };
        let numbers = positions.map(|at| (at + 1).to_string());
        let names = self.end_names.unwrap_or(&numbers);
        let mut ends: Vec<_> = positions.into_iter().zip(names).collect();
        ends.sort();
        for (at, name) in ends {
            let end = DataColumn::from_texts(name, [""; 0]);
            table.columns.insert(at.min(table.columns.len()), end);
        }
        table
    }

    fn among_others(&self, with_ends: &Table, at: usize) -> Result<usize> {
        let ends = || self.end_positions.iter().flatten();
        if ends().any(|&end| end == at) {
            let error = error!(
                Input,
                "the column {:?} is one of the ends of the edges",
                excerpt(&with_ends.columns[at].name)
            );
            return Err(error.with_remedy(Remedy::set("ends").purpose("if it is not")));
        }
        Ok(at - ends().filter(|&&end| end < at).count())
    }
}
