//! Edges sorted by one end.

mod buckets;

use std::ops::AddAssign;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, try_filled};

use crate::id_buffer::take;
use crate::pieces::{for_each, map_pieces, piece_len};

/// Up to this many edges, the output of one plain counting sort stays in the cache.
const MAX_DIRECT_SORT: usize = 1 << 16;

/// Edges stably sorted by one end, so that ids ascend within a node's row. Only a timeline has another order.
#[derive(Debug)]
pub struct Adjacency {
    offsets: Pooled<usize>,
    neighbours: Pooled<u32>,
    edges: Pooled<u32>,
    in_id_order: bool,
}

impl Adjacency {
    /// Where each node's row starts, and then the edge count.
    #[inline]
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The other end of each edge.
    #[inline]
    pub fn neighbours(&self) -> &[u32] {
        &self.neighbours
    }

    /// The id of each edge.
    #[inline]
    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    /// Whether sorting moved nothing, so that [`edges`](Self::edges) counts up from 0.
    pub fn in_id_order(&self) -> bool {
        self.in_id_order
    }

    /// Sorts the positions of `keys`, which are below `count`, and carries `others` along.
    pub(crate) fn sort(count: usize, keys: &[u32], others: &[u32]) -> Result<Self> {
        let mut sorted = Self {
            offsets: Pooled::dirty(count + 1)?,
            neighbours: Pooled::dirty(keys.len())?,
            edges: Pooled::dirty(keys.len())?,
            in_id_order: is_sorted(keys),
        };
        let offsets = &mut *sorted.offsets;
        let neighbours = &mut *sorted.neighbours;
        let edges = &mut *sorted.edges;
        offsets[0] = 0;
        let output = RowsMut {
            first: 0,
            row_ends: &mut offsets[1..],
            neighbours,
            edges,
        };
        if sorted.in_id_order {
            output.copy(keys, others);
        } else if keys.len() <= MAX_DIRECT_SORT {
            let records = keys
                .iter()
                .zip(others)
                .zip(0..)
                .map(|((&key, &other), id)| (key as usize, other, id));
            counting_sort(output.row_ends, records, |position, neighbour, edge| {
                output.neighbours[position] = neighbour;
                output.edges[position] = edge;
            });
        } else {
            buckets::sort(keys, others, output)?;
        }
        Ok(sorted)
    }

    /// Sorts each row by what `time` gives for a neighbour and an edge, and then by id. Returns the times in that order.
    pub(crate) fn sort_rows_by(
        &mut self,
        time: impl Fn(u32, u32) -> i64 + Sync,
    ) -> Result<Vec<i64>> {
        self.in_id_order = false;
        let len = self.edges.len();
        let mut all_times = try_filled(len, 0)?;
        let count = self.offsets.len() - 1;
        let rows = piece_len(count);
        let mut times = &mut *all_times;
        let mut neighbours = &mut *self.neighbours;
        let mut edges = &mut *self.edges;
        let pieces = (0..count).step_by(rows).map(|first| {
            let offsets = &self.offsets[first..=count.min(first + rows)];
            let len = offsets[offsets.len() - 1] - offsets[0];
            let times = take(&mut times, len);
            (
                offsets,
                times,
                take(&mut neighbours, len),
                take(&mut edges, len),
            )
        });
        for_each(4 * len, pieces, |(offsets, times, neighbours, edges)| {
            let mut records = Vec::new();
            for ends in offsets.windows(2) {
                let row = ends[0] - offsets[0]..ends[1] - offsets[0];
                let record =
                    |at: usize| (time(neighbours[at], edges[at]), edges[at], neighbours[at]);
                records.extend(row.clone().map(record));
                records.sort_unstable();
                for (at, record) in row.zip(records.drain(..)) {
                    (times[at], edges[at], neighbours[at]) = record;
                }
            }
        });
        Ok(all_times)
    }
}

fn is_sorted(keys: &[u32]) -> bool {
    let len = keys.len();
    let piece = piece_len(keys.len());
    let is_sorted_from = |start: usize| keys[start..len.min(start + piece + 1)].is_sorted();
    // Unsorted keys nearly always fail in the first piece, so it is checked alone before other threads are woken.
    is_sorted_from(0)
        && (len <= piece
            || !map_pieces(len, (0..len).step_by(piece), is_sorted_from).contains(&false))
}

/// Sorts `records` of (row, neighbour, edge id) by row: calls `put` with (position, neighbour, edge id) for each,
/// and leaves the end of each row in `row_ends`.
#[inline]
fn counting_sort(
    row_ends: &mut [usize],
    records: impl Iterator<Item = (usize, u32, u32)> + Clone,
    mut put: impl FnMut(usize, u32, u32),
) {
    let cursors = row_ends;
    cursors.fill(0);
    records.clone().for_each(|(row, ..)| cursors[row] += 1);
    starts_from_counts(cursors);
    records.for_each(|(row, neighbour, edge)| {
        cursors[row] += 1;
        put(cursors[row] - 1, neighbour, edge);
    });
}

