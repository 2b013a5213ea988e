//! The orders in which a pass visits edges, and where each kind of operand keeps its row for an edge.

use std::sync::{Arc, Mutex, PoisonError};

use sinew_index::GraphIndex;
use sinew_index::internal::{Adjacency, CacheKey, End, adjacency, cached, ends};
use sinew_kernel::segments::{self, Piece, Segments};
use sinew_kernel::{Device, Placement, Primitive};
use sinew_storage::internal::{Array, Pooled, WeakArray, for_each};
use sinew_storage::{DType, Result};

use crate::backend::{self, backend_of};

/// Fewer weights than this stay in the cache, and can be read in any order.
const MIN_WEIGHTS_TO_SORT: usize = 1 << 16;
const MAX_SORTED_WEIGHTS: usize = 4;

/// Edges sorted by one end, and cut into pieces of work.
#[derive(Clone)]
struct Sorted {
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

/// What a map leads to from a position in a pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MapKind {
    /// The edge's id.
    Ids,
    /// The node at this end.
    Nodes(End),
    /// The edge's row among those that a pass stored in the order of this end.
    StoredBy(End),
}

/// The cache key of a map that the index does not hold as it is.
#[derive(PartialEq, Eq)]
struct HostMap {
    visited_by: Option<End>,
    kind: MapKind,
}

impl CacheKey for HostMap {
    type Value = Arc<Pooled<u32>>;

    fn bytes(rows: &Self::Value) -> usize {
        rows.len() * size_of::<u32>()
    }
}

/// The cache key of a device's copy of a map, or without a kind, of the segments.
#[derive(PartialEq, Eq)]
struct ResidentList {
    device: usize,
    sorted_by: Option<End>,
    kind: Option<MapKind>,
}

impl CacheKey for ResidentList {
    type Value = Array;

    fn bytes(list: &Array) -> usize {
        list.byte_range().len()
    }

    fn device(&self) -> usize {
        self.device
    }
}

/// The cache key of the copies of edge weights in the order of this end.
#[derive(PartialEq, Eq)]
struct WeightsSortedBy(End);

impl CacheKey for WeightsSortedBy {
    type Value = Arc<Mutex<Vec<(WeakArray, Array)>>>;

    fn bytes(copies: &Self::Value) -> usize {
        let copies = copies.lock().unwrap_or_else(PoisonError::into_inner);
        copies.iter().map(|(_, copy)| copy.byte_range().len()).sum()
    }
}

/// A handle to a list of rows on the host, wherever it is kept.
pub(super) enum RowList {
    Ends(GraphIndex, End),
    Neighbours(Arc<Adjacency>),
    Edges(Arc<Adjacency>),
    /// The node whose edges are being visited.
    Owners(Arc<Pooled<u32>>),
    Positions(Arc<Pooled<u32>>),
    Keys(Array),
}

impl RowList {
    pub(super) fn as_slice(&self) -> &[u32] {
        match self {
            Self::Ends(index, end) => ends(index, *end),
            Self::Neighbours(adjacency) => adjacency.neighbours(),
            Self::Edges(adjacency) => adjacency.edges(),
            Self::Owners(rows) | Self::Positions(rows) => rows,
            Self::Keys(keys) => keys.data(),
        }
    }

    pub(super) fn ascends(&self) -> bool {
        matches!(self, Self::Owners(_))
    }

    pub(super) fn upload(&self, device: Device) -> Result<Array> {
        match self {
            Self::Keys(keys) => backend::kept_copy(device, keys),
            _ => {
                let list = self.as_slice();
                backend::upload(device, Array::from_slice(list, &[list.len()])?)
            }
        }
    }
}

/// Gives `device` what passes over the edges of `index` read, in both orders.
pub(crate) fn upload_edges(index: &GraphIndex, device: Device) -> Result<()> {
    for (by, other) in [(End::Dst, End::Src), (End::Src, End::Dst)] {
        let order = Order::sorted(index, by)?;
        order.resident_segments(device)?;
        for kind in [MapKind::Ids, MapKind::Nodes(other)] {
            if let Some(rows) = order.rows(kind)? {
                order.resident_rows(device, kind, &rows)?;
            }
        }
    }
    Ok(())
}

/// How a pass visits the edges of a graph: sorted by one end, or else by id.
pub(super) struct Order<'a> {
    index: &'a GraphIndex,
    sorted: Option<Sorted>,
}

impl<'a> Order<'a> {
    pub(super) fn by_id(index: &'a GraphIndex) -> Self {
        Self {
            index,
            sorted: None,
        }
    }

    pub(super) fn sorted(index: &'a GraphIndex, by: End) -> Result<Self> {
        let sorted = cached(index, SortedBy(by), || {
            let adjacency = adjacency(index, by)?;
            Ok(Sorted {
                by,
                pieces: segments::cut(adjacency.offsets()).into(),
                adjacency,
            })
        })?;
        Ok(Self {
            index,
            sorted: Some(sorted),
        })
    }

