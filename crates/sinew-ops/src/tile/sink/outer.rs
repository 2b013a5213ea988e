//! The sum of outer products of two values' rows: the gradient of a weight.

use sinew_kernel::segments::Piece;
use sinew_kernel::{Slot, View};
use sinew_storage::Result;
use sinew_storage::internal::Array;

use super::{Output, Shares, Tasks, Tile, Writer};
use crate::layout::materialise;
use crate::matmul::{OuterShape, OuterSum};
use crate::reduce::sum_rows;
use crate::simd::Float;

pub(super) struct Outer {
    a: Slot,
    b: Slot,
    shape: OuterShape,
    /// A padded table for each task.
    tables: Array,
}

impl Outer {
    pub(super) fn new<T: Float>(a: Slot, b: Slot, shape: OuterShape, tasks: Tasks) -> Result<Self> {
        let [heads, left, right] = shape.padded_dims::<T>();
        let tables = Array::dirty(T::DTYPE, &[tasks.len(), heads, left, right])?;
        Ok(Self {
            a,
            b,
            shape,
            tables,
        })
    }
}

impl<T: Float> Output<T> for Outer {
    fn writers<'a>(&'a mut self, _: Tasks<'a>) -> Shares<'a, T> {
        let Self { a, b, shape, .. } = *self;
        let len = self.tables.width();
        let tables = self.tables.data_mut::<T>().chunks_mut(len);
        Box::new(tables.map(move |table| {
            Box::new(OuterWriter {
                a,
                b,
                shape,
                table,
                sum: None,
            }) as _
        }))
    }

    fn finish(self: Box<Self>) -> Result<Array> {
        let padded = View::of(&self.tables.dims()[1..]);
        let exact = padded
            .sliced(1, 0, self.shape.left, 1)
            .sliced(2, 0, self.shape.right, 1);
        materialise(&sum_rows(&self.tables)?, &exact)
    }
}

struct OuterWriter<'a, T> {
    a: Slot,
    b: Slot,
    shape: OuterShape,
    table: &'a mut [T],
    /// Made by the thread that runs the task, so that only running tasks hold scratch space.
    sum: Option<OuterSum<T>>,
}

impl<T: Float> Writer<T> for OuterWriter<'_, T> {
    fn start_piece(&mut self, _: &Piece) -> Result<()> {
        if self.sum.is_none() {
            self.sum = Some(OuterSum::new(self.shape)?);
        }
        Ok(())
    }

    fn write(&mut self, _: &Piece, tile: &Tile<T>) {
        let sum = self.sum.as_mut().expect("a piece has started");
        sum.add(tile.of(self.a), tile.of(self.b), self.table);
    }

    fn end_task(&mut self) {
        self.sum
            .take()
            .expect("a task has a piece")
            .finish(self.table);
    }
}
