//! Chooses among the in-edges of nodes.

use std::hint::select_unpredictable;

use sinew_storage::internal::{Stream, prefetch};

use crate::adjacency::Adjacency;
use crate::id_buffer::take;
use crate::pieces::{for_each, piece_len};

/// A short row is written as this many values whatever its length, which spares a branch that no CPU predicts.
const LANES: usize = 16;
/// Ranks below 64 that one random word gives. They use 30 of its bits, which leaves a bias below 2⁻³⁴.
const RANKS_PER_WORD: usize = 5;

/// Edges of one row that must not be taken: for each, how many edges before it may be.
#[derive(Clone, Default)]
pub(super) struct Barred(Vec<u32>);

impl Barred {
    /// Bars a place in the row, after those barred so far.
    pub(super) fn push(&mut self, place: usize) {
        self.0.push((place - self.0.len()) as u32);
    }

    /// How many barred edges come before the `rank`-th free one.
    fn before(&self, rank: u32) -> u32 {
        self.0.partition_point(|&free_before| free_before <= rank) as u32
    }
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

/// The in-edges of one destination.
#[derive(Clone, Copy)]
struct Row {
    /// The position of the first among the sorted edges.
    start: u32,
    /// How many are not barred.
    free: u32,
    /// How many are taken.
    count: u32,
}

/// Consecutive destinations, with the number of edges that each takes.
pub(super) struct Piece<'a> {
    /// The place of the first among all destinations.
    first: usize,
    nodes: &'a [u32],
    rows: Vec<Row>,
    pub(super) count: usize,
}

impl Picker<'_> {
    /// Counts the edges for `nodes`, the destinations from place `first` on.
    pub(super) fn plan<'a>(&self, first: usize, nodes: &'a [u32]) -> Piece<'a> {
        let offsets = self.incoming.offsets();
        let most = u32::try_from(self.fanout).unwrap_or(u32::MAX);
        let row = |start: u32, free: u32| Row {
            start,
            free,
            count: free.min(most),
        };
        let bounds = nodes
            .iter()
            .map(|&node| &offsets[node as usize..node as usize + 2]);
        let mut rows: Vec<Row> = bounds
            .map(|ends| row(ends[0] as u32, (ends[1] - ends[0]) as u32))
            .collect();
        for (all, barred) in rows.iter_mut().zip(self.barred.iter().skip(first)) {
            *all = row(all.start, all.free - barred.0.len() as u32);
        }
        if let Some(weights) = self.weights {
            for (row, place) in rows.iter_mut().zip(first..) {
                row.count = self
                    .candidates(*row, place, weights)
                    .take(self.fanout)
                    .count() as u32;
            }
        }
        Piece {
            first,
            nodes,
            count: rows.iter().map(|row| row.count as usize).sum(),
            rows,
        }
    }

    /// Writes the source, the place of the destination, and the id of each edge taken. If `by_node`, what a node
    /// takes does not depend on its place, so a repeated one takes the same edges.
    pub(super) fn pick(
        &self,
        piece: &Piece<'_>,
        by_node: bool,
        [sources, places, edges]: [&mut [u32]; 3],
    ) {
        // Until the last loop `edges` holds positions among the sorted edges.
        let all_sources = self.incoming.neighbours();
        let all_edges = self.incoming.edges();
        // The edges of one row arrive from memory while the next rows are drawn.
        let fetch = |position: u32| {
            prefetch(all_sources, position as usize);
            prefetch(all_edges, position as usize);
        };
        let draw = |first: usize, rows: &[Row], counter: u64, out: &mut [u32]| {
            let random = Stream::new(self.key, counter);
            match self.weights {
                Some(weights) => self.draw_by_weight(first, rows, weights, random, out),
                None => draw_evenly(rows, random, out, fetch),
            }
        };
        if by_node {
            let mut rest = &mut *edges;
            for ((&row, &node), place) in piece.rows.iter().zip(piece.nodes).zip(piece.first..) {
                draw(
                    place,
                    &[row],
                    node.into(),
                    take(&mut rest, row.count as usize),
                );
            }
        } else {
            draw(piece.first, &piece.rows, !(piece.first as u64), edges);
        }

        let mut rest = &mut *edges;
        for (row, barred) in piece.rows.iter().zip(self.barred.iter().skip(piece.first)) {
            take(&mut rest, row.count as usize)
                .iter_mut()
                .for_each(|at| *at += barred.before(*at - row.start));
        }
        let mut len = 0;
        for (row, place) in piece.rows.iter().zip(piece.first..) {
            write_row(&mut places[len..], row.count as usize, |_| place as u32);
            len += row.count as usize;
        }
        // A loop of its own, without branches, lets the cache misses overlap. Other threads help only with a hub.
        let all_edges = &all_edges[..all_sources.len()];
        let piece = piece_len(len).max(1 << 13);
        for_each(
            len,
            sources.chunks_mut(piece).zip(edges.chunks_mut(piece)),
            |(sources, edges)| {
                for (source, edge) in sources.iter_mut().zip(edges) {
                    (*source, *edge) = (all_sources[*edge as usize], all_edges[*edge as usize]);
                }
            },
        );
    }

    /// As drawing one edge after another in proportion to its weight: each edge runs for an exponentially
    /// distributed time at the rate of its weight, and the first to finish win (Efraimidis and Spirakis).
    fn draw_by_weight(
        &self,
        first: usize,
        rows: &[Row],
        weights: &[f32],
        mut random: Stream,
        mut out: &mut [u32],
    ) {
        let mut runners = Vec::new();
        for (&row, place) in rows.iter().zip(first..) {
            let count = row.count as usize;
            runners.clear();
            runners.extend(self.candidates(row, place, weights));
            if runners.len() > count {
                runners
                    .iter_mut()
                    .for_each(|(rate, _)| *rate = -(1.0 - random.uniform()).ln() / *rate);
                runners
                    .select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
                runners[..count].sort_unstable_by_key(|&(_, rank)| rank);
            }
            take(&mut out, count)
                .iter_mut()
                .zip(&runners)
                .for_each(|(slot, &(_, rank))| *slot = row.start + rank);
        }
    }

    /// The weight and rank of each free edge whose weight is not 0.
    fn candidates(
        &self,
        row: Row,
        place: usize,
        weights: &[f32],
    ) -> impl Iterator<Item = (f64, u32)> {
        let edges = &self.incoming.edges()[row.start as usize..];
        let barred = self.barred.get(place);
        (0..row.free).filter_map(move |rank| {
            let edge = edges[(rank + barred.map_or(0, |barred| barred.before(rank))) as usize];
            (weights[edge as usize] > 0.0).then(|| (weights[edge as usize].into(), rank))
        })
    }
}

