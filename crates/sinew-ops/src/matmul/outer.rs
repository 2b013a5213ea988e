//! `Aᵀ·B` on the register kernel, for rows that arrive a tile at a time.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use sinew_storage::Result;
use sinew_storage::internal::{Pooled, prefetch};

use super::kernel::{KERNEL_ROWS, accumulate};
use crate::rows::copy_strided;
use crate::simd::{Float, load, splat, with_simd};

/// The rows that are summed in registers before the table is touched. A fixed number, so that the size of a
/// tile cannot change the rounding.
const STAGED_ROWS: usize = 96;

/// For each of `heads`, a sum of outer products of runs of `left` and `right` elements.
#[derive(Clone, Copy)]
pub(crate) struct OuterShape {
    pub(crate) left: usize,
    pub(crate) right: usize,
    pub(crate) heads: usize,
}

impl OuterShape {
    /// The sizes of a table of sums, which is padded to whole kernels.
    pub(crate) fn padded_dims<T: Float>(self) -> [usize; 3] {
        [
            self.heads,
            self.left.next_multiple_of(KERNEL_ROWS),
            self.right.next_multiple_of(T::LANES),
        ]
    }
}

/// Collects rows, and adds their products to a table.
pub(crate) struct OuterSum<T> {
    shape: OuterShape,
    /// The staged rows of `A`, `stride` apart.
    left: Pooled<T>,
    stride: usize,
    /// The staged rows of `B`, as a panel for each head and line.
    panels: Pooled<T>,
    staged: usize,
    /// Whether the table holds a sum yet.
    has_sum: bool,
}

impl<T: Float> OuterSum<T> {
    pub(crate) fn new(shape: OuterShape) -> Result<Self> {
        let [heads, _, right] = shape.padded_dims::<T>();
        // An odd number of lines, so that the rows of a strip fall into different sets of the cache.
        let stride = ((heads * shape.left + KERNEL_ROWS).div_ceil(T::LANES) | 1) * T::LANES;
        // The padding is zeros, since arbitrary numbers could be slow to multiply.
        Ok(Self {
            shape,
            left: Pooled::zeroed((STAGED_ROWS + 1) * stride)?,
            stride,
            panels: Pooled::zeroed(STAGED_ROWS * heads * right)?,
            staged: 0,
            has_sum: false,
        })
    }

    /// Takes more rows of `A` and `B`.
    pub(crate) fn add(&mut self, mut a: &[T], mut b: &[T], table: &mut [T]) {
        let OuterShape { left, right, heads } = self.shape;
        while !a.is_empty() {
            let rows = (a.len() / (heads * left)).min(STAGED_ROWS - self.staged);
            self.stage(a, b, rows);
            a = &a[rows * heads * left..];
            b = &b[rows * heads * right..];
            if self.staged == STAGED_ROWS {
                self.flush(table);
            }
        }
    }

    /// Leaves the sum over all rows in `table`.
    pub(crate) fn finish(mut self, table: &mut [T]) {
        if self.staged > 0 || !self.has_sum {
            self.flush(table);
        }
    }

    fn stage(&mut self, a: &[T], b: &[T], rows: usize) {
        let OuterShape { left, right, heads } = self.shape;
        let copy = |from: &[T], from_stride: usize, to: &mut [T], to_stride: usize, len: usize| {
            let size = size_of::<T>();
            copy_strided(
                cast_slice(from),
                from_stride * size,
                cast_slice_mut(to),
                to_stride * size,
                len * size,
                rows,
            );
        };
        copy(
            a,
            heads * left,
            &mut self.left[self.staged * self.stride..],
            self.stride,
            heads * left,
        );
        let lines = (0..heads).flat_map(|head| {
            (0..right)
                .step_by(T::LANES)
                .map(move |column| (head, column))
        });
        for (panel, (head, column)) in self
            .panels
            .chunks_exact_mut(STAGED_ROWS * T::LANES)
            .zip(lines)
        {
            let to = &mut panel[self.staged * T::LANES..];
            copy(
                &b[head * right + column..],
                heads * right,
                to,
                T::LANES,
                T::LANES.min(right - column),
            );
        }
        self.staged += rows;
    }

    fn flush(&mut self, table: &mut [T]) {
        let [_, left, right] = self.shape.padded_dims::<T>();
        let heads = table
            .chunks_exact_mut(left * right)
            .zip(self.panels.chunks_exact(STAGED_ROWS * right));
        for (head, (table, panels)) in heads.enumerate() {
            for (strip, table) in table.chunks_exact_mut(KERNEL_ROWS * right).enumerate() {
                let first = head * self.shape.left + strip * KERNEL_ROWS;
                with_simd!(simd => self.add_strip(simd, first, panels, table));
            }
        }
        self.staged = 0;
        self.has_sum = true;
    }

    /// Adds to six rows of a table the products of the columns of `A` from `first` on.
    #[inline(always)]
    fn add_strip<S: Simd>(&self, simd: S, first: usize, panels: &[T], table: &mut [T]) {
        let right = table.len() / KERNEL_ROWS;
        assert!(self.stride >= KERNEL_ROWS);
        for (panel, column) in panels
            .chunks_exact(STAGED_ROWS * T::LANES)
            .zip((0..).step_by(T::LANES))
        {
            let mut sums = [splat::<T, S>(simd, 0.0); KERNEL_ROWS];
            (0..KERNEL_ROWS).for_each(|row| prefetch(table, row * right + column));
            let lines = panel[..self.staged * T::LANES].chunks_exact(T::LANES);
            for (values, line) in self.left[first..].chunks_exact(self.stride).zip(lines) {
                accumulate(
                    simd,
                    &mut sums,
                    #[inline(always)]
                    |row| values[row],
                    line,
                );
            }
            for (row, &new) in sums.iter().enumerate() {
                let sum = &mut table[row * right + column..][..T::LANES];
                let total = if self.has_sum {
                    new + load(simd, sum)
                } else {
                    new
                };
                total.store_slice(sum);
            }
        }
    }
}
