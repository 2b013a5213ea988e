//! Moving tensors between devices.

use std::sync::Arc;

use sinew_kernel::{Device, Placement};
use sinew_storage::internal::{Array, bail, ensure};
use sinew_storage::{DType, Result};

use crate::apply::{Outputs, Type, apply_one, one_array, one_type};
use crate::autograd::{Backward, Gradient};
use crate::op::{Custom, Op, Rule};
use crate::tensor::{Contents, Tensor, from_array};
use crate::topology::{Edges, Topology};
use crate::{backend, lazy};

/// Refuses inputs on two devices, and data or a model that was left on the host while another input is on a device.
#[inline]
pub(crate) fn check_devices(inputs: &[&Tensor]) -> Result<()> {
    let device = inputs
        .iter()
        .try_fold(Device::CPU, |device, input| device.join(input.device()))?;
    if device.is_cpu() {
        return Ok(());
    }
    let on_host = |input: &&&Tensor| input.device().is_cpu() && !input.is_symbolic();
    for input in inputs.iter().filter(on_host) {
        ensure!(
            !input.is_tracked(),
            Input,
            "a parameter or tracked tensor is on the cpu, but another input is on {device}; move it, or its model, \
             with `to_device`"
        );
        ensure!(
            !must_be_moved(input),
            Input,
            "an input, {}, is on the cpu, but another is on {device}; move it, or what it was computed from, with \
             `to_device`",
            input.ty()
        );
    }
    Ok(())
}

/// Ids and masks always stay on the host, and a single number goes with each call.
#[inline]
fn must_be_moved(x: &Tensor) -> bool {
    x.is_data && x.dtype().is_float() && x.shape().dims().iter().any(|&dim| dim != 1)
}

/// Makes `outputs` data if one of `inputs` is, and else constants.
#[inline]
pub(crate) fn pass_on_data(inputs: &[&Tensor], outputs: &mut [Tensor]) {
    let is_data = inputs.iter().any(|input| must_be_moved(input));
    for output in outputs {
        output.is_data = is_data;
    }
}

/// `x` as a constant, which may meet a tensor on any device. It is then copied there, once.
pub fn for_any_device(x: Tensor) -> Tensor {
    Tensor {
        is_data: false,
        ..x
    }
}

/// Its input on another device. The gradient goes back.
#[derive(Debug)]
struct Transfer(Device);

impl Rule for Transfer {
    fn name(&self) -> &'static str {
        "Transfer"
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        one_type(inputs[0].dtype(), inputs[0].shape())
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        one_array(backend::upload(self.0, inputs[0].host_array()?)?)
    }

    fn gradient(&self, _: usize, step: &mut Backward) -> Result<Gradient> {
        let home = step.input(0).device();
        step.upstream()?.to_device(home).map(Gradient::Dense)
    }
}

impl Tensor {
    /// The device that holds the elements, or that will compute them.
    #[inline]
    pub fn device(&self) -> Device {
        match self.contents() {
            Contents::Ready(array) => Device::of(array),
            Contents::Sparse(rows) => rows.device(),
            Contents::Lazy(expr) => expr.device(),
            &Contents::Meta(device) => device,
            Contents::Symbolic(..) | Contents::Structure(_) => Device::CPU,
        }
    }

    /// This tensor on `device`, where operations on it then run. Gradients flow back through the move.
    ///
    /// Floats that are left on the CPU cannot meet it there, but for single numbers and for constants such as
    /// [`Tensor::zeros`] and a graph's degrees.
    ///
    /// Only floats move to a GPU. Integers and `bool`s are ids, labels and masks, which steer the work from the
    /// CPU, so they are returned as they are. So is a symbolic tensor.
    ///
    /// # Errors
    /// If the device does not compute in this type of float, or lacks the memory.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let dtype = self.dtype();
        let stays = self.is_symbolic() || !(dtype.is_float() || device.is_cpu());
        if stays || self.device() == device {
            return Ok(self.clone());
        }
        if !device.holds(dtype) {
            bail!(
                DType,
                "{device} does not compute in {dtype}; convert to {} first",
                DType::F32
            );
        }
        apply_one(Op::Custom(Custom(Arc::new(Transfer(device)))), &[self])
    }

    /// This tensor on the device of `other`, if it is on the host and can live there.
    pub(crate) fn beside(self, other: &Self) -> Result<Self> {
        let device = other.device();
        if self.device().is_cpu() && device.holds(self.dtype()) {
            self.to_device(device)
        } else {
            Ok(self)
        }
    }
}

/// `x` on `device`, without its gradient. Unlike [`Tensor::to_device`], this keeps the copy for as long as the
/// elements on the host live, so asking again costs nothing.
pub fn kept_on(device: Device, x: &Tensor) -> Result<Tensor> {
    if device.is_cpu() || !x.device().is_cpu() || !device.holds(x.dtype()) {
        return Ok(x.clone());
    }
    let array: Array = x.array()?;
    backend::kept_copy(device, &array).map(from_array)
}

impl Topology {
    /// This topology, with its edges sorted both ways and copied to `device`.
    ///
    /// A topology serves on any device, which gets its copy in the first message. This makes the copy now, as on
    /// the thread that samples the next batch while the device trains on this one.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        if !device.is_cpu() && !self.0.is_symbolic() {
            lazy::upload_edges(&Edges::of(&self.0)?.index, device)?;
        }
        Ok(self.clone())
    }
}
