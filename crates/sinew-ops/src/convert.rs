//! Conversion between every pair of element types.

use bytemuck::Pod;
use half::{bf16, f16};
use sinew_kernel::Number;
use sinew_storage::internal::{Array, ensure, for_each};
use sinew_storage::{DType, Result};

const BLOCK: usize = 1 << 14;

/// Every conversion passes through a [`Number`], which the optimiser removes.
trait Convertible: Pod + Send + Sync {
    fn exact(self) -> Number;
    fn from_exact(number: Number) -> Self;
}

macro_rules! primitives {
    ($variant:ident: $($type:ty),+) => {$(
        impl Convertible for $type {
            #[inline(always)]
            fn exact(self) -> Number {
                Number::$variant(self.into())
            }

            #[inline(always)]
            fn from_exact(number: Number) -> Self {
                match number {
                    Number::Integer(value) => value as Self,
                    Number::Float(value) => value as Self,
                }
            }
        }
    )+};
}

primitives!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
primitives!(Float: f32, f64);

/// `value` as an `f32` that is odd if it is inexact, so that rounding it again is as good as rounding once.
#[inline]
fn rounded_to_odd(number: Number) -> f32 {
    let nearest = f32::from_exact(number);
    let beyond = match number {
        Number::Integer(value) => value.unsigned_abs().partial_cmp(&(nearest.abs() as u128)),
        Number::Float(value) => value.abs().partial_cmp(&nearest.abs().into()),
    };
    match beyond {
        Some(beyond) if nearest.to_bits() & 1 == 0 => {
            f32::from_bits(nearest.to_bits().wrapping_add_signed(beyond as i32))
        }
        _ => nearest,
    }
}

macro_rules! halves {
    ($($type:ty),+) => {$(
        impl Convertible for $type {
            #[inline(always)]
            fn exact(self) -> Number {
                Number::Float(self.to_f32().into())
            }

            #[inline(always)]
            fn from_exact(number: Number) -> Self {
                Self::from_f32(rounded_to_odd(number))
            }
        }
    )+};
}

halves!(f16, bf16);

#[derive(Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Flag(u8);

impl Convertible for Flag {
    #[inline(always)]
    fn exact(self) -> Number {
        self.0.exact()
    }

    #[inline(always)]
    fn from_exact(number: Number) -> Self {
        Self(u8::from(!matches!(
            number,
            Number::Integer(0) | Number::Float(0.0)
        )))
    }
}

macro_rules! with_any_type {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_any_type!($dtype, $type => $body; Bool Flag, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16,
            U32 u32, U64 u64, F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($dtype:expr, $type:ident => $body:expr; $($variant:ident $concrete:ty),+) => {
        match $dtype {
            $(DType::$variant => {
                type $type = $concrete;
                $body
            })+
            other => unreachable!("{other} is missing from the list of types"),
        }
    };
}

fn block<From: Convertible, To: Convertible>(from: &[u8], to: &mut [u8]) {
    let pairs = bytemuck::cast_slice::<_, From>(from)
        .iter()
        .zip(bytemuck::cast_slice_mut(to));
    pairs.for_each(|(from, to)| *to = To::from_exact(from.exact()));
}

/// `x` as `to`, by the rules of Rust's `as`; anything but 0 is true.
pub(crate) fn convert(x: &Array, to: DType) -> Result<Array> {
    if x.dtype() == to {
        return Ok(x.clone());
    }
    let kernel: fn(&[u8], &mut [u8]) =
        with_any_type!(x.dtype(), From => with_any_type!(to, To => block::<From, To>));
    let mut out = Array::dirty(to, x.dims())?;
    let blocks = x
        .data()
        .chunks(BLOCK * x.dtype().size())
        .zip(out.data_mut().chunks_mut(BLOCK * to.size()));
    for_each(x.len(), blocks, |(from, to)| kernel(from, to));
    Ok(out)
}

/// `number` as an array without axes. A float type rounds it; any other must hold it exactly.
pub(crate) fn scalar(number: Number, dtype: DType) -> Result<Array> {
    let mut out = Array::dirty(dtype, &[])?;
    let held = with_any_type!(dtype, T => {
        out.data_mut()[0] = T::from_exact(number);
        T::from_exact(number).exact()
    });
    match (number, held) {
        (Number::Integer(given), Number::Integer(held)) => {
            ensure!(
                given == held,
                DType,
                "{dtype} cannot hold the number {given}"
            );
        }
        (Number::Float(given), Number::Integer(held)) => {
            ensure!(
                given.fract() == 0.0 && given as i128 == held,
                DType,
                "{dtype} cannot hold the number {given}"
            );
        }
        (_, Number::Float(_)) => {}
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_rounded_to_a_half_once() {
        // Just above the midpoint of two halves, by less than an `f32` can tell.
        let x = Array::from_slice(
            &[1.0 + 2f64.powi(-11) + 2f64.powi(-40), 1e300, -1e-300],
            &[3],
        )
        .unwrap();
        let halves = convert(&x, DType::F16).unwrap().to_vec::<f16>().unwrap();
        assert_eq!(
            halves,
            [
                f16::from_f32(1.0 + 2f32.powi(-10)),
                f16::INFINITY,
                f16::ZERO
            ]
        );
    }
}
