//! The one place where tensors meet a back end.
//!
//! Work runs on the device that holds its inputs, and inputs on the host are uploaded to join them. What a device
//! declines runs on the host, and is counted.

use std::sync::atomic::{AtomicU64, Ordering};

use sinew_kernel::{Arguments, Backend, Primitive, Program, Resident};
use sinew_ops::CPU;
use sinew_storage::internal::{Array, ensure};
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use crate::apply::{Outputs, Type, one_array};
use crate::tensor::{Tensor, from_array};
use crate::trace;

static HOST_FALLBACKS: AtomicU64 = AtomicU64::new(0);

/// How often a device has declined a call, which then went through the host.
pub fn host_fallbacks() -> u64 {
    HOST_FALLBACKS.load(Ordering::Relaxed)
}

/// Where arrays live: on the host, or with another back end.
#[derive(Clone, Copy)]
pub(crate) struct Device(Option<&'static dyn Backend>);

impl Device {
    pub(crate) const HOST: Self = Self(None);

    /// The device that holds any of `arrays`. Two different ones are an error.
    pub(crate) fn of<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> Result<Self> {
        let mut device = Self::HOST;
        for resident in arrays.into_iter().filter_map(Resident::of) {
            let other = Self(Some(resident.backend));
            ensure!(
                device.is_host() || device.id() == other.id(),
                Input,
                "the inputs are on two devices, {} and {}",
                device.backend().name(),
                other.backend().name()
            );
            device = other;
        }
        Ok(device)
    }

    pub(crate) fn is_host(self) -> bool {
        self.0.is_none()
    }

    /// A number that no other device has; 0 for the host.
    pub(crate) fn id(self) -> usize {
        self.0
            .map_or(0, |backend| std::ptr::from_ref(backend).addr())
    }

    pub(crate) fn backend(self) -> &'static dyn Backend {
        self.0.unwrap_or(&CPU)
    }

    /// Moves `array` to this device if it is on the host.
    pub(crate) fn adopt(self, array: &mut Array) -> Result<()> {
        if let (Some(backend), None) = (self.0, Resident::of(array)) {
            *array = backend.upload(array)?;
        }
        Ok(())
    }

    /// Runs `program`, whose inputs are all on this device.
    pub(crate) fn run(self, program: &Program, arguments: &Arguments) -> Result<Vec<Array>> {
        trace::pass(self.backend(), program, arguments.rows, || {
            self.run_or_fall_back(program, arguments)
        })
    }

    fn run_or_fall_back(self, program: &Program, arguments: &Arguments) -> Result<Vec<Array>> {
        let Some(backend) = self.0 else {
            return CPU.execute(program, arguments);
        };
        if let Some(results) = backend.run(program, arguments)? {
            return Ok(results);
        }
        self.through_host(arguments.inputs, |inputs| {
            CPU.execute(
                program,
                &Arguments {
                    inputs,
                    ..*arguments
                },
            )
        })
    }

    fn through_host(
        self,
        inputs: &[Array],
        work: impl FnOnce(&mut [Array]) -> Result<Vec<Array>>,
    ) -> Result<Vec<Array>> {
        HOST_FALLBACKS.fetch_add(1, Ordering::Relaxed);
        let mut inputs = inputs
            .iter()
            .cloned()
            .map(to_host)
            .collect::<Result<Vec<_>>>()?;
        work(&mut inputs)?
            .iter()
            .map(|result| self.backend().upload(result))
            .collect()
    }
}

/// `array` on the host.
pub(crate) fn to_host(array: Array) -> Result<Array> {
    match Resident::of(&array) {
        Some(resident) => resident.backend.download(&array),
        None => Ok(array),
    }
}

/// The result of `primitive`, which has `dtype` and `dims`.
pub(crate) fn compute(
    primitive: Primitive,
    inputs: &mut [Array],
    dtype: DType,
    dims: &[usize],
) -> Result<Array> {
    trace::primitive(&primitive, dims, || {
        compute_or_fall_back(&primitive, inputs, dtype, dims)
    })
}

fn compute_or_fall_back(
    primitive: &Primitive,
    inputs: &mut [Array],
    dtype: DType,
    dims: &[usize],
) -> Result<Array> {
    let device = Device::of(&*inputs)?;
    let Some(backend) = device.0 else {
        return CPU.compute(primitive, inputs, dtype, dims);
    };
    inputs
        .iter_mut()
        .try_for_each(|input| device.adopt(input))?;
    if let Some(result) = backend.apply(primitive, inputs, dtype, dims)? {
        return Ok(result);
    }
    let on_host = |inputs: &mut [Array]| Ok(vec![CPU.compute(primitive, inputs, dtype, dims)?]);
    Ok(device.through_host(inputs, on_host)?.swap_remove(0))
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

/// The elements of `tensor` on `backend`, without their gradients.
pub fn to_device(tensor: &Tensor, backend: &'static dyn Backend) -> Result<Tensor> {
    backend.upload(&tensor.host_array()?).map(from_array)
}
