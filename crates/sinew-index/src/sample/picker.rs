//! Chooses among the in-edges of nodes.

use std::hint::select_unpredictable;

use foldhash::HashSet;
use sinew_storage::internal::{Stream, prefetch};

use super::timeline::Past;
use crate::adjacency::Adjacency;
use crate::id_buffer::take;
use crate::pieces::{for_each, piece_len};

/// A short row is written as this many values whatever its length, which spares a branch that no CPU predicts.
const LANES: usize = 16;
/// Ranks below 64 that one random word gives. They use 30 of its bits, which leaves a bias below 2⁻³⁴.
const RANKS_PER_WORD: usize = 5;

/// A bitmap of a row's ranks costs a word for every 64 edges. Past this many words for each edge taken, a hash set costs
/// less, and keeps the cost of a hub from growing with its degree.
const MAX_WORDS_PER_DRAW: usize = 32;

/// The random words of one row, by Wang Yi's wyrand. Starting one costs a single multiplication, where a [`Stream`]
/// mixes twice: most rows draw one or two words, so the start shows in the time of a whole sample.
struct RowRandom(u64);

impl RowRandom {
    #[inline]
    fn new(key: u64, address: u64) -> Self {
        Self(key.wrapping_add(address.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    #[inline]
    fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        (product >> 64) as u64 ^ product as u64
    }

    #[inline]
    fn below(&mut self, bound: u32) -> u32 {
        ((u128::from(self.next_u64()) * u128::from(bound)) >> 64) as u32
    }
}

/// The edges of one row that must not be taken. Each is stored as the number of free edges before it.
#[derive(Clone, Default)]
pub(super) struct Excluded(Vec<u32>);

impl Excluded {
    /// Excludes a position in the row, after those excluded so far.
    pub(super) fn push(&mut self, place: usize) {
        self.0.push((place - self.0.len()) as u32);
    }

    /// How many excluded edges come before the `rank`-th free one.
    fn before(&self, rank: u32) -> u32 {
        self.0.partition_point(|&free_before| free_before <= rank) as u32
    }
}

/// The rule by which one layer takes edges.
pub(super) struct EdgePicker<'a> {
    pub(super) incoming: &'a Adjacency,
    pub(super) fanout: usize,
    pub(super) weights: Option<&'a [f32]>,
    /// Limits each row to the edges that its example may see.
    pub(super) past: Option<Past<'a>>,
    /// One entry for each of the first destinations. Later ones have no excluded edges.
    pub(super) excluded: &'a [Excluded],
    /// A node's random numbers depend only on this and its id or its past, and so not on the batch's other nodes.
    pub(super) key: u64,
}

/// The columns of a block's edges, to be filled.
pub(super) struct EdgesMut<'a> {
    /// The parent's id of each source.
    pub(super) sources: &'a mut [u32],
    /// The position of each destination in the block.
    pub(super) destinations: &'a mut [u32],
    /// The parent's id of each edge.
    pub(super) edges: &'a mut [u32],
}

/// The in-edges of one destination.
#[derive(Clone, Copy)]
struct InEdges {
    /// The position of the first among the sorted edges.
    start: u32,
    /// How many are neither excluded nor in the future.
    free: u32,
    /// How many are taken.
    count: u32,
}

/// Consecutive destinations, with the number of edges that each takes.
pub(super) struct Destinations<'a> {
    /// The place of the first among all destinations.
    first: usize,
    nodes: &'a [u32],
    rows: Vec<InEdges>,
    pub(super) count: usize,
}

