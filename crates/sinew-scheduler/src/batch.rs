//! Many graphs as one.

use std::borrow::{Borrow, Cow};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use sinew_frame::internal::join;
use sinew_index::internal::from_parts;
use sinew_index::{GraphIndex, Ids};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, try_with_capacity};
use sinew_tensor::Topology;

use crate::Graph;

/// How the nodes of a batch divide into graphs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Partition {
    /// For each graph, the id after that of its last node.
    ends: Vec<usize>,
    node_readout: OnceLock<Topology>,
    edge_readout: OnceLock<Topology>,
}

impl Partition {
    fn from_ends(ends: Vec<usize>) -> Self {
        Self {
            ends,
            ..Self::default()
        }
    }

    fn graph_of(&self, node: usize) -> usize {
        self.ends.partition_point(|&end| end <= node)
    }

    /// New nodes join the last graph.
    pub(crate) fn set_node_count(&mut self, count: usize) {
        if self.ends.pop().is_some() || count > 0 {
            self.ends.push(count);
        }
        *self = Self::from_ends(std::mem::take(&mut self.ends));
    }

    pub(crate) fn forget_edges(&mut self) {
        self.edge_readout.take();
    }

    /// The partition after all nodes but `kept` are removed. Those ids must ascend.
    pub(crate) fn of_kept_nodes(&self, kept: &Ids) -> Self {
        let mut kept = kept.iter().peekable();
        let mut count = 0;
        let new_end = |&end: &usize| {
            count += std::iter::from_fn(|| kept.next_if(|&node| node < end)).count();
            count
        };
        Self::from_ends(self.ends.iter().map(new_end).collect())
    }
}

/// Builds outside the cell, so that no thread waits for another's work.
fn get_or_build(
    cell: &OnceLock<Topology>,
    build: impl FnOnce() -> Result<Topology>,
) -> Result<Topology> {
    let topology = cell.get().cloned().map_or_else(build, Ok)?;
    Ok(cell.get_or_init(|| topology).clone())
}

/// Graphs set side by side as one [`Graph`], which it dereferences to, so that one call serves them all.
///
/// The nodes and edges of each graph follow those of the one before. The batch can be changed like any graph:
/// removing nodes keeps the counts right, and new nodes join the last graph.
///
/// ```
/// # use sinew_scheduler::{Batch, Graph};
/// # use sinew_tensor::Tensor;
/// let mut pair = Graph::from_edges(2, 0, 1)?;
/// let mut single = Graph::from_edges(1, [], [])?;
/// pair.set_node_field("x", Tensor::new([1.0f32, 2.0])?)?;
/// single.set_node_field("x", Tensor::new([7.0f32])?)?;
/// let batch = Batch::new([&pair, &single])?;
/// let means = batch.node_readout()?.mean(&batch.node_field("x")?)?;
/// assert_eq!(means.to_vec::<f32>()?, [1.5, 7.0]);
/// assert_eq!(batch.unbatch()?[0].index(), pair.index());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch(Graph);

impl Batch {
    /// Joins graphs, their fields and their initialisers. Registered functions and attributes are left behind.
    ///
    /// # Errors
    /// If the graphs differ in their fields' names, types or row shapes or in their initialisers, or one has
    /// pending messages.
    pub fn new(graphs: impl IntoIterator<Item: Borrow<Graph>>) -> Result<Self> {
        let graphs = Vec::from_iter(graphs);
        Self::join(&graphs.iter().map(Borrow::borrow).collect::<Vec<_>>())
    }

    fn join(graphs: &[&Graph]) -> Result<Self> {
        for (place, graph) in graphs.iter().enumerate() {
            ensure!(
                graph.pending.fields.is_empty(),
                Input,
                "graph {place} has pending messages: receive them first"
            );
        }
        let index = GraphIndex::join(graphs.iter().map(|graph| &graph.index))?;
        let nodes = join(
            &Vec::from_iter(graphs.iter().map(|graph| &graph.nodes)),
            "node",
        )?;
        let edges = join(
            &Vec::from_iter(graphs.iter().map(|graph| &graph.edges)),
            "edge",
        )?;
        let node_counts = graphs.iter().map(|graph| graph.num_nodes()).collect();
        Self::from_counts(Graph::from_frames(index, nodes, edges)?, node_counts)
    }

