//! The orders in which a pass visits edges, and where each kind of operand keeps its row for an edge.

use std::sync::{Arc, Mutex, PoisonError};

use sinew_index::GraphIndex;
use sinew_index::internal::{Adjacency, CacheKey, End, adjacency, cached, ends};
use sinew_ops::gather::gather_rows;
use sinew_ops::rows::Source;
use sinew_ops::segments::{self, Piece, Segments};
use sinew_storage::Result;
use sinew_storage::internal::{Array, Pooled, WeakArray};

/// Edges sorted by one end, and cut into pieces of work.
#[derive(Clone)]
pub(super) struct Sorted {
    by: End,
    adjacency: Arc<Adjacency>,
    pieces: Arc<[Piece]>,
}

/// The cache key of the edges sorted by this end.
#[derive(PartialEq, Eq)]
struct SortedBy(End);

impl CacheKey for SortedBy {
    type Value = Sorted;

    /// The index keeps the adjacency in any case.
    fn bytes(sorted: &Sorted) -> usize {
        size_of_val(&*sorted.pieces)
    }
}

impl Sorted {
    pub(super) fn of(index: &GraphIndex, by: End) -> Result<Self> {
        cached(index, SortedBy(by), || {
            let adjacency = adjacency(index, by)?;
            Ok(Self {
                by,
                pieces: segments::cut(adjacency.offsets()).into(),
                adjacency,
            })
        })
    }

    pub(super) fn segments(&self) -> Segments<'_> {
        Segments {
            offsets: self.adjacency.offsets(),
            pieces: &self.pieces,
        }
    }
}

/// For each position in a pass, the row of an operand.
pub(super) enum RowMap {
    Same,
    Ends(GraphIndex, End),
    Neighbours(Arc<Adjacency>),
    Edges(Arc<Adjacency>),
    /// The node whose edges are being visited. It ascends, so its rows need no prefetching.
    Owners(Arc<Pooled<u32>>),
    Table(Arc<Pooled<u32>>),
}

impl RowMap {
    pub(super) fn rows(&self) -> Option<&[u32]> {
        match self {
            Self::Same => None,
            Self::Ends(index, end) => Some(ends(index, *end)),
            Self::Neighbours(adjacency) => Some(adjacency.neighbours()),
            Self::Edges(adjacency) => Some(adjacency.edges()),
            Self::Owners(rows) | Self::Table(rows) => Some(rows),
        }
    }

    pub(super) fn source<'a>(&'a self, array: &'a Array) -> Source<'a> {
        Source {
            array,
            rows: self.rows(),
            is_scattered: !matches!(self, Self::Same | Self::Owners(_)),
        }
    }
}

/// How a pass visits the edges of a graph: sorted by one end, or else by id.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub(super) index: &'a GraphIndex,
    pub(super) sorted: Option<&'a Sorted>,
}

/// Fewer weights than this stay in the cache, and can be read in any order.
const MIN_WEIGHTS_TO_SORT: usize = 1 << 16;
const MAX_SORTED_WEIGHTS: usize = 4;

type SortedWeights = Arc<Mutex<Vec<(WeakArray, Array)>>>;

/// The cache key of the copies of edge weights in the order of this end.
#[derive(PartialEq, Eq)]
struct WeightsSortedBy(End);

impl CacheKey for WeightsSortedBy {
    type Value = SortedWeights;

    fn bytes(copies: &SortedWeights) -> usize {
        let copies = copies.lock().unwrap_or_else(PoisonError::into_inner);
        copies
            .iter()
            .map(|(_, copy)| copy.len() * copy.dtype().size())
            .sum()
    }
}

/// The cache key of a table with one row number for each edge.
#[derive(PartialEq, Eq)]
enum RowTable {
    Owners(End),
    Positions {
        stored_by: End,
        visited_by: Option<End>,
    },
}

impl CacheKey for RowTable {
    type Value = Arc<Pooled<u32>>;

    fn bytes(rows: &Self::Value) -> usize {
        rows.len() * size_of::<u32>()
    }
}

impl Order<'_> {
    /// The end that the edges are sorted by, unless that leaves them in the order of their ids.
    pub(super) fn by(self) -> Option<End> {
        self.sorted
            .filter(|sorted| !sorted.adjacency.in_id_order())
            .map(|sorted| sorted.by)
    }

    /// Into rows by edge id.
    pub(super) fn ids(self) -> RowMap {
        match self.sorted {
            Some(Sorted { adjacency, .. }) if !adjacency.in_id_order() => {
                RowMap::Edges(adjacency.clone())
            }
            _ => RowMap::Same,
        }
    }

    /// Into the rows of the nodes at `end`.
    pub(super) fn nodes(self, end: End) -> Result<RowMap> {
        Ok(match self.sorted {
            None => RowMap::Ends(self.index.clone(), end),
            Some(sorted) if sorted.by != end => RowMap::Neighbours(sorted.adjacency.clone()),
            Some(sorted) => RowMap::Owners(cached(self.index, RowTable::Owners(end), || {
                segments::owners(sorted.segments()).map(Arc::new)
            })?),
        })
    }

    /// Into rows that another pass stored in its order.
    pub(super) fn stored(self, by: Option<End>) -> Result<RowMap> {
        let Some(by) = by else { return Ok(self.ids()) };
        if Some(by) == self.by() {
            return Ok(RowMap::Same);
        }
        let key = RowTable::Positions {
            stored_by: by,
            visited_by: self.by(),
        };
        let positions = || {
            segments::positions(adjacency(self.index, by)?.edges(), self.ids().rows()).map(Arc::new)
        };
        cached(self.index, key, positions).map(RowMap::Table)
    }

    /// One weight per edge, by id, in this order. The copy is kept for as long as the weights live, since
    /// they are often constant, and fetching them by id can cost more than the sum that they weigh.
    pub(super) fn weights(self, weights: Array) -> Result<(Array, RowMap)> {
        let (map, Some(by)) = (self.ids(), self.by()) else {
            return Ok((weights, RowMap::Same));
        };
        if weights.width() != 1 || weights.len() < MIN_WEIGHTS_TO_SORT {
            return Ok((weights, map));
        }
        let cache = cached(self.index, WeightsSortedBy(by), || {
            Ok(SortedWeights::default())
        })?;
        let entries = || cache.lock().unwrap_or_else(PoisonError::into_inner);
        entries().retain(|(key, _)| key.is_alive());
        if let Some((_, sorted)) = entries().iter().find(|(key, _)| key.is(&weights)) {
            return Ok((sorted.clone(), RowMap::Same));
        }
        let sorted = gather_rows(map.source(&weights))?;
        let mut entries = entries();
        entries.insert(0, (weights.downgrade(), sorted.clone()));
        entries.truncate(MAX_SORTED_WEIGHTS);
        Ok((sorted, RowMap::Same))
    }
}
