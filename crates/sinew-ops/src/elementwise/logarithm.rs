//! The logarithm and its relatives on whole lines, to within a few units in the last place.

use std::f64::consts::FRAC_1_SQRT_2;

use fearless_simd::prelude::*;

use super::exponential::{LN_2_PARTS, bias, exp};
use crate::simd::{Float, polynomial, splat};

/// `ln((1 + s) / (1 - s))`, by `terms` of its series after the first.
#[inline(always)]
fn series<T: Float, S: Simd>(simd: S, s: T::Line<S>, terms: usize) -> T::Line<S> {
    let square = s * s;
    (s * square).mul_add(
        polynomial::<T, S>(simd, square, terms, |k| 2.0 / (2 * k + 3) as f64),
        s + s,
    )
}

#[inline(always)]
pub(super) fn log<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let constant = |value: f64| splat::<T, S>(simd, value);
    // Scale toward 1 by a power of two, which is exact. Then no input is subnormal, and `scaled + power` cannot
    // overflow.
    const STEP: f64 = (1u64 << 60) as f64;
    let is_small = x.simd_lt(T::ONE);
    let scaled = x * is_small.select(constant(STEP), constant(1.0 / STEP));
    // Dividing by √2 before the exponent is read makes `power` the power of two that is nearest to `scaled`.
    let exponent = (scaled * T::of(FRAC_1_SQRT_2)).to_bits() >> T::MANTISSA_BITS;
    let power = T::Line::from_bits(exponent << T::MANTISSA_BITS) * T::of(2.0);
    let integers = constant((1u64 << T::MANTISSA_BITS) as f64);
    let n = (T::Line::from_bits(exponent | integers.to_bits()) - integers)
        + is_small.select(
            constant(1.0 - bias::<T>() - 60.0),
            constant(1.0 - bias::<T>() + 60.0),
        );
    let terms = if T::MANTISSA_BITS == 23 { 4 } else { 10 };
    let fraction = series::<T, S>(simd, (scaled - power) / (scaled + power), terms);
    let finite = n.mul_add(
        constant(LN_2_PARTS[0]),
        n.mul_add(constant(LN_2_PARTS[1]), fraction),
    );
    let positive = x.simd_lt(T::of(f64::INFINITY)).select(finite, x);
    let otherwise = x
        .simd_eq(T::zeroed())
        .select(constant(f64::NEG_INFINITY), constant(f64::NAN));
    x.simd_gt(T::zeroed()).select(positive, otherwise)
}

#[inline(always)]
pub(super) fn log1p<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let sum = x + T::ONE;
    // Rounding `1 + x` loses the low bits of `x`. They are added back, times the slope of the logarithm at `sum`.
    let rough = log::<T, S>(simd, sum);
    let lost = (x - (sum - T::ONE)) / sum;
    lost.is_nan().select(rough, rough + lost).copysign(x)
}

#[inline(always)]
pub(super) fn softplus<T: Float, S: Simd>(simd: S, x: T::Line<S>) -> T::Line<S> {
    let small = exp::<T, S>(simd, -x.abs());
    let terms = if T::MANTISSA_BITS == 23 { 6 } else { 15 };
    let excess = series::<T, S>(simd, small / (small + T::of(2.0)), terms);
    x.simd_gt(T::zeroed()).select(x + excess, excess)
}
