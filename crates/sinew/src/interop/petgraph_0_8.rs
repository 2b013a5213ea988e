//! Graphs to and from `petgraph` 0.8, with the attributes that you choose. Nodes and edges keep their ids.
//!
//! ```
//! use petgraph::graph::DiGraph;
//! use sinew::interop::petgraph_0_8::{FromPetgraph, to_petgraph};
//!
//! let mut roads = DiGraph::new();
//! let bern = roads.add_node(("Bern", [46.9f32, 7.4]));
//! let basel = roads.add_node(("Basel", [47.6, 7.6]));
//! roads.add_edge(bern, basel, 95u32);
//!
//! let g = FromPetgraph::new(&roads).node_field("place", |town| town.1).edge_field("km", |&km| km).build()?;
//! assert_eq!(g.node_field("place")?.shape(), [2, 2]);
//!
//! let back = to_petgraph(&g, |node| node.values::<f32>("place"), |edge| edge.scalar::<u32>("km"))?;
//! assert_eq!(back[basel], [47.6, 7.6]);
//! # Ok::<(), sinew::Error>(())
//! ```

use petgraph::EdgeType;
use petgraph::graph::{DiGraph, IndexType, Node, NodeIndex};
use sinew_frame::Frame;
use sinew_frame::internal::in_field;
use sinew_scheduler::Graph;
use sinew_storage::internal::try_with_capacity;
use sinew_storage::{Element, Result};
use sinew_tensor::{Tensor, Values};

/// Builds a [`Graph`] from petgraph's, with a field for each attribute that you pick from its weights.
///
/// An undirected edge becomes one in each direction, with the same fields; the added ones come last, and a
/// self-loop stays single. Convert a `StableGraph` or a `GraphMap` to `petgraph::Graph` first.
#[derive(Debug)]
#[must_use]
pub struct FromPetgraph<'a, N, E, Ty: EdgeType, Ix: IndexType> {
    source: &'a petgraph::Graph<N, E, Ty, Ix>,
    graph: Result<Graph>,
}

impl<'a, N, E, Ty: EdgeType, Ix: IndexType> FromPetgraph<'a, N, E, Ty, Ix> {
    /// Starts with the structure of `source`.
    pub fn new(source: &'a petgraph::Graph<N, E, Ty, Ix>) -> Self {
        let ends = source
            .raw_edges()
            .iter()
            .map(|edge| (edge.source().index(), edge.target().index()));
        let (src, dst): (Vec<_>, Vec<_>) = ends.unzip();
        Self {
            source,
            graph: Graph::from_edges(source.node_count(), src, dst),
        }
    }

    /// Adds a node field. `row` gives a node's row: a number, or an array of them.
    pub fn node_field<R>(self, name: &str, row: impl FnMut(&N) -> R) -> Self
    where
        Vec<R>: Values,
    {
        let rows = Tensor::new(Vec::from_iter(self.source.node_weights().map(row)));
        self.with(|graph| graph.set_node_field(name, rows?))
    }

    /// Adds an edge field. `row` gives an edge's row: a number, or an array of them.
    pub fn edge_field<R>(self, name: &str, row: impl FnMut(&E) -> R) -> Self
    where
        Vec<R>: Values,
    {
        let rows = Tensor::new(Vec::from_iter(self.source.edge_weights().map(row)));
        self.with(|graph| graph.set_edge_field(name, rows?))
    }

    fn with(self, change: impl FnOnce(&mut Graph) -> Result<()>) -> Self {
        Self {
            graph: self
                .graph
                .and_then(|mut graph| change(&mut graph).map(|()| graph)),
            ..self
        }
    }

    /// The graph.
    pub fn build(self) -> Result<Graph> {
        let graph = self.graph?;
        if Ty::is_directed() {
            Ok(graph)
        } else {
            graph.transformed(&graph.index().with_reverse_edges()?)
        }
    }
}

/// The fields of one node or edge.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    frame: &'a Frame,
    id: usize,
}

impl Row<'_> {
    /// The id of the node or edge.
    pub fn id(self) -> usize {
        self.id
    }

    /// Its row of a field, in row-major order. `T` must be the field's type.
    pub fn values<T: Element>(self, field: &str) -> Result<Vec<T>> {
        self.tensor(field)?.to_vec().map_err(in_field(field))
    }

    /// Its value in a field with one element in each row. `T` must be the field's type.
    pub fn scalar<T: Element>(self, field: &str) -> Result<T> {
        self.tensor(field)?.to_scalar().map_err(in_field(field))
    }

    fn tensor(self, field: &str) -> Result<Tensor> {
        self.frame.get(field)?.detach().slice(0, self.id..=self.id)
    }
}

/// A directed petgraph of the same structure, whose weights `node` and `edge` make from each [`Row`].
pub fn to_petgraph<N, E>(
    graph: &Graph,
    mut node: impl FnMut(Row<'_>) -> Result<N>,
    mut edge: impl FnMut(Row<'_>) -> Result<E>,
) -> Result<DiGraph<N, E>> {
    // Nodes without fields take no memory here, and petgraph aborts if it cannot hold them.
    drop(try_with_capacity::<Node<N>>(graph.num_nodes())?);
    let mut converted = DiGraph::with_capacity(graph.num_nodes(), graph.num_edges());
    for id in 0..graph.num_nodes() {
        converted.add_node(node(Row {
            frame: graph.node_frame(),
            id,
        })?);
    }
    for (id, (src, dst)) in graph.index().edges().enumerate() {
        let weight = edge(Row {
            frame: graph.edge_frame(),
            id,
        })?;
        converted.add_edge(NodeIndex::new(src), NodeIndex::new(dst), weight);
    }
    Ok(converted)
}
