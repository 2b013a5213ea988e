//! Joining a table of nodes to a graph, by id.

use std::borrow::Cow;
use std::collections::HashMap;

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Remedy, Result};

use crate::column::{ColumnExt, DataColumn, Role, Values};
use crate::draft::Draft;
use crate::ids::{check_digits, restore_whole_ids};
use crate::names::{Name, is_unnamed_index};
use crate::numbers::{Notation, without_zero_fraction};
use crate::options::{GraphOptions, UnlistedNodes};
use crate::rows::NO_ROW;
use crate::sides::{TYPE_COLUMN, type_column};
use crate::table::{Table, TableExt, are_positions, position_by_name, same_name};
use crate::texts::Interner;
use crate::words::excerpt;

/// The id column is looked for among this many, which bounds the work on a wide table.
const MAX_CANDIDATES: usize = 32;
/// The nodes that are looked up to see whether a column holds the graph's ids.
const SAMPLE_NODES: usize = 1000;

impl Draft {
    /// The column of `table` that holds the ids of this graph's nodes.
    ///
    /// It is the first, unless that is row numbers or holds other values, and another column holds the ids.
    pub fn find_id_column(&self, table: &Table, options: &GraphOptions) -> Result<usize> {
        let names = table.names();
        ensure!(!names.is_empty(), Input, "the table has no columns");
        if let Some(name) = &options.id {
            return table.position(name).map_err(|error| error.in_option("id"));
        }
        let preferred = options
            .preferred_id
            .as_ref()
            .and_then(|name| position_by_name(&names, name));
        if let Some(at) = preferred {
            return Ok(at);
        }
        let is_named_as_ids = |&at: &usize| {
            let name = Name::new(names[at]);
            let mut own_names = self.end_names.iter().flatten().chain(&self.type_names);
            name.is_node_id() || own_names.any(|own| name.is_like(&Name::new(own)))
        };
        let holds_ids = |&at: &usize| self.share_found_in(&table.columns[at]) > 0.5;
        let others = || 1..names.len().min(MAX_CANDIDATES);
        let is_index = !are_positions(&names)
            && (is_unnamed_index(names[0], 0) || Name::new(names[0]).is_row_number());
        let first_share = self.share_found_in(&table.columns[0]);
        let first_fits = first_share > 0.5;
        if first_fits && is_named_as_ids(&0) {
            return Ok(0);
        }
        // With two node types, a table may describe just one of them, so a name is enough.
        let is_typed = self.type_names.len() == 2;
        let named = others()
            .filter(is_named_as_ids)
            .find(|at| holds_ids(at) || (is_typed && is_index));
        let rival = match named {
            Some(at) if is_index || !first_fits => return Ok(at),
            Some(at) => Some(at),
            None if is_index || !first_fits => others().find(holds_ids),
            None => None,
        };
        let Some(rival) = rival else {
            return Ok(0);
        };
        let [first, other] = [0, rival].map(|at| &table.columns[at]);
        if (0..table.rows).all(|row| first.cell(row) == other.cell(row)) {
            return Ok(if is_index { rival } else { 0 });
        }
        // Numbers can match the graph's ids by chance, as a rank would, but text cannot.
        if first_share == 0.0 && other.numbers().is_err() {
            return Ok(rival);
        }
        let remedy = |at: usize| {
            let id = excerpt(&table.columns[at].cell(0));
            Remedy::set("id")
                .to(excerpt(names[at]))
                .purpose(format_args!("if the first node is {id:?}"))
        };
        Err(error!(
            Format,
            "it is unclear which column of the node table holds the ids"
        )
        .with_remedy(remedy(0))
        .with_remedy(remedy(rival)))
    }

    /// The column without the `.0` that floats add, unless this graph's own ids have it too.
    fn as_ids(&self, column: &DataColumn) -> DataColumn {
        let own_are_floats = self
            .node_ids()
            .texts()
            .is_ok_and(|mut ids| ids.all(|id| without_zero_fraction(&id).is_some()));
        if own_are_floats {
            column.clone()
        } else {
            restore_whole_ids(column)
        }
    }

    /// The share of a sample of this graph's ids that `column` holds; 0 if it repeats one of them often.
    fn share_found_in(&self, column: &DataColumn) -> f64 {
        let ids = self.node_ids();
        let nodes = (0..ids.num_rows()).step_by(ids.num_rows().div_ceil(SAMPLE_NODES).max(1));
        let mut counts: HashMap<_, usize, foldhash::fast::RandomState> =
            nodes.map(|node| (ids.cell(node), 0)).collect();
        let column = self.as_ids(column);
        for row in 0..column.num_rows() {
            if let Some(count) = counts.get_mut(&*column.cell(row)) {
                *count += 1;
            }
        }
        let found = counts.values().filter(|&&count| count > 0).count();
        // A few repeats are slips to report by their lines, and two node types may each have the same id.
        let repeats_often = counts.values().sum::<usize>() > 2 * found;
        if repeats_often {
            0.0
        } else {
            found as f64 / counts.len().max(1) as f64
        }
    }

