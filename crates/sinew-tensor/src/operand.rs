//! The right-hand side of an operation, and the arithmetic operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use sinew_kernel::{Binary, Number, Primitive, Unary};
use sinew_storage::{DType, Result};

use crate::apply::apply_one;
use crate::backend;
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
/// A number takes the tensor's type. One that an integer type cannot hold exactly is an error. The left
/// side of `+`, `-`, `*` and `/` may be an `f64` or an `i32` too, which is what a bare literal is.
///
/// ```
/// # use sinew_tensor::Tensor;
/// let gate = Tensor::new([0.25f32, 1.0])?;
/// assert_eq!((2 * (1.0 - &gate)? + &gate)?.to_vec::<f32>()?, [1.75, 1.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub trait Operand: sealed::Sealed {}

impl Operand for Tensor {}

impl Operand for &Tensor {}

impl Operand for Result<Tensor> {}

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
        impl Operand for $type {}

        impl sealed::Sealed for $type {
            fn into_tensor(self, dtype: DType) -> Result<Tensor> {
                backend::compute(Primitive::Scalar(Number::$variant(self as _)), &mut [], dtype, &[]).map(from_array)
            }
        }
    )+};
}

numbers!(Integer: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
numbers!(Float: f32, f64);

/// Only the two types of bare literals: with a second float or integer type, `(1.0 - x)?` could not be inferred.
macro_rules! number_on_the_left {
    ($trait:ident $method:ident $op:ident: $($number:ty),+) => {$(
        impl $trait<&Tensor> for $number {
            type Output = Result<Tensor>;
            fn $method(self, right: &Tensor) -> Result<Tensor> {
                sealed::Sealed::into_tensor(self, right.dtype())?.binary(Binary::$op, right)
            }
        }

        impl $trait<Tensor> for $number {
            type Output = Result<Tensor>;
            fn $method(self, right: Tensor) -> Result<Tensor> {
                sealed::Sealed::into_tensor(self, right.dtype())?.binary(Binary::$op, right)
            }
        }
    )+};
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident;)+) => {$(
        number_on_the_left!($trait $method $op: f64, i32);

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_on_the_left_takes_the_tensors_type_and_needs_no_annotation() -> Result<()> {
        let x = Tensor::new([0.5f32, 4.0])?.tracked()?;
        let y = ((1.0 - &x)?.relu()? + 2 * &x + (0.5 * (8 / x.clone())?)?)?;
        assert_eq!(y.to_vec::<f32>()?, [9.5, 9.0]);
        assert_eq!(
            y.sum(..)?.backward()?.get(&x).unwrap().to_vec::<f32>()?,
            [-15.0, 1.75]
        );
        assert!((0.5 * Tensor::new([1u8])?).is_err());
        Ok(())
    }
}
