//! The graph index: its counts and edges, and how it grows.

mod node_sets;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::ensure;

pub(crate) use self::node_sets::NodeSets;
pub use self::node_sets::{End, check_limit};
use crate::cache::Cache;
use crate::id_buffer::IdBuffer;
use crate::ids::{Ids, IdsRepr, IntoIds, checked_ids};
use crate::incidence::AdjacencyCell;

/// The structure of a directed multigraph, without any features.
///
/// Nodes are numbered from 0, and an edge's id is its place in the order of insertion. An ordinary graph
/// has one set of nodes; a [bipartite](Self::bipartite) one numbers its sources and its destinations
/// separately. There can be up to 2³² − 1 nodes on each side, and as many edges.
///
/// Cloning is O(1), and a clone is a snapshot: changing one never changes the other. The edges are sorted by
/// source or by destination when a call first needs that, and the result is kept. Two indexes are equal
/// if they have the same counts and the same edges in the same order.
///
/// ```
/// # use sinew_index::GraphIndex;
/// let mut graph = GraphIndex::from_edges(3, [0, 1], [1, 2])?;
/// graph.add_nodes(1)?;
/// graph.add_edges(3, 0..3)?; // from node 3 to each of the others
/// assert_eq!((graph.num_nodes(), graph.num_edges()), (4, 5));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct GraphIndex(pub(crate) Arc<IndexData>);

#[derive(Clone)]
pub(crate) struct IndexData {
    nodes: NodeSets,
    /// The source and the destination of each edge, indexed by [`End`].
    ends: [Arc<IdBuffer>; 2],
    /// The edges sorted by each end, once a call has needed that.
    pub(crate) sorted: [AdjacencyCell; 2],
    pub(crate) cache: Cache,
    /// See [`parent`].
    parent: Option<(GraphIndex, Arc<IdBuffer>)>,
}

impl GraphIndex {
    /// An ordinary graph without nodes.
    pub fn new() -> Self {
        Self::from_valid(NodeSets::Ordinary(0), Vec::new(), Vec::new())
    }

    /// An ordinary graph in which edge `i` runs from `src[i]` to `dst[i]`. A list of one id repeats against
    /// the other. The node count is kept as given, whatever the largest id.
    ///
    /// # Errors
    /// If an id is not below `num_nodes`, or the lists differ in length.
    pub fn from_edges(num_nodes: usize, src: impl IntoIds, dst: impl IntoIds) -> Result<Self> {
        Self::from_ids(
            NodeSets::Ordinary(num_nodes),
            &src.into_ids()?,
            &dst.into_ids()?,
        )
    }

