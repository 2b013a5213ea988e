//! Joining the tensors of many graphs into the columns of one table.

use std::collections::BTreeMap;

use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};
use sinew_table::internal::{ColumnExt, TableExt, excerpt, next_number};
use sinew_table::{DataColumn, Table};

use super::stream::{NamedTensors, SavedTensor};
use crate::npy::{Npy, elements};
use crate::npz_graph;
use crate::split::SplitName;

/// The tensors of one node type or relation, gathered graph by graph.
#[derive(Default)]
pub struct Columns<'a> {
    num_rows: usize,
    /// By name and width: the tensors, each with its first row in the table.
    pieces: BTreeMap<(&'a str, usize), Vec<(usize, SavedTensor<'a>)>>,
}

impl<'a> Columns<'a> {
    /// Adds the rows of a graph, and returns the number of the first.
    pub fn append(&mut self, count: usize, tensors: NamedTensors<'a>) -> Result<u32> {
        let first = self.num_rows;
        self.num_rows = next_number(first.saturating_add(count))? as usize;
        for (name, tensor) in tensors {
            if !tensor.bytes.is_empty() {
                let pieces = self.pieces.entry((name, tensor.width())).or_default();
                pieces.push((first, tensor));
            }
        }
        Ok(first as u32)
    }

    /// How many cells are blank, because only some graphs have their column.
    pub fn num_blanks(&self) -> usize {
        let blanks = self.pieces.iter().map(|(&(_, width), pieces)| {
            (self.num_rows - num_filled(pieces)).saturating_mul(width)
        });
        blanks.fold(0, usize::saturating_add)
    }

    /// The columns, in the order of their names.
    pub fn into_table(self, warnings: &mut Vec<String>) -> Result<Table> {
        let mut table = Table::with_rows(self.num_rows);
        let mut previous = None;
        for ((name, width), pieces) in self.pieces {
            let mut own_name = name.to_owned();
            if previous.replace(name) == Some(name) {
                own_name = format!("{name}_{width}");
                warnings.push(format!(
                    "{:?} differs in width between graphs; where that is {width}, it is the column {:?}",
                    excerpt(name),
                    excerpt(&own_name)
                ));
            }
            let filled = Table::of(column(&own_name, join(&pieces, width)?, warnings)?);
            let mut whole = spread(filled, &pieces, self.num_rows)?;
            table.columns_mut().append(whole.columns_mut());
        }
        Ok(table)
    }
}

fn num_filled(pieces: &[(usize, SavedTensor)]) -> usize {
    pieces.iter().map(|(_, tensor)| tensor.dims[0]).sum()
}

/// The rows of all pieces. Different element types become `f64`.
fn join(pieces: &[(usize, SavedTensor)], width: usize) -> Result<Array> {
    let dims = [num_filled(pieces), width];
    let dtype = pieces[0].1.dtype;
    if let [(_, only)] = pieces {
        return Array::from_le_bytes(dtype, &dims, only.bytes);
    }
    if pieces.iter().all(|(_, tensor)| tensor.dtype == dtype) {
        let bytes: Vec<_> = pieces.iter().map(|(_, tensor)| tensor.bytes).collect();
        return Array::from_le_bytes(dtype, &dims, &bytes.concat());
    }
    let mut values = Vec::new();
    for (_, tensor) in pieces {
        values.extend(elements(&tensor.to_array()?, |value| value));
    }
    Array::from_slice(&values, &dims)
}

/// Moves the rows of each piece to their place among `num_rows`, and leaves the others blank.
fn spread(filled: Table, pieces: &[(usize, SavedTensor)], num_rows: usize) -> Result<Table> {
    if filled.num_rows() == num_rows {
        return Ok(filled);
    }
    let mut sources = vec![u32::MAX; num_rows];
    let places = pieces
        .iter()
        .flat_map(|(first, tensor)| *first..first + tensor.dims[0]);
    for (source, place) in (0..).zip(places) {
        sources[place] = source;
    }
    filled.take(&sources)
}

/// A column of numbers, or a block if the rows have several.
pub fn column(name: &str, array: Array, warnings: &mut Vec<String>) -> Result<DataColumn> {
    let width = array.width();
    if width > 1 && matches!(SplitName::parse(name), Some(SplitName::Mask(_))) {
        warnings.push(format!(
            "{:?} holds {width} splits; the first is used",
            excerpt(name)
        ));
        let flags = elements(&array, |flag| flag).into_iter().step_by(width);
        return Ok(DataColumn::from_numbers(name, flags));
    }
    // Ids and times in nanoseconds have more digits than a float keeps.
    if width == 1 && array.dtype() == DType::I64 {
        return Ok(DataColumn::from_integers(
            name,
            array.data::<i64>().iter().copied(),
        ));
    }
    npz_graph::column(name, &Npy::Numbers(array))
}

/// The same table, after a column of ids that count from 0.
pub fn numbered(mut table: Table) -> Table {
    let ids = DataColumn::numbered(0, table.num_rows());
    table.columns_mut().insert(0, ids);
    table
}
