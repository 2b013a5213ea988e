//! Products of many small matrices, each used once, such as one for each edge.

use fearless_simd::prelude::*;
use sinew_kernel::MatrixShape;

use super::kernel::RowBlock;
use super::packed::pack_panel;
use crate::memory::Runs;
use crate::reduce::sum_of_products;
use crate::simd::{Float, load, splat, store_up_to, with_simd};

/// With fewer rows, most of the register kernel would repeat the last one.
const MIN_KERNEL_ROWS: usize = 3;

/// Multiplies each matrix of `rows` rows in `left` by its matrix in `right`, which has a line to spare at the end.
pub(crate) fn multiply_small<T: Float>(
    left: &[T],
    right: &[T],
    rows: usize,
    shape: MatrixShape,
    out: &mut [T],
) {
    let MatrixShape {
        depth,
        columns,
        transposed,
    } = shape;
    let rights = (0..).map(|number| &right[number * depth * columns..]);
    let products = left
        .chunks_exact(rows * depth)
        .zip(rights)
        .zip(out.chunks_exact_mut(rows * columns));
    match (rows >= MIN_KERNEL_ROWS, transposed) {
        (false, false) => with_simd!(simd => for ((left, right), out) in products {
            for (row, out) in left.chunks_exact(depth).zip(out.chunks_exact_mut(columns)) {
                row_times_matrix(simd, row, right, out);
            }
        }),
        (false, true) => {
            with_simd!(simd => for (number, ((_, right), out)) in products.enumerate() {
                for (row, out) in (number * rows..).zip(out.chunks_exact_mut(columns)) {
                    let row = &left[row * depth..];
                    for (column, out) in out.iter_mut().enumerate() {
                        *out = sum_of_products(simd, row, &right[column * depth..], depth);
                    }
                }
            })
        }
        (true, _) => {
            let mut panel = vec![T::zeroed(); if transposed { depth * T::LANES } else { 0 }];
            for ((left, right), out) in products {
                let block = RowBlock {
                    left,
                    left_stride: depth,
                    rows,
                    depth: 0..depth,
                    out_stride: columns,
                };
                by_kernel(&block, right, shape, &mut panel, out);
            }
        }
    }
}

/// A transposed right side is packed into `panel`, a line of columns at a time. Any other is read where it is.
fn by_kernel<T: Float>(
    block: &RowBlock<T>,
    right: &[T],
    shape: MatrixShape,
    panel: &mut [T],
    out: &mut [T],
) {
    for first in (0..shape.columns).step_by(T::LANES) {
        let (lines, stride) = if shape.transposed {
            pack_panel(right, shape, first, 0..shape.depth, panel);
            (Runs::new(&*panel, T::LANES), T::LANES)
        } else {
            (Runs::new(&right[first..], T::LANES), shape.columns)
        };
        let lines = |_| lines.every(stride, shape.depth);
        let columns = T::LANES.min(shape.columns - first);
        with_simd!(simd => block.times_panel(simd, lines, columns, &mut out[first..]));
    }
}

#[inline(always)]
fn row_times_matrix<T: Float, S: Simd>(simd: S, row: &[T], matrix: &[T], out: &mut [T]) {
    let columns = out.len();
    for (first, out) in (0..).step_by(T::LANES).zip(out.chunks_mut(T::LANES)) {
        let lines = Runs::new(&matrix[first..], T::LANES).every(columns, row.len());
        let mut sum = splat::<T, S>(simd, 0.0);
        for (&factor, line) in row.iter().zip(lines) {
            sum = T::Line::splat(simd, factor).mul_add(load(simd, line), sum);
        }
        store_up_to::<T, S>(sum, out);
    }
}
