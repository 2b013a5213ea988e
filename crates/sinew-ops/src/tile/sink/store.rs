//! Every row, written to memory.

use bytemuck::cast_slice_mut;
use sinew_kernel::Slot;
use sinew_kernel::segments::{Piece, take};
use sinew_storage::internal::Array;
use sinew_storage::{DType, Result};

use super::{Binding, Output, Shares, Tasks, Tile, Writer, rows_in};
use crate::memory::Stream;
use crate::simd::{Float, with_simd};

pub(super) struct Store {
    value: Slot,
    rows: Array,
}

impl Store {
    pub(super) fn new(binding: &Binding, value: Slot, dtype: DType) -> Result<Self> {
        let rows = Array::dirty(dtype, &[binding.arguments.rows, binding.width(value)])?;
        Ok(Self { value, rows })
    }
}

impl<T: Float> Output<T> for Store {
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T> {
        let value = self.value;
        let dtype = self.rows.dtype();
        let row_bytes = self.rows.width() * dtype.size();
        let mut rest = self.rows.data_mut::<u8>();
        let bytes = rest.len();
        Box::new(tasks.map(move |pieces| {
            let rest = take(&mut rest, rows_in(pieces) * row_bytes);
            Box::new(StoreWriter {
                value,
                dtype,
                rest,
                stream: Stream::for_output(bytes),
            }) as _
        }))
    }

    fn finish(self: Box<Self>) -> Result<Array> {
        Ok(self.rows)
    }
}

struct StoreWriter<'a> {
    value: Slot,
    dtype: DType,
    rest: &'a mut [u8],
    stream: Option<Stream>,
}

impl<T: Float> Writer<T> for StoreWriter<'_> {
    fn write(&mut self, _: &Piece, tile: &Tile<T>) {
        let values = tile.of(self.value);
        let out = take(&mut self.rest, values.len() * self.dtype.size());
        match &self.stream {
            _ if self.dtype == DType::Bool => write_flags(values, out),
            Some(stream) => stream.copy(values, cast_slice_mut(out)),
            None => cast_slice_mut(out).copy_from_slice(values),
        }
    }
}

fn write_flags<T: Float>(values: &[T], out: &mut [u8]) {
    with_simd!(_ => for (out, &value) in out.iter_mut().zip(values) {
        *out = u8::from(value != T::zeroed());
    });
}
