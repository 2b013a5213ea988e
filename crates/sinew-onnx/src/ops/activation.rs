//! Activations, and dropout as it is in inference.

use std::f64::consts::FRAC_2_PI;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use super::Converter::{Binary, Many, One, Unary};
use super::{OpTable, in_compute_type};
use crate::call::OpCall;

pub(super) const OPS: OpTable = &[
    ("Celu", One(celu)),
    ("Dropout", Many(dropout)),
    (
        "Elu",
        One(|call| in_compute_type(call.input(0)?, |x| x.elu(call.float("alpha", 1.0)?))),
    ),
    ("Gelu", One(gelu)),
    ("HardSigmoid", One(hard_sigmoid)),
    (
        "HardSwish",
        Unary(|x| in_compute_type(x, |x| x * ((x / 6)? + 0.5)?.clamp(0, 1))),
    ),
    (
        "LeakyRelu",
        One(|call| call.input(0)?.leaky_relu(call.float("alpha", 0.01)?)),
    ),
    ("LogSoftmax", One(|call| softmax(call, Tensor::log_softmax))),
    (
        "Mish",
        Unary(|x| in_compute_type(x, |x| x * x.softplus()?.tanh())),
    ),
    ("PRelu", Binary(|x, slope| x.lt(0)?.select(x * slope, x))),
    ("Relu", Unary(Tensor::relu)),
    ("Selu", One(selu)),
    ("Sigmoid", Unary(Tensor::sigmoid)),
    ("Softmax", One(|call| softmax(call, Tensor::softmax))),
    ("Softplus", Unary(Tensor::softplus)),
    (
        "Softsign",
        Unary(|x| in_compute_type(x, |x| x / (x.abs()? + 1))),
    ),
    ("Tanh", Unary(Tensor::tanh)),
];

fn celu(call: &OpCall) -> Result<Tensor> {
    let alpha = call.float("alpha", 1.0)?;
    in_compute_type(call.input(0)?, |x| {
        x.gt(0)?.select(x, (x / alpha)?.expm1()? * alpha)
    })
}

fn selu(call: &OpCall) -> Result<Tensor> {
    let alpha = call.float("alpha", 1.673_263_2)?;
    let gamma = call.float("gamma", 1.050_701)?;
    in_compute_type(call.input(0)?, |x| x.elu(alpha)? * gamma)
}

fn hard_sigmoid(call: &OpCall) -> Result<Tensor> {
    let alpha = call.float("alpha", 0.2)?;
    let beta = call.float("beta", 0.5)?;
    in_compute_type(call.input(0)?, |x| ((x * alpha)? + beta)?.clamp(0, 1))
}

fn gelu(call: &OpCall) -> Result<Tensor> {
    let is_exact = call.choice("approximate", &[("none", true), ("tanh", false)])?;
    if is_exact {
        return in_compute_type(call.input(0)?, Tensor::gelu);
    }
    in_compute_type(call.input(0)?, |x| {
        let inner = ((x + (x * x * x)? * 0.044_715)? * FRAC_2_PI.sqrt())?;
        (x * 0.5)? * (inner.tanh()? + 1)
    })
}

/// Applies a softmax. Before opset 13, it runs over `axis` and all later axes, flattened into one.
fn softmax(call: &OpCall, normalise: fn(&Tensor, isize) -> Result<Tensor>) -> Result<Tensor> {
    let x = call.input(0)?;
    if call.opset() >= 13 {
        return normalise(x, call.axis(-1)?);
    }
    normalise(&x.flatten(call.axis(1)?)?, -1)?.reshape_like(x)
}

fn dropout(call: &OpCall) -> Result<Vec<Tensor>> {
    call.ignore(&["ratio", "seed"]);
    if let Some(is_training) = call.optional(2) {
        let is_off = call
            .scope
            .static_value(is_training)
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
