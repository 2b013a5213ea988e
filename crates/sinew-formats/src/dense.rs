//! A `.npy` file with a row of features for each node.

use std::path::Path;

use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Remedy, Result};
use sinew_table::internal::{ColumnExt, Origin, TableExt, excerpt};
use sinew_table::{DataColumn, Role, Table};

use crate::npy::{self, Npy};
use crate::{ReadOptions, files, npz_graph};

const NAME: &str = "dense";

/// The block that the option `dense` names.
pub struct DenseFile<'a> {
    path: &'a Path,
    block: DataColumn,
}

impl<'a> DenseFile<'a> {
    pub fn read(path: &'a Path, options: &ReadOptions) -> Result<Self> {
        let read = || {
            let block =
                match npy::read_spilling(&mut files::open_bytes(path)?, options.spill.as_ref())? {
                    Npy::Numbers(array) if array.dims().len() == 2 => {
                        npz_graph::dense(NAME, &array)?
                    }
                    Npy::Spilled(values) => DataColumn::block(NAME, values)?,
                    _ => bail!(Shape, "features are an array of numbers, [nodes, features]"),
                };
            Ok(block
                .with_role(Role::Numeric)
                .with_origin(Origin::new(path)))
        };
        let block = read().map_err(|error: Error| error.in_file(path))?;
        Ok(Self { path, block })
    }

    /// The nodes of an edge list that has no table of them: each row is the node whose id is its number.
    pub fn numbered_nodes(&self, mentioned: &DataColumn) -> Result<Table> {
        let rows = self.block.num_rows();
        let is_row = |id: &str| id.parse().is_ok_and(|row: usize| row < rows);
        for (node, id) in mentioned.texts()?.enumerate() {
            if !is_row(&id) {
                let cause = format!(
                    "without a node table, an id is the number from 0 of one of the {rows} rows of {}, and {:?} is not",
                    self.path.display(),
                    excerpt(&id)
                );
                return Err(mentioned.error_at(node, cause));
            }
        }
        if !mentioned.texts()?.any(|id| id == "0") {
            let error = error!(
                Input,
                "no edge has the id 0, so it is unclear whether the ids count the rows from 0 or from 1"
            );
            let remedy = Remedy::set("nodes").purpose("with a table that lists the id of each row");
            return Err(error.in_file(self.path).with_remedy(remedy));
        }
        Ok(Table::of(DataColumn::numbered(0, rows)))
    }

    /// Appends the block to the table whose rows it follows.
    pub fn add_to(self, table: &mut Table, id_column: usize) -> Result<()> {
        let Self { path, block } = self;
        let check = || {
            let rows = block.num_rows();
            let nodes = table.num_rows();
            ensure!(
                rows == nodes,
                Shape,
                "the array has {rows} rows, for {nodes} nodes"
            );
            ensure!(
                !are_shuffled_row_numbers(&table.columns()[id_column]),
                Input,
                "the nodes' ids are the numbers of the array's rows in another order, so it is unclear whether the \
                 rows follow the nodes or their ids; sort the nodes by id, and the array alike"
            );
            Ok(())
        };
        check().map_err(|error| error.in_file(path))?;
        table.push(block)
    }
}

/// Whether the ids count from 0 or from 1, but not in order.
fn are_shuffled_row_numbers(ids: &DataColumn) -> bool {
    let Ok(mut numbers) = ids.numbers() else {
        return false;
    };
    let is_shuffled = !numbers.is_sorted();
    numbers.sort_unstable_by(f64::total_cmp);
    is_shuffled && matches!(numbers[0], 0.0 | 1.0) && numbers.is_sorted_by(|a, b| a + 1.0 == *b)
}
