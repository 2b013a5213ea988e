//! Element-wise arithmetic, comparisons, logic and conversion.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::Converter::{Binary, One, Unary};
use super::{OpTable, in_compute_type};
use crate::call::OpCall;
use crate::proto::AttributeType;
use crate::weights::element_type;

pub(super) const OPS: OpTable = &[
    ("Abs", Unary(Tensor::abs)),
    ("Add", Binary(|a, b| a + b)),
    ("And", Binary(|a, b| a.logical_and(b))),
    ("Cast", One(cast)),
    ("CastLike", One(cast_like)),
    ("Ceil", Unary(Tensor::ceil)),
    ("Clip", One(clip)),
    ("Cos", Unary(Tensor::cos)),
    ("Div", Binary(divide)),
    ("Equal", Binary(|a, b| a.eq(b))),
    ("Erf", Unary(Tensor::erf)),
    ("Exp", Unary(Tensor::exp)),
    ("Expm1", Unary(Tensor::expm1)),
    ("Floor", Unary(Tensor::floor)),
    ("Greater", Binary(|a, b| a.gt(b))),
    ("GreaterOrEqual", Binary(|a, b| a.ge(b))),
    ("IsInf", One(is_inf)),
    ("IsNaN", Unary(|x| x.ne(x))),
    ("Less", Binary(|a, b| a.lt(b))),
    ("LessOrEqual", Binary(|a, b| a.le(b))),
    ("Log", Unary(Tensor::log)),
    ("Log1p", Unary(Tensor::log1p)),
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

/// These matter only to 8-bit floats, which are refused as types.
const FLOAT8_ATTRIBUTES: &[&str] = &["saturate", "round_mode"];

fn cast(call: &OpCall) -> Result<Tensor> {
    call.ignore(FLOAT8_ATTRIBUTES);
    call.input(0)?
        .convert(element_type(call.required("to", AttributeType::Int)?.i)?)
}

fn cast_like(call: &OpCall) -> Result<Tensor> {
    call.ignore(FLOAT8_ATTRIBUTES);
    call.input(0)?.convert(call.input(1)?.dtype())
}

fn clip(call: &OpCall) -> Result<Tensor> {
    let mut x = call.input(0)?.clone();
    if let Some(low) = call.optional(1) {
        x = x.maximum(low)?;
    }
    if let Some(high) = call.optional(2) {
        x = x.minimum(high)?;
    }
    Ok(x)
}

/// ONNX truncates an integer quotient, where `/` on tensors floors it.
fn divide(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if a.dtype().is_integer() {
        a.div_trunc(b)
    } else {
        a / b
    }
}

/// Combines all inputs, from left to right.
fn fold(call: &OpCall, join: fn(&Tensor, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let inputs = call.inputs()?;
    inputs[1..]
        .iter()
        .try_fold(inputs[0].clone(), |joined, next| join(&joined, next))
}

fn is_inf(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    match (
        call.flag("detect_negative", true)?,
        call.flag("detect_positive", true)?,
    ) {
        (true, true) => x.abs()?.eq(f64::INFINITY),
        (true, false) => x.eq(f64::NEG_INFINITY),
        (false, true) => x.eq(f64::INFINITY),
        // Nothing is greater, so this is false everywhere.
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
        in_compute_type(base, raise)
    }
}

fn remainder(call: &OpCall) -> Result<Tensor> {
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
