//! Matrix products, and which kernel takes which.

mod general;
mod kernel;
mod outer;
mod packed;
mod small;

use sinew_kernel::MatrixShape;
use sinew_storage::internal::{Array, for_each};
use sinew_storage::{DType, Result};

pub(crate) use self::kernel::KERNEL_ROWS;
pub(crate) use self::outer::{OuterShape, OuterSum};
pub(crate) use self::packed::{BLOCK_ROWS, Packed, rows_per_trip};
pub(crate) use self::small::multiply_small;
use crate::arithmetic::{Arithmetic, narrowed, widened, with_working_type};
use crate::layout;
use crate::memory::StridedMatrix;
use crate::simd::{Float, with_float};

/// A right side of up to this size stays in the nearest cache as it is, so packing it gains nothing.
const MAX_SMALL_BYTES: usize = 16 << 10;
/// The multiply-adds in one piece of a batch of small products.
const WORK_PER_PIECE: usize = 1 << 19;

/// One side of a batch of products.
struct Side {
    elements: Array,
    transposed: bool,
    /// For each product, the number of its matrix.
    choices: Array,
}

impl Side {
    fn new(elements: Array, transposed: bool, batch: &[usize]) -> Result<Self> {
        let own = &elements.dims()[..elements.dims().len() - 2];
        let numbers: Vec<u64> = (0..own.iter().product::<usize>() as u64).collect();
        let choices = layout::broadcast(&Array::from_slice(&numbers, own)?, batch)?;
        Ok(Self {
            elements,
            transposed,
            choices,
        })
    }

    /// This side of product `number`, which is `rows` by `columns` after any transposition. It is padded.
    fn matrix<T: Arithmetic>(
        &self,
        number: usize,
        rows: usize,
        columns: usize,
    ) -> StridedMatrix<'_, T> {
        let start = self.choices.data::<u64>()[number] as usize * rows * columns;
        let (row_stride, column_stride) = if self.transposed {
            (1, rows)
        } else {
            (columns, 1)
        };
        StridedMatrix {
            data: &self.elements.padded()[start..],
            rows,
            columns,
            row_stride,
            column_stride,
        }
    }
}

/// Products that all have the same sizes.
struct Batch {
    left: Side,
    right: Side,
    rows: usize,
    shape: MatrixShape,
}

impl Batch {
    fn operands<T: Arithmetic>(&self, number: usize) -> [StridedMatrix<'_, T>; 2] {
        let MatrixShape { depth, columns, .. } = self.shape;
        [
            self.left.matrix(number, self.rows, depth),
            self.right.matrix(number, depth, columns),
        ]
    }

    /// Calls `multiply` with the operands and the result of each product, several to a piece of work.
    fn for_each_product<T: Arithmetic>(
        &self,
        out: &mut [T],
        multiply: impl Fn([StridedMatrix<T>; 2], &mut [T]) + Sync,
    ) {
        let len = self.rows * self.shape.columns;
        let per_piece = WORK_PER_PIECE.div_ceil(len * self.shape.depth);
        let work = out.len().saturating_mul(self.shape.depth.div_ceil(8));
        for_each(
            work,
            out.chunks_mut(per_piece * len).enumerate(),
            |(piece, out)| {
                for (number, out) in (piece * per_piece..).zip(out.chunks_mut(len)) {
                    multiply(self.operands(number), out);
                }
            },
        );
    }

    fn multiply_floats<T: Float>(&self, out: &mut [T]) {
        let Self { rows, shape, .. } = *self;
        if self.left.transposed || shape.depth * shape.columns * size_of::<T>() > MAX_SMALL_BYTES {
            return general::multiply(|number| self.operands(number), out);
        }
        self.for_each_product(out, |[a, b], out| {
            multiply_small(&a.data[..rows * shape.depth], b.data, rows, shape, out)
        });
    }
}

fn multiply_integers<T: Arithmetic>([a, b]: [StridedMatrix<T>; 2], out: &mut [T]) {
    for (row, out) in out.chunks_mut(b.columns).enumerate() {
        out.fill(T::zeroed());
        for step in 0..a.columns {
            let factor = a.at(row, step);
            for (column, out) in out.iter_mut().enumerate() {
                *out = out.plus(factor.times(b.at(step, column)));
            }
        }
    }
}

/// The products of the matrices in `left` and `right`, of any numeric type, whose other axes broadcast to `dims`.
pub(crate) fn multiply(
    left: &Array,
    transpose_left: bool,
    right: &Array,
    transpose_right: bool,
    dims: &[usize],
) -> Result<Array> {
    if left.is_empty() || dims.contains(&0) {
        return Array::zeros(left.dtype(), dims);
    }
    let a = widened(left)?;
    let b = widened(right)?;
    let (batch, &[rows, columns]) = dims.split_last_chunk().expect("a product is a matrix");
    let depth = a.dims()[a.dims().len() - 1 - usize::from(transpose_left)];
    let shape = MatrixShape {
        depth,
        columns,
        transposed: transpose_right,
    };
    let is_float = matches!(a.dtype(), DType::F32 | DType::F64);
    let mut out = Array::dirty(a.dtype(), dims)?;
    if is_float && b.dims().len() == 2 && !transpose_left {
        // One right side for all rows is most often a weight, whose packed form lasts.
        let packed = Packed::of(&b, shape)?;
        with_float!(a.dtype(), T => packed.multiply_in_blocks::<T>(a.data(), out.data_mut()));
        return narrowed(out, left.dtype());
    }
    let batch = Batch {
        left: Side::new(a.into_owned(), transpose_left, batch)?,
        right: Side::new(b.into_owned(), transpose_right, batch)?,
        rows,
        shape,
    };
    if is_float {
        with_float!(out.dtype(), T => batch.multiply_floats::<T>(out.data_mut()));
    } else {
        with_working_type!(out.dtype(), T => batch.for_each_product::<T>(out.data_mut(), multiply_integers); U8 u8, U64 u64);
    }
    narrowed(out, left.dtype())
}
