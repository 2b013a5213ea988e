//! Making tensors, and reading shapes as tensors.

use sinew_storage::Result;
use sinew_storage::internal::{bail, error};
use sinew_tensor::Tensor;

use super::Converter::{One, Unary};
use super::{OpTable, num_elements};
use crate::call::OpCall;
use crate::proto::AttributeType;

pub(super) const OPS: OpTable = &[
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("Range", One(range)),
    ("Shape", One(shape)),
    ("Size", Unary(|x| num_elements(x, 0..x.rank()))),
];

fn value(call: &OpCall) -> Result<Option<Tensor>> {
    let Some(attribute) = call.attribute("value", AttributeType::Tensor)? else {
        return Ok(None);
    };
    let stored = attribute
        .t
        .as_deref()
        .ok_or_else(|| error!(Format, "the value holds no tensor"))?;
    call.scope.importer.tensor(stored).map(Some)
}

fn constant(call: &OpCall) -> Result<Tensor> {
    if let Some(tensor) = value(call)? {
        Ok(tensor)
    } else if let Some(attribute) = call.attribute("value_float", AttributeType::Float)? {
        Tensor::scalar(attribute.f)
    } else if let Some(attribute) = call.attribute("value_floats", AttributeType::Floats)? {
        Tensor::new(&attribute.floats)
    } else if let Some(attribute) = call.attribute("value_int", AttributeType::Int)? {
        Tensor::scalar(attribute.i)
    } else if let Some(list) = call.ints("value_ints")? {
        Tensor::new(list)
    } else {
        bail!(Unsupported, "only dense tensors of numbers are supported")
    }
}

fn constant_of_shape(call: &OpCall) -> Result<Tensor> {
    let element = value(call)?.map_or_else(|| Tensor::scalar(0.0f32), |value| value.reshape([]))?;
    element.broadcast_dynamic(call.input(0)?)
}

fn range(call: &OpCall) -> Result<Tensor> {
    // Exporters sometimes give a list of one for a scalar.
    let scalar = |position| call.input(position)?.reshape([]);
    Tensor::range(&scalar(0)?, &scalar(1)?, &scalar(2)?)
}

fn shape(call: &OpCall) -> Result<Tensor> {
    let x = call.input(0)?;
    let rank = x.rank() as i64;
    let clamped = |bound: i64| {
        let from_start = if bound < 0 { bound + rank } else { bound };
        from_start.clamp(0, rank) as usize
    };
    let start = clamped(call.int("start", 0)?);
    let end = clamped(call.int("end", rank)?);
    let axes = start..end.max(start);
    let sizes = x.shape().dims()[axes.clone()]
        .iter()
        .map(|dim| Some(dim.size()? as i64));
    match sizes.collect::<Option<Vec<_>>>() {
        Some(sizes) => Tensor::new(sizes),
        None if axes.len() == x.rank() => x.shape_tensor(),
        None => x.shape_tensor()?.slice(0, axes),
    }
}
