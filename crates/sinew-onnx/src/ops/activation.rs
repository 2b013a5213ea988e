//! Activations, and dropout as it is in inference.

use std::f64::consts::FRAC_2_PI;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::Rule::{Binary, Many, One, Unary};
use super::{Table, precisely};
use crate::call::Call;

pub(super) const OPS: Table = &[
    ("Celu", One(celu)),
    ("Dropout", Many(dropout)),
    (
        "Elu",
        One(|call| precisely(call.input(0)?, |x| x.elu(call.float("alpha", 1.0)?))),
    ),
    ("Gelu", One(gelu)),
    ("HardSigmoid", One(hard_sigmoid)),
    (
        "HardSwish",
        Unary(|x| precisely(x, |x| x * ((x / 6)? + 0.5)?.clamp(0, 1))),
    ),
    (
        "LeakyRelu",
        One(|call| call.input(0)?.leaky_relu(call.float("alpha", 0.01)?)),
    ),
    (
        "LogSoftmax",
        One(|call| along_axis(call, Tensor::log_softmax)),
    ),
    (
        "Mish",
        Unary(|x| precisely(x, |x| x * x.softplus()?.tanh())),
    ),
    ("PRelu", Binary(|x, slope| x.lt(0)?.select(x * slope, x))),
    ("Relu", Unary(Tensor::relu)),
    ("Selu", One(selu)),
    ("Sigmoid", Unary(Tensor::sigmoid)),
    ("Softmax", One(|call| along_axis(call, Tensor::softmax))),
    ("Softplus", Unary(Tensor::softplus)),
    ("Softsign", Unary(|x| precisely(x, |x| x / (x.abs()? + 1)))),
    ("Tanh", Unary(Tensor::tanh)),
];

fn celu(call: &Call) -> Result<Tensor> {
    let alpha = call.float("alpha", 1.0)?;
    precisely(call.input(0)?, |x| {
        x.gt(0)?.select(x, (x / alpha)?.expm1()? * alpha)
    })
}

fn selu(call: &Call) -> Result<Tensor> {
    let alpha = call.float("alpha", 1.673_263_2)?;
    let gamma = call.float("gamma", 1.050_701)?;
    precisely(call.input(0)?, |x| x.elu(alpha)? * gamma)
}

fn hard_sigmoid(call: &Call) -> Result<Tensor> {
    let alpha = call.float("alpha", 0.2)?;
    let beta = call.float("beta", 0.5)?;
    precisely(call.input(0)?, |x| ((x * alpha)? + beta)?.clamp(0, 1))
}

fn gelu(call: &Call) -> Result<Tensor> {
    if call.choice("approximate", &[("none", true), ("tanh", false)])? {
        return precisely(call.input(0)?, Tensor::gelu);
    }
    precisely(call.input(0)?, |x| {
        let inner = ((x + (x * x * x)? * 0.044_715)? * FRAC_2_PI.sqrt())?;
        (x * 0.5)? * (inner.tanh()? + 1)
    })
}

/// Before opset 13, the axis and all after it count as one.
fn along_axis(call: &Call, normalise: fn(&Tensor, isize) -> Result<Tensor>) -> Result<Tensor> {
    let x = call.input(0)?;
    if call.opset() >= 13 {
        return normalise(x, call.axis(-1)?);
    }
    normalise(&x.flatten(call.axis(1)?)?, -1)?.reshape_like(x)
}

fn dropout(call: &Call) -> Result<Vec<Tensor>> {
    call.ignore(&["ratio", "seed"]);
    if let Some(is_training) = call.optional(2) {
        let is_off = call
            .scope
            .known_value(is_training)
            .is_some_and(|flag| matches!(flag.to_scalar(), Ok(false)));
        ensure!(
            is_off,
            Unsupported,
            "training mode is not supported; call eval() before exporting"
        );
    }
    let x = call.input(0)?;
    Ok(vec![x.clone(), Tensor::scalar(true)?.broadcast_like(x)?])
}
