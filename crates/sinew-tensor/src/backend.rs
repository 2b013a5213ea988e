//! The one place where tensors meet a back end.
//!
//! Work runs on the device that holds its inputs, and inputs on the host are uploaded to join them. What a device
//! declines runs on the host, and is counted.

use std::sync::atomic::Ordering;

use sinew_kernel::{Arguments, Backend, Device, Placement, Primitive, Program};
use sinew_ops::CPU;
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use crate::apply::{Outputs, Type, one_array};
use crate::deferred_checks::run_deferred_checks;
use crate::tensor::Tensor;
use crate::trace;

/// The back end of `device`, which may be the host.
pub(crate) fn backend_of(device: Device) -> &'static dyn Backend {
    device.backend().unwrap_or(&CPU)
}

/// The device that holds any of `arrays`. Two different ones are an error.
pub(crate) fn device_of(arrays: &[Array]) -> Result<Device> {
    arrays
        .iter()
        .try_fold(Device::CPU, |device, array| device.join(Device::of(array)))
}

/// A host array on `device`.
pub(crate) fn upload(device: Device, array: Array) -> Result<Array> {
    match device.backend() {
        Some(backend) => backend.upload(&array),
        None => Ok(array),
    }
}

/// As [`upload`], keeping the copy with the host's elements, so that a constant is uploaded once.
pub(crate) fn kept_copy(device: Device, array: &Array) -> Result<Array> {
    let flat = array.clone().reshaped(&[array.len()]);
    let copy = flat.derived(device.id(), || backend_of(device).upload(&flat))?;
    Ok(Array::clone(&copy).reshaped(array.dims()))
}

/// Replaces those of `inputs` that `device` needs in its own memory by their copies there.
fn adopt(device: Device, inputs: &mut [Array]) -> Result<()> {
    for input in inputs {
        if Device::of(input).is_cpu() && input.len() != 1 && device.holds(input.dtype()) {
            *input = kept_copy(device, input)?;
        }
    }
    Ok(())
}

/// `array` on the host.
pub(crate) fn to_host(array: Array) -> Result<Array> {
    let Some(backend) = Device::of(&array).backend() else {
        return Ok(array);
    };
    run_deferred_checks()?;
    backend.download(&array)
}

/// Runs `program` on `device`.
pub(crate) fn run(device: Device, program: &Program, arguments: &Arguments) -> Result<Vec<Array>> {
    trace::pass(backend_of(device), program, arguments.rows, || {
        let Some(backend) = device.backend() else {
            return CPU.execute(program, arguments);
        };
        let mut adopted = arguments.inputs.to_vec();
        adopt(device, &mut adopted)?;
        let inputs = &adopted;
        if let Some(results) = backend.run(
            program,
            &Arguments {
                inputs,
                ..*arguments
            },
        )? {
            return Ok(results);
        }
        through_host(backend, arguments.inputs, |inputs| {
            CPU.execute(
                program,
                &Arguments {
                    inputs,
                    ..*arguments
                },
            )
        })
    })
}

/// Does the `work` that `backend` has declined. Results go back to it if it holds their type.
fn through_host(
    backend: &'static dyn Backend,
    inputs: &[Array],
    work: impl FnOnce(&mut [Array]) -> Result<Vec<Array>>,
) -> Result<Vec<Array>> {
    let count = &backend.counters().host_fallbacks;
    count.fetch_add(1, Ordering::Relaxed);
    let mut inputs = inputs
        .iter()
        .cloned()
        .map(to_host)
        .collect::<Result<Vec<_>>>()?;
    let placed = |result: Array| match backend.holds(result.dtype()) {
        true => backend.upload(&result),
        false => Ok(result),
    };
    work(&mut inputs)?.into_iter().map(placed).collect()
}

/// Zeros on `device`, or on the host if it does not hold `dtype`.
pub(crate) fn zeros(device: Device, dtype: DType, dims: &[usize]) -> Result<Array> {
    match device.backend().filter(|backend| backend.holds(dtype)) {
        Some(backend) => compute_on(backend, &Primitive::Zeros, &mut [], dtype, dims),
        None => Array::zeros(dtype, dims),
    }
}

/// The result of `primitive`, which has `dtype` and `dims`.
pub(crate) fn compute(
    primitive: Primitive,
    inputs: &mut [Array],
    dtype: DType,
    dims: &[usize],
) -> Result<Array> {
    trace::primitive(&primitive, dims, || match device_of(inputs)?.backend() {
        None => CPU.compute(&primitive, inputs, dtype, dims),
        Some(backend) => compute_on(backend, &primitive, inputs, dtype, dims),
    })
}

fn compute_on(
    backend: &'static dyn Backend,
    primitive: &Primitive,
    inputs: &mut [Array],
    dtype: DType,
    dims: &[usize],
) -> Result<Array> {
    let device = Device::new(backend);
    match *primitive {
        // Indices are checked on the host, so that a wrong one is an error at once.
        Primitive::Gather { axis } | Primitive::Scatter { axis, .. } => {
            let bound = inputs[0].dims()[axis];
            let ids = to_host(inputs[1].clone())?;
            let check = Primitive::Positions { bound };
            inputs[1] = CPU.compute(&check, &mut [ids.clone()], DType::U32, ids.dims())?;
            adopt(device, &mut inputs[..1])?;
            adopt(device, &mut inputs[2..])?;
        }
        _ => adopt(device, inputs)?,
    }
    if let Some(result) = backend.apply(primitive, inputs, dtype, dims)? {
        return Ok(result);
    }
    let on_host = |inputs: &mut [Array]| Ok(vec![CPU.compute(primitive, inputs, dtype, dims)?]);
    Ok(through_host(backend, inputs, on_host)?.swap_remove(0))
}

/// As [`compute`], for an operation on tensors whose one output has type `ty`.
pub(crate) fn compute_output(
    primitive: Primitive,
    inputs: &[&Tensor],
    ty: &Type,
) -> Result<Outputs> {
    let mut arrays = SmallVec::<[Array; 3]>::new();
    for input in inputs {
        arrays.push(input.array()?);
    }
    // A size that depends on the data is a symbol, and the primitive then needs none.
    let dims = if ty.shape.is_concrete() {
        ty.sizes()?
    } else {
        &[]
    };
    one_array(compute(primitive, &mut arrays, ty.dtype, dims)?)
}

/// `array` as another type.
pub(crate) fn convert(array: Array, dtype: DType) -> Result<Array> {
    if array.dtype() == dtype {
        return Ok(array);
    }
    compute(
        Primitive::Convert,
        &mut [array.clone()],
        dtype,
        array.dims(),
    )
}

/// Indices as positions below `bound` on the host, in `dtype`, which is `i64` or `u32`.
pub(crate) fn positions(indices: &Tensor, bound: usize, dtype: DType) -> Result<Array> {
    to_host(compute(
        Primitive::Positions { bound },
        &mut [indices.array()?],
        dtype,
        indices.sizes()?,
    )?)
}
