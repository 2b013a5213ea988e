//! What the readers of DGL and OGB find. A plain graph is the case of one node type and one relation.

use sinew_index::{ByName, TypedIndex};
use sinew_storage::internal::error;
use sinew_storage::{Error, Result};
use sinew_table::Table;
use sinew_table::internal::{Draft, TableExt, listed, new_rows, stable_order};
use sinew_tensor::Tensor;

use super::{GroupedRows, TypedData};
use crate::ReadOptions;

/// DGL's name for the node type of a plain graph.
pub const PLAIN_TYPE: &str = "_N";
/// DGL's name for the relation of a plain graph.
pub const PLAIN_RELATION: &str = "_E";

/// Typed graphs, with their rows as listed.
#[derive(Default)]
pub struct TypedDraft {
    pub node_types: Vec<TypeDraft>,
    pub relations: Vec<RelationDraft>,
    /// A row for each graph, with a column of ids.
    pub graphs: Table,
    /// What the file holds that fits no table.
    pub other_arrays: ByName<Tensor>,
    pub warnings: Vec<String>,
}

/// The nodes of one type, in all graphs.
pub struct TypeDraft {
    pub name: String,
    /// It has a column of ids.
    pub table: Table,
    /// For each node, its row in the table of graphs.
    pub graph_of: Vec<u32>,
}

/// The edges of one relation, in all graphs. Both ends of an edge are in the same graph.
pub struct RelationDraft {
    pub name: String,
    /// The positions of the source's type and the destination's.
    pub types: [usize; 2],
    /// The sources and the destinations, as rows in the tables of their types.
    pub ends: [Vec<u32>; 2],
    pub table: Table,
}

impl TypedDraft {
    /// The tables of all node types, all relations and the graphs.
    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        let nodes = self.node_types.iter_mut().map(|nodes| &mut nodes.table);
        let edges = self.relations.iter_mut().map(|edges| &mut edges.table);
        nodes.chain(edges).chain([&mut self.graphs])
    }

    /// The graphs without their types, if there is only one node type and one relation.
    pub fn into_plain(mut self) -> Result<Draft> {
        if self.node_types.len() != 1 || self.relations.len() != 1 {
            return Err(self.not_plain());
        }
        let nodes = self.node_types.remove(0);
        let edges = self.relations.remove(0);
        let [src, dst] = edges.ends;
        let mut draft = Draft::new(nodes.table, src, dst);
        draft.edges = edges.table;
        draft.warnings = self.warnings;
        draft.group(&nodes.graph_of, self.graphs)?;
        Ok(draft)
    }

    fn not_plain(&self) -> Error {
        let (what, names): (_, Vec<_>) = if self.node_types.len() > 1 {
            let names = self.node_types.iter().map(|nodes| &nodes.name);
            ("node types", names.collect())
        } else {
            let names = self.relations.iter().map(|edges| &edges.name);
            ("relations", names.collect())
        };
        let shown = listed(&names, "and");
        error!(
            Unsupported,
            "this graph has {} {what} ({shown}), where one is needed; \
             only the library's `read_typed_graphs` opens it",
            names.len()
        )
    }

    /// Puts nodes and edges in the order of their graphs, and builds the index.
    pub fn into_typed(mut self, options: &ReadOptions) -> Result<TypedData> {
        let options = options.for_graphs();
        for table in self.tables_mut() {
            table.apply_conventions(&options);
        }
        let mut index = TypedIndex::new();
        let mut names = Vec::new();
        let mut nodes = Vec::new();
        let mut renumbered = Vec::new();
        for listed in self.node_types {
            index.add_node_type(&listed.name, listed.table.num_rows())?;
            let (rows, order) = sort_by_graph(listed.table, listed.graph_of)?;
            names.push(listed.name);
            nodes.push(rows);
            renumbered.push(order.map(|order| new_rows(&order, order.len())));
        }

        let mut edges = Vec::new();
        for mut listed in self.relations {
            for (ends, node_type) in listed.ends.iter_mut().zip(listed.types) {
                if let Some(renumbered) = &renumbered[node_type] {
                    *ends = pick(renumbered, ends);
                }
            }
            let graph_of = pick(&nodes[listed.types[0]].graph_of, &listed.ends[0]);
            let (rows, order) = sort_by_graph(listed.table, graph_of)?;
            let [src, dst] = match order {
                Some(order) => listed.ends.map(|ends| pick(&ends, &order)),
                None => listed.ends,
            };
            let [src_type, dst_type] = listed.types.map(|at| names[at].as_str());
            index.add_relation((src_type, listed.name.as_str(), dst_type), src, dst)?;
            edges.push(rows);
        }
        Ok(TypedData {
            index,
            nodes,
            edges,
            graphs: self.graphs,
            other_arrays: self.other_arrays,
            files: Vec::new(),
            warnings: self.warnings,
        })
    }
}

/// The sorted rows, and where each was before, unless none has moved.
fn sort_by_graph(table: Table, graph_of: Vec<u32>) -> Result<(GroupedRows, Option<Vec<u32>>)> {
    let order = stable_order(graph_of.len(), |row| graph_of[row]);
    let rows = match &order {
        Some(order) => GroupedRows {
            table: table.take(order)?,
            graph_of: pick(&graph_of, order),
        },
        None => GroupedRows { table, graph_of },
    };
    Ok((rows, order))
}

fn pick(values: &[u32], positions: &[u32]) -> Vec<u32> {
    positions.iter().map(|&at| values[at as usize]).collect()
}
