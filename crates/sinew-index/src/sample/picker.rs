//! Chooses among the in-edges of nodes.

use std::ops::Range;

use sinew_storage::Result;
use sinew_storage::internal::{Stream, try_filled};

use crate::adjacency::Adjacency;

/// A short row is written as this many values whatever its length, which spares a branch that no CPU predicts.
const LANES: usize = 16;

/// Edges of one row that must not be taken: for each, how many edges before it may be.
#[derive(Clone, Default)]
pub(super) struct Barred(Vec<u32>);

impl Barred {
    /// Bars a place in the row, after those barred so far.
    pub(super) fn push(&mut self, place: usize) {
        self.0.push((place - self.0.len()) as u32);
    }
}

/// The place in its row of the `rank`-th edge that is not barred.
fn place_of(rank: u32, barred: &[u32]) -> u32 {
    rank + barred.partition_point(|&free_before| free_before <= rank) as u32
}

/// The rule by which one layer takes edges.
pub(super) struct Picker<'a> {
    pub(super) incoming: &'a Adjacency,
    pub(super) fanout: usize,
    pub(super) weights: Option<&'a [f32]>,
    /// For the first destinations.
    pub(super) barred: &'a [Barred],
    pub(super) key: u64,
}

/// The edges taken for some consecutive destinations.
pub(super) struct Picked {
    /// The place of each edge's destination among all destinations.
    pub(super) rows: Vec<u32>,
    pub(super) sources: Vec<u32>,
    pub(super) edges: Vec<u32>,
}

impl Picker<'_> {
    /// Takes edges for `nodes`, the destinations from `first_row` on.
    ///
    /// The graph is read in loops of their own, without branches, so that the cache misses overlap.
    pub(super) fn pick(&self, first_row: usize, nodes: &[u32]) -> Result<Picked> {
        let (offsets, all_sources, all_edges) =
            (self.incoming.offsets(), self.incoming.neighbours(), self.incoming.edges());
        let spans: Vec<Range<u32>> = nodes
            .iter()
            .map(|&node| offsets[node as usize] as u32..offsets[node as usize + 1] as u32)
            .collect();
        let room = spans.iter().map(|span| span.len().min(self.fanout)).sum::<usize>() + LANES;
        let (mut positions, mut rows, mut len) = (try_filled(room, 0)?, try_filled(room, 0)?, 0);
        let (mut taken, mut races) = (Vec::new(), Vec::new());

        for ((&node, span), row) in nodes.iter().zip(spans).zip(first_row..) {
            let barred = self.barred.get(row).map_or(&[][..], |barred| &barred.0);
            let (free, out) = (span.len() - barred.len(), &mut positions[len..]);
            // Addressed by node, so that a repeated seed gets the same edges.
            let random = || Stream::new(self.key, node.into());
            let count = if let Some(weights) = self.weights {
                let weight =
                    |rank| weights[all_edges[(span.start + place_of(rank, barred)) as usize] as usize];
                pick_by_weight(
                    (0..free as u32).map(weight),
                    self.fanout,
                    random(),
                    &mut races,
                    span.start,
                    out,
                )
            } else if free <= self.fanout {
                write_row(out, free, |rank| span.start.wrapping_add(rank));
                free
            } else {
                pick_evenly(free, random(), &mut taken, span.start, &mut out[..self.fanout]);
                self.fanout
            };
            if !barred.is_empty() {
                out[..count].iter_mut().for_each(|at| *at = span.start + place_of(*at - span.start, barred));
            }
            write_row(&mut rows[len..], count, |_| row as u32);
            len += count;
        }

        positions.truncate(len);
        rows.truncate(len);
        let mut sources = try_filled(len, 0)?;
        for (source, position) in sources.iter_mut().zip(&mut positions) {
            (*source, *position) = (all_sources[*position as usize], all_edges[*position as usize]);
        }
        Ok(Picked { rows, sources, edges: positions })
    }
}

/// Writes `count` values, and may write up to [`LANES`] in all.
#[inline]
fn write_row(out: &mut [u32], count: usize, value: impl Fn(u32) -> u32) {
    out[..LANES].iter_mut().zip(0..).for_each(|(slot, at)| *slot = value(at));
    if count > LANES {
        out[..count].iter_mut().zip(0..).for_each(|(slot, at)| *slot = value(at));
    }
}

/// Fills `out` with `first` plus different ranks below `free`, each subset equally likely (Floyd's algorithm).
/// `taken` is all false before and after.
#[inline]
fn pick_evenly(free: usize, mut random: Stream, taken: &mut Vec<bool>, first: u32, out: &mut [u32]) {
    if taken.len() < free {
        *taken = vec![false; free.next_power_of_two()];
    }
    let (taken, lowest_top) = (&mut taken[..free], free - out.len());
    for (slot, top) in out.iter_mut().zip(lowest_top..) {
        let drawn = random.below(top + 1);
        let rank = std::hint::select_unpredictable(taken[drawn], top, drawn);
        taken[rank] = true;
        *slot = first + rank as u32;
    }
    out.iter().for_each(|&position| taken[(position - first) as usize] = false);
}

/// As drawing one edge after another in proportion to its weight: each edge runs for an exponentially
/// distributed time at the rate of its weight, and the first to finish win (Efraimidis and Spirakis).
fn pick_by_weight(
    weights: impl Iterator<Item = f32>,
    fanout: usize,
    mut random: Stream,
    races: &mut Vec<(f64, u32)>,
    first: u32,
    out: &mut [u32],
) -> usize {
    races.clear();
    races.extend(
        weights.zip(0..).filter(|&(weight, _)| weight > 0.0).map(|(weight, rank)| (weight.into(), rank)),
    );
    if races.len() > fanout {
        races.iter_mut().for_each(|(rate, _)| *rate = -(1.0 - random.uniform()).ln() / *rate);
        races.select_nth_unstable_by(fanout, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        races.truncate(fanout);
        races.sort_unstable_by_key(|&(_, rank)| rank);
    }
    out.iter_mut().zip(&*races).for_each(|(slot, &(_, rank))| *slot = first + rank);
    races.len()
}
