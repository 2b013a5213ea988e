//! The functions that kernels apply to elements. Stored functions hold these names, so they never change.

use serde::{Deserialize, Serialize};
use sinew_storage::DType;

macro_rules! kinds {
    ($(#[$doc:meta])+ $name:ident { $($($(#[$note:meta])* $variant:ident),+ => $supports:expr;)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum $name {
            $($($(#[$note])* $variant,)+)+
        }

        impl $name {
            /// The variant's name.
            pub fn label(self) -> &'static str {
                match self { $($(Self::$variant => stringify!($variant),)+)+ }
            }

            /// Whether it is defined for operands of `dtype`.
            pub fn supports(self, dtype: DType) -> bool {
                match self { $($(Self::$variant)|+ => $supports(dtype),)+ }
            }
        }
    };
}

fn is_number(dtype: DType) -> bool {
    dtype != DType::Bool
}

kinds! {
    /// A function of one element.
    Unary {
        Negate, Abs, Sign, Relu => is_number;
        Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Sigmoid, Softplus, Erf, Floor, Ceil, Round => DType::is_float;
        Not => |dtype| !is_number(dtype);
    }
}

kinds! {
    /// A function of two elements.
    Binary {
        Add, Subtract, Multiply, Divide, DivideTruncating, Power,
        /// 0 where the second is at most 0, else the first: the gradient of `Relu`.
        Gate => is_number;
        Maximum, Minimum, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual => |_| true;
        And, Or => |dtype| !is_number(dtype);
    }
}

impl Binary {
    /// Whether the result is a `bool` whatever the operands are.
    pub fn is_comparison(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual
        )
    }
}

/// How two values combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Product,
    Max,
    Min,
}

impl Reduction {
    /// Whether the result is one of the values.
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }
}

/// A reduction along one run of axes. The input is groups of `len` slices, each of `stride` elements, and every
/// group becomes one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct AxisReduction {
    pub reduction: Reduction,
    pub len: usize,
    pub stride: usize,
}

/// One draw of which elements to drop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropout {
    /// The random bits that all choices follow from.
    pub key: u64,
    /// The probability of dropping an element.
    pub rate: f64,
}