    pub(crate) fn from_counts(graph: Graph, mut counts: Vec<usize>) -> Result<Self> {
        let mut total = 0usize;
        let num_nodes = graph.num_nodes();
        for count in &mut counts {
            total = total.saturating_add(*count);
            *count = total;
        }
        ensure!(
            total == num_nodes,
            Shape,
            "the graphs have {total} nodes, but their batch has {num_nodes}"
        );
        Ok(Self(Graph {
            partition: Some(Arc::new(Partition::from_ends(counts))),
            ..graph
        }))
    }

    /// A plain graph that was assigned in place of the joined one is a batch of one.
    fn partition(&self) -> Cow<'_, Partition> {
        self.0.partition.as_deref().map_or_else(
            || Cow::Owned(Partition::from_ends(vec![self.num_nodes()])),
            Cow::Borrowed,
        )
    }

    /// The number of graphs.
    pub fn num_graphs(&self) -> usize {
        self.partition().ends.len()
    }

    /// The number of nodes of each graph.
    pub fn node_counts(&self) -> Vec<usize> {
        let mut start = 0;
        self.partition()
            .ends
            .iter()
            .map(|&end| end - std::mem::replace(&mut start, end))
            .collect()
    }

    /// The number of edges of each graph; an error if an edge was added between two of them.
    pub fn edge_counts(&self) -> Result<Vec<usize>> {
        self.edge_readout()?
            .index()?
            .in_degrees(0..self.num_graphs())
    }

    /// The topology from each node to its graph, for readouts and pooling layers.
    ///
    /// Of a tensor with one row for each node, its `sum`, `mean`, `max` and `min` give one row for each graph, 0 for
    /// an empty one, and `softmax` normalises within each graph. `dst` broadcasts a graph's row to its nodes.
    pub fn node_readout(&self) -> Result<Topology> {
        get_or_build(&self.partition().node_readout, || {
            Topology::from_segments(&self.node_counts())
        })
    }

    /// As [`node_readout`](Self::node_readout), for tensors with one row for each edge; an error if an edge was
    /// added between two graphs.
    pub fn edge_readout(&self) -> Result<Topology> {
        let partition = self.partition();
        let build = || {
            let mut graphs = try_with_capacity(self.num_edges())?;
            for (edge, (src, dst)) in self.index.edges().enumerate() {
                let from = partition.graph_of(src);
                let to = partition.graph_of(dst);
                ensure!(
                    from == to,
                    Input,
                    "edge {edge} runs from graph {from} to graph {to}"
                );
                graphs.push(from as u32);
            }
            let edges = (0..graphs.len() as u32).collect();
            from_parts(graphs.len(), partition.ends.len(), true, edges, graphs).map(Topology::from)
        };
        get_or_build(&partition.edge_readout, build)
    }

    /// The graphs, each with its rows of every field and with the initialisers. Registered functions and attributes
    /// are left behind.
    ///
    /// # Errors
    /// If there are pending messages, or an edge was added between two graphs.
    pub fn unbatch(&self) -> Result<Vec<Graph>> {
        ensure!(
            self.pending.fields.is_empty(),
            Input,
            "the batch has pending messages: receive them first"
        );
        let graphs = self
            .index
            .split(&self.node_counts())?
            .into_iter()
            .map(|part| {
                let nodes = self.nodes.rows(part.node_ids())?;
                let edges = self.edges.rows(part.edge_ids())?;
                Graph::from_frames(part.into_index(), nodes, edges)
            });
        graphs.collect()
    }

    /// The joined graph alone.
    pub fn into_graph(self) -> Graph {
        Graph {
            partition: None,
            ..self.0
        }
    }
}

impl Deref for Batch {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.0
    }
}

impl DerefMut for Batch {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.0
    }
}