    pub(super) fn segments(&self) -> Option<Segments<'_>> {
        let sorted = self.sorted.as_ref()?;
        Some(Segments {
            offsets: sorted.adjacency.offsets(),
            pieces: &sorted.pieces,
        })
    }

    /// The sorted edges, unless sorting left them in the order of their ids.
    fn permuted(&self) -> Option<&Sorted> {
        self.sorted
            .as_ref()
            .filter(|sorted| !sorted.adjacency.in_id_order())
    }

    /// The end that the edges are sorted by, unless that leaves them in the order of their ids.
    pub(super) fn by(&self) -> Option<End> {
        self.permuted().map(|sorted| sorted.by)
    }

    /// The row for each position, unless the two are equal.
    pub(super) fn rows(&self, kind: MapKind) -> Result<Option<RowList>> {
        let key = |visited_by| HostMap { visited_by, kind };
        Ok(match (kind, &self.sorted) {
            (MapKind::Ids, _) => self
                .permuted()
                .map(|sorted| RowList::Edges(sorted.adjacency.clone())),
            (MapKind::Nodes(end), None) => Some(RowList::Ends(self.index.clone(), end)),
            (MapKind::Nodes(end), Some(sorted)) if sorted.by != end => {
                Some(RowList::Neighbours(sorted.adjacency.clone()))
            }
            (
                MapKind::Nodes(end),
                Some(Sorted {
                    adjacency, pieces, ..
                }),
            ) => {
                let owners = || {
                    segments::owners(Segments {
                        offsets: adjacency.offsets(),
                        pieces,
                    })
                    .map(Arc::new)
                };
                Some(RowList::Owners(cached(self.index, key(Some(end)), owners)?))
            }
            (MapKind::StoredBy(end), _) if self.by() == Some(end) => None,
            (MapKind::StoredBy(end), _) => {
                let wanted = self.permuted().map(|sorted| sorted.adjacency.edges());
                let positions = || {
                    segments::positions(adjacency(self.index, end)?.edges(), wanted).map(Arc::new)
                };
                Some(RowList::Positions(cached(
                    self.index,
                    key(self.by()),
                    positions,
                )?))
            }
        })
    }

    fn resident(
        &self,
        device: Device,
        kind: Option<MapKind>,
        build: impl FnOnce() -> Result<Array>,
    ) -> Result<Array> {
        let sorted_by = self.sorted.as_ref().map(|sorted| sorted.by);
        cached(
            self.index,
            ResidentList {
                device: device.id(),
                sorted_by,
                kind,
            },
            build,
        )
    }

    /// The copy of `rows`, which [`Order::rows`] gave for `kind`, that `device` keeps.
    pub(super) fn resident_rows(
        &self,
        device: Device,
        kind: MapKind,
        rows: &RowList,
    ) -> Result<Array> {
        self.resident(device, Some(kind), || rows.upload(device))
    }

    /// What `device` keeps of the segments.
    pub(super) fn resident_segments(&self, device: Device) -> Result<Option<Array>> {
        let Some(segments) = self.segments() else {
            return Ok(None);
        };
        let build = || backend_of(device).upload_segments(segments);
        self.resident(device, None, build).map(Some)
    }

    /// One `u32` for each edge, given by id, in this order.
    pub(super) fn sorted_keys(&self, keys: &Array) -> Result<Array> {
        let Some(sorted) = self.permuted() else {
            return Ok(keys.clone());
        };
        let by_id = keys.data::<u32>();
        let mut in_order = Array::dirty(DType::U32, keys.dims())?;
        let ids = sorted.adjacency.edges().chunks(segments::MAX_PIECE);
        let pieces = ids.zip(in_order.data_mut::<u32>().chunks_mut(segments::MAX_PIECE));
        for_each(4 * keys.len(), pieces, |(ids, keys)| {
            keys.iter_mut()
                .zip(ids)
                .for_each(|(key, &id)| *key = by_id[id as usize]);
        });
        Ok(in_order)
    }

    /// One weight for each edge, given by id, in this order; unless reading them by id is as good. The copy is kept
    /// for as long as the weights live, since they are often constant, and fetching them by id can cost more than
    /// the sum that they weigh.
    pub(super) fn sorted_weights(&self, weights: &Array) -> Result<Option<Array>> {
        // A device would need the ids uploaded to sort by them, and hides the wait for scattered reads.
        let is_long_list = weights.width() == 1
            && weights.len() >= MIN_WEIGHTS_TO_SORT
            && Device::of(weights).is_cpu();
        let Some(sorted) = self.permuted().filter(|_| is_long_list) else {
            return Ok(None);
        };
        let cache = cached(
            self.index,
            WeightsSortedBy(sorted.by),
            || Ok(Arc::default()),
        )?;
        let entries = || cache.lock().unwrap_or_else(PoisonError::into_inner);
        entries().retain(|(key, _)| key.is_alive());
        if let Some((_, copy)) = entries().iter().find(|(key, _)| key.is(weights)) {
            return Ok(Some(copy.clone()));
        }
        let ids = Array::from_slice(sorted.adjacency.edges(), &[weights.len()])?;
        let copy = backend::compute(
            Primitive::Gather { axis: 0 },
            &mut [weights.clone(), ids],
            weights.dtype(),
            weights.dims(),
        )?;
        let mut entries = entries();
        entries.insert(0, (weights.downgrade(), copy.clone()));
        entries.truncate(MAX_SORTED_WEIGHTS);
        Ok(Some(copy))
    }
}
