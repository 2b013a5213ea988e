//! Matrix products. One register kernel, of six rows by one line, serves `A·B` and `Aᵀ·B`.
//!
//! Each result is summed in the order of the shared axis, so it has the same bits however rows are split.

use fearless_simd::prelude::*;
use sinew_storage::internal::{Array, Pooled, for_each, map_pieces, prefetch};
use sinew_storage::{DType, Result};

use crate::arithmetic::{Arithmetic, widened, with_working_type};
use crate::convert::convert;
use crate::layout;
use crate::rows::copy_strided;
use crate::simd::{Float, load, splat, store_up_to, with_float, with_simd};

/// Rows in the register kernel. With two vectors to a line they take 12 of AVX2's 16 registers.
pub(crate) const KERNEL_ROWS: usize = 6;
/// Rows that share one trip through the right side.
pub(crate) const BLOCK_ROWS: usize = 8 * KERNEL_ROWS;

/// The right side of a product, cut into panels one line wide so that the kernel reads it in order.
#[derive(Debug)]
pub struct Packed {
    panels: Array,
    depth: usize,
    columns: usize,
    transposed: bool,
}

impl Packed {
    /// Packs an `f32` or `f64` matrix, or its transpose.
    pub fn new(matrix: &Array, transposed: bool) -> Result<Self> {
        let depth = matrix.dims()[usize::from(transposed)];
        let columns = matrix.dims()[usize::from(!transposed)];
        with_float!(matrix.dtype(), T => {
            let mut panels = Array::dirty(matrix.dtype(), &[columns.div_ceil(T::LANES), depth, T::LANES])?;
            let pack = if transposed { pack_transposed::<T> } else { pack::<T> };
            if !matrix.is_empty() {
                pack(matrix.data(), depth, columns, panels.data_mut());
            }
            Ok(Self { panels, depth, columns, transposed })
        })
    }

    /// Whether the transpose was packed.
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// The cost of multiplying one element by this, in element-wise operations.
    pub(crate) fn work_per_element(&self) -> usize {
        self.columns.div_ceil(8)
    }

