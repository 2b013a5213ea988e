//! The devices that a training can be asked to run on.

use sinew_nn::Module;
use sinew_options::internal::named;
use sinew_storage::{Remedy, Result};
use sinew_tensor::internal::kept_on;
use sinew_tensor::{Device, Tensor};

named! {
    /// A kind of [`Device`].
    pub enum DeviceKind as "device" {
        /// The CPU.
        Cpu = "cpu",
        /// A graphics card, and never a software driver.
        Gpu = "gpu",
        /// A software driver, which runs the GPU's code slowly on the CPU. It is for testing.
        Software = "software",
    }
}

impl DeviceKind {
    /// The machine's device of this kind. Every call gives the same one.
    ///
    /// # Errors
    /// If it has none, or Sinew was built without the feature `gpu`.
    pub fn open(self) -> Result<Device> {
        let opened = match self {
            Self::Cpu => Ok(Device::CPU),
            #[cfg(feature = "gpu")]
            Self::Gpu => sinew_gpu::card(),
            #[cfg(feature = "gpu")]
            Self::Software => sinew_gpu::software(),
            #[cfg(not(feature = "gpu"))]
            Self::Gpu | Self::Software => Err(sinew_storage::error!(
                Unsupported,
                "this build of Sinew lacks the cargo feature `gpu`"
            )),
        };
        let remedy = Remedy::set("device").to(Self::Cpu).purpose("to do without");
        opened.map_err(|error| error.in_option("device").with_remedy(remedy))
    }
}

/// The device that holds the weights of `network`.
pub fn device_of(network: &impl Module) -> Device {
    let parameters = network.parameters();
    let mut devices = parameters.iter().map(|(_, it)| it.as_ref().device());
    devices.find(|device| !device.is_cpu()).unwrap_or_default()
}

/// `values`, which have no gradient, on the device of `other`.
pub fn beside(values: &Tensor, other: &Tensor) -> Result<Tensor> {
    kept_on(other.device(), values)
}
