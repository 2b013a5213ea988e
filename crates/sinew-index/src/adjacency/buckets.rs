//! A stable counting sort in two passes, each of which scatters only within the cache.
//!
//! First every run of consecutive edges is grouped by bucket, a bucket being a range of nodes. Then every
//! bucket collects its groups from all runs and sorts them into its own part of the output. A bucket that a
//! hub makes large is shared between threads by runs.

use std::iter::Zip;
use std::ops::Range;
use std::slice::IterMut;

use sinew_storage::Result;
use sinew_storage::internal::Pooled;

use super::{RowsMut, counting_sort, starts_from_counts};
use crate::id_buffer::take;
use crate::pieces::{for_each, for_each_with, map_pieces, piece_len};

/// The most edges in a run: a position within it fits 16 bits.
const MAX_RUN: usize = 1 << 16;
/// Shorter runs would leave groups too short to read quickly.
const MIN_RUN: usize = 1 << 13;

/// An edge's neighbour (32 bits), its row in its bucket (16) and its position in its run (16): one write.
type Record = u64;

/// The edges after the first pass.
struct GroupedRuns<'a> {
    records: &'a [Record],
    /// For each run, where each bucket's group starts, and then the run's length.
    starts: &'a [u32],
    buckets: usize,
    /// The edges in each run but the last.
    len: usize,
}

impl GroupedRuns<'_> {
    fn all(&self) -> Range<usize> {
        0..self.records.len().div_ceil(self.len)
    }

    /// The number of edges in each bucket.
    fn bucket_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.buckets];
        for starts in self.starts.chunks(self.buckets + 1) {
            for (size, group) in sizes.iter_mut().zip(starts.windows(2)) {
                *size += (group[1] - group[0]) as usize;
            }
        }
        sizes
    }

    #[inline]
    fn group(&self, run: usize, bucket: usize) -> &[Record] {
        let starts = &self.starts[run * (self.buckets + 1) + bucket..];
        &self.records[run * self.len..][starts[0] as usize..starts[1] as usize]
    }

    /// The row, neighbour and id of a bucket's edges in some runs.
    fn edges(
        &self,
        runs: Range<usize>,
        bucket: usize,
    ) -> impl Iterator<Item = (usize, u32, u32)> + Clone {
        runs.flat_map(move |run| {
            let first = (run * self.len) as u32;
            self.group(run, bucket).iter().map(move |&record| {
                (
                    usize::from((record >> 32) as u16),
                    record as u32,
                    first + (record >> 48) as u32,
                )
            })
        })
    }

    /// Cuts a large bucket's runs into shares. Each share counts into a table of `rows` entries, so it gets at least
    /// eight edges for each of them, and at least a run's worth.
    fn shares(&self, bucket: usize, rows: usize) -> Vec<Share> {
        let mut shares = Vec::new();
        let mut start = 0;
        let mut size = 0;
        for run in self.all() {
            size += self.group(run, bucket).len();
            if size >= self.len.max(8 * rows) || run + 1 == self.all().end {
                shares.push(Share {
                    bucket,
                    rows,
                    runs: start..run + 1,
                });
                start = run + 1;
                size = 0;
            }
        }
        shares
    }
}

/// What one thread takes of a large bucket.
struct Share {
    bucket: usize,
    rows: usize,
    runs: Range<usize>,
}

pub(super) fn sort(keys: &[u32], others: &[u32], output: RowsMut<'_>) -> Result<()> {
    let rows = output.row_ends.len();
    let shift = bucket_bits(rows, keys.len());
    let buckets = rows.div_ceil(1 << shift);
    let len = (2 * piece_len(keys.len())).clamp(MIN_RUN, MAX_RUN);

    let mut records = Pooled::dirty(keys.len())?;
    let mut starts = Pooled::dirty(keys.len().div_ceil(len) * (buckets + 1))?;
    let inputs = keys.chunks(len).zip(others.chunks(len));
    let pieces = inputs.zip(records.chunks_mut(len).zip(starts.chunks_mut(buckets + 1)));
    for_each(
        2 * keys.len(),
        pieces,
        |((keys, others), (records, starts))| {
            // Writing in order brings the run into the cache much faster than scattered writes would.
            records.fill(0);
            group_by_bucket(keys, others, shift, records, starts);
        },
    );
    let runs = GroupedRuns {
        records: &records,
        starts: &starts,
        buckets,
        len,
    };

    // A bucket with over 1/64 of the edges would leave other threads idle while one sorts it.
    let max_alone = MAX_RUN.max(keys.len() / 64);
    let (large, small): (Vec<_>, Vec<_>) = split_by_bucket(output, 1 << shift, runs.bucket_sizes())
        .enumerate()
        .partition(|(_, output)| output.edges.len() > max_alone);
    for_each_with(
        work_of(&small),
        small.into_iter(),
        Vec::new,
        |pairs, (bucket, output)| {
            sort_alone(&runs, bucket, output, pairs);
        },
    );
    sort_in_shares(&runs, large);
    Ok(())
}