impl EdgePicker<'_> {
    /// Counts the edges for `nodes`, the destinations from place `first` on.
    pub(super) fn plan<'a>(&self, first: usize, nodes: &'a [u32]) -> Destinations<'a> {
        let offsets = self.incoming.offsets();
        let fanout = u32::try_from(self.fanout).unwrap_or(u32::MAX);
        let row = |start: u32, free: u32| InEdges {
            start,
            free,
            count: free.min(fanout),
        };
        let bounds = nodes
            .iter()
            .map(|&node| &offsets[node as usize..node as usize + 2]);
        let mut rows: Vec<InEdges> = bounds
            .map(|ends| row(ends[0] as u32, (ends[1] - ends[0]) as u32))
            .collect();
        if let Some(past) = &self.past {
            for (all, place) in rows.iter_mut().zip(first..) {
                *all = row(all.start, past.count(place, all.start, all.free));
            }
        }
        for (all, excluded) in rows.iter_mut().zip(self.excluded.iter().skip(first)) {
            *all = row(all.start, all.free - excluded.0.len() as u32);
        }
        if let Some(weights) = self.weights {
            for (row, place) in rows.iter_mut().zip(first..) {
                row.count = self
                    .candidates(*row, place, weights)
                    .take(self.fanout)
                    .count() as u32;
            }
        }
        Destinations {
            first,
            nodes,
            count: rows.iter().map(|row| row.count as usize).sum(),
            rows,
        }
    }

    /// Writes the edges that the destinations of `piece` take.
    pub(super) fn pick(&self, piece: &Destinations<'_>, output: EdgesMut<'_>) {
        // Until `look_up`, the column of edge ids holds positions among the sorted edges.
        let positions = output.edges;
        match self.weights {
            Some(weights) => self.draw_by_weight(piece, weights, positions),
            None if self.past.is_some_and(|past| past.takes_latest()) => {
                take_latest(piece, positions)
            }
            None => self.draw_evenly(piece, positions),
        }
        self.skip_excluded(piece, positions);
        let mut len = 0;
        for (row, place) in piece.rows.iter().zip(piece.first..) {
            write_row(&mut output.destinations[len..], row.count as usize, |_| {
                place as u32
            });
            len += row.count as usize;
        }
        self.look_up(output.sources, positions);
    }

    /// The draws count only a row's free edges. This moves each past the excluded ones before it.
    fn skip_excluded(&self, piece: &Destinations<'_>, mut positions: &mut [u32]) {
        for (row, excluded) in piece
            .rows
            .iter()
            .zip(self.excluded.iter().skip(piece.first))
        {
            for position in take(&mut positions, row.count as usize) {
                *position += excluded.before(*position - row.start);
            }
        }
    }

    /// Replaces each position by its edge's id, and writes that edge's source. As a loop of its own, without
    /// branches, this lets the cache misses overlap.
    fn look_up(&self, sources: &mut [u32], positions: &mut [u32]) {
        let all_sources = self.incoming.neighbours();
        // Equal lengths let one bounds check serve both lists.
        let all_edges = &self.incoming.edges()[..all_sources.len()];
        // This already runs within a piece of work, so only a hub's edges are worth cutting further.
        let len = positions.len();
        let piece = piece_len(len).max(1 << 13);
        for_each(
            len,
            sources.chunks_mut(piece).zip(positions.chunks_mut(piece)),
            |(sources, edges)| {
                for (source, edge) in sources.iter_mut().zip(edges) {
                    let position = *edge as usize;
                    *source = all_sources[position];
                    *edge = all_edges[position];
                }
            },
        );
    }

    /// Draws for each row a subset of its free edges, each subset being equally likely.
    fn draw_evenly(&self, piece: &Destinations<'_>, mut out: &mut [u32]) {
        let all_sources = self.incoming.neighbours();
        let all_edges = self.incoming.edges();
        // The edges of one row arrive from memory while the next rows are drawn.
        let fetch = |position: u32| {
            prefetch(all_sources, position as usize);
            prefetch(all_edges, position as usize);
        };
        let mut scratch = TakenRanks::default();
        for (&row, &node) in piece.rows.iter().zip(piece.nodes) {
            let count = row.count as usize;
            if row.free == row.count {
                write_row(out, count, |rank| row.start.wrapping_add(rank));
                take(&mut out, count);
                fetch(row.start);
                fetch(row.start + row.count.saturating_sub(1));
                continue;
            }
            let address = match &self.past {
                Some(past) => past.address(row.start, row.free),
                None => node.into(),
            };
            let random = RowRandom::new(self.key, address);
            if row.free <= u64::BITS {
                draw_from_short_row(row, random, take(&mut out, count), fetch);
            } else {
                draw_from_long_row(row, random, &mut scratch, take(&mut out, count), fetch);
            }
        }
    }

    /// As drawing one edge after another in proportion to its weight. Each edge gets an exponentially distributed
    /// key whose rate is its weight, and the smallest keys are taken (Efraimidis and Spirakis).
    fn draw_by_weight(&self, piece: &Destinations<'_>, weights: &[f32], mut out: &mut [u32]) {
        let mut keyed = Vec::new();
        for ((&row, &node), place) in piece.rows.iter().zip(piece.nodes).zip(piece.first..) {
            let count = row.count as usize;
            keyed.clear();
            keyed.extend(self.candidates(row, place, weights));
            if keyed.len() > count {
                let mut random = Stream::new(self.key, node.into());
                for (weight, _) in &mut keyed {
                    *weight = -(1.0 - random.uniform()).ln() / *weight;
                }
                keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                keyed[..count].sort_unstable_by_key(|&(_, rank)| rank);
            }
            for (slot, &(_, rank)) in take(&mut out, count).iter_mut().zip(&keyed) {
                *slot = row.start + rank;
            }
        }
    }

    /// The weight and rank of each free edge whose weight is not 0.
    fn candidates(
        &self,
        row: InEdges,
        place: usize,
        weights: &[f32],
    ) -> impl Iterator<Item = (f64, u32)> {
        let edges = &self.incoming.edges()[row.start as usize..];
        let excluded = self.excluded.get(place);
        (0..row.free).filter_map(move |rank| {
            let edge =
                edges[(rank + excluded.map_or(0, |excluded| excluded.before(rank))) as usize];
            (weights[edge as usize] > 0.0).then(|| (weights[edge as usize].into(), rank))
        })
    }
}

