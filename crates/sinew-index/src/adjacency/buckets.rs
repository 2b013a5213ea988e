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

use super::{Output, counting_sort, starts_from_counts};
use crate::id_buffer::take;
use crate::pieces::{for_each, for_each_with, map_pieces, piece_len};

/// The most edges in a run: a position within it fits 16 bits.
const MAX_RUN: usize = 1 << 16;
/// Shorter runs would leave groups too short to read quickly.
const SHORTEST_RUN: usize = 1 << 13;

/// An edge's neighbour (32 bits), its row in its bucket (16) and its position in its run (16): one write.
type Record = u64;

/// The edges after the first pass.
struct Runs<'a> {
    records: &'a [Record],
    /// For each run, where each bucket's group starts, and then the run's length.
    starts: &'a [u32],
    buckets: usize,
    /// The edges in each run but the last.
    len: usize,
}

impl Runs<'_> {
    fn all(&self) -> Range<usize> {
        0..self.records.len().div_ceil(self.len)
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

    /// Cuts the runs so that each part has enough of a bucket's edges to repay a table of its `rows`.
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
                (start, size) = (run + 1, 0);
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

pub(super) fn sort(keys: &[u32], others: &[u32], output: Output<'_>) -> Result<()> {
    let rows = output.row_ends.len();
    // Few buckets keep the groups long enough to read quickly, and many keep each within the cache.
    let wanted = (keys.len() >> 15)
        .min(128)
        .max((keys.len() >> 17).min(1024));
    let shift = rows.div_ceil(wanted).ilog2().min(u16::BITS);
    let buckets = rows.div_ceil(1 << shift);
    let len = (2 * piece_len(keys.len())).clamp(SHORTEST_RUN, MAX_RUN);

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

    let mut sizes = vec![0; buckets];
    for starts in starts.chunks(buckets + 1) {
        sizes
            .iter_mut()
            .zip(starts.windows(2))
            .for_each(|(size, group)| *size += (group[1] - group[0]) as usize);
    }
    let Output {
        mut first,
        row_ends,
        mut neighbours,
        mut edges,
    } = output;
    let outputs = row_ends
        .chunks_mut(1 << shift)
        .zip(sizes)
        .map(|(row_ends, size)| {
            first += size;
            let neighbours = take(&mut neighbours, size);
            let edges = take(&mut edges, size);
            Output {
                first: first - size,
                row_ends,
                neighbours,
                edges,
            }
        });
    let most = MAX_RUN.max(keys.len() / 64);
    let (large, small): (Vec<_>, Vec<_>) = outputs
        .enumerate()
        .partition(|(_, output)| output.edges.len() > most);

    let runs = Runs {
        records: &records,
        starts: &starts,
        buckets,
        len,
    };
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

fn work_of(buckets: &[(usize, Output<'_>)]) -> usize {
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
fn sort_alone(runs: &Runs<'_>, bucket: usize, output: Output<'_>, pairs: &mut Vec<u64>) {
    let Output {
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
        (*neighbour, *edge) = (pair as u32, (pair >> 32) as u32);
    }
    row_ends.iter_mut().for_each(|end| *end += first);
}

/// Sorts each bucket on several threads: each counts its share of the runs, and gets that much of every row.
fn sort_in_shares(runs: &Runs<'_>, buckets: Vec<(usize, Output<'_>)>) {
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
            let [start, end] = [bucket, bucket + 1]
                .map(|next| shares.partition_point(|share| share.bucket < next));
            deal_out(output, &counts[start..end])
        },
    );
    for_each(
        work,
        shares.iter().zip(slots.into_iter().flatten()),
        |(share, mut slots)| {
            runs.edges(share.runs.clone(), share.bucket)
                .for_each(|(row, neighbour, edge)| {
                    let slot = slots[row].next().expect("the row was counted");
                    (*slot.0, *slot.1) = (neighbour, edge);
                });
        },
    );
}

/// Where the next edges of one row go: their neighbours and their ids.
type Slots<'a> = Zip<IterMut<'a, u32>, IterMut<'a, u32>>;

/// For each share of a bucket, its part of each row.
fn deal_out<'a>(output: Output<'a>, counts: &[Vec<usize>]) -> Vec<Vec<Slots<'a>>> {
    let Output {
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
