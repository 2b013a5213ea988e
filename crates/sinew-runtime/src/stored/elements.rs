//! The elements of a tensor as JSON values, exactly.

use serde_json::Value;
use sinew_storage::internal::error;
use sinew_storage::{DType, Element, Result};
use sinew_tensor::{Device, Tensor};

/// JSON has no infinities and no NaN, so they are written as text.
fn float(exact: f64, dtype: DType) -> Value {
    let short = (exact as f32).to_string().parse::<f64>().ok();
    match short.filter(|&short| dtype == DType::F32 && short as f32 == exact as f32) {
        _ if !exact.is_finite() => exact.to_string().into(),
        short => short.unwrap_or(exact).into(),
    }
}

fn listed_as<T: Element>(tensor: &Tensor, value: impl Fn(T) -> Value) -> Result<Vec<Value>> {
    Ok(tensor
        .to_device(Device::CPU)?
        .convert(T::DTYPE)?
        .to_vec()?
        .into_iter()
        .map(value)
        .collect())
}

pub(super) fn listed(tensor: &Tensor) -> Result<Vec<Value>> {
    match tensor.dtype() {
        DType::Bool => listed_as::<bool>(tensor, Value::from),
        DType::U64 => listed_as::<u64>(tensor, Value::from),
        dtype if dtype.is_float() => listed_as(tensor, |exact| float(exact, dtype)),
        _ => listed_as::<i64>(tensor, Value::from),
    }
}

/// Reads each value as the wide type `T`. `survives` judges it against what narrowing to `dtype` left of it.
fn read_as<T: Element>(
    dtype: DType,
    values: &[Value],
    read: impl Fn(&Value) -> Option<T>,
    survives: impl Fn(&T, &T) -> bool,
) -> Result<Tensor> {
    let misfit = |value: &Value| error!(Format, "{value} is no value of {dtype}");
    let wide = values
        .iter()
        .map(|value| read(value).ok_or_else(|| misfit(value)))
        .collect::<Result<Vec<_>>>()?;
    let tensor = Tensor::from_slice(&wide, [wide.len()])?.convert(dtype)?;
    let narrowed = tensor.convert(T::DTYPE)?.to_vec()?;
    match wide
        .iter()
        .zip(&narrowed)
        .position(|(before, after)| !survives(before, after))
    {
        Some(position) => Err(misfit(&values[position])),
        None => Ok(tensor),
    }
}

/// The list of `dtype` that holds `values`.
pub(super) fn read(dtype: DType, values: &[Value]) -> Result<Tensor> {
    let float = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    match dtype {
        DType::Bool => read_as(dtype, values, Value::as_bool, PartialEq::eq),
        DType::U64 => read_as(dtype, values, Value::as_u64, PartialEq::eq),
        _ if dtype.is_float() => {
            read_as(dtype, values, float, |a, b| a.is_finite() == b.is_finite())
        }
        _ => read_as(dtype, values, Value::as_i64, PartialEq::eq),
    }
}
