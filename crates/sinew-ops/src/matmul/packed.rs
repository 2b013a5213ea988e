//! Products with a right side that is laid out once for the register kernel.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use sinew_kernel::MatrixShape;
use sinew_storage::Result;
use sinew_storage::internal::{Array, for_each, prefetch};

use super::kernel::{KERNEL_ROWS, RowBlock};
use crate::rows::copy_strided;
use crate::simd::{Float, with_float, with_simd};

/// Rows that share one trip through the right side.
pub(crate) const BLOCK_ROWS: usize = 8 * KERNEL_ROWS;
/// A deeper panel would not stay in the nearest cache while a block's rows pass over it.
const MAX_BLOCK_DEPTH: usize = 512;
/// Larger panels do not stay in the second-level cache from one block of rows to the next.
const MAX_NEAR_BYTES: usize = 512 << 10;
/// Panels that are packed together, so that each row of a wide matrix is read in runs of several lines.
const PANELS_PER_PIECE: usize = 8;
const PACKED_STEPS: usize = 32;

/// The rows that should share one trip through a right side of this size. A trip through one that has left the
/// second-level cache costs more, and twice the rows is what that cache still holds.
pub(crate) fn rows_per_trip(matrix_bytes: usize) -> usize {
    if matrix_bytes > MAX_NEAR_BYTES {
        2 * BLOCK_ROWS
    } else {
        BLOCK_ROWS
    }
}

/// The right side of a product, cut into panels one line wide so that the kernel reads it in order.
#[derive(Debug)]
pub(crate) struct Packed {
    /// For each head, the panels of its matrix.
    panels: Array,
    shape: MatrixShape,
}

impl Packed {
    /// The packed form of the `f32` or `f64` matrices in `array`. It is kept for as long as their elements live,
    /// so a weight is packed once for each direction.
    pub(crate) fn of(array: &Array, shape: MatrixShape) -> Result<Arc<Self>> {
        array.derived(
            usize::from(shape.transposed),
            || with_float!(array.dtype(), T => Self::new::<T>(array.data(), shape)),
        )
    }

    fn new<T: Float>(matrices: &[T], shape: MatrixShape) -> Result<Self> {
        let MatrixShape { depth, columns, .. } = shape;
        let heads = matrices.len() / (depth * columns);
        let lines = columns.div_ceil(T::LANES);
        let mut panels = Array::dirty(T::DTYPE, &[heads, lines, depth, T::LANES])?;
        let panel_len = depth * T::LANES;
        let by_head = matrices
            .chunks(depth * columns)
            .zip(panels.data_mut::<T>().chunks_mut(lines * panel_len));
        let pieces = by_head.flat_map(|(matrix, panels)| {
            let groups = panels.chunks_mut(PANELS_PER_PIECE * panel_len);
            groups
                .enumerate()
                .map(move |(group, panels)| (matrix, group * PANELS_PER_PIECE * T::LANES, panels))
        });
        for_each(matrices.len(), pieces, |(matrix, first, panels)| {
            for steps in (0..depth)
                .step_by(PACKED_STEPS)
                .map(|start| start..depth.min(start + PACKED_STEPS))
            {
                for (panel, column) in panels
                    .chunks_mut(panel_len)
                    .zip((first..).step_by(T::LANES))
                {
                    pack_panel(matrix, shape, column, steps.clone(), panel);
                }
            }
        });
        Ok(Self { panels, shape })
    }

    /// Sets `out` to the rows of `left` times their heads' matrices. Neither is empty.
    pub(crate) fn multiply<T: Float>(&self, left: &[T], out: &mut [T]) {
        let MatrixShape { depth, columns, .. } = self.shape;
        let heads = self.panels.dims()[0];
        let rows = out.len() / (heads * columns);
        // Blocks of equal depth, so that none is too short to repay loading its sums.
        let block_depth = depth.div_ceil(depth.div_ceil(MAX_BLOCK_DEPTH));
        let is_distant = self.panels.byte_range().len() > MAX_NEAR_BYTES;
        let lines_ahead = if is_distant {
            block_depth.div_ceil(rows.div_ceil(KERNEL_ROWS))
        } else {
            0
        };
        for (head, panels) in self
            .panels
            .data::<T>()
            .chunks(self.panels.width())
            .enumerate()
        {
            for start in (0..depth).step_by(block_depth) {
                let block = RowBlock {
                    left: &left[head * depth..],
                    left_stride: heads * depth,
                    rows,
                    depth: start..depth.min(start + block_depth),
                    out_stride: heads * columns,
                };
                let columns_of_panels = panels
                    .chunks_exact(depth * T::LANES)
                    .zip((0..columns).step_by(T::LANES));
                with_simd!(simd => for (number, (panel, column)) in columns_of_panels.enumerate() {
                    let lines = |first_row: usize| {
                        // Each turn of the kernel fetches its share of the next panel.
                        let first = (number + 1) * depth + start + first_row / KERNEL_ROWS * lines_ahead;
                        (first..first + lines_ahead).for_each(|line| prefetch(panels, line * T::LANES));
                        panel[start * T::LANES..].chunks_exact(T::LANES)
                    };
                    let out = &mut out[head * columns + column..];
                    block.times_panel(simd, lines, T::LANES.min(columns - column), out);
                });
            }
        }
    }

    /// As [`Packed::multiply`], on all threads.
    pub(super) fn multiply_in_blocks<T: Float>(&self, left: &[T], out: &mut [T]) {
        let MatrixShape { depth, columns, .. } = self.shape;
        let rows = rows_per_trip(self.panels.byte_range().len());
        let blocks = left
            .chunks(rows * depth)
            .zip(out.chunks_mut(rows * columns));
        for_each(left.len() * columns.div_ceil(8), blocks, |(left, out)| {
            self.multiply(left, out)
        });
    }
}

/// Fills `steps` of the depth of `panel` with a line of columns of `matrix`, from `first` on.
pub(super) fn pack_panel<T: Float>(
    matrix: &[T],
    shape: MatrixShape,
    first: usize,
    steps: Range<usize>,
    panel: &mut [T],
) {
    let MatrixShape {
        depth,
        columns,
        transposed,
    } = shape;
    let panel = &mut panel[steps.start * T::LANES..steps.end * T::LANES];
    let count = T::LANES.min(columns - first);
    // The lanes past the last column are zeros, since arbitrary ones could be slow to multiply.
    if count < T::LANES {
        panel.fill(T::zeroed());
    }
    if transposed {
        for (lane, column) in (0..count).zip(matrix[first * depth..].chunks_exact(depth)) {
            for (line, &value) in panel.chunks_exact_mut(T::LANES).zip(&column[steps.clone()]) {
                line[lane] = value;
            }
        }
    } else {
        let size = size_of::<T>();
        let from = cast_slice(&matrix[steps.start * columns + first..]);
        copy_strided(
            from,
            columns * size,
            cast_slice_mut(panel),
            T::LANES * size,
            count * size,
            steps.len(),
        );
    }
}
