//! The sum of the rows of each of a few keys: the gradient of a lookup in a small table.

use sinew_kernel::Slot;
use sinew_kernel::segments::Piece;
use sinew_storage::Result;
use sinew_storage::internal::Array;

use super::total::add;
use super::{Binding, Output, Shares, Tasks, Tile, Writer};
use crate::reduce::sum_rows;
use crate::simd::{Float, with_simd};

pub(super) struct SumByKey<'a> {
    value: Slot,
    keys: &'a [u32],
    /// A table for each task.
    tables: Array,
}

impl<'a> SumByKey<'a> {
    pub(super) fn new(
        binding: &Binding<'a>,
        value: Slot,
        map: usize,
        keys: usize,
        tasks: Tasks,
    ) -> Result<Self> {
        let tables = Array::zeros(
            binding.layout.float,
            &[tasks.len(), keys, binding.width(value)],
        )?;
        Ok(Self {
            value,
            keys: binding.arguments.maps[map].rows,
            tables,
        })
    }
}

impl<T: Float> Output<T> for SumByKey<'_> {
    fn writers<'a>(&'a mut self, _: Tasks<'a>) -> Shares<'a, T> {
        let Self { value, keys, .. } = *self;
        let width = self.tables.dims()[2];
        let len = self.tables.width();
        let tables = self.tables.data_mut::<T>().chunks_mut(len);
        Box::new(tables.map(move |table| {
            Box::new(KeyWriter {
                value,
                keys,
                width,
                table,
            }) as _
        }))
    }

    fn finish(self: Box<Self>) -> Result<Array> {
        sum_rows(&self.tables)
    }
}

struct KeyWriter<'a, T> {
    value: Slot,
    keys: &'a [u32],
    width: usize,
    table: &'a mut [T],
}

impl<T: Float> Writer<T> for KeyWriter<'_, T> {
    fn write(&mut self, _: &Piece, tile: &Tile<T>) {
        let rows = tile.of(self.value).chunks_exact(self.width);
        with_simd!(_ => for (row, &key) in rows.zip(&self.keys[tile.rows.clone()]) {
            add(&mut self.table[key as usize * self.width..], row);
        });
    }
}
