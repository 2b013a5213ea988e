//! Graphs with the same nodes and other edges.

use sinew_storage::Result;
use sinew_storage::internal::{try_filled, try_with_capacity};

use crate::ids::{Ids, IntoIds};
use crate::index::{End, GraphIndex, check_limit, ends};

/// A graph made from another, with the old ids of its nodes and edges: the rows to gather from features.
///
/// ```
/// # use sinew_index::GraphIndex;
/// let path = GraphIndex::from_edges(4, [0, 1, 2], [1, 2, 3])?;
/// let tail = path.without_nodes(0)?;
/// assert_eq!(tail.index(), &GraphIndex::from_edges(3, [0, 1], [1, 2])?);
/// assert!(*tail.node_ids() == [1, 2, 3] && *tail.edge_ids() == [1, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transformed {
    index: GraphIndex,
    node_ids: [Ids; 2],
    edge_ids: Ids,
    merged_into: Option<Ids>,
}

impl Transformed {
    pub(crate) fn new(index: GraphIndex, node_ids: [Ids; 2], edge_ids: Ids) -> Self {
        Self { index, node_ids, edge_ids, merged_into: None }
    }

    fn with_same_nodes(index: GraphIndex, edge_ids: Ids) -> Self {
        let node_ids = End::BOTH.map(|end| (0..index.nodes().count(end)).into());
        Self::new(index, node_ids, edge_ids)
    }

    /// The new graph.
    pub fn index(&self) -> &GraphIndex {
        &self.index
    }

    /// The new graph alone.
    pub fn into_index(self) -> GraphIndex {
        self.index
    }

    /// The old id of each node; in a bipartite graph, of each source.
    pub fn node_ids(&self) -> &Ids {
        &self.node_ids[End::Src as usize]
    }

    /// The old id of each destination; in an ordinary graph, the same as [`node_ids`](Self::node_ids).
    pub fn dst_ids(&self) -> &Ids {
        &self.node_ids[End::Dst as usize]
    }

    /// The old id of each edge. Added self-loops have none: they come last, and this list stops before them.
    pub fn edge_ids(&self) -> &Ids {
        &self.edge_ids
    }

    /// After [`GraphIndex::merge_parallel_edges`], the new id of each old edge, by which to sum their weights.
    pub fn merged_into(&self) -> Option<&Ids> {
        self.merged_into.as_ref()
    }
}

/// Transforms that keep the nodes. Edges keep their order, and new ones come last. Each costs at most
/// O(nodes + edges). Those that deal with reverse edges or self-loops fail on a bipartite graph.
impl GraphIndex {
    /// Every edge turned around, under the same id. A bipartite graph's sides change places. O(1).
    pub fn reverse(&self) -> Transformed {
        Transformed::with_same_nodes(self.turned_around(), (0..self.num_edges()).into())
    }

    /// Adds the reverse of every edge but the self-loops. A new edge maps to the edge that it reverses.
    ///
    /// If some edges have a reverse already, follow with [`merge_parallel_edges`](Self::merge_parallel_edges).
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let both_ways = GraphIndex::from_edges(2, [0, 1], [1, 1])?.with_reverse_edges()?;
    /// assert!(both_ways.index().edges().eq([(0, 1), (1, 1), (1, 0)]));
    /// assert_eq!(*both_ways.edge_ids(), [0, 1, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn with_reverse_edges(&self) -> Result<Transformed> {
        self.ordinary_count("adding reverse edges")?;
        let reversed = self.edges_between_different_nodes();
        let [src, dst] = End::BOTH.map(|end| self.ends_of(&reversed, end.other()));
        let index = self.followed_by(&src, &dst)?;
        let edge_ids = (0..self.num_edges() as u32).chain(reversed).collect();
        Ok(Transformed::with_same_nodes(index, Ids::below(self.num_edges(), edge_ids)))
    }

    /// Adds a self-loop to every node, also to one that has one.
    pub fn with_self_loops(&self) -> Result<Transformed> {
        self.with_loops_unless(&try_filled(self.ordinary_count("adding self-loops")?, false)?)
    }

    /// Adds a self-loop to every node that has none.
    pub fn with_missing_self_loops(&self) -> Result<Transformed> {
        let mut has_loop = try_filled(self.ordinary_count("adding self-loops")?, false)?;
        self.edges().filter(|(src, dst)| src == dst).for_each(|(node, _)| has_loop[node] = true);
        self.with_loops_unless(&has_loop)
    }

    fn with_loops_unless(&self, skipped: &[bool]) -> Result<Transformed> {
        let nodes = unmarked(skipped)?;
        Ok(Transformed::with_same_nodes(self.followed_by(&nodes, &nodes)?, (0..self.num_edges()).into()))
    }

    /// Removes the self-loops.
    pub fn without_self_loops(&self) -> Result<Transformed> {
        self.ordinary_count("removing self-loops")?;
        Ok(self.keeping_edges(self.edges_between_different_nodes()))
    }

    /// Removes the listed edges. All nodes stay.
    pub fn without_edges(&self, edges: impl IntoIds) -> Result<Transformed> {
        let edges = edges.into_ids()?;
        Ok(self.keeping_edges(all_but(self.num_edges(), &self.checked_edges(&edges)?)?))
    }

    /// Keeps the first edge of each pair of nodes; [`Transformed::merged_into`] says where the others went.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let simple = GraphIndex::from_edges(3, 0, [2, 2, 1, 2])?.merge_parallel_edges()?;
    /// assert_eq!(*simple.edge_ids(), [0, 2]);
    /// assert_eq!(*simple.merged_into().unwrap(), [0, 0, 1, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn merge_parallel_edges(&self) -> Result<Transformed> {
        let (src, dst) = (ends(self, End::Src), ends(self, End::Dst));
        let pair = |edge: u32| (src[edge as usize], dst[edge as usize]);
        let mut merged_into = try_filled(self.num_edges(), 0)?;
        for parallel in self.sorted_by_pair(End::Src)?.neighbours().chunk_by(|&a, &b| pair(a) == pair(b)) {
            parallel.iter().for_each(|&edge| merged_into[edge as usize] = parallel[0]);
        }
        // So far these are old ids. An edge's first twin is never later than it, so one pass renumbers them.
        let mut kept = Vec::new();
        for edge in 0..merged_into.len() {
            let first = merged_into[edge] as usize;
            if first == edge {
                merged_into[edge] = kept.len() as u32;
                kept.push(edge as u32);
            } else {
                merged_into[edge] = merged_into[first];
            }
        }
        Ok(Transformed { merged_into: Some(Ids::below(kept.len(), merged_into)), ..self.keeping_edges(kept) })
    }

    fn edges_between_different_nodes(&self) -> Vec<u32> {
        self.edges().enumerate().filter(|(_, (src, dst))| src != dst).map(|(edge, _)| edge as u32).collect()
    }

    fn keeping_edges(&self, edges: Vec<u32>) -> Transformed {
        let [src, dst] = End::BOTH.map(|end| self.ends_of(&edges, end));
        let index = Self::from_valid(self.nodes(), src, dst);
        Transformed::with_same_nodes(index, Ids::below(self.num_edges(), edges))
    }

    fn followed_by(&self, src: &[u32], dst: &[u32]) -> Result<Self> {
        check_limit("edges", self.num_edges() + src.len())?;
        let [src, dst] = [(End::Src, src), (End::Dst, dst)].map(|(end, new)| [ends(self, end), new].concat());
        Ok(Self::from_valid(self.nodes(), src, dst))
    }
}

