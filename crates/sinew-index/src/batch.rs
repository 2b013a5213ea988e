//! Many graphs as one, and back.

use std::borrow::Borrow;

use sinew_storage::Result;
use sinew_storage::internal::{ensure, try_with_capacity};

use crate::adjacency::Adjacency;
use crate::ids::Ids;
use crate::index::{End, GraphIndex, NodeSets, check_limit, ends};
use crate::lists::concat;
use crate::transform::Transformed;

impl GraphIndex {
    /// Sets graphs side by side: the nodes and edges of each follow those of the one before. O(graphs + edges).
    ///
    /// # Errors
    /// If a graph is bipartite.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let pair = GraphIndex::from_edges(2, 0, 1)?;
    /// let triple = GraphIndex::from_edges(3, 0, [1, 2])?;
    /// let joined = GraphIndex::join([&pair, &triple])?;
    /// assert!(joined.edges().eq([(0, 1), (2, 3), (2, 4)]));
    /// assert_eq!(joined.split(&[2, 3])?[1].index(), &triple);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn join(graphs: impl IntoIterator<Item: Borrow<Self>>) -> Result<Self> {
        let graphs = Vec::from_iter(graphs);
        Self::join_all(&graphs.iter().map(Borrow::borrow).collect::<Vec<_>>())
    }

    fn join_all(graphs: &[&Self]) -> Result<Self> {
        let mut num_nodes = 0usize;
        let mut num_edges = 0usize;
        for (position, graph) in graphs.iter().enumerate() {
            ensure!(
                !graph.is_bipartite(),
                Input,
                "graph {position} is bipartite, and cannot be joined"
            );
            num_nodes = num_nodes.saturating_add(graph.num_nodes());
            num_edges = num_edges.saturating_add(graph.num_edges());
            check_limit("nodes", num_nodes).and(check_limit("edges", num_edges))?;
        }
        Self::side_by_side(NodeSets::Ordinary(num_nodes), graphs.iter().copied())
    }

    /// The edges of `parts` one after another, among `nodes`, which are those of all parts together.
    pub(crate) fn side_by_side<'a>(
        nodes: NodeSets,
        parts: impl Iterator<Item = &'a Self> + Clone,
    ) -> Result<Self> {
        let joined = |end| {
            let mut next = 0;
            concat(&Vec::from_iter(parts.clone().map(|part| {
                let first = next;
                next += part.nodes().count(end) as u32;
                (ends(part, end), first)
            })))
        };
        Ok(Self::from_buffers(
            nodes,
            [joined(End::Src)?, joined(End::Dst)?],
        ))
    }

    /// Undoes [`join`](Self::join): cuts the nodes into consecutive parts of these sizes. Each part has the
    /// edges among its nodes, in their old order.
    ///
    /// # Errors
    /// If the sizes do not add up to the node count, an edge joins two parts, or the graph is bipartite.
    pub fn split(&self, node_counts: &[usize]) -> Result<Vec<Transformed>> {
        let num_nodes = self.ordinary_count("splitting")?;
        check_limit("parts", node_counts.len())?;
        let mut firsts = vec![0usize];
        node_counts
            .iter()
            .for_each(|&count| firsts.push(firsts[firsts.len() - 1].saturating_add(count)));
        let total = firsts[node_counts.len()];
        ensure!(
            total == num_nodes,
            Shape,
            "the parts have {total} nodes, but the graph has {num_nodes}"
        );

        let parts = self.part_of_each_edge(&firsts)?;
        let by_part = Adjacency::sort(node_counts.len(), &parts, ends(self, End::Src))?;
        let extract = |(nodes, rows): (&[usize], &[usize])| {
            let nodes = nodes[0]..nodes[1];
            let rows = rows[0]..rows[1];
            let edges = &by_part.edges()[rows.clone()];
            let local_ends = |end| {
                let all = ends(self, end);
                edges
                    .iter()
                    .map(|&edge| all[edge as usize] - nodes.start as u32)
                    .collect()
            };
            let src = local_ends(End::Src);
            let dst = local_ends(End::Dst);
            let edge_ids = if by_part.in_id_order() {
                Ids::from(rows)
            } else {
                Ids::from(edges)
            };
            let index = Self::from_valid(NodeSets::Ordinary(nodes.len()), src, dst);
            Transformed::new(index, [nodes.clone().into(), nodes.into()], edge_ids)
        };
        Ok(firsts
            .windows(2)
            .zip(by_part.offsets().windows(2))
            .map(extract)
            .collect())
    }

    /// `firsts` holds the first node of each part, and then the node count.
    fn part_of_each_edge(&self, firsts: &[usize]) -> Result<Vec<u32>> {
        let holds = |part: usize, node| (firsts[part]..firsts[part + 1]).contains(&node);
        let mut parts = try_with_capacity(self.num_edges())?;
        let mut part = 0;
        for (edge, (src, dst)) in self.edges().enumerate() {
            // An edge is nearly always in the same part as the one before it, which spares the search.
            if !holds(part, src) {
                part = firsts.partition_point(|&first| first <= src) - 1;
            }
            ensure!(
                holds(part, dst),
                Input,
                "edge {edge}, from node {src} to node {dst}, joins two parts"
            );
            parts.push(part as u32);
        }
        Ok(parts)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{config, from_pairs, graphs};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn splitting_returns_identical_graphs_edgeless_and_empty_ones_included(
            parts in prop::collection::vec(prop_oneof![graphs(), (0..3usize).prop_map(|n| from_pairs(n, &[]))], 0..6),
        ) {
            let counts: Vec<usize> = parts.iter().map(GraphIndex::num_nodes).collect();
            let split = GraphIndex::join(&parts)?.split(&counts)?;
            prop_assert!(split.iter().map(Transformed::index).eq(&parts));
            prop_assert!(split.iter().flat_map(Transformed::edge_ids).eq(0..parts.iter().map(GraphIndex::num_edges).sum()));
        }
    }

    #[test]
    fn edges_of_the_parts_may_be_mixed_but_may_not_cross() {
        let graph = from_pairs(4, &[(2, 3), (1, 0), (3, 3)]);
        let parts = graph.split(&[2, 0, 2]).unwrap();
        assert_eq!(parts[2], graph.node_subgraph(2..4).unwrap());
        let error = graph.split(&[3, 1]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "edge 0, from node 2 to node 3, joins two parts"
        );
        assert!(graph.split(&[2, 1]).is_err() && graph.split(&[usize::MAX, 5]).is_err());
    }
}
