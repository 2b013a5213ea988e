//! A graph with fields, and how it grows.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use sinew_frame::internal::{
    Change, FieldList, RowSelection, append, counted_list, field_list, overwrite, read, replace,
};
use sinew_frame::{Column, Fields, Frame, Initializer};
use sinew_index::internal::{check_limit, checked_ids};
use sinew_index::{GraphIndex, Ids, IntoIds};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Tensor, Topology};

use crate::attributes::GraphAttributes;
use crate::batch::Partition;
use crate::pending::Pending;
use crate::registered::Defaults;
use crate::selection::{All, EdgeSelection, NodeSelection, UncheckedSelection};

/// A directed multigraph with named fields on its nodes and edges. It can grow at any time.
///
/// Cloning is O(1), and a clone is a snapshot. Gradients flow through every call, and a call that fails changes
/// nothing. Structure is queried through [`index`](Self::index), and layers run on [`topology`](Self::topology).
///
/// ```
/// # use sinew_scheduler::{Graph, Message, Reduce};
/// # use sinew_tensor::Tensor;
/// let mut g = Graph::from_edges(3, [0, 1, 2], [2, 2, 0])?;
/// g.set_node_field("h", Tensor::new([1.0f32, 2.0, 4.0])?)?;
/// g.update_all(Message::copy_src("h", "m"), Reduce::sum("m", "h"))?;
/// assert_eq!(g.node_field("h")?.to_vec::<f32>()?, [4.0, 0.0, 3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Graph {
    pub(crate) index: GraphIndex,
    pub(crate) nodes: Frame,
    pub(crate) edges: Frame,
    pub(crate) pending: Arc<Pending>,
    pub(crate) defaults: Arc<Defaults>,
    pub(crate) attributes: Arc<GraphAttributes>,
    /// Those of the batch that holds this graph. They are here so that no change to the nodes can miss them.
    pub(crate) partition: Option<Arc<Partition>>,
}

/// Structure.
impl Graph {
    /// A graph without nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// A graph without fields, in which edge `i` runs from `src[i]` to `dst[i]`. A list of one id repeats against
    /// the other.
    pub fn from_edges(num_nodes: usize, src: impl IntoIds, dst: impl IntoIds) -> Result<Self> {
        Self::from_index(GraphIndex::from_edges(num_nodes, src, dst)?)
    }

    /// A graph of this structure, without fields.
    ///
    /// # Errors
    /// If the index is bipartite.
    pub fn from_index(index: GraphIndex) -> Result<Self> {
        let nodes = Frame::with_rows(index.num_nodes());
        let edges = Frame::with_rows(index.num_edges());
        Self::from_frames(index, nodes, edges)
    }

    /// A graph of this structure, with a row of `nodes` for each node and a row of `edges` for each edge.
    ///
    /// # Errors
    /// If the index is bipartite, or a row count differs from it.
    pub fn from_frames(index: GraphIndex, nodes: Frame, edges: Frame) -> Result<Self> {
        ensure!(
            !index.is_bipartite(),
            Unsupported,
            "a graph with fields has one set of nodes, not two"
        );
        for (what, rows, count) in [
            ("node", nodes.num_rows(), index.num_nodes()),
            ("edge", edges.num_rows(), index.num_edges()),
        ] {
            ensure!(
                rows == count,
                Shape,
                "the {what} fields have {rows} rows, but there are {count} {what}s"
            );
        }

        Ok(Self {
            index,
            nodes,
            edges,
            pending: Arc::default(),
            defaults: Arc::default(),
            attributes: Arc::default(),
            partition: None,
        })
    }

    /// The number of nodes.
    pub fn num_nodes(&self) -> usize {
        self.nodes.num_rows()
    }

    /// The number of edges.
    pub fn num_edges(&self) -> usize {
        self.edges.num_rows()
    }

    /// The structure, for queries, traversals, transforms and sampling.
    pub fn index(&self) -> &GraphIndex {
        &self.index
    }

    /// The structure as layers take it. O(1).
    pub fn topology(&self) -> Topology {
        Topology::from(&self.index)
    }

    /// Adds `count` nodes, whose fields the initialisers fill, and returns their ids. Amortised O(1) for each.
    pub fn add_nodes(&mut self, count: usize) -> Result<Range<usize>> {
        self.append_nodes(count, Vec::new())
    }

    /// As [`add_nodes`](Self::add_nodes), with a node for each row of `fields`. A new field is created, and its
    /// initialiser fills it for the older nodes.
    pub fn add_nodes_with(&mut self, fields: impl Fields) -> Result<Range<usize>> {
        let (fields, count) = counted_list(fields)?;
        self.append_nodes(count, fields)
    }

    fn append_nodes(&mut self, count: usize, fields: FieldList) -> Result<Range<usize>> {
        // An initialiser must not be asked for more rows than a graph can hold.
        check_limit("nodes", self.num_nodes().saturating_add(count))?;
        let change = append(&mut self.nodes, count, fields)?;
        let ids = self.index.add_nodes(count)?;
        change.commit(&mut self.nodes)?;
        if let Some(partition) = &mut self.partition {
            Arc::make_mut(partition).set_node_count(ids.end);
        }
        Ok(ids)
    }

    /// Adds an edge from `src[i]` to `dst[i]` for each `i`, whose fields the initialisers fill, and returns their
    /// ids. A list of one id repeats against the other. Amortised O(1) for each edge.
    pub fn add_edges(&mut self, src: impl IntoIds, dst: impl IntoIds) -> Result<Range<usize>> {
        self.append_edges(src.into_ids()?, dst.into_ids()?, Vec::new())
    }

