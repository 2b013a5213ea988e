//! The sum of all rows.

use sinew_kernel::Slot;
use sinew_kernel::segments::{Piece, take};
use sinew_storage::Result;
use sinew_storage::internal::Array;

use super::{Binding, Output, Shares, Tasks, Tile, Writer};
use crate::reduce::sum_rows;
use crate::simd::{Float, with_simd};

/// Narrower rows are summed into several rows in turn, so that the additions fill vectors and need not wait for each other.
const MIN_SUMS: usize = 64;

/// Each piece adds its rows in order, so the size of a tile cannot change the rounding.
pub(super) struct Total {
    value: Slot,
    partial: Array,
    sums_per_piece: usize,
}

impl Total {
    pub(super) fn new(binding: &Binding, value: Slot, tasks: Tasks) -> Result<Self> {
        let width = binding.width(value);
        let rows_per_piece = MIN_SUMS.div_ceil(width);
        let pieces: usize = tasks.map(<[Piece]>::len).sum();
        let partial = Array::zeros(binding.layout.float, &[pieces * rows_per_piece, width])?;
        Ok(Self {
            value,
            partial,
            sums_per_piece: rows_per_piece * width,
        })
    }
}

impl<T: Float> Output<T> for Total {
    fn writers<'a>(&'a mut self, tasks: Tasks<'a>) -> Shares<'a, T> {
        let Self {
            value,
            sums_per_piece,
            ..
        } = *self;
        let mut rest = self.partial.data_mut::<T>();
        Box::new(tasks.map(move |pieces| {
            let rest = take(&mut rest, pieces.len() * sums_per_piece);
            Box::new(TotalWriter {
                value,
                sums_per_piece,
                rest,
                sums: &mut [],
                next: 0,
            }) as _
        }))
    }

    fn finish(self: Box<Self>) -> Result<Array> {
        sum_rows(&self.partial)
    }
}

struct TotalWriter<'a, T> {
    value: Slot,
    sums_per_piece: usize,
    rest: &'a mut [T],
    sums: &'a mut [T],
    /// The sum that the next element goes to.
    next: usize,
}

impl<T: Float> Writer<T> for TotalWriter<'_, T> {
    fn start_piece(&mut self, _: &Piece) -> Result<()> {
        self.sums = take(&mut self.rest, self.sums_per_piece);
        self.next = 0;
        Ok(())
    }

    fn write(&mut self, _: &Piece, tile: &Tile<T>) {
        let values = tile.of(self.value);
        let sums = &mut *self.sums;
        let next = self.next;
        let (first, others) = values.split_at(values.len().min(sums.len() - next));
        with_simd!(_ => {
            add(&mut sums[next..], first);
            for values in others.chunks(sums.len()) {
                add(sums, values);
            }
        });
        self.next = (next + values.len()) % self.sums_per_piece;
    }
}

#[inline(always)]
pub(super) fn add<T: Float>(sums: &mut [T], values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum = sum.plus(value);
    }
}
