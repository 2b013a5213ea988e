//! A stable counting sort in two passes, each of which scatters only within the cache.
//!
//! First every run of consecutive edges is grouped by bucket, a bucket being a range of nodes. Then every
//! bucket collects its groups from all runs and sorts them into its own part of the output. A bucket that a
//! hub makes large is shared between threads by runs.

use std::ops::Range;

use sinew_storage::Result;
use sinew_storage::internal::{Pooled, for_each, for_each_with, map_pieces};

use super::{Output, counting_sort, starts_from_counts};
use crate::id_buffer::take;

/// Edges in a run: a position within it fits 16 bits.
const RUN: usize = 1 << 16;
/// The least work that a thread takes from a large bucket.
const SHARE: usize = 1 << 17;

/// An edge's neighbour (32 bits), its row in its bucket (16) and its position in its run (16): one write.
type Record = u64;

/// The edges after the first pass.
struct Runs<'a> {
    records: &'a [Record],
    /// For each run, where each bucket's group starts, and then the run's length.
    starts: &'a [u32],
    buckets: usize,
}

impl Runs<'_> {
    fn all(&self) -> Range<usize> {
        0..self.records.len().div_ceil(RUN)
    }

    #[inline]
    fn group(&self, run: usize, bucket: usize) -> &[Record] {
        let starts = &self.starts[run * (self.buckets + 1) + bucket..];
        &self.records[run * RUN..][starts[0] as usize..starts[1] as usize]
    }

    /// The row, neighbour and id of a bucket's edges in some runs.
    fn edges(&self, runs: Range<usize>, bucket: usize) -> impl Iterator<Item = (usize, u32, u32)> + Clone {
        runs.flat_map(move |run| {
            self.group(run, bucket).iter().map(move |&record| {
                let edge = (run * RUN) as u32 + (record >> 48) as u32;
                (usize::from((record >> 32) as u16), record as u32, edge)
            })
        })
    }
}

pub(super) fn sort(keys: &[u32], others: &[u32], output: Output<'_>) -> Result<()> {
    let rows = output.row_ends.len();
    // Few buckets keep the groups long enough to read quickly, and many keep each within the cache.
    let wanted = (keys.len() >> 15).min(128).max((keys.len() >> 17).min(1024));
    let shift = rows.div_ceil(wanted).ilog2().min(u16::BITS);
    let buckets = rows.div_ceil(1 << shift);

    let mut records = Pooled::dirty(keys.len())?;
    let mut starts = Pooled::dirty(keys.len().div_ceil(RUN) * (buckets + 1))?;
    let inputs = keys.chunks(RUN).zip(others.chunks(RUN));
    let pieces = inputs.zip(records.chunks_mut(RUN).zip(starts.chunks_mut(buckets + 1)));
    for_each(2 * keys.len(), pieces, |((keys, others), (records, starts))| {
        // Writing in order brings the run into the cache much faster than scattered writes would.
        records.fill(0);
        group_by_bucket(keys, others, shift, records, starts);
    });

    let mut sizes = vec![0; buckets];
    for starts in starts.chunks(buckets + 1) {
        sizes
            .iter_mut()
            .zip(starts.windows(2))
            .for_each(|(size, group)| *size += (group[1] - group[0]) as usize);
    }
    let Output { mut first, row_ends, mut neighbours, mut edges } = output;
    let outputs = row_ends.chunks_mut(1 << shift).zip(sizes).map(|(row_ends, size)| {
        first += size;
        let (neighbours, edges) = (take(&mut neighbours, size), take(&mut edges, size));
        Output { first: first - size, row_ends, neighbours, edges }
    });
    let most = (2 * SHARE).max(keys.len() / 64);
    let (large, small): (Vec<_>, Vec<_>) =
        outputs.enumerate().partition(|(_, output)| output.edges.len() > most);

    let runs = Runs { records: &records, starts: &starts, buckets };
    for_each_with(2 * keys.len(), small.into_iter(), Vec::new, |pairs, (bucket, output)| {
        sort_alone(&runs, bucket, output, pairs);
    });
    large.into_iter().for_each(|(bucket, output)| sort_in_shares(&runs, bucket, output));
    Ok(())
}

fn group_by_bucket(keys: &[u32], others: &[u32], shift: u32, records: &mut [Record], starts: &mut [u32]) {
    starts.fill(0);
    // Each cursor finishes at the end of its group, which is the start of the next.
    let cursors = &mut starts[1..];
    keys.iter().for_each(|&key| cursors[(key >> shift) as usize] += 1);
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
    let Output { first, row_ends, neighbours, edges } = output;
    pairs.resize(pairs.len().max(edges.len()), 0);
    let pairs = &mut pairs[..edges.len()];
    counting_sort(row_ends, runs.edges(runs.all(), bucket), |position, neighbour, edge| {
        pairs[position] = u64::from(neighbour) | u64::from(edge) << 32;
    });
    for ((neighbour, edge), &pair) in neighbours.iter_mut().zip(edges).zip(&*pairs) {
        (*neighbour, *edge) = (pair as u32, (pair >> 32) as u32);
    }
    row_ends.iter_mut().for_each(|end| *end += first);
}

/// Sorts one bucket on several threads: each counts its share of the runs, and gets that much of every row.
fn sort_in_shares(runs: &Runs<'_>, bucket: usize, output: Output<'_>) {
    let Output { first, row_ends, mut neighbours, mut edges } = output;
    let (rows, work) = (row_ends.len(), 2 * edges.len());
    let (mut shares, mut start, mut size) = (Vec::new(), 0, 0);
    for run in runs.all() {
        size += runs.group(run, bucket).len();
        if size >= SHARE.max(8 * rows) || run + 1 == runs.all().end {
            shares.push(start..run + 1);
            (start, size) = (run + 1, 0);
        }
    }
    let counts = map_pieces(work, shares.iter().cloned(), |share| {
        let mut counts = vec![0; rows];
        runs.edges(share, bucket).for_each(|(row, ..)| counts[row] += 1);
        counts
    });
    let mut slots: Vec<_> = shares.iter().map(|_| Vec::with_capacity(rows)).collect();
    let mut end = first;
    for (row, row_end) in row_ends.iter_mut().enumerate() {
        for (slots, counts) in slots.iter_mut().zip(&counts) {
            slots.push(take(&mut neighbours, counts[row]).iter_mut().zip(take(&mut edges, counts[row])));
            end += counts[row];
        }
        *row_end = end;
    }
    for_each(work, shares.into_iter().zip(slots), |(share, mut slots)| {
        runs.edges(share, bucket).for_each(|(row, neighbour, edge)| {
            let slot = slots[row].next().expect("the row was counted");
            (*slot.0, *slot.1) = (neighbour, edge);
        });
    });
}
