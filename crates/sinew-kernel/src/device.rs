//! The handle by which users name a back end.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use sinew_storage::internal::{Array, bail};
use sinew_storage::{DType, Result};

use crate::{Backend, Resident};

/// Where tensors live and operations run: the CPU, or a GPU. It is free to copy, and lasts as long as the process.
#[derive(Clone, Copy, Default)]
pub struct Device(Option<&'static dyn Backend>);

/// What a device has done since it was opened.
#[derive(Debug, Default)]
pub struct Counters {
    /// The calls that it declined.
    pub host_fallbacks: AtomicU64,
    /// The arrays that were copied from it.
    pub read_backs: AtomicU64,
    /// The most memory that it has held for arrays, idle or not.
    pub peak_bytes: AtomicUsize,
}

impl Counters {
    /// All zero.
    pub const fn new() -> Self {
        Self {
            host_fallbacks: AtomicU64::new(0),
            read_backs: AtomicU64::new(0),
            peak_bytes: AtomicUsize::new(0),
        }
    }
}

impl Device {
    /// The processor that the program itself runs on, where every tensor starts.
    pub const CPU: Self = Self(None);

    /// `cpu`, or what the driver calls a GPU.
    pub fn name(self) -> &'static str {
        self.0.map_or("cpu", Backend::name)
    }

    /// Whether this is [`Device::CPU`].
    #[inline]
    pub fn is_cpu(self) -> bool {
        self.0.is_none()
    }

    /// Returns once the device has done all that was asked of it. Reading a tensor waits by itself, so this is
    /// only needed to take times.
    pub fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), Backend::wait)
    }

    /// How many operations this device lacked, so that they were computed on the CPU.
    pub fn host_fallbacks(self) -> u64 {
        self.count(|counters| &counters.host_fallbacks)
    }

    /// How many tensors were copied from this device to the CPU. Each copy waits for all work before it.
    pub fn read_backs(self) -> u64 {
        self.count(|counters| &counters.read_backs)
    }

    /// The most memory that a GPU has held for tensors and graphs, in bytes; 0 for the CPU.
    pub fn peak_bytes(self) -> usize {
        self.0.map_or(0, |backend| {
            backend.counters().peak_bytes.load(Ordering::Relaxed)
        })
    }

    fn count(self, counter: fn(&Counters) -> &AtomicU64) -> u64 {
        self.0.map_or(0, |backend| {
            counter(backend.counters()).load(Ordering::Relaxed)
        })
    }
}

/// What Sinew's other crates do with a [`Device`]. It is a trait so that users do not see it.
#[doc(hidden)]
pub trait Placement: Sized {
    /// The device that `backend` is.
    fn new(backend: &'static dyn Backend) -> Self;

    /// The device that holds `array`.
    fn of(array: &Array) -> Self;

    /// Its back end, unless it is the host.
    fn backend(self) -> Option<&'static dyn Backend>;

    /// A number that no other device has; 0 for the host.
    fn id(self) -> usize;

    /// Whether tensors of this type can live there.
    fn holds(self, dtype: DType) -> bool;

    /// This device, or `other` if this is the host.
    fn or(self, other: Self) -> Self;

    /// Where work on arrays of both devices runs. Two that are not the host are an error.
    fn join(self, other: Self) -> Result<Self>;
}

impl Placement for Device {
    fn new(backend: &'static dyn Backend) -> Self {
        Self(Some(backend))
    }

    #[inline]
    fn of(array: &Array) -> Self {
        Self(Resident::of(array).map(|resident| resident.backend))
    }

    #[inline]
    fn backend(self) -> Option<&'static dyn Backend> {
        self.0
    }

    #[inline]
    fn id(self) -> usize {
        self.0
            .map_or(0, |backend| std::ptr::from_ref(backend).addr())
    }

    #[inline]
    fn holds(self, dtype: DType) -> bool {
        self.0.is_none_or(|backend| backend.holds(dtype))
    }

    #[inline]
    fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    #[inline]
    fn join(self, other: Self) -> Result<Self> {
        if self.is_cpu() || other.is_cpu() || self == other {
            return Ok(self.or(other));
        }
        bail!(
            Input,
            "the inputs are on two devices, {self} and {other}; move one with `to_device`"
        )
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