/// The base-2 logarithm of the rows in a bucket. A [`Record`] has 16 bits for a row.
///
/// Small buckets stay in the cache, but many of them make each run's groups too short to read quickly. So a bucket
/// has 2¹⁵ edges until there are 128 of them, and then grows to 2¹⁷ edges before there are more, up to 1,024.
fn bucket_bits(rows: usize, edges: usize) -> u32 {
    let small_buckets = (edges >> 15).min(128);
    let large_buckets = (edges >> 17).min(1024);
    let buckets = small_buckets.max(large_buckets);
    rows.div_ceil(buckets).ilog2().min(u16::BITS)
}

/// Cuts `output` into buckets of `rows` rows each, which have these numbers of edges.
fn split_by_bucket(
    output: RowsMut<'_>,
    rows: usize,
    sizes: Vec<usize>,
) -> impl Iterator<Item = RowsMut<'_>> {
    let RowsMut {
        mut first,
        row_ends,
        mut neighbours,
        mut edges,
    } = output;
    row_ends
        .chunks_mut(rows)
        .zip(sizes)
        .map(move |(row_ends, size)| {
            let bucket = RowsMut {
                first,
                row_ends,
                neighbours: take(&mut neighbours, size),
                edges: take(&mut edges, size),
            };
            first += size;
            bucket
        })
}

fn work_of(buckets: &[(usize, RowsMut<'_>)]) -> usize {
    buckets
        .iter()
        .map(|(_, output)| 2 * output.edges.len() + output.row_ends.len())
        .sum()
}

fn group_by_bucket(
    keys: &[u32],
    others: &[u32],
    shift: u32,
    records: &mut [Record],
    starts: &mut [u32],
) {
    starts.fill(0);
    // Each cursor finishes at the end of its group, which is the start of the next.
    let cursors = &mut starts[1..];
    keys.iter()
        .for_each(|&key| cursors[(key >> shift) as usize] += 1);
    starts_from_counts(cursors);
    let mask = (1 << shift) - 1;
    for (position, (&key, &neighbour)) in keys.iter().zip(others).enumerate() {
        let cursor = &mut cursors[(key >> shift) as usize];
        *cursor += 1;
        records[*cursor as usize - 1] =
            u64::from(neighbour) | u64::from(key & mask) << 32 | (position as u64) << 48;
    }
}

/// Scatters into `pairs`, which stays in the cache from one bucket to the next, and writes the output in order.
fn sort_alone(runs: &GroupedRuns<'_>, bucket: usize, output: RowsMut<'_>, pairs: &mut Vec<u64>) {
    let RowsMut {
        first,
        row_ends,
        neighbours,
        edges,
    } = output;
    pairs.resize(pairs.len().max(edges.len()), 0);
    let pairs = &mut pairs[..edges.len()];
    counting_sort(
        row_ends,
        runs.edges(runs.all(), bucket),
        |position, neighbour, edge| {
            pairs[position] = u64::from(neighbour) | u64::from(edge) << 32;
        },
    );
    for ((neighbour, edge), &pair) in neighbours.iter_mut().zip(edges).zip(&*pairs) {
        *neighbour = pair as u32;
        *edge = (pair >> 32) as u32;
    }
    row_ends.iter_mut().for_each(|end| *end += first);
}

/// Sorts each bucket on several threads: each counts its share of the runs, and gets that much of every row.
fn sort_in_shares(runs: &GroupedRuns<'_>, buckets: Vec<(usize, RowsMut<'_>)>) {
    let work = work_of(&buckets);
    let shares = buckets
        .iter()
        .flat_map(|(bucket, output)| runs.shares(*bucket, output.row_ends.len()));
    let shares = Vec::from_iter(shares);
    let counts = map_pieces(work, shares.iter(), |share| {
        let mut counts = vec![0; share.rows];
        runs.edges(share.runs.clone(), share.bucket)
            .for_each(|(row, ..)| counts[row] += 1);
        counts
    });
    let slots = map_pieces(
        counts.iter().map(Vec::len).sum(),
        buckets.into_iter(),
        |(bucket, output)| {
            let start = shares.partition_point(|share| share.bucket < bucket);
            let end = shares.partition_point(|share| share.bucket <= bucket);
            assign_slots(output, &counts[start..end])
        },
    );
    for_each(
        work,
        shares.iter().zip(slots.into_iter().flatten()),
        |(share, mut slots)| {
            runs.edges(share.runs.clone(), share.bucket)
                .for_each(|(row, neighbour, edge)| {
                    let (neighbour_slot, edge_slot) =
                        slots[row].next().expect("the row was counted");
                    *neighbour_slot = neighbour;
                    *edge_slot = edge;
                });
        },
    );
}

/// Where the next edges of one row go: their neighbours and their ids.
type Slots<'a> = Zip<IterMut<'a, u32>, IterMut<'a, u32>>;

/// For each share of a bucket, its part of each row.
fn assign_slots<'a>(output: RowsMut<'a>, counts: &[Vec<usize>]) -> Vec<Vec<Slots<'a>>> {
    let RowsMut {
        first: mut end,
        row_ends,
        mut neighbours,
        mut edges,
    } = output;
    let mut slots = Vec::from_iter(counts.iter().map(|_| Vec::with_capacity(row_ends.len())));
    for (row, row_end) in row_ends.iter_mut().enumerate() {
        for (slots, counts) in slots.iter_mut().zip(counts) {
            slots.push(
                take(&mut neighbours, counts[row])
                    .iter_mut()
                    .zip(take(&mut edges, counts[row])),
            );
            end += counts[row];
        }
        *row_end = end;
    }
    slots
}
