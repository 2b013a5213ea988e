//! A device's memory as arrays.

use sinew_kernel::{Backend, Resident};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use crate::driver::{Gpu, Words};
use crate::wgsl::Operand;

impl Gpu {
    /// `words` as an array.
    pub(crate) fn array(
        &'static self,
        words: Words,
        dtype: DType,
        dims: &[usize],
    ) -> Result<Array> {
        let resident = Resident {
            backend: self,
            memory: Box::new(words),
        };
        resident.into_array(dtype, dims)
    }

    /// What a shader reads `array` from. A single number on the host goes with the dispatch, and needs no buffer.
    pub(crate) fn operand(&'static self, array: &Array) -> Result<Operand> {
        Ok(match (Resident::of(array), array.dtype(), array.len()) {
            (Some(_), ..) => Operand::Words(words_of(array)),
            (None, DType::F32, 1) => Operand::Number(array.data()[0]),
            (None, DType::Bool, 1) => Operand::Number(array.data::<u8>()[0].into()),
            (None, ..) => Operand::Words(words_of(&self.upload(array)?)),
        })
    }
}

/// What the back end keeps behind one of its own arrays.
pub(crate) fn memory_of<T: 'static>(array: &Array) -> &T {
    Resident::of(array)
        .and_then(|resident| resident.memory.downcast_ref())
        .expect("the array is this back end's")
}

/// The elements of an array on the device, one word each.
pub(crate) fn words_of(array: &Array) -> Words {
    let start = array.byte_range().start / array.dtype().size();
    memory_of::<Words>(array).slice(start..start + array.len())
}
