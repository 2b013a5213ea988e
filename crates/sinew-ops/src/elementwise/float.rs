//! Inner loops for floats. An element's result never depends on its place in the slice.

use fearless_simd::prelude::*;

use super::exponential::{erf, exp, expm1, sigmoid, tanh};
use super::logarithm::{log, log1p, softplus};
use super::sine::{MAX_ANGLE, turned_sine};
use super::{Binary, Unary, common_binary, map, map_pairs};
use crate::simd::{Float, MAX_LANES, load, with_simd};

pub(crate) fn unary<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    let zero = T::zeroed();
    let is_f64 = size_of::<T>() == 8;
    // Through `f64`, these round to what the narrower instruction gives, and the optimiser knows it.
    macro_rules! exactly {
        ($function:expr) => {
            with_simd!(_ => map(x, out, #[inline(always)] |x| T::of($function(x.to_f64()))))
        };
    }
    let by_library =
        |function: fn(f64) -> f64, out: &mut [T]| map(x, out, |x| T::of(function(x.to_f64())));
    match op {
        Unary::Negate => with_simd!(_ => map(x, out, |x| -x)),
        Unary::Relu => with_simd!(_ => map(x, out, |x| if x <= zero { zero } else { x })),
        Unary::Sign => {
            with_simd!(_ => map(x, out, #[inline(always)] |x| if x.is_nan() { x } else { T::truth(x > zero) - T::truth(x < zero) }))
        }
        Unary::Not => map(x, out, |x| T::truth(x == zero)),
        Unary::Abs => exactly!(f64::abs),
        Unary::Sqrt => exactly!(f64::sqrt),
        Unary::Floor => exactly!(f64::floor),
        Unary::Ceil => exactly!(f64::ceil),
        Unary::Round => exactly!(f64::round_ties_even),
        Unary::Sin if is_f64 => by_library(f64::sin, out),
        Unary::Cos if is_f64 => by_library(f64::cos, out),
        Unary::Erf if is_f64 => by_library(libm::erf, out),
        Unary::Sin | Unary::Cos => {
            by_lines(op, x, out);
            let limit = T::of(MAX_ANGLE);
            let function = if op == Unary::Sin { f64::sin } else { f64::cos };
            let is_huge = |x: T| (x > limit) | (x < -limit);
            if x.iter().fold(false, |any, &x| any | is_huge(x)) {
                let huge = out.iter_mut().zip(x).filter(|(_, x)| is_huge(**x));
                huge.for_each(|(out, x)| *out = T::of(function(x.to_f64())));
            }
        }
        Unary::Exp | Unary::Expm1 | Unary::Sigmoid | Unary::Tanh | Unary::Erf => {
            by_lines(op, x, out)
        }
        Unary::Log | Unary::Log1p | Unary::Softplus => by_lines(op, x, out),
    }
}

fn by_lines<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    let whole = out.len() - out.len() % T::LANES;
    whole_lines(op, &x[..whole], &mut out[..whole]);
    let rest = &mut out[whole..];
    if !rest.is_empty() {
        let mut from = [T::zeroed(); MAX_LANES];
        let mut to = [T::zeroed(); MAX_LANES];
        from[..rest.len()].copy_from_slice(&x[whole..][..rest.len()]);
        whole_lines(op, &from, &mut to);
        rest.copy_from_slice(&to[..rest.len()]);
    }
}

#[inline(never)]
fn whole_lines<T: Float>(op: Unary, x: &[T], out: &mut [T]) {
    macro_rules! each_line {
        ($function:ident $(, $argument:expr)?) => {
            with_simd!(simd => for (x, out) in x.chunks_exact(T::LANES).zip(out.chunks_exact_mut(T::LANES)) {
                $function::<T, _>(simd, load(simd, x) $(, $argument)?).store_slice(out);
            })
        };
    }
    match op {
        Unary::Exp => each_line!(exp),
        Unary::Expm1 => each_line!(expm1),
        Unary::Sigmoid => each_line!(sigmoid),
        Unary::Tanh => each_line!(tanh),
        Unary::Log => each_line!(log),
        Unary::Log1p => each_line!(log1p),
        Unary::Softplus => each_line!(softplus),
        Unary::Erf if size_of::<T>() == 4 => each_line!(erf),
        Unary::Sin | Unary::Cos if size_of::<T>() == 4 => {
            each_line!(turned_sine, f64::from(op == Unary::Cos))
        }
        _ => unreachable!("{op:?} has no kernel for lines"),
    }
}

pub(crate) fn binary<T: Float>(op: Binary, a: &[T], b: &[T], out: &mut [T]) {
    match op {
        Binary::Subtract => with_simd!(_ => map_pairs(a, b, out, |a, b| a - b)),
        Binary::Divide => with_simd!(_ => map_pairs(a, b, out, |a, b| a / b)),
        Binary::DivideTruncating => map_pairs(a, b, out, |a, b| T::of((a / b).to_f64().trunc())),
        Binary::Power if b.iter().fold(true, |all, &b| all & (b == T::of(2.0))) => {
            binary(Binary::Multiply, a, a, out)
        }
        Binary::Power => map_pairs(a, b, out, |a, b| match b.to_f64() {
            1.0 => a,
            2.0 => a * a,
            exponent => T::of(a.to_f64().powf(exponent)),
        }),
        _ => with_simd!(_ => common_binary(op, a, b, out)),
    }
}
