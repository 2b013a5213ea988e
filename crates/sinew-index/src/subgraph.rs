//! Graphs of some of the nodes.

use std::sync::Arc;

use sinew_storage::Result;

use crate::id_buffer::IdBuffer;
use crate::ids::{Ids, IntoIds};
use crate::incidence::Incidence;
use crate::index::{End, GraphIndex, NodeSets, ends};
use crate::lists::{all_but, ids_where, tabulate};
use crate::numbering::Numbering;
use crate::transform::Transformed;

/// Subgraphs, whose nodes are numbered anew. A repeated id counts once, and the cost follows the chosen nodes
/// and their edges. All but [`edge_subgraph`](Self::edge_subgraph) fail on a bipartite graph.
impl GraphIndex {
    /// The nodes in the order listed, and the edges among them in their old order.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let path = GraphIndex::from_edges(4, [0, 1, 2], [1, 2, 3])?;
    /// let part = path.node_subgraph([3, 2])?;
    /// assert!(part.index().edges().eq([(1, 0)]) && *part.edge_ids() == [2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn node_subgraph(&self, nodes: impl IntoIds) -> Result<Transformed> {
        self.khop_subgraph(nodes, 0)
    }

    /// The listed nodes, all nodes with a path of at most `hops` edges to one of them, and the edges among
    /// those: all that `hops` rounds of message passing read. The listed nodes come first, then the others
    /// by distance.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let path = GraphIndex::from_edges(5, 0..4, 1..5)?;
    /// assert_eq!(*path.khop_subgraph(3, 2)?.node_ids(), [3, 2, 1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn khop_subgraph(&self, nodes: impl IntoIds, hops: usize) -> Result<Transformed> {
        self.subgraph_around(&nodes.into_ids()?, hops)
    }

    fn subgraph_around(&self, seeds: &Ids, hops: usize) -> Result<Transformed> {
        let count = self.ordinary_count("a subgraph of nodes")?;
        let mut nodes = Numbering::new(count, &self.checked_nodes(seeds, End::Dst)?)?;
        let incoming = Incidence::of(self, End::Dst)?;
        let mut expanded = 0;
        for _ in 0..hops {
            let frontier = expanded..nodes.old_ids().len();
            if frontier.is_empty() {
                break;
            }
            expanded = frontier.end;
            for at in frontier {
                for (src, _) in incoming.entries(nodes.old_ids()[at]) {
                    nodes.insert(src);
                }
            }
        }
        let edges = edges_among(&incoming, [&nodes, &nodes]);
        self.renumbered(nodes, None, Arc::new(IdBuffer::Growable(edges)))
    }

    /// Removes the listed nodes and their edges. The others keep their order. O(nodes + edges).
    pub fn without_nodes(&self, nodes: impl IntoIds) -> Result<Transformed> {
        self.subgraph_without(&nodes.into_ids()?)
    }

    fn subgraph_without(&self, removed: &Ids) -> Result<Transformed> {
        let count = self.ordinary_count("removing nodes")?;
        let nodes = Numbering::new(
            count,
            &all_but(count, &self.checked_nodes(removed, End::Dst)?)?,
        )?;
        let src = ends(self, End::Src);
        let dst = ends(self, End::Dst);
        let stays = |node| nodes.get(node).is_some();
        let edges = ids_where(src.len(), |edge| stays(src[edge]) && stays(dst[edge]))?;
        self.renumbered(nodes, None, edges)
    }

    /// The edges in the order listed, and the nodes that they touch in their old order. To keep all nodes,
    /// use [`without_edges`](Self::without_edges).
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let part = GraphIndex::from_edges(4, 0..3, 1..4)?.edge_subgraph(2)?;
    /// assert!(part.index().edges().eq([(0, 1)]) && *part.node_ids() == [2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn edge_subgraph(&self, edges: impl IntoIds) -> Result<Transformed> {
        self.subgraph_of_edges(&edges.into_ids()?)
    }

    fn subgraph_of_edges(&self, edges: &Ids) -> Result<Transformed> {
        let edges = Numbering::new(self.num_edges(), &self.checked_edges(edges)?)?.into_ids();
        let edges = edges.to_buffer("edge", self.num_edges(), edges.len())?;
        let ascending = |bound, lists: &[&[u32]]| {
            let mut nodes = lists.concat();
            nodes.sort_unstable();
            Numbering::new(bound, &nodes)
        };
        let [src, dst] = self.ends_of(&edges)?;
        match self.nodes() {
            NodeSets::Ordinary(count) => {
                self.renumbered(ascending(count, &[&src, &dst])?, None, edges)
            }
            NodeSets::Bipartite(num_src, num_dst) | NodeSets::Block(num_src, num_dst) => self
                .renumbered(
                    ascending(num_src, &[&src])?,
                    Some(ascending(num_dst, &[&dst])?),
                    edges,
                ),
        }
    }

    /// The graph of `edges`, whose ends are all numbered; only a bipartite one has `destinations` of its own.
    fn renumbered(
        &self,
        sources: Numbering,
        destinations: Option<Numbering>,
        edges: Arc<IdBuffer>,
    ) -> Result<Transformed> {
        let numberings = [&sources, destinations.as_ref().unwrap_or(&sources)];
        let new_ends = self.renumbered_ends(&edges, numberings)?;
        let src_ids = sources.into_ids();
        let (nodes, dst_ids) = match destinations.map(Numbering::into_ids) {
            Some(ids) => (NodeSets::Bipartite(src_ids.len(), ids.len()), ids),
            None => (NodeSets::Ordinary(src_ids.len()), src_ids.clone()),
        };
        let edge_ids = Ids::shared(self.num_edges(), edges);
        Ok(Transformed::new(
            Self::from_buffers(nodes, new_ends),
            [src_ids, dst_ids],
            edge_ids,
        ))
    }

    /// The new ids of the sources and destinations of `edges`, which all have one in the numbering of their end.
    pub(crate) fn renumbered_ends(
        &self,
        edges: &[u32],
        [sources, destinations]: [&Numbering; 2],
    ) -> Result<[Arc<IdBuffer>; 2]> {
        let new_ends = |end, nodes: &Numbering| {
            let old_ends = ends(self, end);
            tabulate(edges.len(), |start, new_ends| {
                for (new, &edge) in new_ends.iter_mut().zip(&edges[start..]) {
                    *new = nodes
                        .get(old_ends[edge as usize])
                        .expect("both ends were numbered");
                }
            })
        };
        Ok([
            new_ends(End::Src, sources)?,
            new_ends(End::Dst, destinations)?,
        ])
    }
}

