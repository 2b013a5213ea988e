//! A GPU as a [`Backend`].

use sinew_kernel::segments::Segments;
use sinew_kernel::{Arguments, Backend, Costs, Counters, Primitive, Program, Resident};
use sinew_storage::internal::{Array, try_with_capacity};
use sinew_storage::{DType, Result};

use crate::driver::{Gpu, Word};
use crate::lower::{self, Schedule, words_of};

/// Estimates from the ratio of arithmetic to bandwidth that cards have, in units of one byte from memory. None has
/// been measured.
const COSTS: Costs = Costs {
    cache_bytes: 4 << 20,
    cached_byte: 0.4,
    memory_byte: 1.0,
    simple_element: 0.25,
    transcendental_element: 1.0,
    multiply_add: 0.2,
};

impl Backend for Gpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn costs(&self) -> &Costs {
        &COSTS
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn holds(&self, dtype: DType) -> bool {
        matches!(dtype, DType::F32 | DType::Bool)
    }

    fn upload(&'static self, array: &Array) -> Result<Array> {
        let words = match array.dtype() {
            DType::F32 => self.write(Word::Float, array.data())?,
            DType::U32 => self.write(Word::Index, array.data())?,
            DType::Bool => {
                let mut floats = try_with_capacity(array.len())?;
                floats.extend(array.data::<u8>().iter().map(|&flag| f32::from(flag)));
                self.write(Word::Float, bytemuck::cast_slice(&floats))?
            }
            other => unreachable!("a GPU does not hold {other}"),
        };
        self.array(words, array.dtype(), array.dims())
    }

    fn upload_segments(&'static self, segments: Segments) -> Result<Array> {
        let schedule = Schedule::of_offsets(self, segments.offsets)?;
        // The graph's cache counts the bytes of this array.
        let dims = [schedule.len()];
        let resident = Resident {
            backend: self,
            memory: Box::new(schedule),
        };
        resident.into_array(DType::U32, &dims)
    }

    fn download(&self, array: &Array) -> Result<Array> {
        let words = words_of(array);
        let is_bool = array.dtype() == DType::Bool;
        let dtype = if is_bool { DType::F32 } else { array.dtype() };
        let mut copy = Array::dirty(dtype, array.dims())?;
        self.read(&words, copy.data_mut())?;
        if !is_bool {
            return Ok(copy);
        }
        let mut flags = Array::dirty(DType::Bool, array.dims())?;
        for (flag, &value) in flags.data_mut::<u8>().iter_mut().zip(copy.data::<f32>()) {
            *flag = u8::from(value != 0.0);
        }
        Ok(flags)
    }

    fn apply(
        &'static self,
        primitive: &Primitive,
        inputs: &mut [Array],
        dtype: DType,
        dims: &[usize],
    ) -> Result<Option<Array>> {
        lower::primitive(self, primitive, inputs, dtype, dims)
    }

    fn run(&'static self, program: &Program, arguments: &Arguments) -> Result<Option<Vec<Array>>> {
        lower::program(self, program, arguments)
    }

    fn wait(&self) -> Result<()> {
        self.finish()
    }

    fn lowering(&self, _: &Program) -> &'static str {
        "generated shaders"
    }
}
