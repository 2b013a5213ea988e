//! Element-wise functions of one tensor.

use std::f64::consts::FRAC_2_SQRT_PI;

use sinew_kernel::{Binary, Operation, Primitive, Unary};
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use super::{Rule, operands};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::backend::compute_output;
use crate::lazy;
use crate::tensor::Tensor;

impl Rule for Unary {
    fn name(&self) -> &'static str {
        self.label()
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [x] = operands(inputs)?;
        ensure!(
            self.supports(x.dtype()),
            DType,
            "it is not defined for {}",
            x.dtype()
        );
        one_type(x.dtype(), x.shape())
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        lazy::elementwise(Operation::Unary(*self), inputs, &types[0])
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Unary(*self), inputs, &types[0])
    }

    fn saves(&self, _: usize) -> Reads {
        use Unary::*;
        match self {
            Negate | Sign | Floor | Ceil | Round | Not => Reads::NOTHING,
            Sqrt | Exp | Expm1 | Tanh | Sigmoid | Relu => Reads::OUTPUTS,
            Abs | Log | Log1p | Sin | Cos | Softplus | Erf => Reads::input(0),
        }
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let x = step.input(0);
        let y = step.output(0);
        match self {
            Self::Sign | Self::Floor | Self::Ceil | Self::Round | Self::Not => {
                return Ok(Gradient::Zero);
            }
            Self::Negate => -g,
            Self::Abs => g * x.sign(),
            Self::Sqrt => g / (y * 2),
            Self::Exp => g * y,
            Self::Expm1 => g * (y + 1),
            Self::Log => g / x,
            Self::Log1p => g / (x + 1),
            Self::Sin => g * x.cos(),
            Self::Cos => -(g * x.sin())?,
            Self::Tanh => g * (y * y)?.complement(),
            Self::Sigmoid => g * (y * y.complement()),
            Self::Softplus => g * x.sigmoid(),
            Self::Relu => g.binary(Binary::Gate, y),
            Self::Erf => g * ((-(x * x)?)?.exp()? * FRAC_2_SQRT_PI),
        }
        .map(Gradient::Dense)
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])+ $method:ident $op:ident;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            pub fn $method(&self) -> Result<Self> {
                apply_one(Unary::$op, &[self])
            }
        )+}
    };
}

methods! {
    /// The absolute value of each element.
    abs Abs;
    /// -1, 0 or 1 for each element; NaN stays NaN.
    sign Sign;
    /// The square root of each element.
    sqrt Sqrt;
    /// `e` to the power of each element.
    exp Exp;
    /// `exp(x) - 1`, accurate near 0.
    expm1 Expm1;
    /// The natural logarithm of each element.
    log Log;
    /// `log(1 + x)`, accurate near 0.
    log1p Log1p;
    /// The sine of each element.
    sin Sin;
    /// The cosine of each element.
    cos Cos;
    /// The hyperbolic tangent of each element.
    tanh Tanh;
    /// `1 / (1 + exp(-x))`.
    sigmoid Sigmoid;
    /// `log(1 + exp(x))`, without overflow.
    softplus Softplus;
    /// The error function of each element.
    erf Erf;
    /// Each element rounded down.
    floor Floor;
    /// Each element rounded up.
    ceil Ceil;
    /// Each element rounded to the nearest whole number, halves to the even one.
    round Round;
    /// The opposite of each `bool`.
    logical_not Not;
}

/// From this many elements on, a tensor does not stay in the cache until its gradient is taken.
const MIN_MASKED_ELEMENTS: usize = 1 << 20;

impl Tensor {
    /// `max(x, 0)`. Its gradient at 0 is 0.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([-1.0f32, 2.0])?.relu()?.to_vec::<f32>()?, [0.0, 2.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn relu(&self) -> Result<Self> {
        let is_large = self
            .sizes()
            .is_ok_and(|dims| dims.iter().product::<usize>() >= MIN_MASKED_ELEMENTS);
        // Written as a `select`, the tape keeps a mask of one byte for each element in place of the result.
        if is_large && self.is_tracked() && !self.is_symbolic() {
            return self.le(0)?.select(0, self);
        }
        apply_one(Unary::Relu, &[self])
    }

    /// `1 / x`.
    pub fn recip(&self) -> Result<Self> {
        Self::ones([], self.dtype())? / self
    }

    /// `1 - x`.
    fn complement(&self) -> Result<Self> {
        Self::ones([], self.dtype())? - self
    }
}
