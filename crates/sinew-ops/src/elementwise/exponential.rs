//! The exponential and its relatives on whole lines, to within a few units in the last place.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E};

use fearless_simd::prelude::*;

use crate::simd::{Float, polynomial, splat};

/// They add up to ln 2, and the first is so short that its product with any exponent is exact.
pub(super) const LN_2_PARTS: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];

/// The bias of the exponent: 127 or 1023.
#[inline(always)]
pub(super) fn bias<T: Float>() -> f64 {
    if T::MANTISSA_BITS == 23 {
        127.0
    } else {
        1023.0
    }
}

/// Splits `exp(x)` into `2^(n - lowered)` and `exp(r) - 1`, where `x = n ln 2 + r`. The power is 0 or
/// infinite where `n - lowered` is just outside the normal exponents, and `x` is clamped to that range.
#[inline(always)]
fn split<T: Float, S: Simd>(simd: S, x: T::Line<S>, lowered: f64) -> (T::Line<S>, T::Line<S>) {
    let low = splat::<T, S>(simd, (lowered - bias::<T>()) / LOG2_E);
    let high = splat::<T, S>(simd, (lowered + bias::<T>() + 1.0) / LOG2_E);
    // Not `min` and `max`, which drop NaN on some instruction sets.
    let x = x.simd_lt(low).select(low, x);
    let x = x.simd_gt(high).select(high, x);
    // Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    let rounder = splat::<T, S>(
        simd,
        (3u64 << (T::MANTISSA_BITS - 1)) as f64 + bias::<T>() - lowered,
    );
    let shifted = x.mul_add(splat::<T, S>(simd, LOG2_E), rounder);
    let n = shifted - rounder;
    let r = n.mul_add(splat::<T, S>(simd, -LN_2_PARTS[0]), x);
    let r = n.mul_add(splat::<T, S>(simd, -LN_2_PARTS[1]), r);
    let degree = if T::MANTISSA_BITS == 23 { 7 } else { 13 };
    // Odd and even powers apart, which halves the chain of dependent operations.
    let square = r * r;
    let mut odd = splat::<T, S>(simd, INVERSE_FACTORIALS[degree]);
    let mut even = splat::<T, S>(simd, INVERSE_FACTORIALS[degree - 1]);
    for pair in (1..degree / 2).rev() {
        odd = odd.mul_add(
            square,
            splat::<T, S>(simd, INVERSE_FACTORIALS[2 * pair + 1]),
        );
        even = even.mul_add(square, splat::<T, S>(simd, INVERSE_FACTORIALS[2 * pair]));
    }
    (
        T::Line::from_bits(shifted.to_bits() << T::MANTISSA_BITS),
        odd.mul_add(r, even).mul_add(square, r),
    )
}

pub(super) const INVERSE_FACTORIALS: [f64; 14] = {
    let mut table = [1.0; 14];
    let mut n = 1;
    while n < table.len() {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

/// Results within a factor of three of the smallest normal number, or below it, are 0.
#[inline(always)]
pub(super) fn exp<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    // Half the power, so that the largest finite results do not overflow on the way.
    let (half_power, excess) = split::<T, S>(simd, x, 1.0);
    half_power * excess.mul_add(splat::<T, S>(simd, 2.0), splat::<T, S>(simd, 2.0))
}

#[inline(always)]
pub(super) fn expm1<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let (half_power, excess) = split::<T, S>(simd, x, 1.0);
    let finite = half_power.mul_add(excess, half_power - T::of(0.5)) * T::of(2.0);
    half_power
        .is_infinite()
        .select(half_power, finite)
        .copysign(x)
}

#[inline(always)]
pub(super) fn sigmoid<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let one = splat::<T, S>(simd, 1.0);
    let (power, excess) = split::<T, S>(simd, -x, 0.0);
    one / power.mul_add(excess + one, one)
}

#[inline(always)]
pub(super) fn tanh<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let (power, excess) = split::<T, S>(simd, x.abs() * T::of(-2.0), 0.0);
    let below_one = power.mul_add(excess, power - T::of(1.0));
    (below_one / (below_one + T::of(2.0))).copysign(x)
}

/// Accurate for `f32` only.
#[inline(always)]
pub(super) fn erf<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    // `ln erfc(1 + t)` for `t` up to 3, fitted so that `erfc` is within 2e-9.
    const TAIL: [f64; 7] = [
        -1.849_605_52,
        -2.638_966_81,
        -0.843_118_366,
        -0.041_500_578_6,
        0.009_890_721_28,
        -0.001_826_048_26,
        0.000_185_546_658,
    ];
    let taylor = |k: usize| FRAC_2_SQRT_PI * INVERSE_FACTORIALS[k] / (2 * k + 1) as f64;
    let near_zero = x * polynomial::<T, S>(simd, -(x * x), 11, taylor);
    let one = splat::<T, S>(simd, 1.0);
    let size = x.abs();
    let past_one = size
        .simd_gt(T::of(4.0))
        .select(splat::<T, S>(simd, 3.0), size - one);
    let far = one
        - exp::<T, S>(
            simd,
            polynomial::<T, S>(simd, past_one, TAIL.len(), |k| TAIL[k]),
        );
    size.simd_ge(one).select(far.copysign(x), near_zero)
}
