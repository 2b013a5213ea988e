//! The edges between given pairs of nodes.

use foldhash::HashMap;
use sinew_storage::Result;
use sinew_storage::internal::{error, try_filled, try_with_capacity};

use crate::ids::{Ids, IntoIds};
use crate::incidence::Incidence;
use crate::index::{End, GraphIndex};

/// How many entries of a row are scanned in the time of one look-up in a hash table.
const SCANS_PER_LOOKUP: usize = 16;

/// Finds a pair's edges in the shorter of its two rows, so that a hub costs nothing at one end.
pub(crate) struct PairFinder<'a> {
    outgoing: Incidence<'a>,
    incoming: Incidence<'a>,
}

impl<'a> PairFinder<'a> {
    pub(crate) fn new(index: &'a GraphIndex) -> Result<Self> {
        Ok(Self {
            outgoing: Incidence::of(index, End::Src)?,
            incoming: Incidence::of(index, End::Dst)?,
        })
    }

    fn cost(&self, (src, dst): (u32, u32)) -> usize {
        self.outgoing.degree(src).min(self.incoming.degree(dst))
    }

    fn edges(&self, (src, dst): (u32, u32)) -> impl Iterator<Item = u32> {
        let (row, wanted) = if self.outgoing.degree(src) <= self.incoming.degree(dst) {
            (self.outgoing.entries(src), dst)
        } else {
            (self.incoming.entries(dst), src)
        };
        row.filter(move |&(other, _)| other == wanted)
            .map(|(_, edge)| edge)
    }

    pub(crate) fn is_edge(&self, pair: (u32, u32)) -> bool {
        self.edges(pair).any(|_| true)
    }
}

/// What [`GraphIndex::match_pairs`] found.
pub(crate) struct Matches {
    /// Pairs of the position where a pair is first listed and an edge between its nodes, sorted.
    pub(crate) edges: Vec<(usize, u32)>,
    /// For each pair, whether it has an edge.
    found: Vec<bool>,
}

impl GraphIndex {
    /// Whether an edge runs from `src` to `dst`. Costs the smaller of their degrees.
    pub fn has_edge(&self, src: usize, dst: usize) -> Result<bool> {
        self.nodes().check_pairs(&src.into(), &dst.into())?;
        Ok(PairFinder::new(self)?.is_edge((src as u32, dst as u32)))
    }

