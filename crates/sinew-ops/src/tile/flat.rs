//! Arithmetic and choices in one loop over a whole tile. One loop does the work of two or three instructions, and a
//! scalar needs no tile of its own.

use fearless_simd::prelude::*;
use sinew_kernel::Binary;

use crate::memory::Runs;
use crate::simd::{Float, load, with_simd};

/// The lines of an operand: those of a padded tile, or the same one again and again.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    pub(super) data: &'a [T],
    pub(super) repeats: bool,
}

impl<'a, T: Float> Lines<'a, T> {
    #[inline(always)]
    fn take(self, count: usize) -> impl Iterator<Item = &'a [T]> {
        Runs::new(self.data, T::LANES).every(if self.repeats { 0 } else { T::LANES }, count)
    }
}

/// What one loop computes from its operands `a`, `b`, `c` and `d`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Expression {
    /// `a ∘ b`, for the four arithmetic functions.
    Single(Binary),
    /// `outer(inner(a, b), c)`, for sums, differences and products.
    Nested { inner: Binary, outer: Binary },
    /// `c - inner(a, b)`.
    SubtractedFrom { inner: Binary },
    /// `c` where `a` is less than, at most or equal to `b`, and else `d`.
    Choice(Binary),
}

/// Fills `out`, which is a whole number of lines.
pub(super) fn evaluate<T: Float>(
    expression: Expression,
    [a, b, c, d]: [Lines<T>; 4],
    out: &mut [T],
) {
    let count = out.len() / T::LANES;
    macro_rules! each_line {
        (|$($operand:ident),+| $value:expr) => {
            with_simd!(simd => {
                $(let mut $operand = $operand.take(count);)+
                for out in out.chunks_exact_mut(T::LANES).take(count) {
                    $(let Some($operand) = $operand.next() else { break };
                    let $operand = load(simd, $operand);)+
                    $value.store_slice(out);
                }
            })
        };
    }
    macro_rules! with_inner {
        ($inner:expr, |$value:ident, $a:ident, $b:ident, $c:ident| $outer:expr) => {
            match $inner {
                Binary::Add => each_line!(|$a, $b, $c| {
                    let $value = $a + $b;
                    $outer
                }),
                Binary::Subtract => each_line!(|$a, $b, $c| {
                    let $value = $a - $b;
                    $outer
                }),
                _ => each_line!(|$a, $b, $c| {
                    let $value = $a * $b;
                    $outer
                }),
            }
        };
    }
    match expression {
        Expression::Single(Binary::Add) => each_line!(|a, b| a + b),
        Expression::Single(Binary::Subtract) => each_line!(|a, b| a - b),
        Expression::Single(Binary::Multiply) => each_line!(|a, b| a * b),
        Expression::Single(_) => each_line!(|a, b| a / b),
        Expression::Nested {
            inner,
            outer: Binary::Add,
        } => with_inner!(inner, |value, a, b, c| value + c),
        Expression::Nested {
            inner,
            outer: Binary::Subtract,
        } => with_inner!(inner, |value, a, b, c| value - c),
        Expression::Nested { inner, .. } => with_inner!(inner, |value, a, b, c| value * c),
        Expression::SubtractedFrom { inner } => with_inner!(inner, |value, a, b, c| c - value),
        Expression::Choice(Binary::Less) => each_line!(|a, b, c, d| a.simd_lt(b).select(c, d)),
        Expression::Choice(Binary::LessEqual) => each_line!(|a, b, c, d| a.simd_le(b).select(c, d)),
        Expression::Choice(_) => each_line!(|a, b, c, d| a.simd_eq(b).select(c, d)),
    }
}
