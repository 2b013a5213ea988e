//! What a reader finds, and the steps that all formats share: joining a node table, weights and direction.

use std::collections::HashMap;
use std::sync::Arc;

use sinew_index::internal::from_parts;
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Error, Result};

use crate::column::{ColumnExt, DataColumn, Role, Values};
use crate::graphs::{Graphs, ids};
use crate::limits::next_number;
use crate::listed::{EdgeColumns, EdgeEnds};
use crate::merge::Merged;
use crate::options::GraphOptions;
use crate::table::{Table, TableExt};
use crate::texts::Interner;

/// Graphs with their edges as listed. Every end is a row of `nodes`.
#[derive(Debug)]
pub struct Draft {
    pub src: Vec<u32>,
    pub dst: Vec<u32>,
    pub nodes: Table,
    pub edges: Table,
    pub graphs: Table,
    /// The first node and edge of each graph and then the totals, once there are several graphs.
    pub starts: Option<Vec<[usize; 2]>>,
    pub declared: Option<bool>,
    pub trees: bool,
    pub end_names: Option<[String; 2]>,
    /// Whether this is a plain list of edges, whose only nodes are those that it mentions.
    pub is_edge_list: bool,
    pub warnings: Vec<String>,
}

impl Draft {
    /// One graph, whose node table has a column of ids.
    pub fn new(nodes: Table, src: Vec<u32>, dst: Vec<u32>) -> Self {
        Self {
            nodes,
            edges: Table::with_rows(src.len()),
            graphs: Table::of(DataColumn::numbered(0, 1)),
            src,
            dst,
            starts: None,
            declared: None,
            trees: false,
            end_names: None,
            is_edge_list: false,
            warnings: Vec::new(),
        }
    }

    /// One graph from a table with a row for each edge.
    pub fn from_edges(edges: &Table, options: &GraphOptions) -> Result<Self> {
        let names: Vec<_> = edges.columns.iter().map(DataColumn::name).collect();
        let layout = EdgeColumns::find(&names, options)?;
        let [source, target] = layout.ends.map(|at| &edges.columns[at]);
        let mut listed = EdgeEnds::default();
        for (row, (from, to)) in source.texts()?.zip(target.texts()?).enumerate() {
            listed
                .push(&from, &to, 0)
                .map_err(|error| source.origin.locate(row, error))?;
        }
        let mut draft = listed.into_draft();
        draft.end_names = Some([source.name.clone(), target.name.clone()]);
        draft.edges.columns.extend(
            layout
                .others()
                .map(|at| layout.with_role(at, edges.columns[at].clone())),
        );
        Ok(draft)
    }

    /// Makes many graphs, given the row of `graphs` for each node, and puts nodes and edges in their order.
    pub fn group(&mut self, graph_of: &[u32], graphs: Table) -> Result<()> {
        let mut starts = vec![[0, 0]; graphs.rows + 1];
        graph_of
            .iter()
            .for_each(|&graph| starts[graph as usize + 1][0] += 1);
        for (&src, &dst) in self.src.iter().zip(&self.dst) {
            if graph_of[src as usize] != graph_of[dst as usize] {
                let [src, dst] = [src, dst].map(|node| ids(&self.nodes).cell(node as usize));
                bail!(
                    Format,
                    "the edge from {src:?} to {dst:?} joins two different graphs"
                );
            }
            starts[graph_of[src as usize] as usize + 1][1] += 1;
        }
        (0..graphs.rows).for_each(|graph| {
            starts[graph + 1] = [0, 1].map(|i| starts[graph][i] + starts[graph + 1][i])
        });

        if let Some(order) = stable_order(self.src.len(), |edge| graph_of[self.src[edge] as usize])
        {
            self.keep_edges(&order)?;
        }
        if let Some(order) = stable_order(graph_of.len(), |node| graph_of[node]) {
            let mut new_of = vec![0; order.len()];
            (0..)
                .zip(&order)
                .for_each(|(new, &old)| new_of[old as usize] = new);
            self.renumber(&new_of);
            self.nodes = self.nodes.take(&order)?;
        }
        (self.graphs, self.starts) = (graphs, Some(starts));
        Ok(())
    }

    fn renumber(&mut self, new_of: &[u32]) {
        self.src
            .iter_mut()
            .chain(&mut self.dst)
            .for_each(|node| *node = new_of[*node as usize]);
    }

    fn keep_edges(&mut self, kept: &[u32]) -> Result<()> {
        for ends in [&mut self.src, &mut self.dst] {
            *ends = kept.iter().map(|&edge| ends[edge as usize]).collect();
        }
        self.edges = self.edges.take(kept)?;
        Ok(())
    }

    /// Reads the weights, and merges the edges of an undirected graph.
    pub fn finish(mut self, options: &GraphOptions) -> Result<Graphs> {
        next_number(self.src.len())?;
        let weights = self.weights(options)?;
        let directed = options.directed.or(self.declared).unwrap_or(false);
        let listed = self.src.len();
        let merged = (!directed && !options.as_listed)
            .then(|| Merged::of(self.nodes.rows, &self.src, &self.dst));
        let merged = merged.filter(|merged| merged.kept.len() < listed);
        if let Some(merged) = &merged {
            self.keep_edges(&merged.kept)?;
            if let Some(starts) = &mut self.starts {
                for [_, first_edge] in starts {
                    *first_edge = merged
                        .kept
                        .partition_point(|&edge| (edge as usize) < *first_edge);
                }
            }
        }
        if let Some((at, weights)) = weights {
            let weights = merged
                .map(|merged| merged.means(&weights))
                .unwrap_or(weights);
            self.edges.columns[at].values = Arc::new(Values::Numbers(weights));
        }
        Ok(Graphs {
            merged: listed - self.src.len(),
            ..self.into_graphs(directed)?
        })
    }