/// The ids of the edges that lead from any of `sources` to any of `destinations`, ascending.
pub(crate) fn edges_among(
    incoming: &Incidence<'_>,
    [sources, destinations]: [&Numbering; 2],
) -> Vec<u32> {
    let mut edges = Vec::new();
    for &node in destinations.old_ids() {
        edges.extend(
            incoming
                .entries(node)
                .filter_map(|(src, edge)| sources.get(src).map(|_| edge)),
        );
    }
    edges.sort_unstable();
    edges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{NODES, config, distinct, edges_where, graphs, node_lists, pairs};

    /// Every new edge, under the old ids of its ends, is the old edge that it maps to.
    fn check_mapping(old: &GraphIndex, new: &Transformed) {
        let src_ids = Vec::from_iter(new.node_ids());
        let dst_ids = Vec::from_iter(new.dst_ids());
        let all = pairs(old);
        assert_eq!(
            (new.index().num_src(), new.index().num_dst()),
            (src_ids.len(), dst_ids.len())
        );
        let mapped = new
            .index()
            .edges()
            .map(|(src, dst)| (src_ids[src], dst_ids[dst]));
        assert!(mapped.eq(new.edge_ids().iter().map(|id| all[id])));
    }

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn a_node_subgraph_maps_to_the_old_ids(graph in graphs(), nodes in node_lists()) {
            let part = graph.node_subgraph(&nodes)?;
            check_mapping(&graph, &part);
            prop_assert_eq!(part.node_ids().to_vec()?, distinct(&nodes));
            let among = edges_where(&graph, |src, dst| nodes.contains(&src) && nodes.contains(&dst));
            prop_assert_eq!(part.edge_ids().to_vec()?, among);
            let rest: Vec<usize> = (0..NODES).filter(|node| !nodes.contains(node)).collect();
            prop_assert_eq!(graph.without_nodes(&nodes)?, graph.node_subgraph(rest)?);
        }

        #[test]
        fn a_khop_subgraph_holds_what_reaches_its_seeds(graph in graphs(), mut nodes in node_lists()) {
            let seeds = nodes.clone();
            for hops in 0..NODES {
                let part = graph.khop_subgraph(&seeds, hops)?;
                prop_assert_eq!(&part, &graph.node_subgraph(&nodes)?);
                nodes = part.node_ids().to_vec()?;
                nodes.extend(graph.edge_ends(graph.in_edges(&nodes)?)?.0);
            }
            prop_assert_eq!(graph.khop_subgraph(&seeds, usize::MAX)?, graph.node_subgraph(&nodes)?);
        }

        #[test]
        fn an_edge_subgraph_holds_the_nodes_it_touches(graph in graphs(), mut edges in node_lists()) {
            edges.retain(|&edge| edge < graph.num_edges());
            let (src, dst) = graph.edge_ends(&edges)?;
            let touched = |ends: &[&Ids]| Ids::from_iter((0..NODES).filter(|&node| ends.iter().any(|ids| ids.iter().any(|id| id == node))));
            let part = graph.edge_subgraph(&edges)?;
            check_mapping(&graph, &part);
            prop_assert_eq!(part.edge_ids().to_vec()?, distinct(&edges));
            prop_assert_eq!(part.node_ids(), &touched(&[&src, &dst]));

            let part = GraphIndex::bipartite(NODES, NODES, graph.src(), graph.dst())?.edge_subgraph(&edges)?;
            check_mapping(&graph, &part);
            prop_assert_eq!((part.node_ids(), part.dst_ids()), (&touched(&[&src]), &touched(&[&dst])));
        }
    }
}
