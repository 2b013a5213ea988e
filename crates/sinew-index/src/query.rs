//! Questions about nodes and edges.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{try_filled, try_with_capacity};

use crate::adjacency::Adjacency;
use crate::id_buffer::IdBuffer;
use crate::ids::{Ids, IntoIds};
use crate::incidence::{Incidence, adjacency};
use crate::index::{End, GraphIndex, ends};
use crate::lists::gather;
use crate::pieces::fill_pieces;

/// Queries. Each costs what it returns, once the edges are sorted, and fails if an id is out of range.
impl GraphIndex {
    /// The source and destination of every edge, in the order of edge ids.
    pub fn edges(
        &self,
    ) -> impl ExactSizeIterator<Item = (usize, usize)> + DoubleEndedIterator + Clone {
        let pairs = ends(self, End::Src).iter().zip(ends(self, End::Dst));
        pairs.map(|(&src, &dst)| (src as usize, dst as usize))
    }

    /// The sources and the destinations of the listed edges.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, [0, 2, 1], [1, 1, 0])?;
    /// let (src, dst) = graph.edge_ends([2, 0])?;
    /// assert!(src == [1, 0] && dst == [0, 1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn edge_ends(&self, edges: impl IntoIds) -> Result<(Ids, Ids)> {
        let edges = edges.into_ids()?;
        let [src, dst] = self.ends_of(&self.checked_edges(&edges)?)?;
        Ok((
            Ids::shared(self.num_src(), src),
            Ids::shared(self.num_dst(), dst),
        ))
    }

    pub(crate) fn ends_of(&self, edges: &[u32]) -> Result<[Arc<IdBuffer>; 2]> {
        Ok([
            gather(ends(self, End::Src), edges)?,
            gather(ends(self, End::Dst), edges)?,
        ])
    }

    /// All edge ids, sorted by source, then destination, then id. O(nodes + edges).
    pub fn edges_by_src(&self) -> Result<Ids> {
        Ok(self.sorted_by_pair(End::Src)?.neighbours().into())
    }

    /// All edge ids, sorted by destination, then source, then id. O(nodes + edges).
    pub fn edges_by_dst(&self) -> Result<Ids> {
        Ok(self.sorted_by_pair(End::Dst)?.neighbours().into())
    }

    /// A second stable sort after the one by the other end. The edge ids travel as its `neighbours`.
    pub(crate) fn sorted_by_pair(&self, first: End) -> Result<Adjacency> {
        let by_other = adjacency(self, first.other())?;
        Adjacency::sort(
            self.nodes().count(first),
            by_other.neighbours(),
            by_other.edges(),
        )
    }

    /// How many edges point to each of the listed nodes.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, [0, 2, 1], [1, 1, 0])?;
    /// assert_eq!(graph.in_degrees(0..3)?, [1, 2, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn in_degrees(&self, nodes: impl IntoIds) -> Result<Vec<usize>> {
        self.degrees(&nodes.into_ids()?, End::Dst)
    }

    /// How many edges start at each of the listed nodes.
    pub fn out_degrees(&self, nodes: impl IntoIds) -> Result<Vec<usize>> {
        self.degrees(&nodes.into_ids()?, End::Src)
    }

    fn degrees(&self, nodes: &Ids, end: End) -> Result<Vec<usize>> {
        let nodes = self.checked_nodes(nodes, end)?;
        let rows = Incidence::of(self, end)?;
        let mut degrees = try_filled(nodes.len(), 0)?;
        fill_pieces(&mut degrees, |start, degrees| {
            degrees
                .iter_mut()
                .zip(&nodes[start..])
                .for_each(|(degree, &node)| *degree = rows.degree(node));
        });
        Ok(degrees)
    }

    /// The ids of the edges that point to the nodes: node by node as listed, and ascending for each node.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, [0, 1, 2], [1, 0, 1])?;
    /// assert_eq!(graph.in_edges([1, 0])?, [0, 2, 1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn in_edges(&self, nodes: impl IntoIds) -> Result<Ids> {
        self.incident_edges(&nodes.into_ids()?, End::Dst)
    }

    /// The ids of the edges that start at the nodes: node by node as listed, and ascending for each node.
    pub fn out_edges(&self, nodes: impl IntoIds) -> Result<Ids> {
        self.incident_edges(&nodes.into_ids()?, End::Src)
    }

    fn incident_edges(&self, nodes: &Ids, end: End) -> Result<Ids> {
        let nodes = self.checked_nodes(nodes, end)?;
        let rows = Incidence::of(self, end)?;
        let mut edges = try_with_capacity(nodes.iter().map(|&node| rows.degree(node)).sum())?;
        for &node in &*nodes {
            edges.extend(rows.entries(node).map(|(_, edge)| edge));
        }
        Ok(Ids::below(self.num_edges(), edges))
    }

    /// The nodes that have an edge to `node`, each once, ascending.
    pub fn predecessors(&self, node: usize) -> Result<Ids> {
        self.neighbours(node, End::Dst)
    }

    /// The nodes that `node` has an edge to, each once, ascending.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, 0, [2, 1, 2])?;
    /// assert_eq!(graph.successors(0)?, [1, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn successors(&self, node: usize) -> Result<Ids> {
        self.neighbours(node, End::Src)
    }

    fn neighbours(&self, node: usize, end: End) -> Result<Ids> {
        let node = self.checked_nodes(&node.into(), end)?[0];
        let mut neighbours: Vec<u32> = Incidence::of(self, end)?
            .entries(node)
            .map(|(other, _)| other)
            .collect();
        neighbours.sort_unstable();
        neighbours.dedup();
        Ok(Ids::below(self.nodes().count(end.other()), neighbours))
    }
}

