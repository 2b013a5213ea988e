//! Edges and nodes in the order of time, so that what came before a time is found by a binary search.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::{Stream, try_filled, try_with_capacity};

use crate::adjacency::Adjacency;
use crate::cache::{CacheKey, cached};
use crate::incidence::adjacency;
use crate::index::{End, ends};
use crate::typed::TypedIndex;

/// The in-edges of a relation. If they have times, each row is in the order of time and then of ids.
#[derive(Clone)]
pub(super) struct Timeline {
    pub(super) incoming: Arc<Adjacency>,
    /// When each of the sorted edges can first be seen: the later of its own time and its source's.
    times: Option<Arc<Vec<i64>>>,
}

/// The cache key of a timeline. Lists of times never change, so their addresses tell them apart.
#[derive(Clone)]
struct TimelineKey {
    edge_times: Option<Arc<[i64]>>,
    src_times: Option<Arc<[i64]>>,
}

impl PartialEq for TimelineKey {
    fn eq(&self, other: &Self) -> bool {
        let address = |times: &Option<Arc<[i64]>>| times.as_deref().map(<[i64]>::as_ptr);
        address(&self.edge_times) == address(&other.edge_times)
            && address(&self.src_times) == address(&other.src_times)
    }
}

impl Eq for TimelineKey {}

impl CacheKey for TimelineKey {
    type Value = Timeline;

    fn bytes(timeline: &Timeline) -> usize {
        let edges = timeline.incoming.edges().len();
        size_of_val(timeline.incoming.offsets()) + edges * (2 * size_of::<u32>() + size_of::<i64>())
    }
}

impl Timeline {
    /// The timeline of the relation at `position`. It is built on first use, and kept with the relation's edges.
    pub(super) fn of(graph: &TypedIndex, position: usize) -> Result<Self> {
        let index = &graph.edges[position].index;
        let [src_type, _] = graph.schema().ends()[position];
        let key = TimelineKey {
            edge_times: graph.edges[position].times.clone(),
            src_times: graph.nodes[src_type].times.clone(),
        };
        if key.edge_times.is_none() && key.src_times.is_none() {
            return Ok(Self {
                incoming: adjacency(index, End::Dst)?,
                times: None,
            });
        }
        cached(index, key.clone(), || {
            let time_of = |times: &Option<Arc<[i64]>>, id: u32| {
                times.as_ref().map_or(i64::MIN, |times| times[id as usize])
            };
            let mut incoming = Adjacency::sort(
                index.num_dst(),
                ends(index, End::Dst),
                ends(index, End::Src),
            )?;
            let times = incoming.sort_rows_by(|src, edge| {
                time_of(&key.src_times, src).max(time_of(&key.edge_times, edge))
            })?;
            Ok(Self {
                incoming: Arc::new(incoming),
                times: Some(Arc::new(times)),
            })
        })
    }

    /// What destinations see of these edges, given the example of each and the time of each example.
    pub(super) fn past<'a>(
        &'a self,
        examples: &'a [u32],
        example_times: &'a [i64],
        latest: bool,
    ) -> Past<'a> {
        Past {
            times: self.times.as_ref().map(|times| &times[..]),
            examples,
            example_times,
            latest,
        }
    }
}

/// Which edges of a [`Timeline`] each destination may see.
#[derive(Clone, Copy)]
pub(super) struct Past<'a> {
    /// `None` if the edges have always existed.
    pub(super) times: Option<&'a [i64]>,
    examples: &'a [u32],
    example_times: &'a [i64],
    latest: bool,
}

impl Past<'_> {
    /// How many of the `len` edges from `start` on are strictly earlier than the example of the destination at `place`.
    #[inline]
    pub(super) fn count(&self, place: usize, start: u32, len: u32) -> u32 {
        let Some(times) = self.times else { return len };
        let now = self.example_times[self.examples[place] as usize];
        times[start as usize..][..len as usize].partition_point(|&time| time < now) as u32
    }

    pub(super) fn takes_latest(&self) -> bool {
        self.latest && self.times.is_some()
    }

    /// The key of the random numbers of a row whose past is the `len` edges from `start` on, at least one. The node's
    /// id would not do: deleting later nodes changes it, and so the future would change the draw.
    #[inline]
    pub(super) fn address(&self, start: u32, len: u32) -> u64 {
        let last = self
            .times
            .map_or(0, |times| times[(start + len - 1) as usize]);
        Stream::new(last as u64, len.into()).next_u64()
    }
}

/// The nodes of one type, from the oldest on.
#[derive(Debug)]
pub(super) struct NodeOrder {
    times: Arc<[i64]>,
    nodes: Vec<u32>,
    ranks: Vec<u32>,
}

impl NodeOrder {
    pub(super) fn new(times: Arc<[i64]>) -> Result<Self> {
        let mut nodes = try_with_capacity(times.len())?;
        nodes.extend(0..times.len() as u32);
        nodes.sort_unstable_by_key(|&node| (times[node as usize], node));
        let mut ranks = try_filled(times.len(), 0)?;
        for (rank, &node) in nodes.iter().enumerate() {
            ranks[node as usize] = rank as u32;
        }
        Ok(Self {
            times,
            nodes,
            ranks,
        })
    }

    pub(super) fn count_before(&self, time: i64) -> usize {
        self.nodes
            .partition_point(|&node| self.times[node as usize] < time)
    }

    pub(super) fn node(&self, rank: usize) -> u32 {
        self.nodes[rank]
    }

    pub(super) fn rank(&self, node: u32) -> usize {
        self.ranks[node as usize] as usize
    }
}
