//! Orders in which to visit a graph.

use sinew_storage::Result;
use sinew_storage::internal::{bail, try_filled, try_with_capacity};

use crate::ids::{Ids, IntoIds};
use crate::incidence::Incidence;
use crate::index::{End, GraphIndex};
use crate::numbering::Numbering;

/// A visited node and the edge that led to it, which a node where the search starts does not have.
type Visit = (u32, Option<u32>);

/// Traversals. They return frontiers: lists of ids that can be handled together, one list after the other.
///
/// They follow edges from source to destination, lowest id first; to go the other way, traverse the
/// [`reversed`](Self::reversed) graph, which has the same ids. Each costs the nodes and edges that it reaches, and
/// fails on a bipartite graph.
impl GraphIndex {
    /// The nodes at distance 0, 1, 2 and so on from the nearest of `sources`.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let tree = GraphIndex::from_edges(4, [0, 0, 1], [1, 2, 3])?;
    /// let frontiers = tree.bfs_nodes(0)?;
    /// assert!(frontiers[0] == [0] && frontiers[1] == [1, 2] && frontiers[2] == [3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn bfs_nodes(&self, sources: impl IntoIds) -> Result<Vec<Ids>> {
        Ok(self.node_frontiers(self.breadth_first(&sources.into_ids()?)?))
    }

    /// The edges by which [`bfs_nodes`](Self::bfs_nodes) first reaches the nodes at distance 1, 2 and so on.
    pub fn bfs_edges(&self, sources: impl IntoIds) -> Result<Vec<Ids>> {
        Ok(self.edge_frontiers(self.breadth_first(&sources.into_ids()?)?))
    }

    /// Depth-first preorder. There is one search for each source, and frontier `i` holds the `i`-th node of
    /// each. A node belongs to the first search that reaches it, and a source to its own.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let tree = GraphIndex::from_edges(4, [0, 0, 1], [1, 2, 3])?;
    /// assert!(tree.dfs_nodes(0)?.into_iter().flatten().eq([0, 1, 3, 2]));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn dfs_nodes(&self, sources: impl IntoIds) -> Result<Vec<Ids>> {
        Ok(self.node_frontiers(self.depth_first(&sources.into_ids()?)?))
    }

    /// The edges by which [`dfs_nodes`](Self::dfs_nodes) reaches its frontiers after the first.
    pub fn dfs_edges(&self, sources: impl IntoIds) -> Result<Vec<Ids>> {
        Ok(self.edge_frontiers(self.depth_first(&sources.into_ids()?)?))
    }

    /// All nodes, each in the first frontier that comes after all its predecessors.
    ///
    /// # Errors
    /// If the graph has a cycle; the error names a node on it.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(4, [0, 1, 3], [1, 2, 2])?;
    /// let frontiers = graph.topological_nodes()?;
    /// assert!(frontiers[0] == [0, 3] && frontiers[1] == [1] && frontiers[2] == [2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn topological_nodes(&self) -> Result<Vec<Ids>> {
        let count = self.ordinary_count("a traversal")?;
        let outgoing = Incidence::of(self, End::Src)?;
        let mut unvisited_inputs = try_filled(count, 0u32)?;
        self.edges().for_each(|(_, dst)| unvisited_inputs[dst] += 1);
        let mut frontier: Vec<u32> = (0..count as u32)
            .filter(|&node| unvisited_inputs[node as usize] == 0)
            .collect();
        let mut frontiers = Vec::new();
        while !frontier.is_empty() {
            let mut next = Vec::new();
            for (dst, _) in frontier.iter().flat_map(|&node| outgoing.entries(node)) {
                unvisited_inputs[dst as usize] -= 1;
                if unvisited_inputs[dst as usize] == 0 {
                    next.push(dst);
                }
            }
            frontiers.push(Ids::below(count, std::mem::replace(&mut frontier, next)));
        }
        if let Some(stuck) = unvisited_inputs.iter().position(|&edges| edges > 0) {
            let node = self.node_on_cycle(stuck, &unvisited_inputs)?;
            bail!(
                Input,
                "the graph has no topological order: node {node} is on a cycle"
            );
        }
        Ok(frontiers)
    }

    /// All edges: those into each frontier of [`topological_nodes`](Self::topological_nodes) after the first.
    pub fn topological_edges(&self) -> Result<Vec<Ids>> {
        self.topological_nodes()?
            .iter()
            .skip(1)
            .map(|nodes| self.in_edges(nodes))
            .collect()
    }

    /// The number of each node's component, with edges taken in both directions. Components are numbered
    /// from 0, in the order of their lowest nodes.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(5, [3, 2], [0, 4])?;
    /// assert_eq!(graph.connected_components()?, [0, 1, 2, 0, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn connected_components(&self) -> Result<Ids> {
        let count = self.ordinary_count("finding components")?;
        let mut parents = try_with_capacity(count)?;
        parents.extend(0..count as u32);
        for (src, dst) in self.edges() {
            let a = find_root(&mut parents, src);
            let b = find_root(&mut parents, dst);
            parents[a.max(b)] = a.min(b) as u32;
        }
        // In this union-find forest a parent has a lower id than its child, so its entry already holds the component.
        let mut components = 0;
        for node in 0..count {
            let parent = parents[node] as usize;
            parents[node] = if parent == node {
                components
            } else {
                parents[parent]
            };
            components += u32::from(parent == node);
        }
        Ok(Ids::below(components as usize, parents))
    }

    /// Every node that the sort did not reach has such a predecessor too, so going back long enough ends on a cycle.
    fn node_on_cycle(&self, stuck: usize, unvisited_inputs: &[u32]) -> Result<usize> {
        let mut predecessor = try_filled(unvisited_inputs.len(), 0)?;
        self.edges()
            .filter(|&(src, _)| unvisited_inputs[src] > 0)
            .for_each(|(src, dst)| predecessor[dst] = src);
        Ok((0..unvisited_inputs.len()).fold(stuck, |node, _| predecessor[node]))
    }

    fn start_search(&self, sources: &Ids) -> Result<(Numbering, Vec<Visit>)> {
        let seen = Numbering::new(
            self.ordinary_count("a traversal")?,
            &self.checked_nodes(sources, End::Src)?,
        )?;
        let starts = seen.old_ids().iter().map(|&node| (node, None)).collect();
        Ok((seen, starts))
    }

    fn breadth_first(&self, sources: &Ids) -> Result<Vec<Vec<Visit>>> {
        let (mut seen, mut level) = self.start_search(sources)?;
        let outgoing = Incidence::of(self, End::Src)?;
        let mut levels = Vec::new();
        while !level.is_empty() {
            let edges = level.iter().flat_map(|&(node, _)| outgoing.entries(node));
            let next = edges
                .filter(|&(dst, _)| seen.insert(dst))
                .map(|(dst, edge)| (dst, Some(edge)))
                .collect();
            levels.push(std::mem::replace(&mut level, next));
        }
        Ok(levels)
    }

    fn depth_first(&self, sources: &Ids) -> Result<Vec<Vec<Visit>>> {
        let (mut seen, starts) = self.start_search(sources)?;
        let outgoing = Incidence::of(self, End::Src)?;
        let mut steps = Vec::<Vec<Visit>>::new();
        for start in starts {
            let mut next = Some(start);
            let mut path = Vec::new();
            let mut step = 0;
            loop {
                if let Some(visit) = next {
                    steps.resize_with(steps.len().max(step + 1), Vec::new);
                    steps[step].push(visit);
                    step += 1;
                    path.push(outgoing.entries(visit.0));
                } else {
                    path.pop();
                }
                let Some(edges) = path.last_mut() else { break };
                next = edges
                    .find(|&(dst, _)| seen.insert(dst))
                    .map(|(dst, edge)| (dst, Some(edge)));
            }
        }
        Ok(steps)
    }

    fn node_frontiers(&self, steps: Vec<Vec<Visit>>) -> Vec<Ids> {
        let nodes = |step: Vec<Visit>| step.iter().map(|&(node, _)| node).collect();
        steps
            .into_iter()
            .map(|step| Ids::below(self.num_nodes(), nodes(step)))
            .collect()
    }

    fn edge_frontiers(&self, steps: Vec<Vec<Visit>>) -> Vec<Ids> {
        let edges = |step: Vec<Visit>| step.iter().filter_map(|&(_, edge)| edge).collect();
        steps
            .into_iter()
            .skip(1)
            .map(|step| Ids::below(self.num_edges(), edges(step)))
            .collect()
    }
}

