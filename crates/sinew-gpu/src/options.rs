//! Opening a device.

use std::sync::{Mutex, PoisonError};

use sinew_kernel::{Device, Placement};
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::driver::Gpu;

/// No driver has a lower limit on a binding than this by far, but tests cross it with small tensors.
const MIN_BINDING_BYTES: usize = 1 << 10;

/// The machine's graphics card, and never a software driver. Every call gives the same device.
///
/// Of several, a discrete card comes before an integrated one. The environment variable `WGPU_ADAPTER_NAME` chooses
/// one by a part of its name.
///
/// # Errors
/// If there is no card with a driver for Vulkan, Metal or Direct3D 12.
pub fn card() -> Result<Device> {
    static OPENED: Mutex<Option<Device>> = Mutex::new(None);
    opened_once(&OPENED, GpuOptions::new())
}

/// A driver that runs the GPU's code on the CPU, such as Mesa's lavapipe. It is for testing without a card, and is
/// far slower than [`Device::CPU`]. Every call gives the same device.
///
/// # Errors
/// If no such driver is installed.
pub fn software() -> Result<Device> {
    static OPENED: Mutex<Option<Device>> = Mutex::new(None);
    opened_once(&OPENED, GpuOptions::new().software(true))
}

fn opened_once(opened: &Mutex<Option<Device>>, options: GpuOptions) -> Result<Device> {
    let mut opened = opened.lock().unwrap_or_else(PoisonError::into_inner);
    match *opened {
        Some(device) => Ok(device),
        None => Ok(*opened.insert(options.open()?)),
    }
}

/// How to open a device with limits or counters of its own. Most programs need only [`card`].
#[derive(Clone, Copy, Debug, Default)]
pub struct GpuOptions {
    pub(crate) software: bool,
    pub(crate) memory_bytes: Option<usize>,
    pub(crate) binding_bytes: Option<usize>,
}

impl GpuOptions {
    /// A card, with the driver's own limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to open a software driver in place of a card.
    #[must_use]
    pub fn software(self, software: bool) -> Self {
        Self { software, ..self }
    }

    /// The most memory to hold for tensors and graphs, as when the card is shared. Needing more is an error.
    #[must_use]
    pub fn memory_bytes(mut self, bytes: usize) -> Self {
        self.memory_bytes = Some(bytes);
        self
    }

    /// The size of the largest buffer, if that is to be below the driver's limit. A larger tensor is kept in
    /// several. It changes no result.
    #[must_use]
    pub fn binding_bytes(mut self, bytes: usize) -> Self {
        self.binding_bytes = Some(bytes);
        self
    }

    /// A new device, which differs from every other and stays open until the process ends.
    pub fn open(self) -> Result<Device> {
        ensure!(
            self.binding_bytes
                .is_none_or(|bytes| bytes >= MIN_BINDING_BYTES),
            Input,
            "a binding holds at least {MIN_BINDING_BYTES} bytes"
        );
        Ok(Device::new(Box::leak(Box::new(Gpu::open(self)?))))
    }
}
