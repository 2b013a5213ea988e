//! The edges at each node of a graph that may still be growing.
//!
//! Edges added after a sort wait in a hash table beside it, so a query sees them without a new sort. Once
//! the table is large, both are dropped and the next query sorts again.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use sinew_storage::Result;

use crate::adjacency::Adjacency;
use crate::cache::lock;
use crate::index::{End, GraphIndex, ends};

/// The table may hold a quarter as many edges as the sorted part has edges and nodes. A sort then follows a
/// proportional number of additions, which keeps each of them amortised O(1).
const SORTED_PER_RECENT: usize = 4;

#[derive(Clone)]
struct SortedEdges {
    sorted: Arc<Adjacency>,
    /// For each node, the ids of its edges that were added after the sort.
    recent: Option<Arc<HashMap<u32, Vec<u32>>>>,
}

#[derive(Default)]
pub(crate) struct AdjacencyCell(Mutex<Option<SortedEdges>>);

impl AdjacencyCell {
    /// Records that the edges from id `first` on have these `nodes` at this end.
    pub(crate) fn note_edges(&mut self, first: usize, nodes: &[u32]) {
        let cell = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(rows) = cell else { return };
        let sorted_edges = rows.sorted.edges().len();
        let recent_edges = first + nodes.len() - sorted_edges;
        if recent_edges > (sorted_edges + rows.sorted.offsets().len()) / SORTED_PER_RECENT {
            *cell = None;
            return;
        }
        let recent = Arc::make_mut(rows.recent.get_or_insert_default());
        for (&node, edge) in nodes.iter().zip(first..) {
            recent.entry(node).or_default().push(edge as u32);
        }
    }

    /// The sorted edges, if no edge or node has been added since. There are `count` nodes now.
    fn complete(rows: &Option<SortedEdges>, count: usize) -> Option<Arc<Adjacency>> {
        let rows = rows.as_ref()?;
        (rows.recent.is_none() && rows.sorted.offsets().len() == count + 1)
            .then(|| rows.sorted.clone())
    }
}

impl Clone for AdjacencyCell {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

/// The edges of every node at one end, for a caller that reads only some nodes.
pub(crate) struct Incidence<'a> {
    edges: SortedEdges,
    other_ends: &'a [u32],
}

impl<'a> Incidence<'a> {
    pub(crate) fn of(index: &'a GraphIndex, by: End) -> Result<Self> {
        let edges = lock(&index.0.sorted[by as usize].0).clone();
        let edges = match edges {
            Some(edges) => edges,
            None => SortedEdges {
                sorted: adjacency(index, by)?,
                recent: None,
            },
        };
        Ok(Self {
            edges,
            other_ends: ends(index, by.other()),
        })
    }

    /// A node's positions among the sorted edges, and the ids of its recent ones.
    #[inline]
    fn parts(&self, node: u32) -> (Range<usize>, &[u32]) {
        let sorted = match self.edges.sorted.offsets().get(node as usize..) {
            Some(&[start, end, ..]) => start..end,
            _ => 0..0,
        };
        let recent = self
            .edges
            .recent
            .as_ref()
            .and_then(|recent| recent.get(&node));
        (sorted, recent.map_or(&[], Vec::as_slice))
    }

    #[inline]
    pub(crate) fn degree(&self, node: u32) -> usize {
        let (sorted, recent) = self.parts(node);
        sorted.len() + recent.len()
    }

    /// The other end and the id of each of a node's edges, by ascending id.
    #[inline]
    pub(crate) fn entries(&self, node: u32) -> impl Iterator<Item = (u32, u32)> {
        let (row, recent) = self.parts(node);
        let sorted = &self.edges.sorted;
        let neighbours = sorted.neighbours()[row.clone()].iter().copied();
        let recent = recent
            .iter()
            .map(|&edge| (self.other_ends[edge as usize], edge));
        neighbours
            .zip(sorted.edges()[row].iter().copied())
            .chain(recent)
    }
}

/// All edges sorted by one end. It is built on first use, outside any lock, and kept.
pub fn adjacency(index: &GraphIndex, by: End) -> Result<Arc<Adjacency>> {
    let cell = &index.0.sorted[by as usize].0;
    let count = index.nodes().count(by);
    if let Some(sorted) = AdjacencyCell::complete(&lock(cell), count) {
        return Ok(sorted);
    }
    let sorted = Arc::new(Adjacency::sort(
        count,
        ends(index, by),
        ends(index, by.other()),
    )?);
    let mut rows = lock(cell);
    Ok(AdjacencyCell::complete(&rows, count).unwrap_or_else(|| {
        *rows = Some(SortedEdges {
            sorted: sorted.clone(),
            recent: None,
        });
        sorted
    }))
}

impl GraphIndex {
    /// Sorts the edges by source and by destination now, rather than in the first call that needs it.
    ///
    /// Costs O(nodes + edges), on all threads.
    pub fn prepare(&self) -> Result<()> {
        End::BOTH
            .into_iter()
            .try_for_each(|end| adjacency(self, end).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternating_small_additions_and_queries_do_not_sort_the_graph_each_time() {
        let mut graph = GraphIndex::from_edges(1, [], []).unwrap();
        let mut sorts = 0;
        let mut latest = adjacency(&graph, End::Dst).unwrap();
        for node in 1..20_000 {
            graph.add_nodes(1).unwrap();
            graph.add_edges(node - 1, node).unwrap();
            assert_eq!(graph.in_edges(node).unwrap(), [node - 1]);
            let sorted = Incidence::of(&graph, End::Dst).unwrap().edges.sorted;
            sorts += usize::from(!Arc::ptr_eq(&sorted, &latest));
            latest = sorted;
        }
        assert!(sorts < 30, "{sorts} sorts");
    }

    #[test]
    fn the_complete_form_holds_what_was_added_since_the_last_sort() {
        let mut graph = GraphIndex::from_edges(50, 0..50, 0..50).unwrap();
        graph.prepare().unwrap();
        graph.add_nodes(1).unwrap();
        assert_eq!(adjacency(&graph, End::Dst).unwrap().offsets().len(), 52);
        graph.add_edges(50, 0).unwrap();
        assert_eq!(
            adjacency(&graph, End::Dst).unwrap().neighbours()[..3],
            [0, 50, 1]
        );
    }
}
