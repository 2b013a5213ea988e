//! Making tensors, and reading shapes as tensors.

use sinew_storage::Result;
use sinew_storage::internal::{bail, error};
use sinew_tensor::Tensor;

use super::Rule::{One, Unary};
use super::{Table, count};
use crate::call::Call;
use crate::proto::Kind;

pub(super) const OPS: Table = &[
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("Range", One(range)),
    ("Shape", One(shape)),
    ("Size", Unary(|x| count(x, 0..x.rank()))),
];

fn value(call: &Call) -> Result<Option<Tensor>> {
    let Some(attribute) = call.attribute("value", Kind::Tensor)? else {
        return Ok(None);
    };
    let stored = attribute
        .t
        .as_deref()
        .ok_or_else(|| error!(Format, "the value holds no tensor"))?;
    call.scope.importer.tensor(stored).map(Some)
}

fn constant(call: &Call) -> Result<Tensor> {
    if let Some(tensor) = value(call)? {
        Ok(tensor)
    } else if let Some(attribute) = call.attribute("value_float", Kind::Float)? {
        Tensor::scalar(attribute.f)
    } else if let Some(attribute) = call.attribute("value_floats", Kind::Floats)? {
        Tensor::new(&attribute.floats)
    } else if let Some(attribute) = call.attribute("value_int", Kind::Int)? {
        Tensor::scalar(attribute.i)
    } else if let Some(list) = call.ints("value_ints")? {
        Tensor::new(list)
    } else {
        bail!(Unsupported, "only dense tensors of numbers are supported")
    }
}

fn constant_of_shape(call: &Call) -> Result<Tensor> {
    let element = value(call)?.map_or_else(|| Tensor::scalar(0.0f32), |value| value.reshape([]))?;
    element.broadcast_dynamic(call.input(0)?)
}

fn range(call: &Call) -> Result<Tensor> {
    // Exporters sometimes give a list of one for a scalar.
    let scalar = |position| call.input(position)?.reshape([]);
    Tensor::range(&scalar(0)?, &scalar(1)?, &scalar(2)?)
}

fn shape(call: &Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let rank = x.rank() as i64;
    let place = |bound: i64| (if bound < 0 { bound + rank } else { bound }).clamp(0, rank) as usize;
    let start = place(call.int("start", 0)?);
    let end = place(call.int("end", rank)?);
    let axes = start..end.max(start);
    let numbers = x.shape().dims()[axes.clone()]
        .iter()
        .map(|dim| Some(dim.size()? as i64));
    match numbers.collect::<Option<Vec<_>>>() {
        Some(sizes) => Tensor::new(sizes),
        None if axes.len() == x.rank() => x.shape_tensor(),
        None => x.shape_tensor()?.slice(0, axes),
    }
}
