//! The register kernel, of six rows by one line.
//!
//! Each result is summed in the order of the shared axis, so it has the same bits however rows and depth are split.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::simd::{Float, load, load_up_to, splat, store_up_to};

/// Rows in the register kernel. With two vectors to a line they take 12 of AVX2's 16 registers.
pub(crate) const KERNEL_ROWS: usize = 6;

pub(super) type Sums<T, S> = [<T as Float>::Line<S>; KERNEL_ROWS];

/// Adds `left(row)` times `line` to each row's sums.
#[inline(always)]
pub(super) fn accumulate<T: Float, S: Simd>(
    simd: S,
    sums: &mut Sums<T, S>,
    left: impl Fn(usize) -> T,
    line: &[T],
) {
    let line = load(simd, line);
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum = T::Line::splat(simd, left(row)).mul_add(line, *sum);
    }
}

/// The left side of a product, and the layout of its result.
#[derive(Clone)]
pub(super) struct RowBlock<'a, T> {
    pub(super) left: &'a [T],
    pub(super) left_stride: usize,
    pub(super) rows: usize,
    /// The part of the shared axis to sum over. Unless it starts at 0, the result holds the sum over the rest.
    pub(super) depth: Range<usize>,
    pub(super) out_stride: usize,
}

impl<T: Float> RowBlock<'_, T> {
    /// Writes the first `columns` of each row of `out`, which are at most a line. `lines` gives the right side's
    /// line for each step of the depth, for the rows from the given one on.
    #[inline(always)]
    pub(super) fn times_panel<'p, S: Simd, I: Iterator<Item = &'p [T]>>(
        &self,
        simd: S,
        lines: impl Fn(usize) -> I,
        columns: usize,
        out: &mut [T],
    ) {
        let Self {
            rows, out_stride, ..
        } = *self;
        let depth = self.depth.len();
        let left_row =
            |row: usize| &self.left[row * self.left_stride + self.depth.start..][..depth];
        for first in (0..rows).step_by(KERNEL_ROWS) {
            let count = KERNEL_ROWS.min(rows - first);
            let out = &mut out[first * out_stride..];
            // The kernel always takes six rows, so a short block repeats its last row, and those results are dropped.
            let mut left = [left_row(first); KERNEL_ROWS];
            let mut sums = [splat::<T, S>(simd, 0.0); KERNEL_ROWS];
            for row in 0..KERNEL_ROWS {
                let row_or_last = row.min(count - 1);
                left[row] = left_row(first + row_or_last);
                if self.depth.start > 0 {
                    sums[row] = load_up_to(simd, &out[row_or_last * out_stride..][..columns]);
                }
            }
            for (step, line) in (0..depth).zip(lines(first)) {
                accumulate(
                    simd,
                    &mut sums,
                    #[inline(always)]
                    |row| left[row][step],
                    line,
                );
            }
            // By reference: an iterator that owned the sums would move them through memory.
            if count == KERNEL_ROWS && columns == T::LANES {
                for (row, sum) in sums.iter().enumerate() {
                    sum.store_slice(&mut out[row * out_stride..][..T::LANES]);
                }
            } else {
                for (sum, row) in sums.iter().zip(0..count) {
                    store_up_to::<T, S>(*sum, &mut out[row * out_stride..][..columns]);
                }
            }
        }
    }
}
