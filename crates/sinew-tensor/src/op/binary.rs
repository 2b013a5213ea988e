//! Element-wise functions of two tensors, which broadcast as in NumPy.

use sinew_kernel::{Binary, Operation, Primitive};
use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use super::broadcast::broadcast_shapes;
use super::{Rule, operands, same_dtype};
use crate::apply::{Outputs, Type, apply_one, one_type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::backend::compute_output;
use crate::lazy;
use crate::operand::Operand;
use crate::tensor::Tensor;

impl Rule for Binary {
    fn name(&self) -> &'static str {
        self.label()
    }

    fn is_row_wise(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [a, b] = operands(inputs)?;
        let dtype = same_dtype(a, b)?;
        ensure!(self.supports(dtype), DType, "it is not defined for {dtype}");
        one_type(
            if self.is_comparison() {
                DType::Bool
            } else {
                dtype
            },
            broadcast_shapes(a.shape(), b.shape())?,
        )
    }

    fn lazy_outputs(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Option<Outputs>> {
        lazy::elementwise(Operation::Binary(*self), inputs, &types[0])
    }

    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs> {
        compute_output(Primitive::Binary(*self), inputs, &types[0])
    }

    fn saves(&self, input: usize) -> Reads {
        match (self, input) {
            (Self::Multiply, _) => Reads::input(1 - input),
            (Self::Divide | Self::Gate, 0) => Reads::input(1),
            (Self::Divide | Self::Power | Self::Maximum | Self::Minimum, _) => Reads::INPUTS,
            _ => Reads::NOTHING,
        }
    }

    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let g = step.upstream()?;
        let a = step.input(0);
        let b = step.input(1);
        // A tie goes to the first operand.
        let share = |second_wins: Tensor| match input {
            0 => second_wins.select(0, g),
            _ => second_wins.select(g, 0),
        };
        let full = match (self, input) {
            (Self::Add, _) | (Self::Subtract, 0) => Ok(g.clone()),
            (Self::Subtract, _) => -g,
            (Self::Multiply, _) => g * step.input(1 - input),
            (Self::Divide, 0) => g / b,
            (Self::Divide, _) => -(g * (a / b) / b)?,
            // Exponent 0 and base 0 have a gradient of 0, where the formulas would give NaN.
            (Self::Power, 0) => g * b * a.pow(b.eq(0)?.select(0, b - 1))?,
            (Self::Power, _) => g * a.pow(b) * a.eq(0)?.select(1, a)?.log()?,
            (Self::Maximum, _) => share(b.gt(a)?),
            (Self::Minimum, _) => share(b.lt(a)?),
            (Self::Gate, 0) => g.binary(Self::Gate, b),
            _ => return Ok(Gradient::Zero),
        };
        Gradient::unbroadcast(full?, step.input(input))
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])+ $method:ident $op:ident;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            pub fn $method(&self, other: impl Operand) -> Result<Self> {
                self.binary(Binary::$op, other)
            }
        )+}
    };
}

methods! {
    /// The quotient rounded toward zero. On integers `/` rounds down instead, as in NumPy.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::scalar(-7)?;
    /// assert_eq!((&x / 2)?.to_scalar::<i32>()?, -4);
    /// assert_eq!(x.div_trunc(2)?.to_scalar::<i32>()?, -3);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    div_trunc DivideTruncating;
    /// Each element to the power of `other`. A negative power of an integer is an error.
    pow Power;
    /// The larger of each pair; NaN if either is.
    maximum Maximum;
    /// The smaller of each pair; NaN if either is.
    minimum Minimum;
    /// Whether each element equals `other`.
    eq Equal;
    /// Whether each element differs from `other`.
    ne NotEqual;
    /// Whether each element is less than `other`.
    lt Less;
    /// Whether each element is at most `other`.
    le LessEqual;
    /// Whether each element is greater than `other`.
    gt Greater;
    /// Whether each element is at least `other`.
    ge GreaterEqual;
    /// Whether both `bool`s are true.
    logical_and And;
    /// Whether either `bool` is true.
    logical_or Or;
}

impl Tensor {
    pub(crate) fn binary(&self, op: Binary, other: impl Operand) -> Result<Self> {
        apply_one(op, &[self, &other.into_tensor(self.dtype())?])
    }

    /// Each element, brought between `low` and `high`.
    pub fn clamp(&self, low: impl Operand, high: impl Operand) -> Result<Self> {
        self.maximum(low)?.minimum(high)
    }
}