    /// A graph whose edges run from one set of nodes to another; otherwise as [`from_edges`](Self::from_edges).
    /// Source 3 and destination 3 are different nodes, even if the two counts are equal.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let bought = GraphIndex::bipartite(2, 100, [0, 0, 1], [17, 99, 17])?; // customers to products
    /// assert_eq!((bought.num_src(), bought.num_dst()), (2, 100));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn bipartite(
        num_src: usize,
        num_dst: usize,
        src: impl IntoIds,
        dst: impl IntoIds,
    ) -> Result<Self> {
        Self::from_ids(
            NodeSets::Bipartite(num_src, num_dst),
            &src.into_ids()?,
            &dst.into_ids()?,
        )
    }

    /// A bipartite graph whose destinations are also its first sources, as in a sampled [`Block`](crate::Block).
    /// A layer on it takes one tensor, with a row for each source, and the edge `(i, i)` is a self-loop.
    ///
    /// # Errors
    /// If there are more destinations than sources; otherwise as [`from_edges`](Self::from_edges).
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let block = GraphIndex::block(3, 1, [1, 2], 0)?; // node 0 and its two neighbours
    /// assert!(block.is_block() && block.is_bipartite());
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn block(
        num_src: usize,
        num_dst: usize,
        src: impl IntoIds,
        dst: impl IntoIds,
    ) -> Result<Self> {
        Self::bipartite(num_src, num_dst, src, dst)?.into_block()
    }

    /// Declares that the destinations are the first sources: see [`block`](Self::block). O(1).
    ///
    /// # Errors
    /// If there are more destinations than sources.
    pub fn into_block(mut self) -> Result<Self> {
        let num_src = self.num_src();
        let num_dst = self.num_dst();
        ensure!(
            num_dst <= num_src,
            Shape,
            "a block's destinations are its first sources, so it cannot have {num_dst} of them among {num_src}"
        );
        self.set_nodes(NodeSets::Block(num_src, num_dst))?;
        Ok(self)
    }

    pub(crate) fn from_ids(nodes: NodeSets, src: &Ids, dst: &Ids) -> Result<Self> {
        nodes.check_limit()?;
        let count = nodes.check_pairs(src, dst)?;
        check_limit("edges", count)?;
        let buffer = |ids: &Ids, end| ids.to_buffer(nodes.noun(end), nodes.count(end), count);
        Ok(Self::from_buffers(
            nodes,
            [buffer(src, End::Src)?, buffer(dst, End::Dst)?],
        ))
    }

    /// For edges that are within the counts and the limits by construction.
    pub(crate) fn from_valid(nodes: NodeSets, src: Vec<u32>, dst: Vec<u32>) -> Self {
        Self::from_buffers(
            nodes,
            [src, dst].map(|ids| Arc::new(IdBuffer::Growable(ids))),
        )
    }

    pub(crate) fn from_buffers(nodes: NodeSets, ends: [Arc<IdBuffer>; 2]) -> Self {
        Self(Arc::new(IndexData {
            nodes,
            ends,
            sorted: Default::default(),
            cache: Cache::default(),
            parent: None,
        }))
    }

    /// Whether sources and destinations are numbered separately, as they also are in a block.
    pub fn is_bipartite(&self) -> bool {
        !matches!(self.nodes(), NodeSets::Ordinary(_))
    }

    /// Whether the graph is bipartite and its destinations are its first sources: see [`block`](Self::block).
    pub fn is_block(&self) -> bool {
        matches!(self.nodes(), NodeSets::Block(..))
    }

    /// The number of nodes; in a bipartite graph, of both sets together.
    pub fn num_nodes(&self) -> usize {
        if self.is_bipartite() {
            self.num_src() + self.num_dst()
        } else {
            self.num_src()
        }
    }

    /// The number of nodes that an edge can start at: all nodes, in an ordinary graph.
    pub fn num_src(&self) -> usize {
        self.nodes().count(End::Src)
    }

    /// The number of nodes that an edge can point to: all nodes, in an ordinary graph.
    pub fn num_dst(&self) -> usize {
        self.nodes().count(End::Dst)
    }

    /// The number of edges.
    pub fn num_edges(&self) -> usize {
        ends(self, End::Src).len()
    }

    /// The source of every edge, in the order of edge ids. O(1).
    pub fn src(&self) -> Ids {
        self.end_ids(End::Src)
    }

    /// The destination of every edge, in the order of edge ids. O(1).
    pub fn dst(&self) -> Ids {
        self.end_ids(End::Dst)
    }

    /// Adds `count` nodes to an ordinary graph, and returns their ids. O(1).
    ///
    /// # Errors
    /// If the graph is bipartite: see [`add_bipartite_nodes`](Self::add_bipartite_nodes).
    pub fn add_nodes(&mut self, count: usize) -> Result<Range<usize>> {
        let first = self.ordinary_count("add_nodes")?;
        self.set_nodes(NodeSets::Ordinary(first.saturating_add(count)))?;
        Ok(first..first + count)
    }

    /// Adds sources and destinations to a bipartite graph. A block that gains destinations is no longer one. O(1).
    ///
    /// # Errors
    /// If the graph is ordinary.
    pub fn add_bipartite_nodes(&mut self, num_src: usize, num_dst: usize) -> Result<()> {
        ensure!(
            self.is_bipartite(),
            Input,
            "this graph has one set of nodes: use add_nodes"
        );
        let src = self.num_src().saturating_add(num_src);
        let dst = self.num_dst().saturating_add(num_dst);
        if self.is_block() && num_dst == 0 {
            self.set_nodes(NodeSets::Block(src, dst))
        } else {
            self.set_nodes(NodeSets::Bipartite(src, dst))
        }
    }

    fn set_nodes(&mut self, nodes: NodeSets) -> Result<()> {
        nodes.check_limit()?;
        if nodes != self.nodes() {
            Arc::make_mut(&mut self.0).forget_derived().nodes = nodes;
        }
        Ok(())
    }

    /// Adds an edge from `src[i]` to `dst[i]` for each `i`, and returns their ids. A list of one id repeats
    /// against the other.
    ///
    /// Costs amortised O(1) per edge, and one copy of the edges if a clone shares them.
    ///
    /// # Errors
    /// If an id is no node, or the lists differ in length. No edge is added then.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let mut graph = GraphIndex::from_edges(3, 0, 1)?;
    /// assert_eq!(graph.add_edges([0, 1], 2)?, 1..3);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn add_edges(&mut self, src: impl IntoIds, dst: impl IntoIds) -> Result<Range<usize>> {
        self.append_edges(&src.into_ids()?, &dst.into_ids()?)
    }

    fn append_edges(&mut self, src: &Ids, dst: &Ids) -> Result<Range<usize>> {
        let first = self.num_edges();
        let count = self.nodes().check_pairs(src, dst)?;
        check_limit("edges", first.saturating_add(count))?;
        if count > 0 {
            let inner = Arc::make_mut(&mut self.0);
            let [all_src, all_dst] = &mut inner.ends;
            let all_src = IdBuffer::reserve(all_src, count)?;
            let all_dst = IdBuffer::reserve(all_dst, count)?;
            for ((all, new), sorted) in [(all_src, src), (all_dst, dst)]
                .into_iter()
                .zip(&mut inner.sorted)
            {
                match &new.0 {
                    IdsRepr::List { ids, .. } if ids.len() == count => all.extend_from_slice(ids),
                    _ => all.extend(new.iter().cycle().take(count).map(|id| id as u32)),
                }
                sorted.note_edges(first, &all[first..]);
            }
            inner.forget_derived();
        }
        Ok(first..first + count)
    }

    /// The reversed graph. It shares the edges and their sorted forms with this one.
    pub(crate) fn with_ends_swapped(&self) -> Self {
        let nodes = match self.nodes() {
            NodeSets::Bipartite(src, dst) | NodeSets::Block(src, dst) => {
                NodeSets::Bipartite(dst, src)
            }
            ordinary => ordinary,
        };
        let [src, dst] = self.0.ends.clone();
        let [by_src, by_dst] = self.0.sorted.clone();
        Self(Arc::new(IndexData {
            nodes,
            ends: [dst, src],
            sorted: [by_dst, by_src],
            cache: Cache::default(),
            parent: None,
        }))
    }

    /// This new graph, remembering the parent of `block` if that has one. Both have the same sources.
    pub(crate) fn with_parent_of(self, block: &Self) -> Self {
        match block.0.parent.clone() {
            Some((parent, source_ids)) => with_parent(self, parent, source_ids),
            None => self,
        }
    }

    pub(crate) fn nodes(&self) -> NodeSets {
        self.0.nodes
    }

    fn end_ids(&self, end: End) -> Ids {
        Ids::shared(self.nodes().count(end), self.0.ends[end as usize].clone())
    }

    /// The node count, for an `operation` that makes no sense with two sets of nodes.
    pub(crate) fn ordinary_count(&self, operation: &str) -> Result<usize> {
        ensure!(
            !self.is_bipartite(),
            Input,
            "{operation} needs one set of nodes, but the graph is bipartite"
        );
        Ok(self.num_src())
    }

    pub(crate) fn checked_nodes<'a>(&self, ids: &'a Ids, end: End) -> Result<Cow<'a, [u32]>> {
        checked_ids(ids, self.nodes().noun(end), self.nodes().count(end))
    }

    pub(crate) fn checked_edges<'a>(&self, ids: &'a Ids) -> Result<Cow<'a, [u32]>> {
        checked_ids(ids, "edge", self.num_edges())
    }
}

