//! Copying short runs of memory quickly, and reading an array's rows in another order.

use std::ops::Range;

use bytemuck::Pod;
use sinew_kernel::segments::MAX_PIECE;
use sinew_kernel::{Arguments, Read};
use sinew_storage::internal::{Array, prefetch};

use crate::memory::CACHE_LINE;
use crate::simd::with_simd;

/// Copies `count` runs of `len` bytes; run `i` goes from `from[start(i)]` to `to[i * stride]`.
///
/// A run moves in chunks of a fixed size, the last overlapping the one before, so that no call is made.
#[inline(always)]
pub(crate) fn copy_runs(
    from: &[u8],
    start: impl Fn(usize) -> usize,
    to: &mut [u8],
    stride: usize,
    len: usize,
    count: usize,
) {
    macro_rules! in_chunks_of {
        ($size:literal) => {
            for run in 0..count {
                let from = &from[start(run)..][..len];
                let to = &mut to[run * stride..][..len];
                let mut at = 0;
                while at + $size < len {
                    // Keeps the optimiser from turning the loop back into a call.
                    std::hint::black_box(());
                    to[at..at + $size].copy_from_slice(&from[at..at + $size]);
                    at += $size;
                }
                to[len - $size..].copy_from_slice(&from[len - $size..]);
            }
        };
    }
    match len {
        0 => {}
        1..4 => in_chunks_of!(1),
        4..16 => in_chunks_of!(4),
        16..32 => in_chunks_of!(16),
        32..64 => in_chunks_of!(32),
        _ => in_chunks_of!(64),
    }
}

/// Copies `count` evenly spaced runs of `len` bytes.
pub(crate) fn copy_strided(
    from: &[u8],
    from_stride: usize,
    to: &mut [u8],
    to_stride: usize,
    len: usize,
    count: usize,
) {
    with_simd!(_ => copy_runs(from, #[inline(always)] |run| run * from_stride, to, to_stride, len, count));
}

/// An array whose rows are read in some order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a> {
    /// The rows.
    pub(crate) array: &'a Array,
    /// The row for each position, unless they are the same.
    pub(crate) rows: Option<&'a [u32]>,
    /// Whether the rows jump about, or else ascend.
    pub(crate) is_scattered: bool,
}

/// The most positions that one [`Cursor`] covers.
pub(crate) const MAX_POSITIONS: usize = MAX_PIECE;

/// How far ahead lists with an entry for each position are fetched.
pub(crate) const POSITIONS_AHEAD: usize = 256;

/// The rows of a block that is already in order.
pub(crate) static IN_ORDER: [u32; MAX_POSITIONS] = {
    let mut rows = [0; MAX_POSITIONS];
    let mut row = 0;
    while row < MAX_POSITIONS {
        rows[row] = row as u32;
        row += 1;
    }
    rows
};

/// The rows of a [`Source`] for some consecutive positions, as elements of type `T`.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a, T> {
    /// With a line to spare at the end.
    pub(crate) data: &'a [T],
    pub(crate) width: usize,
    pub(crate) rows: &'a [u32],
    later_rows: &'a [u32],
    /// The last element of a row that must be fetched to get all its lines.
    last_fetched: usize,
}

impl<'a, T: Pod> Cursor<'a, T> {
    /// The first `count` rows of `data`.
    pub(crate) fn in_order(data: &'a [T], width: usize, count: usize) -> Self {
        Self {
            data,
            width,
            rows: &IN_ORDER[..count],
            later_rows: &[],
            last_fetched: 0,
        }
    }

    /// The elements of `row`, `count` times.
    pub(crate) fn repeating(row: &'a Array, count: usize) -> Self {
        static FIRST_ROW: [u32; MAX_POSITIONS] = [0; MAX_POSITIONS];
        Self {
            rows: &FIRST_ROW[..count],
            ..Self::in_order(row.padded(), row.len(), 0)
        }
    }

    /// Where the row for position `step` starts. Later rows are fetched meanwhile.
    #[inline(always)]
    pub(crate) fn start(&self, step: usize) -> usize {
        if let Some(&later) = self.later_rows.get(step) {
            let start = later as usize * self.width;
            let mut at = self.last_fetched;
            prefetch(self.data, start);
            while at > 0 {
                prefetch(self.data, start + at);
                at = at.saturating_sub(CACHE_LINE / size_of::<T>());
            }
        }
        self.rows[step] as usize * self.width
    }
}

impl<'a> Source<'a> {
    pub(crate) fn in_order(array: &'a Array) -> Self {
        Self {
            array,
            rows: None,
            is_scattered: false,
        }
    }

    pub(crate) fn of(read: Read, arguments: &Arguments<'a>) -> Self {
        let map = read.map.map(|map| arguments.maps[map]);
        Self {
            array: &arguments.inputs[read.input],
            rows: map.map(|map| map.rows),
            is_scattered: map.is_some_and(|map| !map.ascends),
        }
    }

    /// There may be at most [`MAX_POSITIONS`].
    pub(crate) fn cursor<T: Pod>(&self, positions: Range<usize>) -> Cursor<'a, T> {
        let row_bytes = self.array.width() * self.array.dtype().size();
        let data = self.array.padded();
        let width = row_bytes / size_of::<T>();
        let Some(rows) = self.rows else {
            return Cursor::in_order(&data[positions.start * width..], width, positions.len());
        };
        // The list of rows is read in order, but the hardware prefetcher loses track of it among the scattered reads.
        for position in positions.clone().step_by(CACHE_LINE / size_of::<u32>()) {
            prefetch(rows, position + POSITIONS_AHEAD);
        }
        if !self.is_scattered
            && let Some(&[first, .., last]) =
                rows.get(positions.end..positions.end + positions.len())
        {
            let next = first as usize * width..(last as usize + 1) * width;
            next.step_by(CACHE_LINE / size_of::<T>())
                .take(32)
                .for_each(|at| prefetch(data, at));
        }
        let ahead = (4096 / row_bytes.max(1)).clamp(2, 64);
        let later_rows = rows
            .get(positions.start + ahead..)
            .filter(|_| self.is_scattered)
            .unwrap_or_default();
        let straddles = !row_bytes.is_multiple_of(CACHE_LINE) && !row_bytes.is_power_of_two();
        let last_fetched = width.saturating_sub(if straddles {
            1
        } else {
            CACHE_LINE / size_of::<T>()
        });
        Cursor {
            data,
            width,
            rows: &rows[positions],
            later_rows,
            last_fetched,
        }
    }

    /// Copies the rows for `positions` to the start of `out`.
    pub(crate) fn read(&self, positions: Range<usize>, out: &mut [u8]) {
        let cursor = self.cursor::<u8>(positions);
        let Cursor {
            data, width, rows, ..
        } = cursor;
        with_simd!(_ => copy_runs(data, #[inline(always)] move |step| cursor.start(step), out, width, width, rows.len()));
    }
}
