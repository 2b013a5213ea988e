//! Arithmetic on rows that are read where they are: gathered, repeated or constant.

use fearless_simd::prelude::*;
use sinew_kernel::Binary;

use crate::memory::Runs;
use crate::rows::Cursor;
use crate::simd::{Float, load, with_simd};

/// Sets the rows of `register` to `function` of those of `a` and `b`. If `b` is narrower, each of its elements
/// stands for a whole number of lines, or for the whole row.
pub(super) fn zip<T: Float>(function: Binary, a: Cursor<T>, b: Cursor<T>, register: &mut [T]) {
    macro_rules! with_operator {
        ($operator:tt) => {
            if a.width == b.width {
                with_simd!(simd => by_rows(simd, a, b, register, #[inline(always)] |a, b| a $operator b))
            } else {
                with_simd!(simd => by_elements(simd, a, b, register, #[inline(always)] |a, b| a $operator b))
            }
        };
    }
    match function {
        Binary::Add => with_operator!(+),
        Binary::Subtract => with_operator!(-),
        Binary::Multiply => with_operator!(*),
        Binary::Divide => with_operator!(/),
        _ => unreachable!("{function:?} is not arithmetic"),
    }
}

// Both loops write whole lines. What passes the end of a row is overwritten by the next, or lands in the spare line.

#[inline(always)]
fn by_rows<T: Float, S: Simd>(
    simd: S,
    a: Cursor<T>,
    b: Cursor<T>,
    register: &mut [T],
    function: impl Fn(T::Line<S>, T::Line<S>) -> T::Line<S>,
) {
    let len = a.width.next_multiple_of(T::LANES);
    let a_rows = Runs::new(a.data, len);
    let b_rows = Runs::new(b.data, len);
    for step in 0..a.rows.len() {
        let a_lines = a_rows.at(a.start(step)).chunks_exact(T::LANES);
        let b_lines = b_rows.at(b.start(step)).chunks_exact(T::LANES);
        let out = register[step * a.width..][..len].chunks_exact_mut(T::LANES);
        for ((a, b), out) in a_lines.zip(b_lines).zip(out) {
            function(load(simd, a), load(simd, b)).store_slice(out);
        }
    }
}

#[inline(always)]
fn by_elements<T: Float, S: Simd>(
    simd: S,
    a: Cursor<T>,
    b: Cursor<T>,
    register: &mut [T],
    function: impl Fn(T::Line<S>, T::Line<S>) -> T::Line<S>,
) {
    let times = a.width / b.width;
    let len = times.next_multiple_of(T::LANES);
    let a_runs = Runs::new(a.data, len);
    let b_rows = Runs::new(b.data, b.width);
    for step in 0..a.rows.len() {
        let a_start = a.start(step);
        for (head, &element) in b_rows.at(b.start(step)).iter().enumerate() {
            let b = T::Line::splat(simd, element);
            let a_lines = a_runs.at(a_start + head * times).chunks_exact(T::LANES);
            let out = register[step * a.width + head * times..][..len].chunks_exact_mut(T::LANES);
            for (a, out) in a_lines.zip(out) {
                function(load(simd, a), b).store_slice(out);
            }
        }
    }
}
