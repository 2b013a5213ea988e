//! Dot products of rows, read where they are.

use crate::memory::Runs;
use crate::reduce::sum_of_products;
use crate::rows::Cursor;
use crate::simd::{Float, with_simd};

/// Sets `out` to the sums of `len` neighbouring products of the rows of `a` and `b`.
pub(super) fn dot<T: Float>(a: Cursor<T>, b: Cursor<T>, len: usize, out: &mut [T]) {
    let heads = a.width / len;
    // With so little arithmetic, the loops around it are the cost, unless their lengths are constants.
    match (len, heads) {
        (8, _) => with_simd!(simd => rows(simd, a, b, 8, heads, out)),
        (16, 1) => with_simd!(simd => rows(simd, a, b, 16, 1, out)),
        (16, _) => with_simd!(simd => rows(simd, a, b, 16, heads, out)),
        (_, 1) => with_simd!(simd => rows(simd, a, b, len, 1, out)),
        _ => with_simd!(simd => rows(simd, a, b, len, heads, out)),
    }
}

#[inline(always)]
fn rows<T: Float, S: fearless_simd::Simd>(
    simd: S,
    a: Cursor<T>,
    b: Cursor<T>,
    len: usize,
    heads: usize,
    out: &mut [T],
) {
    let padded_len = len.next_multiple_of(T::LANES);
    let a_runs = Runs::new(a.data, padded_len);
    let b_runs = Runs::new(b.data, padded_len);
    for (step, out) in out.chunks_exact_mut(heads).enumerate() {
        let a_start = a.start(step);
        let b_start = b.start(step);
        for (head, out) in out.iter_mut().enumerate() {
            let a = a_runs.at(a_start + head * len);
            let b = b_runs.at(b_start + head * len);
            *out = sum_of_products(simd, a, b, len);
        }
    }
}