    /// As [`add_edges`](Self::add_edges), with a row of `fields` for each new edge. A new field is created, and its
    /// initialiser fills it for the older edges.
    ///
    /// ```
    /// # use sinew_scheduler::Graph;
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, 0, 1)?;
    /// assert_eq!(g.add_edges_with(2, [0, 1], [("w", Tensor::new([0.5f32, 2.0])?)])?, 1..3);
    /// assert_eq!(g.edge_field("w")?.to_vec::<f32>()?, [0.0, 0.5, 2.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn add_edges_with(
        &mut self,
        src: impl IntoIds,
        dst: impl IntoIds,
        fields: impl Fields,
    ) -> Result<Range<usize>> {
        self.append_edges(src.into_ids()?, dst.into_ids()?, field_list(fields)?)
    }

    fn append_edges(&mut self, src: Ids, dst: Ids, fields: FieldList) -> Result<Range<usize>> {
        // A bad id is reported before any rows are made for it.
        [&src, &dst]
            .into_iter()
            .try_for_each(|ids| checked_ids(ids, "node", self.num_nodes()).map(drop))?;
        let count = if src.len() == 1 { dst.len() } else { src.len() };
        let change = append(&mut self.edges, count, fields)?;
        let ids = self.index.add_edges(src, dst)?;
        change.commit(&mut self.edges)?;
        if let Some(partition) = &mut self.partition {
            Arc::make_mut(partition).forget_edges();
        }
        Ok(ids)
    }

    /// Drops all nodes, edges, fields and pending messages. Initialisers, registered functions and attributes stay.
    pub fn clear(&mut self) {
        self.index = GraphIndex::new();
        self.pending = Arc::default();
        self.nodes.clear();
        self.edges.clear();
        self.partition = self
            .partition
            .as_ref()
            .map(|partition| partition.of_kept_nodes(&Ids::default()).into());
    }
}

/// Plans a write: one to all rows replaces its fields, and any other keeps their schemes.
pub(crate) fn write(frame: &Frame, rows: &RowSelection, fields: FieldList) -> Result<Change> {
    if rows.is_all() {
        replace(rows.count(), fields)
    } else {
        overwrite(frame, rows, fields)
    }
}

/// Fields.
impl Graph {
    /// All node fields.
    pub fn node_frame(&self) -> &Frame {
        &self.nodes
    }

    /// All edge fields.
    pub fn edge_frame(&self) -> &Frame {
        &self.edges
    }

    /// A field with one row for each node. O(1).
    pub fn node_field(&self, name: &str) -> Result<Tensor> {
        read(
            &self.nodes,
            "node field",
            name,
            &RowSelection::all(self.num_nodes()),
        )
    }

    /// A field with one row for each edge. O(1).
    pub fn edge_field(&self, name: &str) -> Result<Tensor> {
        read(
            &self.edges,
            "edge field",
            name,
            &RowSelection::all(self.num_edges()),
        )
    }

    /// Adds or replaces a field with one row for each node.
    pub fn set_node_field(&mut self, name: &str, values: impl AsRef<Tensor>) -> Result<()> {
        self.write_nodes(All, [(name, values)])
    }

    /// Adds or replaces a field with one row for each edge.
    pub fn set_edge_field(&mut self, name: &str, values: impl AsRef<Tensor>) -> Result<()> {
        self.write_edges(All, [(name, values)])
    }

    /// Writes a row of `fields` for each listed node, as [`Frame::write_rows`] does. With [`All`] it replaces the
    /// fields, whatever their schemes.
    ///
    /// ```
    /// # use sinew_scheduler::Graph;
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, 0, 1)?;
    /// g.write_nodes([2, 0], [("label", Tensor::new([7, 5])?)])?;
    /// assert_eq!(g.node_field("label")?.to_vec::<i32>()?, [5, 0, 7]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn write_nodes(&mut self, nodes: impl NodeSelection, fields: impl Fields) -> Result<()> {
        let rows = UncheckedSelection::nodes(&self.index, nodes)?.with_repeats()?;
        write(&self.nodes, &rows, field_list(fields)?)?.commit(&mut self.nodes)
    }

    /// As [`write_nodes`](Self::write_nodes), for edges.
    pub fn write_edges(&mut self, edges: impl EdgeSelection, fields: impl Fields) -> Result<()> {
        let rows = UncheckedSelection::edges(&self.index, edges)?.with_repeats()?;
        write(&self.edges, &rows, field_list(fields)?)?.commit(&mut self.edges)
    }

    /// Takes a node field out. Its initialiser stays.
    pub fn remove_node_field(&mut self, name: &str) -> Result<Column> {
        self.nodes.remove(name)
    }

    /// Takes an edge field out. Its initialiser stays.
    pub fn remove_edge_field(&mut self, name: &str) -> Result<Column> {
        self.edges.remove(name)
    }

    /// Sets the initialiser of a node field, which need not exist yet; with `None`, of all that have no own one.
    pub fn set_node_initializer<'a>(
        &mut self,
        field: impl Into<Option<&'a str>>,
        initializer: Initializer,
    ) {
        self.nodes.set_initializer(field, initializer);
    }

    /// Sets the initialiser of an edge field, which need not exist yet; with `None`, of all that have no own one.
    pub fn set_edge_initializer<'a>(
        &mut self,
        field: impl Into<Option<&'a str>>,
        initializer: Initializer,
    ) {
        self.edges.set_initializer(field, initializer);
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("nodes", &self.nodes)
            .field("edges", &self.edges)
            .finish_non_exhaustive()
    }
}