impl IndexData {
    fn forget_derived(&mut self) -> &mut Self {
        self.cache = Cache::default();
        self.parent = None;
        self
    }
}

impl Default for GraphIndex {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for GraphIndex {
    fn eq(&self, other: &Self) -> bool {
        let same_edges = || {
            End::BOTH
                .into_iter()
                .all(|end| ends(self, end) == ends(other, end))
        };
        let counts = |index: &Self| (index.is_bipartite(), index.num_src(), index.num_dst());
        same_index(self, other) || (counts(self) == counts(other) && same_edges())
    }
}

impl Eq for GraphIndex {}

impl fmt::Debug for GraphIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("GraphIndex");
        match self.nodes() {
            NodeSets::Ordinary(count) => fields.field("num_nodes", &count),
            NodeSets::Bipartite(src, dst) => fields.field("num_src", &src).field("num_dst", &dst),
            NodeSets::Block(src, dst) => fields
                .field("num_src", &src)
                .field("num_dst", &dst)
                .field("is_block", &true),
        };
        fields
            .field("src", &self.src())
            .field("dst", &self.dst())
            .finish()
    }
}

/// One end of every edge, in the order of edge ids.
#[inline]
pub fn ends(index: &GraphIndex, end: End) -> &[u32] {
    &index.0.ends[end as usize]
}

/// Whether one is an unchanged clone of the other.
pub fn same_index(a: &GraphIndex, b: &GraphIndex) -> bool {
    Arc::ptr_eq(&a.0, &b.0)
}

/// An index that takes over two lists of equal length, after checking them.
pub fn from_parts(
    num_src: usize,
    num_dst: usize,
    bipartite: bool,
    src: Vec<u32>,
    dst: Vec<u32>,
) -> Result<GraphIndex> {
    ensure!(
        src.len() == dst.len(),
        Shape,
        "{} sources do not pair with {} destinations",
        src.len(),
        dst.len()
    );
    ensure!(
        bipartite || num_src == num_dst,
        Shape,
        "one set of nodes cannot be {num_src} sources and {num_dst} destinations"
    );
    let nodes = if bipartite {
        NodeSets::Bipartite(num_src, num_dst)
    } else {
        NodeSets::Ordinary(num_src)
    };
    GraphIndex::from_ids(nodes, &src.into(), &dst.into())
}

/// For a sampled block: the graph it came from, and that graph's id of each source.
pub fn parent(index: &GraphIndex) -> Option<(&GraphIndex, &[u32])> {
    index
        .0
        .parent
        .as_ref()
        .map(|(parent, source_ids)| (parent, &source_ids[..]))
}

/// Makes `block` remember what [`parent`] returns, until it is changed.
pub(crate) fn with_parent(
    mut block: GraphIndex,
    parent: GraphIndex,
    ids: Arc<IdBuffer>,
) -> GraphIndex {
    debug_assert_eq!(ids.len(), block.num_src());
    Arc::make_mut(&mut block.0).forget_derived().parent = Some((parent, ids));
    block
}

#[cfg(test)]
mod tests;
