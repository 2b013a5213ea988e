//! Sine and cosine on whole lines, accurate for `f32` angles up to [`MAX_ANGLE`].

use std::f64::consts::FRAC_2_PI;

use fearless_simd::prelude::*;

use super::exponential::INVERSE_FACTORIALS;
use crate::simd::{Float, polynomial, splat};

pub(super) const MAX_ANGLE: f64 = 8192.0;

/// They add up to π/2. The first three have 11 bits, so their products with a count of quarter turns are exact.
const QUARTER_TURN: [f64; 4] = [
    1608.0 / 1024.0,
    2029.0 / (1u64 << 22) as f64,
    1297.0 / (1u64 << 34) as f64,
    2.563_344_151_594_519e-12,
];

/// The sine of `x` and `quarters` of a turn.
#[inline(always)]
pub(super) fn turned_sine<T: Float, S: Simd>(simd: S, x: T::Line<S>, quarters: f64) -> T::Line<S> {
    // Adding this rounds to a whole number, and leaves the quadrant in the lowest bits.
    let rounder = splat::<T, S>(simd, (3u64 << (T::MANTISSA_BITS - 1)) as f64 + quarters);
    let shifted = x.mul_add(splat::<T, S>(simd, FRAC_2_PI), rounder);
    let turns = shifted - rounder;
    let mut r = x;
    for part in QUARTER_TURN {
        r = turns.mul_add(splat::<T, S>(simd, -part), r);
    }
    let sine = r * polynomial::<T, S>(simd, -(r * r), 5, |k| INVERSE_FACTORIALS[2 * k + 1]);
    let cosine = polynomial::<T, S>(simd, -(r * r), 6, |k| INVERSE_FACTORIALS[2 * k]);
    let quadrant = shifted.to_bits();
    let one = splat::<T, S>(simd, 1.0).to_bits();
    let sign = 8 * size_of::<T>() as u32 - 1;
    let is_odd = T::Line::<S>::from_bits(quadrant << sign | one).simd_lt(T::zeroed());
    is_odd.select(cosine, sine) * T::Line::<S>::from_bits(quadrant >> 1 << sign | one)
}
