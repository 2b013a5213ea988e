//! Products that the register kernel has no layout for, by the `matrixmultiply` crate: a transposed left side, or
//! large right sides that are each used once. It blocks over all three axes, and reads any strides without a copy.

use sinew_storage::internal::for_each;

use crate::memory::{StridedMatrix, gemm};
use crate::simd::Float;

/// The rows of the result in one piece of work. The right side is packed again for each, so they must be many.
const ROWS_PER_PIECE: usize = 128;

/// Fills `out` with consecutive products, whose operands `operands` gives by number.
pub(super) fn multiply<'a, T: Float>(
    operands: impl Fn(usize) -> [StridedMatrix<'a, T>; 2] + Sync,
    out: &mut [T],
) {
    let [
        StridedMatrix {
            rows,
            columns: depth,
            ..
        },
        StridedMatrix { columns, .. },
    ] = operands(0);
    let work = out.len().saturating_mul(depth.div_ceil(8));
    let pieces = out
        .chunks_mut(rows * columns)
        .enumerate()
        .flat_map(|(number, out)| {
            let blocks = out.chunks_mut(ROWS_PER_PIECE * columns).enumerate();
            blocks.map(move |(block, out)| (number, block * ROWS_PER_PIECE, out))
        });
    for_each(work, pieces, |(number, first_row, out)| {
        let [a, b] = operands(number);
        let block = StridedMatrix {
            data: &a.data[first_row * a.row_stride..],
            rows: out.len() / columns,
            ..a
        };
        gemm(block, b, out);
    });
}