    pub(super) fn into_graphs(self, directed: bool) -> Result<Graphs> {
        let Self {
            src,
            dst,
            nodes,
            edges,
            graphs,
            starts,
            trees,
            end_names,
            warnings,
            ..
        } = self;
        let starts = starts.unwrap_or_else(|| vec![[0, 0], [nodes.rows, edges.rows]]);
        let index = from_parts(nodes.rows, nodes.rows, false, src, dst)?;
        Ok(Graphs {
            index,
            nodes,
            edges,
            graphs,
            starts,
            directed,
            trees,
            end_names,
            merged: 0,
            files: Vec::new(),
            warnings,
        })
    }

    /// The position and the numbers of the weight column.
    fn weights(&mut self, options: &GraphOptions) -> Result<Option<(usize, Vec<f64>)>> {
        // A list of edges has chosen already, because positions in it count the two ends.
        if let (Some(name), false) = (&options.weight, self.is_edge_list) {
            self.edges
                .assign(Role::Weight, Some(name))
                .map_err(|error| error.context("--weight"))?;
        }
        let Some(at) = self
            .edges
            .columns
            .iter()
            .position(|column| column.role == Some(Role::Weight))
        else {
            return Ok(None);
        };
        let weights = self.edges.columns[at].numbers()?;
        match weights.iter().position(|weight| weight.is_nan()) {
            Some(row) => Err(self.edges.columns[at].error_at(row, "the weight is blank")),
            None => Ok(Some((at, weights))),
        }
    }

    /// Makes the rows of `table` the nodes. Its columns come first, so their positions stay those of its file.
    pub fn join(
        &mut self,
        mut table: Table,
        has_header: bool,
        options: &GraphOptions,
    ) -> Result<()> {
        ensure!(
            self.graphs.rows == 1,
            Unsupported,
            "a node table can only be joined to a single graph"
        );
        let id = options.id_name(&table);
        let chosen = table
            .assign(Role::Id, id)
            .map_err(|error| error.context("--id"))?;
        let rows_by_id = chosen.unique_ids().map_err(|error| match id {
            None => error.context("the ids are the first column, unless --id names another"),
            Some(_) => error,
        })?;
        let id_name = has_header.then(|| ids(&table).name());
        let own_ids = ids(&self.nodes);
        let mut new_of = Vec::with_capacity(self.nodes.rows);
        for (node, id) in own_ids.texts()?.enumerate() {
            let Some(row) = rows_by_id.find(&id) else {
                let hint = match (id_name == Some(&*id), node) {
                    (true, _) => {
                        ", whose first row was read as a header; if it is a node, pass --no-header=nodes"
                            .into()
                    }
                    (false, 0) => {
                        format!(", whose ids are in the column {:?} (see --id)", ids(&table).name())
                    }
                    (false, _) => String::new(),
                };
                let error = error!(NotFound, "the node {id:?} is not in the node table{hint}");
                return Err(own_ids.origin.name_file(
                    own_ids
                        .origin
                        .line(node)
                        .into_iter()
                        .fold(error, Error::at_line),
                ));
            };
            new_of.push(row);
        }
        if let Some(name) = id_name.filter(|name| rows_by_id.find(name).is_some()) {
            let advice = "if the first row is a node, pass --no-header=nodes";
            self.warnings.push(format!(
                "the node table's header cell {name:?} also occurs as an id; {advice}"
            ));
        }

        let mut old_of = vec![u32::MAX; table.rows];
        (0..)
            .zip(&new_of)
            .for_each(|(old, &new)| old_of[new as usize] = old);
        self.nodes
            .columns
            .retain(|column| column.role != Some(Role::Id));
        let given: HashMap<_, usize> = table
            .columns
            .iter()
            .map(|column| column.name.to_lowercase())
            .zip(0..)
            .collect();
        for own in self.nodes.take(&old_of)?.columns {
            // A column of the table replaces the format's own of that name, in its role.
            match given.get(&own.name.to_lowercase()) {
                Some(&at) => table.columns[at].role = table.columns[at].role.or(own.role),
                None => table.columns.push(own),
            }
        }
        self.renumber(&new_of);
        (self.nodes, self.starts) = (table, None);
        Ok(())
    }
}

impl From<Graphs> for Draft {
    fn from(data: Graphs) -> Self {
        let [src, dst] = data.ends().map(<[u32]>::to_vec);
        let Graphs {
            nodes,
            edges,
            graphs,
            starts,
            directed,
            trees,
            end_names,
            warnings,
            ..
        } = data;
        Self {
            edges,
            graphs,
            starts: Some(starts),
            declared: Some(directed),
            trees,
            end_names,
            warnings,
            ..Self::new(nodes, src, dst)
        }
    }
}

/// The order that sorts `0..len` by `key` and keeps ties as they are; `None` if they are sorted already.
fn stable_order(len: usize, key: impl Fn(usize) -> u32) -> Option<Vec<u32>> {
    (!(0..len).map(&key).is_sorted()).then(|| {
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_by_key(|&at| key(at as usize));
        order
    })
}

/// The number of each cell of `column` among `known`, the ids of `place`.
pub fn look_up(known: &Interner, column: &DataColumn, place: &str) -> Result<Vec<u32>> {
    let unknown =
        |row, id: &str| column.error_at(row, format_args!("the id {id:?} is not in {place}"));
    column
        .texts()?
        .enumerate()
        .map(|(row, id)| known.find(&id).ok_or_else(|| unknown(row, &id)))
        .collect()
}
