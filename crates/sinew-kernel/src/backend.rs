//! The whole contract of a device.

use std::any::Any;
use std::fmt;

use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use crate::segments::Segments;
use crate::{Costs, Counters, Dropout, Primitive, Program};

/// A processor with its memory. It lives as long as the process, and its address is its identity.
///
/// The arrays that it is given have passed all checks of type and shape. They are in its own memory, but for single
/// numbers and for types that it does not hold, which may be on the host. The indices of a gather or a scatter are
/// always there, as `u32` in range.
///
/// It may decline any call with `None`, which then runs on the host. The same call must always give the same bits,
/// and no value may depend on whether a program computes an operand or loads it.
pub trait Backend: Send + Sync {
    /// A name for people to read.
    fn name(&self) -> &str;

    /// What work costs here, for the planner.
    fn costs(&self) -> &Costs;

    /// What it has done so far.
    fn counters(&self) -> &Counters;

    /// Whether it keeps tensors of this type.
    fn holds(&self, _dtype: DType) -> bool {
        true
    }

    /// A copy in this device's memory of a host array, which has a type that it holds or is a `u32` map.
    fn upload(&'static self, array: &Array) -> Result<Array>;

    /// What its programs need to know of `segments`, to be kept with the graph. By default, the offsets as `u32`.
    fn upload_segments(&'static self, segments: Segments) -> Result<Array> {
        let offsets = Vec::from_iter(segments.offsets.iter().map(|&offset| offset as u32));
        self.upload(&Array::from_slice(&offsets, &[offsets.len()])?)
    }

    /// A copy of one of this device's arrays on the host.
    fn download(&self, array: &Array) -> Result<Array>;

    /// Computes one primitive, whose result has `dtype` and `dims`. Only a scatter changes an input.
    fn apply(
        &'static self,
        primitive: &Primitive,
        inputs: &mut [Array],
        dtype: DType,
        dims: &[usize],
    ) -> Result<Option<Array>>;

    /// Runs a program, and returns one array for each of its sinks.
    fn run(&'static self, program: &Program, arguments: &Arguments) -> Result<Option<Vec<Array>>>;

    /// Returns once all calls so far have been carried out.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// Says in a few words which of its kernels would run `program`.
    fn lowering(&self, program: &Program) -> &'static str;
}

/// Memory on a device, which is what an [`Array`] holds unless it is on the host.
pub struct Resident {
    /// The device.
    pub backend: &'static dyn Backend,
    /// The device's own handle.
    pub memory: Box<dyn Any + Send + Sync>,
}

impl fmt::Debug for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "memory on {}", self.backend.name())
    }
}

impl Resident {
    /// This memory as an array.
    pub fn into_array(self, dtype: DType, dims: &[usize]) -> Result<Array> {
        Array::on_device(dtype, dims, Box::new(self))
    }

    /// The memory of `array`, unless that is on the host.
    #[inline]
    pub fn of(array: &Array) -> Option<&Self> {
        array.device_memory()?.downcast_ref()
    }
}

/// What differs between runs of one [`Program`].
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    /// The number of rows, which is at least 1.
    pub rows: usize,
    /// Rows, constants and matrices.
    pub inputs: &'a [Array],
    /// The lists through which rows are read.
    pub maps: &'a [RowMap<'a>],
    /// The draws of dropout.
    pub draws: &'a [Dropout],
    /// How the rows are grouped by node, if they are edges in sorted order.
    pub segments: Option<Segments<'a>>,
    /// What [`Backend::upload_segments`] made of them. The host needs none.
    pub resident_segments: Option<&'a Array>,
}

/// For each position in a pass, a row of an input.
#[derive(Clone, Copy, Debug)]
pub struct RowMap<'a> {
    /// The rows, on the host, where all graph structure lives.
    pub rows: &'a [u32],
    /// The same in the device's memory. The host needs none.
    pub resident: Option<&'a Array>,
    /// Whether the rows never decrease, so that reading them is nearly sequential.
    pub ascends: bool,
}