/// The ids below `bound` that are not listed, ascending.
pub(crate) fn all_but(bound: usize, listed: &[u32]) -> Result<Vec<u32>> {
    let mut marks = try_filled(bound, false)?;
    listed.iter().for_each(|&id| marks[id as usize] = true);
    unmarked(&marks)
}

fn unmarked(marks: &[bool]) -> Result<Vec<u32>> {
    let mut ids = try_with_capacity(marks.iter().filter(|&&marked| !marked).count())?;
    ids.extend((0..marks.len() as u32).filter(|&id| !marks[id as usize]));
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{NODES, config, distinct, edges_where, from_pairs, graphs, pairs};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn reversing_turns_every_edge_and_query_around(graph in graphs()) {
            let reversed = graph.reverse().into_index();
            prop_assert!(reversed.edges().eq(graph.edges().map(|(src, dst)| (dst, src))));
            prop_assert_eq!(reversed.in_edges(0..NODES)?, graph.out_edges(0..NODES)?);
        }

        #[test]
        fn adding_reverse_edges_does_not_double_self_loops(graph in graphs()) {
            let (both, all) = (graph.with_reverse_edges()?, pairs(&graph));
            let reversed = edges_where(&graph, |src, dst| src != dst);
            let added = reversed.iter().map(|&id| (all[id].1, all[id].0));
            prop_assert!(both.index().edges().eq(graph.edges().chain(added)));
            prop_assert!(both.edge_ids().iter().eq((0..all.len()).chain(reversed)));
        }

        #[test]
        fn self_loops_are_added_everywhere_or_where_missing_and_removed(graph in graphs()) {
            let (all, loops) = (pairs(&graph), (0..NODES).map(|node| (node, node)));
            prop_assert!(graph.with_self_loops()?.index().edges().eq(graph.edges().chain(loops.clone())));
            let filled = graph.with_missing_self_loops()?;
            prop_assert!(filled.index().edges().eq(graph.edges().chain(loops.filter(|pair| !all.contains(pair)))));
            prop_assert!(filled.edge_ids().iter().eq(0..all.len()));
            let without = graph.without_self_loops()?;
            prop_assert_eq!(without.edge_ids().to_vec(), edges_where(&graph, |src, dst| src != dst));
            prop_assert_eq!(graph.without_edges(edges_where(&graph, |src, dst| src == dst))?, without);
        }

        #[test]
        fn merging_keeps_the_first_of_parallel_edges(graph in graphs()) {
            let (merged, all) = (graph.merge_parallel_edges()?, pairs(&graph));
            let simple = pairs(merged.index());
            prop_assert_eq!(&simple, &distinct(&all));
            let firsts = simple.iter().filter_map(|pair| all.iter().position(|old| old == pair));
            prop_assert!(firsts.eq(merged.edge_ids()));
            prop_assert!(merged.merged_into().unwrap().iter().map(|id| simple[id]).eq(all));
        }
    }

    #[test]
    fn sorting_and_merging_stay_right_when_the_node_count_squared_passes_32_bits() {
        // The first two pairs are equal as 32-bit values of source * count + destination.
        let graph = from_pairs(1 << 17, &[(1 << 15, 5), (0, 5), (131_071, 131_071), (1 << 15, 5)]);
        assert_eq!(graph.edges_by_src().unwrap(), [1, 0, 3, 2]);
        assert_eq!(*graph.merge_parallel_edges().unwrap().edge_ids(), [0, 1, 2]);
    }

    #[test]
    fn a_bipartite_graph_has_no_self_loops_and_reverses_its_sides() {
        let graph = GraphIndex::bipartite(4, 5, [3], [3]).unwrap();
        assert!(graph.without_self_loops().unwrap_err().to_string().contains("bipartite"));
        assert!(graph.with_self_loops().is_err() && graph.with_reverse_edges().is_err());
        assert_eq!(graph.reverse().into_index(), GraphIndex::bipartite(5, 4, [3], [3]).unwrap());
    }
}
