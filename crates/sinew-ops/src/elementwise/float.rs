//! Inner loops for floats. An element's result never depends on its place in the slice.

use super::{Binary, Unary, common_binary, exponential, map, map_pairs};
use crate::simd::{Float, with_simd};

pub(crate) fn unary<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    let zero = T::zeroed();
    // Through `f64`, these round to what the narrower instruction gives, and the optimiser knows it.
    macro_rules! exactly {
        ($function:expr) => {
            with_simd!(_ => map(x, out, #[inline(always)] |x| T::of($function(x.to_f64()))))
        };
    }
    let by_library = |function: fn(f64) -> f64, out: &mut [T]| map(x, out, |x| T::of(function(x.to_f64())));
    match op {
        Unary::Negate => with_simd!(_ => map(x, out, |x| -x)),
        Unary::Relu => with_simd!(_ => map(x, out, |x| if x < zero { zero } else { x })),
        Unary::Sign => map(x, out, |x| if x.is_nan() { x } else { T::truth(x > zero) - T::truth(x < zero) }),
        Unary::Not => map(x, out, |x| T::truth(x == zero)),
        Unary::Abs => exactly!(f64::abs),
        Unary::Sqrt => exactly!(f64::sqrt),
        Unary::Floor => exactly!(f64::floor),
        Unary::Ceil => exactly!(f64::ceil),
        Unary::Round => exactly!(f64::round_ties_even),
        Unary::Exp | Unary::Expm1 | Unary::Sigmoid | Unary::Tanh => exponential::apply(op, x, out),
        Unary::Log => by_library(f64::ln, out),
        Unary::Log1p => by_library(f64::ln_1p, out),
        Unary::Sin => by_library(f64::sin, out),
        Unary::Cos => by_library(f64::cos, out),
        Unary::Erf => by_library(libm::erf, out),
        Unary::Softplus => by_library(|x| x.max(0.0) + (-x.abs()).exp().ln_1p(), out),
    }
}

pub(crate) fn binary<T: Float>(op: Binary, a: &[T], b: &[T], out: &mut [T]) {
    match op {
        Binary::Subtract => with_simd!(_ => map_pairs(a, b, out, |a, b| a - b)),
        Binary::Divide => with_simd!(_ => map_pairs(a, b, out, |a, b| a / b)),
        Binary::DivideTruncating => map_pairs(a, b, out, |a, b| T::of((a / b).to_f64().trunc())),
        Binary::Power => map_pairs(a, b, out, |a, b| match b.to_f64() {
            1.0 => a,
            2.0 => a * a,
            exponent => T::of(a.to_f64().powf(exponent)),
        }),
        _ => with_simd!(_ => common_binary(op, a, b, out)),
    }
}