    /// Makes the rows of `table` the nodes. Its columns come first, so their positions stay those of its file.
    pub fn join(
        &mut self,
        mut table: Table,
        id_column: usize,
        options: &GraphOptions,
    ) -> Result<()> {
        ensure!(
            self.graphs.rows == 1,
            Unsupported,
            "a node table can only be joined to a single graph"
        );
        let ids = table.assign_at(Role::Id, id_column);
        ids.check_no_blank_id()?;
        check_digits(ids)?;
        *ids = self.as_ids(ids);
        let ids = ids.clone();
        let row_types = self.row_types(&table, &ids)?;
        let mut rows = self.find_rows(&ids, row_types.as_deref())?;

        let is_listed_type =
            [0, 1].map(|side| row_types.as_ref().is_none_or(|types| types.contains(&side)));
        let mut added = Vec::new();
        for (node, row) in rows
            .iter_mut()
            .enumerate()
            .filter(|(_, row)| **row == NO_ROW)
        {
            // A table of one type of node need not list the other type.
            let is_of_other_type = !is_listed_type[self.type_of(node)];
            match options.unlisted {
                None if !is_of_other_type => return Err(self.unlisted_error(node, &ids)),
                Some(UnlistedNodes::Drop) if !is_of_other_type => {}
                _ => {
                    *row = crate::limits::next_number(table.rows + added.len())?;
                    added.push(node);
                }
            }
        }
        if !added.is_empty() {
            table = table.take(&Vec::from_iter(0..(table.rows + added.len()) as u32))?;
            let cells = ids
                .texts()?
                .chain(added.iter().map(|&node| self.node_ids().cell(node)));
            let column = &mut table.columns[id_column];
            *column = column.with_values(Values::Text(cells.collect(), Notation::Unknown));
        }
        self.drop_edges_of_absent_nodes(&rows)?;
        self.move_own_columns(&mut table, &rows, row_types.as_deref())?;
        self.renumber(&rows);
        self.nodes = table;
        self.starts = None;
        Ok(())
    }

    /// Makes the nodes those of another graph, whose table has its ids and then any types.
    pub fn join_graph(&mut self, nodes: Table) -> Result<()> {
        let ids = &nodes.columns[0];
        let rows = self.find_rows(ids, self.row_types(&nodes, ids)?.as_deref())?;
        if let Some(node) = rows.iter().position(|&row| row == NO_ROW) {
            let own = self.node_ids();
            let error = error!(
                NotFound,
                "the id {:?} is not in the graph",
                excerpt(&own.cell(node))
            );
            return Err(own.origin.locate(node, error));
        }
        self.renumber(&rows);
        self.nodes = nodes;
        Ok(())
    }

    /// The position of a node's type among the two names.
    fn type_of(&self, node: usize) -> usize {
        let types = self.nodes.by_role(Role::NodeType).next();
        usize::from(types.is_some_and(|types| {
            Some(&*types.cell(node)) == self.type_names.get(1).map(String::as_str)
        }))
    }

    /// The type of each row, if the graph has two types and the table says which: in a column of their names, or by
    /// the name of its id column.
    fn row_types(&self, table: &Table, ids: &DataColumn) -> Result<Option<Vec<usize>>> {
        let [source, target] = &self.type_names[..] else {
            return Ok(None);
        };
        let read_types = |column: &DataColumn| {
            let side = |cell: Cow<str>| {
                [source, target]
                    .iter()
                    .position(|name| same_name(name, &cell))
            };
            column.texts().ok()?.map(side).collect::<Option<Vec<_>>>()
        };
        if let Some(types) = table.columns.iter().find_map(read_types) {
            return Ok(Some(types));
        }
        let id_name = Name::new(&ids.name);
        let is_named = |&side: &usize| {
            let mut names = self
                .end_names
                .iter()
                .map(|names| &names[side])
                .chain([&self.type_names[side]]);
            names.any(|name| id_name.is_like(&Name::new(name)))
        };
        if let Some(side) = (0..2).find(is_named) {
            return Ok(Some(vec![side; table.rows]));
        }
        ensure!(
            self.node_ids().unique_ids().is_ok(),
            Format,
            "the two node types share ids, so the table must say which it describes: name its id column {source:?} or \
             {target:?}, or add a column with one of these in each row"
        );
        Ok(None)
    }

