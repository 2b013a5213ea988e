//! Graphs with several node types and relations, as a file describes them.

pub mod draft;

use std::ops::Range;
use std::path::PathBuf;

use sinew_index::internal::{End, ends};
use sinew_index::{ByName, TypedIndex};
use sinew_storage::Result;
use sinew_storage::internal::out_of_range;
use sinew_table::Table;
use sinew_table::internal::TableExt;
use sinew_tensor::Tensor;

/// One typed graph or many, with a table for each node type and each relation. See [`read_typed_graphs`](crate::read_typed_graphs).
///
/// The nodes of a type, and the edges of a relation, are numbered through all graphs, one graph after another. A column
/// that only some graphs have is blank in the others.
#[derive(Clone, Debug)]
pub struct TypedData {
    index: TypedIndex,
    /// In the order of the schema's node types.
    nodes: Vec<GroupedRows>,
    /// In the order of the schema's relations.
    edges: Vec<GroupedRows>,
    graphs: Table,
    other_arrays: ByName<Tensor>,
    pub(crate) files: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl TypedData {
    /// The node types, the relations and the edges of all graphs. It has no times: set them from a column.
    pub fn index(&self) -> &TypedIndex {
        &self.index
    }

    /// A row for each node of a type. The ids are one of its columns.
    ///
    /// # Errors
    /// If there is no such type, with the types that exist.
    pub fn nodes(&self, node_type: &str) -> Result<&Table> {
        Ok(&self.nodes[self.index.schema().type_position(node_type)?].table)
    }

    /// A row for each edge of a relation, which is given by its key, or by its name if no other shares that.
    ///
    /// # Errors
    /// If there is no such relation, with the relations that exist.
    pub fn edges(&self, relation: &str) -> Result<&Table> {
        Ok(&self.edges[self.index.schema().relation_position(relation)?].table)
    }

    /// A row for each graph. The ids are one of its columns.
    pub fn graphs(&self) -> &Table {
        &self.graphs
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.graphs.num_rows()
    }

    /// One of the graphs, with its nodes numbered from 0. It has every node type, relation and column of the whole.
    ///
    /// # Errors
    /// If there is no such graph.
    pub fn graph(&self, graph: usize) -> Result<Self> {
        if graph >= self.num_graphs() {
            return Err(out_of_range("graph", graph, self.num_graphs()));
        }
        let graph = graph as u32;
        let schema = self.index.schema();
        let mut index = TypedIndex::new();
        for (name, nodes) in schema.node_types().iter().zip(&self.nodes) {
            index.add_node_type(name, nodes.span(graph).len())?;
        }
        for ((relation, whole), edges) in self.index.relations().zip(&self.edges) {
            let local = |end, node_type| -> Result<Vec<u32>> {
                let first = self.nodes[schema.type_position(node_type)?]
                    .span(graph)
                    .start;
                let nodes = &ends(whole, end)[edges.span(graph)];
                Ok(nodes.iter().map(|node| node - first as u32).collect())
            };
            let src = local(End::Src, relation.src_type())?;
            let dst = local(End::Dst, relation.dst_type())?;
            index.add_relation(relation.clone(), src, dst)?;
        }
        let cut = |sets: &[GroupedRows]| -> Result<Vec<_>> {
            sets.iter().map(|rows| rows.of_graph(graph)).collect()
        };
        Ok(Self {
            index,
            nodes: cut(&self.nodes)?,
            edges: cut(&self.edges)?,
            graphs: self.graphs.take(&[graph])?,
            other_arrays: ByName::new(),
            files: self.files.clone(),
            warnings: Vec::new(),
        })
    }

    /// What DGL saved among its `labels` that has no row for each graph or node, and so is in no table.
    pub fn other_arrays(&self) -> &ByName<Tensor> {
        &self.other_arrays
    }

    /// Every file that was read for it.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What the reader noticed and let pass, as sentences for the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A table whose rows are sorted by their graph.
#[derive(Clone, Debug)]
struct GroupedRows {
    table: Table,
    graph_of: Vec<u32>,
}

impl GroupedRows {
    fn span(&self, graph: u32) -> Range<usize> {
        let start = self.graph_of.partition_point(|&own| own < graph);
        start..self.graph_of.partition_point(|&own| own <= graph)
    }

    fn of_graph(&self, graph: u32) -> Result<Self> {
        let rows: Vec<_> = self.span(graph).map(|row| row as u32).collect();
        Ok(Self {
            table: self.table.take(&rows)?,
            graph_of: vec![0; rows.len()],
        })
    }
}