/// Writes `start + rank` for different ranks below `free`, each subset equally likely (Floyd's algorithm).
/// The set of ranks taken so far is one register for most rows, and `wide` for the others. `fetch` is told
/// what will be read.
fn draw_evenly(rows: &[Row], mut random: Stream, mut out: &mut [u32], fetch: impl Fn(u32)) {
    let mut wide = Vec::new();
    for &Row { start, free, count } in rows {
        if free == count {
            write_row(out, count as usize, |rank| start.wrapping_add(rank));
            take(&mut out, count as usize);
            fetch(start);
            fetch(start + count.saturating_sub(1));
        } else if free <= u64::BITS {
            let mut taken = 0u64;
            let mut top = free - count;
            for slots in take(&mut out, count as usize).chunks_mut(RANKS_PER_WORD) {
                let mut fraction = random.next_u64();
                for slot in slots {
                    let product = u128::from(fraction) * u128::from(top + 1);
                    let drawn = (product >> 64) as u32;
                    let rank = select_unpredictable(taken >> drawn & 1 == 1, top, drawn);
                    (taken, top, fraction) = (taken | 1 << rank, top + 1, product as u64);
                    *slot = start + rank;
                    fetch(*slot);
                }
            }
        } else {
            wide.clear();
            wide.resize(free.div_ceil(64) as usize, 0u64);
            for (slot, top) in take(&mut out, count as usize)
                .iter_mut()
                .zip((free - count) as usize..)
            {
                let drawn = random.below(top + 1);
                let rank = if wide[drawn / 64] >> (drawn % 64) & 1 == 1 {
                    top
                } else {
                    drawn
                };
                wide[rank / 64] |= 1 << (rank % 64);
                *slot = start + rank as u32;
                fetch(*slot);
            }
        }
    }
}

/// Writes `count` values, and perhaps more after them.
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