    /// For each `i`, whether an edge runs from `src[i]` to `dst[i]`. A list of one id repeats against the other.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, 0, 1)?;
    /// assert_eq!(graph.has_edges(0, 0..3)?, [false, true, false]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn has_edges(&self, src: impl IntoIds, dst: impl IntoIds) -> Result<Vec<bool>> {
        Ok(self
            .match_pairs(&self.checked_pairs(&src.into_ids()?, &dst.into_ids()?)?)?
            .found)
    }

    /// The ids of the edges from `src[i]` to `dst[i]`: pair by pair, and ascending for a pair with parallel
    /// edges. Each edge comes once, so a repeated pair adds nothing. A list of one id repeats against the other.
    ///
    /// A pair costs the smaller of its two degrees, and a call never much more than a pass over all edges.
    ///
    /// # Errors
    /// If a pair is no edge.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// let graph = GraphIndex::from_edges(3, 0, [1, 2, 1])?;
    /// assert_eq!(graph.edge_ids(0, [2, 1])?, [1, 0, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn edge_ids(&self, src: impl IntoIds, dst: impl IntoIds) -> Result<Ids> {
        self.edges_of_pairs(&self.checked_pairs(&src.into_ids()?, &dst.into_ids()?)?)
    }

    fn edges_of_pairs(&self, pairs: &[(u32, u32)]) -> Result<Ids> {
        let matches = self.match_pairs(pairs)?;
        match pairs.iter().zip(matches.found).find(|(_, found)| !found) {
            Some(((src, dst), _)) => Err(error!(
                NotFound,
                "there is no edge from node {src} to node {dst}"
            )),
            None => Ok(Ids::below(
                self.num_edges(),
                matches.edges.iter().map(|&(_, edge)| edge).collect(),
            )),
        }
    }

    pub(crate) fn checked_pairs(&self, src: &Ids, dst: &Ids) -> Result<Vec<(u32, u32)>> {
        let count = self.nodes().check_pairs(src, dst)?;
        let mut pairs = try_with_capacity(count)?;
        let repeating = src.iter().cycle().zip(dst.iter().cycle());
        pairs.extend(
            repeating
                .take(count)
                .map(|(src, dst)| (src as u32, dst as u32)),
        );
        Ok(pairs)
    }

    pub(crate) fn match_pairs(&self, pairs: &[(u32, u32)]) -> Result<Matches> {
        let finder = PairFinder::new(self)?;
        let mut positions = HashMap::default();
        positions.try_reserve(pairs.len()).map_err(|_| {
            error!(
                OutOfMemory,
                "cannot allocate a table of {} pairs",
                pairs.len()
            )
        })?;
        let first_positions: Vec<usize> = pairs
            .iter()
            .enumerate()
            .map(|(at, &pair)| *positions.entry(pair).or_insert(at))
            .collect();
        let distinct = || {
            pairs
                .iter()
                .copied()
                .enumerate()
                .filter(|&(at, _)| first_positions[at] == at)
        };

        let mut edges = Vec::new();
        // Pairs of hubs make the scans long. One pass that looks up every edge of the graph is then cheaper.
        let scanned: usize = distinct().map(|(_, pair)| finder.cost(pair)).sum();
        if scanned / SCANS_PER_LOOKUP <= self.num_edges() {
            distinct()
                .for_each(|(at, pair)| finder.edges(pair).for_each(|edge| edges.push((at, edge))));
        } else {
            for (edge, (src, dst)) in self.edges().enumerate() {
                edges.extend(
                    positions
                        .get(&(src as u32, dst as u32))
                        .map(|&at| (at, edge as u32)),
                );
            }
            edges.sort_unstable();
        }

        let mut found = try_filled(pairs.len(), false)?;
        edges.iter().for_each(|&(at, _)| found[at] = true);
        first_positions
            .iter()
            .enumerate()
            .for_each(|(at, &first)| found[at] = found[first]);
        Ok(Matches { edges, found })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::{
        NODES, config, distinct, edges_where, from_pairs, graphs, node_lists, pairs,
    };

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn a_pair_gives_each_of_its_parallel_edges_once(graph in graphs(), src in 0..NODES, dst in node_lists()) {
            let found: Vec<bool> = dst.iter().map(|&dst| pairs(&graph).contains(&(src, dst))).collect();
            prop_assert_eq!(&graph.has_edges(src, &dst)?, &found);
            prop_assert!(dst.iter().zip(&found).all(|(&dst, &found)| graph.has_edge(src, dst).unwrap() == found));
            let expected = distinct(&dst).into_iter().flat_map(|dst| edges_where(&graph, |u, v| (u, v) == (src, dst)));
            let ids = graph.edge_ids(src, &dst).ok().map(Vec::from_iter);
            prop_assert_eq!(ids, found.iter().all(|&found| found).then(|| expected.collect()));
        }
    }

    #[test]
    fn a_pair_that_is_no_edge_is_named() {
        let error = from_pairs(3, &[(0, 1)])
            .edge_ids([0, 1], [1, 0])
            .unwrap_err();
        assert_eq!(error.to_string(), "there is no edge from node 1 to node 0");
    }

    #[test]
    fn many_pairs_of_a_dense_graph_are_found_in_one_pass() {
        let all: Vec<_> = (0..2 * 1600).map(|id| (id % 40, id / 40 % 40)).collect();
        let graph = from_pairs(40, &all);
        let (src, dst) = graph
            .edge_ends(Vec::from_iter((0..1600usize).rev()))
            .unwrap();
        assert!(
            graph
                .edge_ids(src, dst)
                .unwrap()
                .iter()
                .eq((0..1600).rev().flat_map(|id| [id, id + 1600]))
        );
    }
}