    /// The row of each node, or `NO_ROW`.
    fn find_rows(&self, ids: &DataColumn, row_types: Option<&[usize]>) -> Result<Vec<u32>> {
        let own_ids = self.node_ids().texts()?;
        let Some(row_types) = row_types else {
            let rows = ids.unique_ids().map_err(|error| {
                error.with_remedy(Remedy::set("id").purpose("if the ids are in another column"))
            })?;
            return Ok(own_ids.map(|id| rows.find(&id).unwrap_or(NO_ROW)).collect());
        };
        let mut rows = Interner::default();
        for (row, (id, side)) in ids.texts()?.zip(row_types).enumerate() {
            if let (first, false) = rows.intern(&format!("{side}{id}"))? {
                return Err(ids.repeated_id(row, first as usize));
            }
        }
        let find = |(node, id)| {
            rows.find(&format!("{}{id}", self.type_of(node)))
                .unwrap_or(NO_ROW)
        };
        Ok(own_ids.enumerate().map(find).collect())
    }

    fn unlisted_error(&self, node: usize, listed: &DataColumn) -> Error {
        let ids = self.node_ids();
        let id = ids.cell(node);
        let mut error = error!(
            NotFound,
            "the node {:?} is not in the node table",
            excerpt(&id)
        );
        if id == listed.name && id.parse::<usize>().is_err() {
            error = error.with_remedy(
                Remedy::set("node_header")
                    .to(false)
                    .purpose("if its first row is that node"),
            );
        } else if self.share_found_in(listed) == 0.0 {
            let name = excerpt(&listed.name);
            error = error.with_remedy(
                Remedy::set("id")
                    .purpose(format_args!("if its ids are not in the column {name:?}")),
            );
        }
        let error = error
            .with_remedy(
                Remedy::set("unlisted")
                    .to("add")
                    .purpose("to add such nodes with blank cells"),
            )
            .with_remedy(
                Remedy::set("unlisted")
                    .to("drop")
                    .purpose("to leave out their edges"),
            );
        ids.origin.name_file(
            ids.origin
                .line(node)
                .into_iter()
                .fold(error, Error::at_line),
        )
    }

    fn drop_edges_of_absent_nodes(&mut self, rows: &[u32]) -> Result<()> {
        let absent = rows.iter().filter(|&&row| row == NO_ROW).count();
        if absent == 0 {
            return Ok(());
        }
        let listed = self.src.len();
        let is_whole = |&edge: &u32| {
            [&self.src, &self.dst]
                .iter()
                .all(|ends| rows[ends[edge as usize] as usize] != NO_ROW)
        };
        let kept: Vec<_> = (0..listed as u32).filter(is_whole).collect();
        ensure!(
            !kept.is_empty(),
            NotFound,
            "no edge has both of its ends in the node table"
        );
        self.warnings.push(format!(
            "left out {} of {listed} edges, for the {absent} of their nodes that the node table lacks",
            listed - kept.len()
        ));
        self.keep_edges(&kept)
    }

    /// Appends the format's own node columns to `table`. One of the table's with the same name takes its place and role.
    fn move_own_columns(
        &mut self,
        table: &mut Table,
        rows: &[u32],
        row_types: Option<&[usize]>,
    ) -> Result<()> {
        let mut nodes = vec![NO_ROW; table.rows];
        for (node, &row) in (0..).zip(rows).filter(|&(_, &row)| row != NO_ROW) {
            nodes[row as usize] = node;
        }
        self.nodes
            .columns
            .retain(|column| column.role != Some(Role::Id));
        let given: HashMap<_, usize> = table
            .columns
            .iter()
            .map(|column| column.name.to_lowercase())
            .zip(0..)
            .collect();
        for own in self.nodes.take(&nodes)?.columns {
            let replaced = given.get(&own.name.to_lowercase()).copied();
            if own.role == Some(Role::NodeType) {
                // Nodes without edges have their type from the table alone.
                let listed = row_types
                    .unwrap_or_default()
                    .iter()
                    .map(|&side| Cow::from(&self.type_names[side]));
                let types: Vec<_> = listed
                    .chain(own.texts()?.skip(row_types.map_or(0, <[_]>::len)))
                    .collect();
                let types = type_column(types.iter().map(|name| &**name));
                match given
                    .get(TYPE_COLUMN)
                    .filter(|&&at| table.columns[at].role.is_none())
                {
                    Some(&at) => table.columns[at] = types,
                    None => table.columns.push(types),
                }
            } else if let Some(at) = replaced {
                table.columns[at].role = table.columns[at].role.or(own.role);
            } else {
                table.columns.push(own);
            }
        }
        Ok(())
    }
}
