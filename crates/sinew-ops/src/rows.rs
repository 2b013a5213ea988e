//! Copying short runs of memory quickly, and reading an array's rows in another order.

use std::ops::Range;

use sinew_storage::internal::Array;

use crate::memory::{CACHE_LINE, prefetch};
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
                let (from, to) = (&from[start(run)..][..len], &mut to[run * stride..][..len]);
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
pub struct Source<'a> {
    /// The rows.
    pub array: &'a Array,
    /// The row for each position, unless they are the same.
    pub rows: Option<&'a [u32]>,
    /// Whether the rows jump about, so that they should be fetched ahead.
    pub is_scattered: bool,
}

/// Finds the rows of a [`Source`] from some position on, fetching later ones meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    row_bytes: usize,
    first: usize,
    rows: Option<&'a [u32]>,
    later_rows: &'a [u32],
}

impl Cursor<'_> {
    /// The row that is `step` positions on.
    #[inline(always)]
    pub(crate) fn row(&self, step: usize) -> usize {
        if let Some(&later) = self.later_rows.get(step) {
            let (mut at, last) = (later as usize * self.row_bytes, (later as usize + 1) * self.row_bytes - 1);
            while at + CACHE_LINE <= last {
                prefetch(self.bytes, at);
                at += CACHE_LINE;
            }
            prefetch(self.bytes, at);
            if !self.row_bytes.is_power_of_two() {
                prefetch(self.bytes, last);
            }
        }
        self.rows.map_or(self.first + step, |rows| rows[step] as usize)
    }
}

impl<'a> Source<'a> {
    pub(crate) fn cursor(&self, first: usize) -> Cursor<'a> {
        let row_bytes = self.array.width() * self.array.dtype().size();
        let ahead = (4096 / row_bytes.max(1)).clamp(2, 32);
        let later_rows = self.rows.filter(|_| self.is_scattered).and_then(|rows| rows.get(first + ahead..));
        let rows = self.rows.map(|rows| &rows[first..]);
        Cursor {
            bytes: self.array.data(),
            row_bytes,
            first,
            rows,
            later_rows: later_rows.unwrap_or_default(),
        }
    }

    /// Copies the rows for `positions` to the start of `out`.
    pub(crate) fn read(&self, positions: Range<usize>, out: &mut [u8]) {
        let cursor = self.cursor(positions.start);
        let Cursor { bytes, row_bytes, .. } = cursor;
        with_simd!(_ => {
            copy_runs(bytes, #[inline(always)] move |step| cursor.row(step) * row_bytes, out, row_bytes, row_bytes, positions.len())
        });
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.array.data::<u8>(), other.array.data::<u8>())
            && (self.array.dtype(), self.array.width()) == (other.array.dtype(), other.array.width())
            && self.rows.map(<[u32]>::as_ptr) == other.rows.map(<[u32]>::as_ptr)
    }
}
