//! Inner loops for integers and `bool`s. Each result is the exact one, wrapped.

use super::{Binary, Unary, common_binary, map, map_pairs};
use crate::arithmetic::Arithmetic;

pub(crate) trait Integer: Arithmetic + Into<i128> {
    fn wrap(value: i128) -> Self;
}

pub(crate) fn unary<T: Integer>(op: Unary, x: &[T], out: &mut [T]) {
    match op {
        Unary::Negate => map(x, out, |x| T::wrap(-x.into())),
        Unary::Abs => map(x, out, |x| T::wrap(x.into().abs())),
        Unary::Sign => map(x, out, |x| T::wrap(x.into().signum())),
        Unary::Relu => map(x, out, |x| x.larger(T::zeroed())),
        Unary::Not => map(x, out, |x| T::truth(x == T::zeroed())),
        _ => unreachable!("{op:?} is for floats"),
    }
}

/// No divisor is 0, and no exponent is negative.
pub(crate) fn binary<T: Integer>(op: Binary, a: &[T], b: &[T], out: &mut [T]) {
    match op {
        Binary::Subtract => map_pairs(a, b, out, |a, b| T::wrap(a.into() - b.into())),
        Binary::Divide => map_pairs(a, b, out, |a, b| {
            let a: i128 = a.into();
            let b: i128 = b.into();
            T::wrap((a * b.signum()).div_euclid(b.abs()))
        }),
        Binary::DivideTruncating => map_pairs(a, b, out, |a, b| T::wrap(a.into() / b.into())),
        Binary::Power => map_pairs(a, b, out, power),
        _ => common_binary(op, a, b, out),
    }
}

fn power<T: Integer>(mut base: T, exponent: T) -> T {
    let mut result = T::ONE;
    let mut bits = exponent.into();
    while bits > 0 {
        if bits & 1 == 1 {
            result = result.times(base);
        }
        base = base.times(base);
        bits >>= 1;
    }
    result
}
