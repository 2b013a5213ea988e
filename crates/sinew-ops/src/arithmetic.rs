//! The five types that arithmetic is compiled for. Narrower ones are widened, which changes no result:
//! integers wrap to the same bits, and halves round once.

use std::borrow::Cow;

use bytemuck::Pod;
use sinew_kernel::{Binary, Reduction, Unary};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Element, Result};

use crate::convert::convert;
use crate::elementwise::{float, integer};
use crate::reduce;
use crate::simd::with_simd;

pub(crate) trait Arithmetic: Element + Pod {
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn unary(op: Unary, x: &[Self], out: &mut [Self]);
    /// A comparison gives 0 or 1.
    fn binary(op: Binary, a: &[Self], b: &[Self], out: &mut [Self]);
    /// See [`reduce::block`].
    fn reduce(reduction: Reduction, x: &[Self], len: usize, stride: usize, out: &mut [Self]);

    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn is_nan(self) -> bool {
        self != self
    }

    /// The larger, or NaN if either is.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if (other > self) | other.is_nan() {
            other
        } else {
            self
        }
    }

    /// The smaller, or NaN if either is.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if (other < self) | other.is_nan() {
            other
        } else {
            self
        }
    }

    #[inline(always)]
    fn truth(holds: bool) -> Self {
        if holds { Self::ONE } else { Self::zeroed() }
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Arithmetic for $type {
            const ONE: Self = 1;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            fn unary(op: Unary, x: &[Self], out: &mut [Self]) {
                integer::unary(op, x, out);
            }

            fn binary(op: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                integer::binary(op, a, b, out);
            }

            fn reduce(reduction: Reduction, x: &[Self], len: usize, stride: usize, out: &mut [Self]) {
                reduce::block(reduction, x, len, stride, out);
            }
        }

        impl integer::Integer for $type {
            #[inline(always)]
            fn wrap(value: i128) -> Self {
                value as Self
            }
        }
    )+};
}

integers!(u8, i64, u64);

macro_rules! floats {
    ($($type:ty),+) => {$(
        impl Arithmetic for $type {
            const ONE: Self = 1.0;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            fn unary(op: Unary, x: &[Self], out: &mut [Self]) {
                float::unary(op, x, out);
            }

            fn binary(op: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                float::binary(op, a, b, out);
            }

            fn reduce(reduction: Reduction, x: &[Self], len: usize, stride: usize, out: &mut [Self]) {
                if reduction == Reduction::Sum && stride == 1 {
                    with_simd!(simd => reduce::sum_runs(simd, x, len, out));
                } else {
                    with_simd!(_ => reduce::block(reduction, x, len, stride, out));
                }
            }
        }
    )+};
}

floats!(f32, f64);

/// The type that `dtype` is computed in.
pub(crate) fn working_type(dtype: DType) -> DType {
    match dtype {
        DType::Bool | DType::U8 => DType::U8,
        DType::U16 | DType::U32 | DType::U64 => DType::U64,
        DType::F16 | DType::BF16 | DType::F32 => DType::F32,
        DType::F64 => DType::F64,
        _ => DType::I64,
    }
}

/// `x` in its working type.
pub(crate) fn widened(x: &Array) -> Result<Cow<'_, Array>> {
    let wide = working_type(x.dtype());
    if wide == x.dtype() {
        Ok(Cow::Borrowed(x))
    } else {
        convert(x, wide).map(Cow::Owned)
    }
}

/// A result in its working type, as `dtype`.
pub(crate) fn narrowed(result: Array, dtype: DType) -> Result<Array> {
    if result.dtype() == dtype {
        Ok(result)
    } else {
        convert(&result, dtype)
    }
}

/// Evaluates `$body` with `$type` as the working type of `$dtype`.
macro_rules! with_working_type {
    ($dtype:expr, $type:ident => $body:expr) => {
        $crate::arithmetic::with_working_type!($dtype, $type => $body; U8 u8, U64 u64, F32 f32, F64 f64)
    };
    ($dtype:expr, $type:ident => $body:expr; $($variant:ident $concrete:ty),+) => {
        match $crate::arithmetic::working_type($dtype) {
            $(sinew_storage::DType::$variant => {
                type $type = $concrete;
                $body
            })+
            _ => {
                type $type = i64;
                $body
            }
        }
    };
}
pub(crate) use with_working_type;
