//! The supported ops. Each family's file has a table from an op's name to its converter.

mod activation;
mod arithmetic;
mod control;
mod create;
mod index;
mod linear;
mod recurrent;
mod reduce;
mod reshape;
mod slice;

use std::ops::Range;

use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::apply_one;
use sinew_tensor::internal::ops::Reshape;

use crate::call::Converter;

type OpTable = &'static [(&'static str, Converter)];

const FAMILIES: [OpTable; 10] = [
    activation::OPS,
    arithmetic::OPS,
    control::OPS,
    create::OPS,
    index::OPS,
    linear::OPS,
    recurrent::OPS,
    reduce::OPS,
    reshape::OPS,
    slice::OPS,
];

/// The names of the ONNX ops that can be imported, in alphabetical order.
///
/// ```
/// # use sinew_onnx::supported_ops;
/// assert!(supported_ops().contains(&"ScatterElements"));
/// ```
pub fn supported_ops() -> Vec<&'static str> {
    let mut names = Vec::from_iter(FAMILIES.into_iter().flatten().map(|&(name, _)| name));
    names.sort_unstable();
    names
}

pub(crate) fn find(op: &str) -> Option<Converter> {
    FAMILIES
        .into_iter()
        .flatten()
        .find(|(name, _)| *name == op)
        .map(|&(_, converter)| converter)
}

/// The type to evaluate a formula of several steps in. Half precision would round at every step.
fn compute_type(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 | DType::F32 => DType::F32,
        _ => DType::F64,
    }
}

/// Evaluates `formula` in the [`compute_type`] of `x`, and converts the result back to `x`'s type.
fn in_compute_type(x: &Tensor, formula: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    formula(&x.convert(compute_type(x.dtype()))?)?.convert(x.dtype())
}

/// The size of one axis as an `i64` scalar, which is symbolic only if that size is.
fn size(x: &Tensor, axis: usize) -> Result<Tensor> {
    match x.shape().dims()[axis].size() {
        Some(size) => Tensor::scalar(size as i64),
        None => x.shape_tensor()?.slice(0, axis..=axis)?.squeeze(0),
    }
}

/// The number of elements that `axes` span, as an `i64` scalar.
fn num_elements(x: &Tensor, axes: impl IntoIterator<Item = usize>) -> Result<Tensor> {
    let sizes = axes.into_iter().map(|axis| size(x, axis));
    sizes
        .reduce(|product, size| product * size?)
        .unwrap_or_else(|| Tensor::scalar(1i64))
}

/// Flattens a range of axes into one. An empty range inserts an axis of size 1.
fn merge_axes(x: &Tensor, axes: Range<usize>) -> Result<Tensor> {
    if axes.len() == 1 {
        Ok(x.clone())
    } else {
        apply_one(
            Reshape {
                axes,
                sizes: vec![-1],
            },
            &[x],
        )
    }
}

/// A tensor of the scalar `fill`, with the shape of `x` except for `width` along `axis`.
fn padding(x: &Tensor, axis: usize, width: i64, fill: &Tensor) -> Result<Tensor> {
    let mut sizes = (0..x.rank())
        .map(|axis| size(x, axis))
        .collect::<Result<Vec<_>>>()?;
    sizes[axis] = Tensor::scalar(width)?;
    fill.broadcast_dynamic(&Tensor::stack(&sizes, 0)?)
}

/// The shape `[1, .., size, .., 1]` as a tensor, with the `i64` scalar `size` at `axis`.
fn shape_along_axis(rank: usize, axis: usize, size: &Tensor) -> Result<Tensor> {
    let ones = |count| Tensor::ones([count], DType::I64);
    Tensor::concat(
        &[ones(axis)?, size.unsqueeze(0)?, ones(rank - axis - 1)?],
        0,
    )
}