/// Takes the last free edges of each row.
fn take_latest(piece: &Destinations<'_>, mut out: &mut [u32]) {
    for row in &piece.rows {
        let first = row.start + row.free - row.count;
        write_row(out, row.count as usize, |rank| first.wrapping_add(rank));
        take(&mut out, row.count as usize);
    }
}

/// Floyd's algorithm, for a row of at most 64 free edges, so that the set of ranks taken fits one register. Writes
/// `start + rank` for each, and tells `fetch` what will be read.
#[inline]
fn draw_from_short_row(row: InEdges, mut random: RowRandom, out: &mut [u32], fetch: impl Fn(u32)) {
    let mut taken = 0u64;
    let mut top = row.free - row.count;
    for slots in out.chunks_mut(RANKS_PER_WORD) {
        // The word is read as a fraction. Scaling it gives a rank as the whole part, and leaves a new fraction.
        let mut fraction = random.next_u64();
        for slot in slots {
            let product = u128::from(fraction) * u128::from(top + 1);
            let drawn = (product >> 64) as u32;
            let rank = select_unpredictable(taken >> drawn & 1 == 1, top, drawn);
            taken |= 1 << rank;
            top += 1;
            fraction = product as u64;
            *slot = row.start + rank;
            fetch(*slot);
        }
    }
}

/// Scratch space for the set of ranks that a long row has taken, in either of two forms.
#[derive(Default)]
struct TakenRanks {
    bitmap: Vec<u64>,
    set: HashSet<u32>,
}

/// As [`draw_from_short_row`], for any length.
#[inline]
fn draw_from_long_row(
    row: InEdges,
    random: RowRandom,
    taken: &mut TakenRanks,
    out: &mut [u32],
    fetch: impl Fn(u32),
) {
    let words = row.free.div_ceil(64) as usize;
    if words > MAX_WORDS_PER_DRAW.saturating_mul(out.len()) {
        taken.set.clear();
        draw_distinct(row, random, |rank| taken.set.insert(rank), out, fetch);
        return;
    }
    taken.bitmap.clear();
    taken.bitmap.resize(words, 0);
    let insert = |rank: u32| {
        let word = &mut taken.bitmap[rank as usize / 64];
        let is_new = *word >> (rank % 64) & 1 == 0;
        *word |= 1 << (rank % 64);
        is_new
    };
    draw_distinct(row, random, insert, out, fetch);
}

/// Floyd's algorithm. `insert` adds a rank to the set of those taken, and says whether it is new.
#[inline]
fn draw_distinct(
    row: InEdges,
    mut random: RowRandom,
    mut insert: impl FnMut(u32) -> bool,
    out: &mut [u32],
    fetch: impl Fn(u32),
) {
    for (slot, top) in out.iter_mut().zip(row.free - row.count..row.free) {
        let mut rank = random.below(top + 1);
        if !insert(rank) {
            rank = top;
            insert(top);
        }
        *slot = row.start + rank;
        fetch(*slot);
    }
}

/// Writes `count` values. It may write more after them, which the next row overwrites.
#[inline]
fn write_row(out: &mut [u32], count: usize, value: impl Fn(u32) -> u32) {
    let write = |slots: &mut [u32]| {
        slots
            .iter_mut()
            .zip(0..)
            .for_each(|(slot, at)| *slot = value(at))
    };
    match out.first_chunk_mut::<LANES>() {
        Some(slots) if count <= LANES => write(slots),
        _ => write(&mut out[..count]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawing_from_a_hub_needs_no_memory_for_its_degree() {
        let row = InEdges {
            start: 0,
            free: u32::MAX,
            count: 100,
        };
        let mut taken = TakenRanks::default();
        let mut out = [0; 100];
        draw_from_long_row(row, RowRandom::new(1, 2), &mut taken, &mut out, |_| ());
        assert_eq!(HashSet::from_iter(out).len(), 100);
        assert!(taken.bitmap.capacity() == 0 && taken.set.capacity() < 1000);
    }

    #[test]
    fn consecutive_nodes_and_consecutive_words_draw_independently() {
        let mut across_nodes = [0; 64];
        let mut within_node = [0; 64];
        for node in 0..64_000 {
            let mut random = RowRandom::new(7, node);
            let first = 8 * random.below(8) as usize;
            across_nodes[first + RowRandom::new(7, node + 1).below(8) as usize] += 1;
            within_node[first + random.below(8) as usize] += 1;
        }
        for counts in [across_nodes, within_node] {
            let squares: i32 = counts.iter().map(|count: &i32| (count - 1000).pow(2)).sum();
            // Chi-squared with 63 degrees of freedom passes 104 once in a thousand times.
            assert!(squares / 1000 < 104, "{counts:?}");
        }
    }
}
