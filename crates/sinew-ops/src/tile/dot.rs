//! Dot products of rows, read straight from memory.

use fearless_simd::prelude::*;

use crate::memory::Runs;
use crate::rows::Cursor;
use crate::simd::{Float, load, splat, with_simd};

/// Sets `out` to the sums of `len` neighbouring products of the rows of `a` and `b`.
pub(super) fn dot<T: Float>(a: Cursor<T>, b: Cursor<T>, len: usize, out: &mut [T]) {
    // With so little arithmetic, the loops around it are the cost, unless their lengths are constants.
    match len.div_ceil(T::LANES) {
        1 if a.width == len => with_simd!(simd => rows(simd, a, b, len, 1, 1, out)),
        1 if len == T::LANES => {
            with_simd!(simd => rows(simd, a, b, T::LANES, 1, a.width / len, out))
        }
        lines if a.width == len => with_simd!(simd => rows(simd, a, b, len, lines, 1, out)),
        1 => with_simd!(simd => rows(simd, a, b, len, 1, a.width / len, out)),
        lines => with_simd!(simd => rows(simd, a, b, len, lines, a.width / len, out)),
    }
}

#[inline(always)]
fn rows<T: Float, S: Simd>(
    simd: S,
    a: Cursor<T>,
    b: Cursor<T>,
    len: usize,
    lines: usize,
    heads: usize,
    out: &mut [T],
) {
    let last = (lines - 1) * T::LANES;
    let zero = splat::<T, S>(simd, 0.0);
    let is_in_row =
        T::Line::from_fn(simd, |lane| T::of(lane as f64)).simd_lt(T::of((len - last) as f64));
    let [a_runs, b_runs] = [a.data, b.data].map(|data| Runs::new(data, lines * T::LANES));
    for (step, out) in out.chunks_exact_mut(heads).enumerate() {
        let a_start = a.start(step);
        let b_start = b.start(step);
        for (head, out) in out.iter_mut().enumerate() {
            let a = a_runs.at(a_start + head * len);
            let b = b_runs.at(b_start + head * len);
            let mut sum = is_in_row.select(load(simd, &a[last..]) * load(simd, &b[last..]), zero);
            for (a, b) in a[..last]
                .chunks_exact(T::LANES)
                .zip(b.chunks_exact(T::LANES))
            {
                sum = load(simd, a).mul_add(load(simd, b), sum);
            }
            *out = sum.reduce_sum();
        }
    }
}
