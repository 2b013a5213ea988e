//! The exponential and its relatives on whole lines, to within a few units in the last place.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::Unary;
use crate::simd::{Float, MOST_LANES, load, splat, with_simd};

pub(super) fn apply<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    let whole = out.len() - out.len() % T::LANES;
    lines(op, &x[..whole], &mut out[..whole]);
    let rest = &mut out[whole..];
    if !rest.is_empty() {
        let (mut from, mut to) = ([T::zeroed(); MOST_LANES], [T::zeroed(); MOST_LANES]);
        from[..rest.len()].copy_from_slice(&x[whole..][..rest.len()]);
        lines(op, &from, &mut to);
        rest.copy_from_slice(&to[..rest.len()]);
    }
}

#[inline(never)]
fn lines<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    macro_rules! each_line {
        ($function:ident) => {
            with_simd!(simd => for (x, out) in x.chunks_exact(T::LANES).zip(out.chunks_exact_mut(T::LANES)) {
                $function::<T, _>(simd, load(simd, x)).store_slice(out);
            })
        };
    }
    match op {
        Unary::Exp => each_line!(exp),
        Unary::Expm1 => each_line!(expm1),
        Unary::Sigmoid => each_line!(sigmoid),
        _ => each_line!(tanh),
    }
}

/// The bias of the exponent: 127 or 1023.
#[inline(always)]
fn bias<T: Float>() -> f64 {
    if T::MANTISSA_BITS == 23 { 127.0 } else { 1023.0 }
}

/// Splits `exp(x)` into `2^(n - lowered)` and `exp(r) - 1`, where `x = n ln 2 + r`. The power is 0 or
/// infinite where `n - lowered` is just outside the normal exponents, and `x` is clamped to that range.
#[inline(always)]
fn split<T: Float, S: Simd>(simd: S, x: T::Line<S>, lowered: f64) -> (T::Line<S>, T::Line<S>) {
    let (low, high) = (
        splat::<T, S>(simd, (lowered - bias::<T>()) / LOG2_E),
        splat::<T, S>(simd, (lowered + bias::<T>() + 1.0) / LOG2_E),
    );
    // Not `min` and `max`, which drop NaN on some instruction sets.
    let x = x.simd_lt(low).select(low, x);
    let x = x.simd_gt(high).select(high, x);
    // Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    let rounder = splat::<T, S>(simd, (3u64 << (T::MANTISSA_BITS - 1)) as f64 + bias::<T>() - lowered);
    let shifted = x.mul_add(splat::<T, S>(simd, LOG2_E), rounder);
    let n = shifted - rounder;
    // ln 2 in two parts, the first so short that its product with `n` is exact.
    let r = n.mul_add(splat::<T, S>(simd, -0.693_145_751_953_125), x);
    let r = n.mul_add(splat::<T, S>(simd, -1.428_606_820_309_417_3e-6), r);
    let degree = if T::MANTISSA_BITS == 23 { 7 } else { 13 };
    // Odd and even powers apart, which halves the chain of dependent operations.
    let square = r * r;
    let mut odd = splat::<T, S>(simd, INVERSE_FACTORIALS[degree]);
    let mut even = splat::<T, S>(simd, INVERSE_FACTORIALS[degree - 1]);
    for pair in (1..degree / 2).rev() {
        odd = odd.mul_add(square, splat::<T, S>(simd, INVERSE_FACTORIALS[2 * pair + 1]));
        even = even.mul_add(square, splat::<T, S>(simd, INVERSE_FACTORIALS[2 * pair]));
    }
    (T::Line::from_bits(shifted.to_bits() << T::MANTISSA_BITS), odd.mul_add(r, even).mul_add(square, r))
}

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut table, mut n) = ([1.0; 14], 1);
    while n < table.len() {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

/// Results within a factor of three of the smallest normal number, or below it, are 0.
#[inline(always)]
fn exp<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    // Half the power, so that the largest finite results do not overflow on the way.
    let (half_power, excess) = split::<T, S>(simd, x, 1.0);
    half_power * excess.mul_add(splat::<T, S>(simd, 2.0), splat::<T, S>(simd, 2.0))
}

#[inline(always)]
fn expm1<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let (half_power, excess) = split::<T, S>(simd, x, 1.0);
    let finite = half_power.mul_add(excess, half_power - T::of(0.5)) * T::of(2.0);
    half_power.is_infinite().select(half_power, finite)
}

#[inline(always)]
fn sigmoid<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let one = splat::<T, S>(simd, 1.0);
    let (power, excess) = split::<T, S>(simd, -x, 0.0);
    one / power.mul_add(excess + one, one)
}

#[inline(always)]
fn tanh<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let (power, excess) = split::<T, S>(simd, x.abs() * T::of(-2.0), 0.0);
    let below_one = power.mul_add(excess, power - T::of(1.0));
    (below_one / (below_one + T::of(2.0))).copysign(x)
}
