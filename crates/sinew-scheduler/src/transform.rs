//! Graphs made from a graph, with its fields.

use std::sync::Arc;

use sinew_frame::Frame;
use sinew_frame::internal::{RowSelection, read_all};
use sinew_index::{Ids, IntoIds, Transformed};
use sinew_storage::Result;

use crate::Graph;

/// The rows `old_ids` of `frame`, and after them initial ones up to `count`.
fn carried(frame: &Frame, old_ids: &Ids, what: &str, count: usize) -> Result<Frame> {
    let mut carried = if *old_ids == Ids::from(0..frame.num_rows()) {
        frame.clone()
    } else {
        read_all(
            frame,
            &RowSelection::listed(old_ids.clone(), what, frame.num_rows())?,
        )?
    };
    carried.add_rows(count.saturating_sub(old_ids.len()))?;
    Ok(carried)
}

/// Subgraphs and transforms. Fields follow their nodes and edges, with gradients; initialisers, registered functions
/// and attributes stay as they are.
impl Graph {
    /// The graph that any transform of [`index`](Self::index) describes. A reverse edge gets its original's fields,
    /// merged edges those of the first, and a new self-loop the initialisers'. Pending messages are left behind.
    ///
    /// ```
    /// # use sinew_scheduler::Graph;
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 1], [1, 2])?;
    /// g.set_edge_field("w", Tensor::new([5, 7])?)?;
    /// let both_ways = g.transformed(&g.index().with_reverse_edges()?)?;
    /// assert_eq!(both_ways.edge_field("w")?.to_vec::<i32>()?, [5, 7, 5, 7]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn transformed(&self, transform: &Transformed) -> Result<Self> {
        let index = transform.index().clone();
        let nodes = carried(&self.nodes, transform.node_ids(), "node", index.num_src())?;
        let edges = carried(&self.edges, transform.edge_ids(), "edge", index.num_edges())?;
        let defaults = self.defaults.clone();
        let attributes = self.attributes.clone();
        Ok(Self {
            defaults,
            attributes,
            ..Self::from_frames(index, nodes, edges)?
        })
    }

    /// The nodes in the order listed, and the edges among them, [`transformed`](Self::transformed).
    pub fn node_subgraph(&self, nodes: impl IntoIds) -> Result<Self> {
        self.transformed(&self.index.node_subgraph(nodes)?)
    }

    /// The edges in the order listed, and the nodes that they touch, [`transformed`](Self::transformed).
    pub fn edge_subgraph(&self, edges: impl IntoIds) -> Result<Self> {
        self.transformed(&self.index.edge_subgraph(edges)?)
    }

    /// Removes nodes and their edges, and returns the old ids of what is left. The other edges keep their pending
    /// messages. O(nodes + edges).
    ///
    /// ```
    /// # use sinew_scheduler::Graph;
    /// let mut path = Graph::from_edges(4, 0..3, 1..4)?;
    /// assert_eq!(*path.remove_nodes(1)?.node_ids(), [0, 2, 3]);
    /// assert!(path.index().edges().eq([(1, 2)]));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn remove_nodes(&mut self, nodes: impl IntoIds) -> Result<Transformed> {
        self.keep(self.index.without_nodes(nodes)?)
    }

    /// As [`remove_nodes`](Self::remove_nodes), for edges. All nodes stay.
    pub fn remove_edges(&mut self, edges: impl IntoIds) -> Result<Transformed> {
        self.keep(self.index.without_edges(edges)?)
    }

    fn keep(&mut self, kept: Transformed) -> Result<Transformed> {
        *self = Self {
            pending: Arc::new(self.pending.of_kept_edges(kept.edge_ids())?),
            partition: self
                .partition
                .as_ref()
                .map(|partition| partition.of_kept_nodes(kept.node_ids()).into()),
            ..self.transformed(&kept)?
        };
        Ok(kept)
    }
}
