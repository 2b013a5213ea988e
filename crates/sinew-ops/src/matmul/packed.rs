//! Products with a right side that is laid out once for the register kernel.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use sinew_kernel::MatrixShape;
use sinew_storage::Result;
use sinew_storage::internal::{Array, for_each};

use super::kernel::{KERNEL_ROWS, RowBlock};
use crate::rows::copy_strided;
use crate::simd::{Float, with_float, with_simd};

/// Rows that share one trip through the right side.
pub(crate) const BLOCK_ROWS: usize = 8 * KERNEL_ROWS;
/// A deeper panel would not stay in the nearest cache while a block's rows pass over it.
const MAX_BLOCK_DEPTH: usize = 256;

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
        let all = panels
            .data_mut::<T>()
            .chunks_mut(depth * T::LANES)
            .enumerate();
        for_each(matrices.len(), all, |(number, panel)| {
            let matrix = &matrices[number / lines * depth * columns..][..depth * columns];
            pack_panel(matrix, shape, number % lines * T::LANES, panel);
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
                let panels = panels
                    .chunks_exact(depth * T::LANES)
                    .zip((0..columns).step_by(T::LANES));
                with_simd!(simd => for (panel, column) in panels {
                    let lines = |_| panel[start * T::LANES..].chunks_exact(T::LANES);
                    let out = &mut out[head * columns + column..];
                    block.times_panel(simd, lines, T::LANES.min(columns - column), out);
                });
            }
        }
    }

    /// As [`Packed::multiply`], on all threads.
    pub(super) fn multiply_in_blocks<T: Float>(&self, left: &[T], out: &mut [T]) {
        let MatrixShape { depth, columns, .. } = self.shape;
        let blocks = left
            .chunks(BLOCK_ROWS * depth)
            .zip(out.chunks_mut(BLOCK_ROWS * columns));
        for_each(left.len() * columns.div_ceil(8), blocks, |(left, out)| {
            self.multiply(left, out)
        });
    }
}

/// Fills `panel` with a line of columns of `matrix`, from `first` on.
pub(super) fn pack_panel<T: Float>(
    matrix: &[T],
    shape: MatrixShape,
    first: usize,
    panel: &mut [T],
) {
    let MatrixShape {
        depth,
        columns,
        transposed,
    } = shape;
    let count = T::LANES.min(columns - first);
    // The lanes past the last column are zeros, since arbitrary ones could be slow to multiply.
    if count < T::LANES {
        panel.fill(T::zeroed());
    }
    if transposed {
        for (lane, column) in (0..count).zip(matrix[first * depth..].chunks_exact(depth)) {
            for (line, &value) in panel.chunks_exact_mut(T::LANES).zip(column) {
                line[lane] = value;
            }
        }
    } else {
        let size = size_of::<T>();
        let from = cast_slice(&matrix[first..]);
        copy_strided(
            from,
            columns * size,
            cast_slice_mut(panel),
            T::LANES * size,
            count * size,
            depth,
        );
    }
}