/// Writes each node's number of edges at `end`. With `missing_loops`, a node without a self-loop counts one more;
/// the graph must then have one set of nodes.
pub fn count_degrees(
    index: &GraphIndex,
    end: End,
    missing_loops: bool,
    degrees: &mut [u32],
) -> Result<()> {
    let sorted = adjacency(index, end)?;
    fill_pieces(degrees, |start, degrees| {
        let rows = sorted.offsets()[start..].windows(2);
        degrees
            .iter_mut()
            .zip(rows)
            .for_each(|(degree, row)| *degree = (row[1] - row[0]) as u32);
    });
    if missing_loops {
        index
            .nodes_without_loop()?
            .iter()
            .for_each(|&node| degrees[node as usize] += 1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{NODES, config, edges_where, graphs, node_lists, pairs};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn queries_agree_with_the_edge_list(graph in graphs(), nodes in node_lists()) {
            let incoming = nodes.iter().map(|&node| edges_where(&graph, |_, dst| dst == node));
            let outgoing = nodes.iter().map(|&node| edges_where(&graph, |src, _| src == node));
            prop_assert!(incoming.clone().map(|edges| edges.len()).eq(graph.in_degrees(&nodes)?));
            prop_assert!(outgoing.clone().map(|edges| edges.len()).eq(graph.out_degrees(&nodes)?));
            prop_assert!(incoming.flatten().eq(graph.in_edges(&nodes)?));
            prop_assert!(outgoing.flatten().eq(graph.out_edges(&nodes)?));
            let all = pairs(&graph);
            let mut filled = [0; NODES];
            count_degrees(&graph, End::Dst, true, &mut filled)?;
            for (node, degree) in graph.in_degrees(0..NODES)?.into_iter().enumerate() {
                prop_assert_eq!(filled[node] as usize, degree + usize::from(!all.contains(&(node, node))));
                prop_assert!((0..NODES).filter(|&u| all.contains(&(u, node))).eq(graph.predecessors(node)?));
                prop_assert!((0..NODES).filter(|&v| all.contains(&(node, v))).eq(graph.successors(node)?));
            }
        }

        #[test]
        fn edges_are_listed_sorted_with_ties_by_id(graph in graphs()) {
            let all = pairs(&graph);
            let mut order = Vec::from_iter(0..graph.num_edges());
            order.sort_by_key(|&id| (all[id], id));
            prop_assert_eq!(&graph.edges_by_src()?.to_vec()?, &order);
            order.sort_by_key(|&id| (all[id].1, all[id].0, id));
            prop_assert_eq!(&graph.edges_by_dst()?.to_vec()?, &order);
            let (src, dst) = graph.edge_ends(&order)?;
            prop_assert!(src.iter().zip(dst).eq(order.iter().map(|&id| all[id])));
        }
    }

    #[test]
    fn a_query_names_the_id_and_the_bound_of_its_own_side() {
        let graph = GraphIndex::bipartite(2, 5, [1], [4]).unwrap();
        assert_eq!(graph.predecessors(4).unwrap(), [1]);
        let error = graph.successors(4).unwrap_err();
        assert_eq!(
            error.to_string(),
            "source node 4 is out of range: the count is 2"
        );
        assert_eq!(
            graph.edge_ends(1).unwrap_err().to_string(),
            "edge 1 is out of range: the count is 1"
        );
    }
}