/// The root of `node` in a union-find forest, with path halving.
fn find_root(parents: &mut [u32], mut node: usize) -> usize {
    while parents[node] as usize != node {
        parents[node] = parents[parents[node] as usize];
        node = parents[node] as usize;
    }
    node
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{NODES, config, edges_where, from_pairs, graphs, node_lists};

    fn lists(frontiers: Result<Vec<Ids>>) -> Vec<Vec<usize>> {
        frontiers.unwrap().iter().map(Vec::from_iter).collect()
    }

    /// The frontier that holds each node.
    fn depths(frontiers: &[Ids]) -> Vec<Option<usize>> {
        (0..NODES)
            .map(|node| {
                frontiers
                    .iter()
                    .position(|ids| ids.iter().any(|id| id == node))
            })
            .collect()
    }

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn breadth_first_frontiers_are_the_distances(graph in graphs(), sources in node_lists()) {
            let mut distances: Vec<_> = (0..NODES).map(|node| sources.contains(&node).then_some(0)).collect();
            for distance in 0..NODES {
                for (src, dst) in graph.edges() {
                    distances[dst] = distances[dst].or((distances[src] == Some(distance)).then_some(distance + 1));
                }
            }
            let nodes = graph.bfs_nodes(&sources)?;
            let edges = graph.bfs_edges(&sources)?;
            prop_assert_eq!(nodes.iter().map(Ids::len).sum::<usize>(), distances.iter().flatten().count());
            prop_assert_eq!(depths(&nodes), distances);
            prop_assert!(edges.iter().map(|edges| graph.edge_ends(edges).unwrap().1).eq(nodes.into_iter().skip(1)));
        }

        #[test]
        fn topological_frontiers_come_right_after_their_predecessors(graph in graphs()) {
            let graph = graph.without_edges(edges_where(&graph, |src, dst| src * 3 % NODES >= dst * 3 % NODES))?;
            let depths = depths(&graph.index().topological_nodes()?);
            let graph = graph.index();
            for node in 0..NODES {
                let after = graph.predecessors(node)?.iter().map(|src| depths[src].unwrap() + 1).max();
                prop_assert_eq!(depths[node], after.or(Some(0)));
            }
            prop_assert_eq!(lists(graph.topological_edges()).concat().len(), graph.num_edges());
        }

        #[test]
        fn components_are_what_a_search_in_both_directions_reaches(graph in graphs()) {
            let graph = graph.without_edges(graph.num_edges() / 4..graph.num_edges())?.into_index();
            let components = graph.connected_components()?.to_vec()?;
            let both_ways = graph.with_reverse_edges()?;
            for node in 0..NODES {
                let reached = depths(&both_ways.index().bfs_nodes(node)?);
                prop_assert!((0..NODES).all(|other| reached[other].is_some() == (components[other] == components[node])));
            }
        }
    }

    #[test]
    fn depth_first_searches_run_side_by_side() {
        let graph = from_pairs(
            7,
            &[
                (0, 1),
                (0, 3),
                (1, 2),
                (2, 0),
                (2, 3),
                (5, 6),
                (6, 3),
                (0, 4),
            ],
        );
        assert_eq!(
            lists(graph.dfs_nodes([0, 5])),
            [vec![0, 5], vec![1, 6], vec![2], vec![3], vec![4]]
        );
        assert_eq!(
            lists(graph.dfs_edges([0, 5])),
            [vec![0, 5], vec![2], vec![4], vec![7]]
        );
        assert!(graph.dfs_nodes([]).unwrap().is_empty());
    }

    #[test]
    fn a_cycle_is_an_error_that_names_a_node_on_it() {
        // Nodes 0 and 1 wait for the loop at node 3 without being on it.
        let error = from_pairs(4, &[(1, 0), (3, 1), (3, 3), (2, 3)])
            .topological_nodes()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "the graph has no topological order: node 3 is on a cycle"
        );
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let chain = GraphIndex::from_edges(200_000, 0..199_999, 1..200_000).unwrap();
        assert_eq!(
            chain.dfs_nodes(0).unwrap(),
            chain.topological_nodes().unwrap()
        );
    }
}
