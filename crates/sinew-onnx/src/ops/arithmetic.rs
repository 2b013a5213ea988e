//! Element-wise arithmetic, comparisons, logic and conversion.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::Rule::{Binary, One, Unary};
use super::{Table, precisely};
use crate::call::Call;
use crate::proto::Kind;
use crate::weights::element_type;

pub(super) const OPS: Table = &[
    ("Abs", Unary(Tensor::abs)),
    ("Add", Binary(|a, b| a + b)),
    ("And", Binary(|a, b| a.logical_and(b))),
    ("Cast", One(cast)),
    ("CastLike", One(cast_like)),
    ("Ceil", Unary(Tensor::ceil)),
    ("Clip", One(clip)),
    ("Cos", Unary(Tensor::cos)),
    (
        "Div",
        Binary(|a, b| {
            if a.dtype().is_integer() {
                a.div_trunc(b)
            } else {
                a / b
            }
        }),
    ),
    ("Equal", Binary(|a, b| a.eq(b))),
    ("Erf", Unary(Tensor::erf)),
    ("Exp", Unary(Tensor::exp)),
    ("Floor", Unary(Tensor::floor)),
    ("Greater", Binary(|a, b| a.gt(b))),
    ("GreaterOrEqual", Binary(|a, b| a.ge(b))),
    ("IsInf", One(is_inf)),
    ("IsNaN", Unary(|x| x.ne(x))),
    ("Less", Binary(|a, b| a.lt(b))),
    ("LessOrEqual", Binary(|a, b| a.le(b))),
    ("Log", Unary(Tensor::log)),
    ("Max", One(|call| fold(call, |a, b| a.maximum(b)))),
    (
        "Mean",
        One(|call| fold(call, |a, b| a + b)? / call.inputs()?.len()),
    ),
    ("Min", One(|call| fold(call, |a, b| a.minimum(b)))),
    ("Mod", One(remainder)),
    ("Mul", Binary(|a, b| a * b)),
    ("Neg", Unary(|x| -x)),
    ("Not", Unary(Tensor::logical_not)),
    ("Or", Binary(|a, b| a.logical_or(b))),
    ("Pow", Binary(power)),
    ("Reciprocal", Unary(Tensor::recip)),
    ("Round", Unary(Tensor::round)),
    ("Sign", Unary(Tensor::sign)),
    ("Sin", Unary(Tensor::sin)),
    ("Sqrt", Unary(Tensor::sqrt)),
    ("Sub", Binary(|a, b| a - b)),
    ("Sum", One(|call| fold(call, |a, b| a + b))),
    (
        "Where",
        One(|call| call.input(0)?.select(call.input(1)?, call.input(2)?)),
    ),
    ("Xor", Binary(|a, b| a.ne(b))),
];

const FOR_8_BIT_FLOATS: &[&str] = &["saturate", "round_mode"];

fn cast(call: &Call) -> Result<Tensor> {
    call.ignore(FOR_8_BIT_FLOATS);
    call.input(0)?
        .convert(element_type(call.required("to", Kind::Int)?.i)?)
}

fn cast_like(call: &Call) -> Result<Tensor> {
    call.ignore(FOR_8_BIT_FLOATS);
    call.input(0)?.convert(call.input(1)?.dtype())
}

fn clip(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let raised = call
        .optional(1)
        .map_or_else(|| Ok(x.clone()), |low| x.maximum(low))?;
    call.optional(2)
        .map_or_else(|| Ok(raised.clone()), |high| raised.minimum(high))
}

fn fold(call: &Call, join: fn(&Tensor, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let inputs = call.inputs()?;
    inputs[1..]
        .iter()
        .try_fold(inputs[0].clone(), |joined, next| join(&joined, next))
}

fn is_inf(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    match (
        call.flag("detect_negative", true)?,
        call.flag("detect_positive", true)?,
    ) {
        (true, true) => x.abs()?.eq(f64::INFINITY),
        (true, false) => x.eq(f64::NEG_INFINITY),
        (false, true) => x.eq(f64::INFINITY),
        (false, false) => x.gt(f64::INFINITY),
    }
}

/// The result has the type of the base, whatever the exponent's is.
fn power(base: &Tensor, exponent: &Tensor) -> Result<Tensor> {
    let raise = |base: &Tensor| base.pow(exponent.convert(base.dtype()));
    let are_integers = base.dtype().is_integer() && exponent.dtype().is_integer();
    if are_integers || base.dtype() == exponent.dtype() {
        raise(base)
    } else {
        precisely(base, raise)
    }
}

fn remainder(call: &Call) -> Result<Tensor> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    ensure!(
        a.dtype().is_integer(),
        Unsupported,
        "only integers are supported, not {}",
        a.dtype()
    );
    let quotient = if call.flag("fmod", false)? {
        a.div_trunc(b)
    } else {
        a / b
    };
    a - quotient * b
}