/// An exclusive prefix sum.
fn starts_from_counts<T: Copy + Default + AddAssign>(counts: &mut [T]) {
    let mut total = T::default();
    for count in counts {
        let size = std::mem::replace(count, total);
        total += size;
    }
}

/// The rows of some consecutive nodes, to be filled.
struct RowsMut<'a> {
    /// The position of their first edge among all edges.
    first: usize,
    row_ends: &'a mut [usize],
    neighbours: &'a mut [u32],
    edges: &'a mut [u32],
}

impl RowsMut<'_> {
    /// For keys that are in order already.
    fn copy(self, keys: &[u32], others: &[u32]) {
        let rows = piece_len(self.row_ends.len());
        for_each(
            keys.len(),
            self.row_ends.chunks_mut(rows).enumerate(),
            |(at, row_ends)| {
                find_row_ends(keys, at * rows, row_ends);
            },
        );
        let piece = piece_len(keys.len());
        let pieces = self
            .neighbours
            .chunks_mut(piece)
            .zip(self.edges.chunks_mut(piece))
            .enumerate();
        for_each(keys.len(), pieces, |(at, (neighbours, edges))| {
            let first = at * piece;
            neighbours.copy_from_slice(&others[first..][..edges.len()]);
            edges
                .iter_mut()
                .enumerate()
                .for_each(|(at, edge)| *edge = (first + at) as u32);
        });
    }
}

/// Where the rows from `first_row` on end among sorted `keys`. The cost follows the rows, even if one is a hub.
fn find_row_ends(keys: &[u32], first_row: usize, row_ends: &mut [usize]) {
    /// How many keys are read in the time of one binary search.
    const KEYS_PER_SEARCH: usize = 64;
    let start_of = |keys: &[u32], row: usize| keys.partition_point(|&key| (key as usize) < row);
    let start = start_of(keys, first_row);
    let own = &keys[start..start_of(keys, first_row + row_ends.len())];
    if own.len() > KEYS_PER_SEARCH * row_ends.len() {
        row_ends
            .iter_mut()
            .zip(first_row + 1..)
            .for_each(|(end, next)| *end = start + start_of(own, next));
        return;
    }
    // The last edge of a row writes its end, and an empty row ends where the one before it does.
    row_ends.fill(start);
    own.iter()
        .zip(start + 1..)
        .for_each(|(&key, end)| row_ends[key as usize - first_row] = end);
    let mut latest = start;
    for end in row_ends {
        latest = latest.max(*end);
        *end = latest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sinew_storage::internal::Stream;

    use super::*;
    use crate::testing::config;

    fn check(count: usize, keys: &[u32]) {
        let others: Vec<u32> = (0..keys.len() as u32)
            .map(|id| id.wrapping_mul(2_654_435_761))
            .collect();
        let sorted = Adjacency::sort(count, keys, &others).unwrap();
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        order.sort_by_key(|&id| keys[id as usize]);
        let start = |row| order.partition_point(|&id| (keys[id as usize] as usize) < row);
        assert!(sorted.edges() == order);
        assert!(
            sorted
                .neighbours()
                .iter()
                .eq(order.iter().map(|&id| &others[id as usize]))
        );
        assert!(sorted.offsets().iter().copied().eq((0..=count).map(start)));
        assert_eq!(sorted.in_id_order(), order.is_sorted());
    }

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn small_graphs_sort_stably(mut keys in prop::collection::vec(0..9u32, 0..40)) {
            check(10, &keys);
            keys.sort();
            check(10, &keys);
        }
    }

    #[test]
    fn large_graphs_sort_stably_with_and_without_a_giant_hub() {
        let mut random = Stream::new(0, 0);
        for (count, edges, hub_share) in [
            (2, 70_000, 0.0),
            (5000, 400_000, 0.8),
            (300_001, 140_000, 0.0),
        ] {
            let mut key = |_| {
                if random.uniform() < hub_share {
                    77
                } else {
                    random.below(count) as u32
                }
            };
            let mut keys: Vec<u32> = (0..edges).map(&mut key).collect();
            check(count, &keys);
            keys.sort();
            check(count, &keys);
        }
        check(0, &[]);
    }

    #[test]
    fn several_hubs_and_disorder_between_two_pieces_are_sorted_too() {
        check(
            5000,
            &Vec::from_iter(
                (0..400_000).map(|edge| [4999, 7, edge % 5000, 2500][edge as usize % 4]),
            ),
        );
        check(1024, &Vec::from_iter((0..512).chain(0..1024)));
    }
}
