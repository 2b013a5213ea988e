//! Matrix products and normalisations: the layers that have weights.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use super::Converter::{Binary, Many, One};
use super::{OpTable, compute_type, in_compute_type};
use crate::call::OpCall;

pub(super) const OPS: OpTable = &[
    ("BatchNormalization", One(batch_norm)),
    ("Gemm", One(gemm)),
    ("InstanceNormalization", One(instance_norm)),
    ("LayerNormalization", Many(layer_norm)),
    ("MatMul", Binary(Tensor::matmul)),
];

fn gemm(call: &OpCall) -> Result<Tensor> {
    let a = call.input(0)?;
    let b = call.input(1)?;
    // From opset 29, `a` may have any rank, as the input of a linear layer does.
    let a_fits = a.rank() == 2 || (call.opset() >= 29 && a.rank() > 0);
    ensure!(
        a_fits && b.rank() == 2,
        Shape,
        "{} and {} are not both matrices",
        a.shape(),
        b.shape()
    );
    let scaled = |x: &Tensor, factor: f64| {
        if factor == 1.0 {
            Ok(x.clone())
        } else {
            x * factor
        }
    };
    let a = if call.flag("transA", false)? && a.rank() > 1 {
        a.transpose(-2, -1)?
    } else {
        a.clone()
    };
    let product = if call.flag("transB", false)? {
        a.matmul_transposed(b)?
    } else {
        a.matmul(b)?
    };
    let product = scaled(&product, call.float("alpha", 1.0)?)?;
    let beta = call.float("beta", 1.0)?;
    match call.optional(2) {
        Some(c) if beta != 0.0 => {
            ensure!(
                c.rank() <= product.rank(),
                Shape,
                "{} does not broadcast to the product, {}",
                c.shape(),
                product.shape()
            );
            product + scaled(c, beta)
        }
        _ => Ok(product),
    }
}

/// The input at `position`, which has a number for each channel, ready to be combined with `x`.
fn per_channel(call: &OpCall, position: usize, x: &Tensor) -> Result<Tensor> {
    let list = call.input(position)?;
    ensure!(
        list.rank() == 1,
        Shape,
        "input {position} is {}, not a list by channel",
        list.shape()
    );
    (2..x.rank()).try_fold(list.convert(x.dtype())?, |list, _| list.unsqueeze(-1))
}

fn batch_norm(call: &OpCall) -> Result<Tensor> {
    call.ignore(&["momentum"]);
    let is_training = call.flag("training_mode", false)?;
    ensure!(
        !is_training,
        Unsupported,
        "training mode is not supported; call eval() before exporting"
    );
    in_compute_type(call.input(0)?, |x| {
        let [scale, bias, mean, variance] =
            [1, 2, 3, 4].map(|position| per_channel(call, position, x));
        (x - mean)? * (scale? / (variance? + call.float("epsilon", 1e-5)?)?.sqrt()) + bias?
    })
}

/// Standardises `x` over the axes from `first` on. Returns the result, the mean, and the inverse
/// standard deviation.
fn standardise(call: &OpCall, x: &Tensor, first: isize) -> Result<[Tensor; 3]> {
    let axes = Vec::from_iter(first..x.rank() as isize);
    let mean = x.mean_keepdim(&*axes)?;
    let centred = (x - &mean)?;
    let variance = (&centred * &centred)?.mean_keepdim(&*axes)?;
    let inverse_std = (variance + call.float("epsilon", 1e-5)?)?.sqrt()?.recip()?;
    Ok([(centred * &inverse_std)?, mean, inverse_std])
}

fn instance_norm(call: &OpCall) -> Result<Tensor> {
    in_compute_type(call.input(0)?, |x| {
        let [standard, ..] = standardise(call, x, 2)?;
        standard * per_channel(call, 1, x) + per_channel(call, 2, x)?
    })
}

fn layer_norm(call: &OpCall) -> Result<Vec<Tensor>> {
    ensure!(
        call.int("stash_type", 1)? == 1,
        Unsupported,
        "only the stash_type 1, f32, is supported"
    );
    let x = call.input(0)?;
    let dtype = compute_type(call.input(0)?.dtype());
    let [standard, mean, inverse_std] = standardise(call, &x.convert(dtype)?, call.axis(-1)?)?;
    let mut y = (standard * call.input(1)?.convert(dtype))?;
    if let Some(bias) = call.optional(2) {
        y = (y + bias.convert(dtype))?;
    }
    Ok(vec![
        y.convert(x.dtype())?,
        mean.convert(DType::F32)?,
        inverse_std.convert(DType::F32)?,
    ])
}
