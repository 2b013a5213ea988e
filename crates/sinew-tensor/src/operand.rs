//! The right-hand side of an operation, and the arithmetic operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use sinew_ops::convert::{self, Number};
use sinew_ops::elementwise::{Binary, Unary};
use sinew_storage::{DType, Result};

use crate::apply::apply_one;
use crate::tensor::{Tensor, from_array};

mod sealed {
    use super::{DType, Result, Tensor};

    pub trait Sealed {
        /// The element type, unless this is a plain number.
        fn own_dtype(&self) -> Option<DType> {
            None
        }

        /// The tensor; a plain number becomes one of `dtype`.
        fn into_tensor(self, dtype: DType) -> Result<Tensor>;
    }
}

/// The other side of an operation: a tensor, a reference to one, a `Result` of one, or a plain number.
///
/// A number takes the tensor's type. One that an integer type cannot hold exactly is an error.
pub trait Operand: sealed::Sealed {}

impl<T: sealed::Sealed> Operand for T {}

impl sealed::Sealed for Tensor {
    fn own_dtype(&self) -> Option<DType> {
        Some(self.dtype())
    }

    fn into_tensor(self, _: DType) -> Result<Tensor> {
        Ok(self)
    }
}

impl sealed::Sealed for &Tensor {
    fn own_dtype(&self) -> Option<DType> {
        Some(self.dtype())
    }

    fn into_tensor(self, _: DType) -> Result<Tensor> {
        Ok(self.clone())
    }
}

impl sealed::Sealed for Result<Tensor> {
    fn own_dtype(&self) -> Option<DType> {
        self.as_ref().ok().map(Tensor::dtype)
    }

    fn into_tensor(self, _: DType) -> Result<Tensor> {
        self
    }
}

macro_rules! numbers {
    ($variant:ident: $($type:ty),+) => {$(
        impl sealed::Sealed for $type {
            fn into_tensor(self, dtype: DType) -> Result<Tensor> {
                convert::scalar(Number::$variant(self as _), dtype).map(from_array)
            }
        }
    )+};
}

numbers!(Integer: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
numbers!(Float: f32, f64);

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident;)+) => {$(
        impl<R: Operand> $trait<R> for &Tensor {
            type Output = Result<Tensor>;
            fn $method(self, right: R) -> Result<Tensor> {
                self.binary(Binary::$op, right)
            }
        }

        impl<R: Operand> $trait<R> for Tensor {
            type Output = Result<Tensor>;
            fn $method(self, right: R) -> Result<Tensor> {
                self.binary(Binary::$op, right)
            }
        }

        impl $trait<&Tensor> for Result<Tensor> {
            type Output = Self;
            fn $method(self, right: &Tensor) -> Self {
                self?.binary(Binary::$op, right)
            }
        }

        impl $trait<Tensor> for Result<Tensor> {
            type Output = Self;
            fn $method(self, right: Tensor) -> Self {
                self?.binary(Binary::$op, right)
            }
        }
    )+};
}

operators! {
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
    Div div Divide;
}

impl Neg for &Tensor {
    type Output = Result<Tensor>;
    fn neg(self) -> Result<Tensor> {
        apply_one(Unary::Negate, &[self])
    }
}

impl Neg for Tensor {
    type Output = Result<Tensor>;
    fn neg(self) -> Result<Tensor> {
        -&self
    }
}
