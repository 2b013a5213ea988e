//! Graphs with the same nodes and other edges.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::try_filled;

use crate::id_buffer::IdBuffer;
use crate::ids::{Ids, IntoIds};
use crate::index::{End, GraphIndex, check_limit, ends};
use crate::lists::{all_but, concat, counting};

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
        Self {
            index,
            node_ids,
            edge_ids,
            merged_into: None,
        }
    }

    pub(crate) fn with_same_nodes(index: GraphIndex, edge_ids: Ids) -> Self {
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

    /// After [`GraphIndex::without_parallel_edges`], the new id of each old edge, by which to sum their weights.
    pub fn merged_into(&self) -> Option<&Ids> {
        self.merged_into.as_ref()
    }
}

/// Transforms that keep the nodes. Edges keep their order, and new ones come last. Each costs at most
/// O(nodes + edges).
impl GraphIndex {
    /// Every edge turned around, under the same id. A bipartite graph's sides change places. O(1).
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, 0, [1, 2])?;
    /// assert!(graph.reversed().index().edges().eq([(1, 0), (2, 0)]));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn reversed(&self) -> Transformed {
        Transformed::with_same_nodes(self.with_ends_swapped(), (0..self.num_edges()).into())
    }

    /// Adds the reverse of every edge but the self-loops. A new edge maps to the edge that it reverses.
    ///
    /// If some edges have a reverse already, follow with [`without_parallel_edges`](Self::without_parallel_edges).
    ///
    /// # Errors
    /// If the graph is bipartite.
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
        let reversed = self.edges_between_different_nodes()?;
        let [src, dst] = self.ends_of(&reversed)?;
        let index = self.followed_by(&dst, &src)?;
        let edge_ids = concat(&[(&counting(0, self.num_edges())?, 0), (&reversed, 0)])?;
        Ok(Transformed::with_same_nodes(
            index,
            Ids::shared(self.num_edges(), edge_ids),
        ))
    }

    /// Removes the listed edges. All nodes stay.
    pub fn without_edges(&self, edges: impl IntoIds) -> Result<Transformed> {
        let edges = edges.into_ids()?;
        self.keeping_edges(all_but(self.num_edges(), &self.checked_edges(&edges)?)?)
    }

    /// Keeps the first edge of each pair of nodes; [`Transformed::merged_into`] says where the others went.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let simple = GraphIndex::from_edges(3, 0, [2, 2, 1, 2])?.without_parallel_edges()?;
    /// assert_eq!(*simple.edge_ids(), [0, 2]);
    /// assert_eq!(*simple.merged_into().unwrap(), [0, 0, 1, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn without_parallel_edges(&self) -> Result<Transformed> {
        let src = ends(self, End::Src);
        let dst = ends(self, End::Dst);
        let pair = |edge: u32| (src[edge as usize], dst[edge as usize]);
        let mut merged_into = try_filled(self.num_edges(), 0)?;
        for parallel in self
            .sorted_by_pair(End::Src)?
            .neighbours()
            .chunk_by(|&a, &b| pair(a) == pair(b))
        {
            parallel
                .iter()
                .for_each(|&edge| merged_into[edge as usize] = parallel[0]);
        }
        // `merged_into` still holds old ids. Each edge merges into an earlier one, so one pass in order renumbers them
        // all.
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
        let merged_into = Some(Ids::below(kept.len(), merged_into));
        Ok(Transformed {
            merged_into,
            ..self.keeping_edges(Arc::new(IdBuffer::Growable(kept)))?
        })
    }

    fn keeping_edges(&self, edges: Arc<IdBuffer>) -> Result<Transformed> {
        Ok(Transformed::with_same_nodes(
            self.of_edges(&edges)?,
            Ids::shared(self.num_edges(), edges),
        ))
    }

    pub(crate) fn of_edges(&self, edges: &[u32]) -> Result<Self> {
        Ok(Self::from_buffers(self.nodes(), self.ends_of(edges)?))
    }

    pub(crate) fn followed_by(&self, src: &[u32], dst: &[u32]) -> Result<Self> {
        check_limit("edges", self.num_edges().saturating_add(src.len()))?;
        let longer = |end, new| concat(&[(ends(self, end), 0), (new, 0)]);
        Ok(Self::from_buffers(
            self.nodes(),
            [longer(End::Src, src)?, longer(End::Dst, dst)?],
        ))
    }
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
            let reversed = graph.reversed().into_index();
            prop_assert!(reversed.edges().eq(graph.edges().map(|(src, dst)| (dst, src))));
            prop_assert_eq!(reversed.in_edges(0..NODES)?, graph.out_edges(0..NODES)?);
        }

        #[test]
        fn adding_reverse_edges_does_not_double_self_loops(graph in graphs()) {
            let both = graph.with_reverse_edges()?;
            let all = pairs(&graph);
            let reversed = edges_where(&graph, |src, dst| src != dst);
            let added = reversed.iter().map(|&id| (all[id].1, all[id].0));
            prop_assert!(both.index().edges().eq(graph.edges().chain(added)));
            prop_assert!(both.edge_ids().iter().eq((0..all.len()).chain(reversed)));
        }

        #[test]
        fn removing_edges_keeps_the_others_in_order(graph in graphs()) {
            let rest = graph.without_edges(edges_where(&graph, |src, dst| src < dst))?;
            let all = pairs(&graph);
            prop_assert!(rest.edge_ids().iter().eq(edges_where(&graph, |src, dst| src >= dst)));
            prop_assert!(rest.index().edges().eq(rest.edge_ids().iter().map(|id| all[id])));
        }

        #[test]
        fn merging_keeps_the_first_of_parallel_edges(graph in graphs()) {
            let merged = graph.without_parallel_edges()?;
            let all = pairs(&graph);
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
        let graph = from_pairs(
            1 << 17,
            &[(1 << 15, 5), (0, 5), (131_071, 131_071), (1 << 15, 5)],
        );
        assert_eq!(graph.edges_by_src().unwrap(), [1, 0, 3, 2]);
        assert_eq!(
            *graph.without_parallel_edges().unwrap().edge_ids(),
            [0, 1, 2]
        );
    }

    #[test]
    fn a_bipartite_graph_has_no_reverse_edges_and_reverses_its_sides() {
        let graph = GraphIndex::bipartite(4, 5, [3], [3]).unwrap();
        assert!(
            graph
                .with_reverse_edges()
                .unwrap_err()
                .to_string()
                .contains("bipartite")
        );
        assert_eq!(
            graph.reversed().into_index(),
            GraphIndex::bipartite(5, 4, [3], [3]).unwrap()
        );
    }
}