    /// Sets the rows of `out` to those of `a` times this matrix. Neither is empty.
    pub(crate) fn multiply<T: Float>(&self, a: &[T], out: &mut [T]) {
        let Self { depth, columns, .. } = *self;
        let rows = out.len() / columns;
        let panels = self.panels.data::<T>();
        with_simd!(simd => for (panel, column) in panels.chunks_exact(depth * T::LANES).zip((0..columns).step_by(T::LANES)) {
            for first in (0..rows).step_by(KERNEL_ROWS) {
                // Past the last row, the kernel repeats it.
                let mut left = [&a[..depth]; KERNEL_ROWS];
                for (row, left) in (first..).zip(&mut left) {
                    *left = &a[row.min(rows - 1) * depth..][..depth];
                }
                let mut sums = [splat::<T, _>(simd, 0.0); KERNEL_ROWS];
                for (step, line) in (0..depth).zip(panel.chunks_exact(T::LANES)) {
                    accumulate(simd, &mut sums, #[inline(always)] |row| left[row][step], line);
                }
                // By reference: an iterator that owned the sums would move them through memory.
                let out = &mut out[first * columns + column..];
                if first + KERNEL_ROWS <= rows && column + T::LANES <= columns {
                    for (row, sum) in sums.iter().enumerate() {
                        sum.store_slice(&mut out[row * columns..][..T::LANES]);
                    }
                } else {
                    for (sum, out) in sums.iter().zip(out.chunks_mut(columns)) {
                        store_up_to::<T, _>(*sum, &mut out[..columns - column]);
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn accumulate<T: Float, S: Simd>(
    simd: S,
    sums: &mut [T::Line<S>; KERNEL_ROWS],
    left: impl Fn(usize) -> T,
    line: &[T],
) {
    let line = load(simd, line);
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum = T::Line::splat(simd, left(row)).mul_add(line, *sum);
    }
}

/// The lanes past the last column are zeros, since arbitrary ones could be slow to multiply.
fn pack<T: Float>(matrix: &[T], depth: usize, columns: usize, panels: &mut [T]) {
    let size = size_of::<T>();
    for (panel, column) in panels
        .chunks_exact_mut(depth * T::LANES)
        .zip((0..columns).step_by(T::LANES))
    {
        let len = (columns - column).min(T::LANES);
        if len < T::LANES {
            panel.fill(T::zeroed());
        }
        let from = bytemuck::cast_slice(&matrix[column..]);
        let to = bytemuck::cast_slice_mut(panel);
        copy_strided(from, columns * size, to, T::LANES * size, len * size, depth);
    }
}

fn pack_transposed<T: Float>(matrix: &[T], depth: usize, _: usize, panels: &mut [T]) {
    for (panel, columns) in panels
        .chunks_exact_mut(depth * T::LANES)
        .zip(matrix.chunks(depth * T::LANES))
    {
        if columns.len() < panel.len() {
            panel.fill(T::zeroed());
        }
        for (lane, column) in (0..T::LANES).zip(columns.chunks_exact(depth)) {
            panel
                .chunks_exact_mut(T::LANES)
                .zip(column)
                .for_each(|(line, &value)| line[lane] = value);
        }
    }
}

/// A sum of outer products of rows `left` and `right` elements long, padded to whole kernels.
#[derive(Clone, Copy)]
pub(crate) struct OuterSum {
    pub(crate) left: usize,
    pub(crate) right: usize,
}

impl OuterSum {
    /// The padded sizes.
    pub(crate) fn dims<T: Float>(self) -> [usize; 2] {
        [
            self.left.next_multiple_of(KERNEL_ROWS),
            self.right.next_multiple_of(T::LANES),
        ]
    }

    pub(crate) fn scratch<T: Float>(self, rows: usize) -> Result<Pooled<T>> {
        Pooled::dirty(rows * (self.dims::<T>()[1] + KERNEL_ROWS))
    }

    /// Adds the products of the first `rows` rows of `a` and `b` to `sum`, or else replaces it.
    pub(crate) fn add<T: Float>(
        self,
        a: &[T],
        b: &[T],
        rows: usize,
        scratch: &mut [T],
        sum: &mut [T],
        is_first: bool,
    ) {
        let stride = self.dims::<T>()[1];
        let (panels, strip) = scratch.split_at_mut(rows * stride);
        pack(b, rows, self.right, panels);
        for (first, sum) in (0..self.left)
            .step_by(KERNEL_ROWS)
            .zip(sum.chunks_exact_mut(KERNEL_ROWS * stride))
        {
            let strip = &mut strip.as_chunks_mut::<KERNEL_ROWS>().0[..rows];
            let len = (self.left - first).min(KERNEL_ROWS);
            for (values, row) in strip.iter_mut().zip(a[first..].chunks(self.left)) {
                prefetch(row, T::LANES + KERNEL_ROWS);
                *values = match row.first_chunk() {
                    Some(values) if len == KERNEL_ROWS => *values,
                    _ => std::array::from_fn(|at| if at < len { row[at] } else { T::zeroed() }),
                };
            }
            with_simd!(simd => for (panel, column) in panels.chunks_exact(rows * T::LANES).zip((0..).step_by(T::LANES)) {
                let mut sums = [splat::<T, _>(simd, 0.0); KERNEL_ROWS];
                (0..KERNEL_ROWS).for_each(|row| prefetch(sum, row * stride + column));
                for (values, line) in strip.iter().zip(panel.chunks_exact(T::LANES)) {
                    accumulate(simd, &mut sums, #[inline(always)] |row| values[row], line);
                }
                for (row, &new) in sums.iter().enumerate() {
                    let sum = &mut sum[row * stride + column..][..T::LANES];
                    (if is_first { new } else { new + load(simd, sum) }).store_slice(sum);
                }
            });
        }
    }
}

fn multiply_in_blocks<T: Float>(a: &[T], right: &Packed, out: &mut [T]) {
    if a.is_empty() || out.is_empty() {
        return out.fill(T::zeroed());
    }
    let blocks = a
        .chunks(BLOCK_ROWS * right.depth)
        .zip(out.chunks_mut(BLOCK_ROWS * right.columns));
    for_each(a.len() * right.work_per_element(), blocks, |(a, out)| {
        right.multiply(a, out)
    });
}

/// The rows of `left` times `right`, as `dims`.
pub fn by_packed(left: &Array, right: &Packed, dims: &[usize]) -> Result<Array> {
    let mut out = Array::dirty(left.dtype(), dims)?;
    with_float!(left.dtype(), T => multiply_in_blocks::<T>(left.data(), right, out.data_mut()));
    Ok(out)
}

fn multiply_plainly<T: Arithmetic>(a: &[T], b: &[T], columns: usize, out: &mut [T]) {
    for (out, a) in out.chunks_mut(columns).zip(a.chunks(b.len() / columns)) {
        for (&a, b) in a.iter().zip(b.chunks(columns)) {
            out.iter_mut()
                .zip(b)
                .for_each(|(out, &b)| *out = out.plus(a.times(b)));
        }
    }
}

/// The products of the matrices in `left` and `right`, of any numeric type, whose other axes broadcast to `dims`.
pub fn batched(
    left: &Array,
    right: &Array,
    transpose_right: bool,
    dims: &[usize],
) -> Result<Array> {
    let a = widened(left)?;
    let mut b = widened(right)?;
    let mut out = Array::zeros(a.dtype(), dims)?;
    if a.is_empty() || out.is_empty() {
        return convert(&out, left.dtype());
    }
    if transpose_right {
        let rank = b.dims().len();
        b = layout::transpose(
            &b,
            &(0..rank - 2)
                .chain([rank - 1, rank - 2])
                .collect::<Vec<_>>(),
        )?;
    }
    let batch = &dims[..dims.len() - 2];
    let depth = a.dims()[a.dims().len() - 1];
    let rows = dims[batch.len()];
    let columns = dims[batch.len() + 1];
    // For each product, which matrix of `x` it takes.
    let choices = |x: &Array| {
        let own = &x.dims()[..x.dims().len() - 2];
        let numbers: Vec<u64> = (0..own.iter().product::<usize>() as u64).collect();
        layout::broadcast(&Array::from_slice(&numbers, own)?, batch)
    };
    let from_a = choices(&a)?;
    let from_b = choices(&b)?;
    let work = out.len().saturating_mul(depth) / 8;
    let matrix = |x: &Array, choice: u64, dims: [usize; 2]| {
        let all = x.clone().reshaped(&[x.len() / dims[1], dims[1]]);
        all.rows(choice as usize * dims[0]..(choice as usize + 1) * dims[0])
    };
    let pairs = from_a.data::<u64>().iter().zip(from_b.data::<u64>());
    let outputs = out
        .data_mut::<u8>()
        .chunks_mut(rows * columns * a.dtype().size());
    let results = map_pieces(work, pairs.zip(outputs), |((&i, &j), out)| {
        let a = matrix(&a, i, [rows, depth]);
        let b = matrix(&b, j, [depth, columns]);
        if matches!(a.dtype(), DType::F32 | DType::F64) && rows > 1 {
            let b = Packed::new(&b, false)?;
            with_float!(a.dtype(), T => multiply_in_blocks::<T>(a.data(), &b, bytemuck::cast_slice_mut(out)));
        } else {
            with_working_type!(a.dtype(), T => multiply_plainly::<T>(a.data(), b.data(), columns, bytemuck::cast_slice_mut(out)));
        }
        Ok(())
    });
    results.into_iter().collect::<Result<()>>()?;
    convert(&out, left.dtype())
}
