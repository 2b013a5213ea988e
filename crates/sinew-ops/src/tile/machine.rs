//! One thread's state while it runs a program.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use sinew_kernel::{Arguments, Operation, Read, Slot};
use sinew_storage::Result;
use sinew_storage::internal::{Array, Pooled};
use smallvec::SmallVec;

use super::action::{Action, FlatOperand, RowOperand};
use super::dot::dot;
use super::flat::{self, Lines};
use super::layout::{Layout, Place};
use super::operation::apply;
use super::zip::zip;
use crate::matmul::{Packed, multiply_small};
use crate::memory::CACHE_LINE;
use crate::rows::{Cursor, Source};
use crate::simd::{Float, MAX_LANES, with_simd};

/// Each register ends in at least one spare line. With only one, registers whose size is a multiple of 4 KiB would
/// be read just behind where another is written, which the processor mistakes for the same address.
const SPARE_LINES: usize = 5;

/// A layout with its arguments: what all threads of one run share.
pub(super) struct Binding<'a> {
    pub(super) layout: &'a Layout,
    pub(super) arguments: &'a Arguments<'a>,
    /// The id of the row at each position, unless the two are equal.
    pub(super) ids: Option<&'a [u32]>,
    pub(super) tile_rows: usize,
    /// The elements of the scratch space that each register has.
    spans: SmallVec<[Range<usize>; 16]>,
    /// The matrix of each product.
    matrices: SmallVec<[(Slot, Arc<Packed>); 4]>,
}

impl<'a> Binding<'a> {
    pub(super) fn new(layout: &'a Layout, arguments: &'a Arguments<'a>) -> Result<Self> {
        let tile_rows = layout.tile_rows.min(arguments.rows);
        let line = CACHE_LINE / layout.float.size();
        let mut end = 0;
        let span = |width: &usize| {
            let start = end;
            end += (tile_rows * width).next_multiple_of(line) + SPARE_LINES * line;
            start..end
        };
        let mut matrices = SmallVec::new();
        for (slot, step) in layout.steps.iter().enumerate() {
            if let (
                &Action::Apply(Operation::Product { matrix, shape, .. }, _),
                Place::Register(_),
            ) = (&step.action, step.place)
            {
                matrices.push((slot, Packed::of(&arguments.inputs[matrix], shape)?));
            }
        }
        Ok(Self {
            layout,
            arguments,
            ids: layout.ids.map(|map| arguments.maps[map].rows),
            tile_rows,
            spans: layout.registers.iter().map(span).collect(),
            matrices,
        })
    }

    pub(super) fn width(&self, slot: Slot) -> usize {
        self.layout.steps[slot].width
    }

    fn matrix(&self, slot: Slot) -> &Packed {
        let found = self.matrices.iter().find(|(own, _)| *own == slot);
        &found.expect("every product's matrix is packed").1
    }
}

/// The values of the current tile.
pub(super) struct Tile<'a, T> {
    binding: &'a Binding<'a>,
    scalars: &'a [[T; MAX_LANES]],
    /// The positions of its rows.
    pub(super) rows: Range<usize>,
    /// The scratch space on each side of the register that is being written.
    before: &'a [T],
    after: &'a [T],
    after_start: usize,
}

impl<'a, T: Float> Tile<'a, T> {
    /// The rows of `slot`, and at least a line of whatever follows them.
    #[inline]
    pub(super) fn padded(&self, slot: Slot) -> &'a [T] {
        let step = &self.binding.layout.steps[slot];
        match step.place {
            Place::Register(register) => {
                let start = self.binding.spans[register].start;
                match start.checked_sub(self.after_start) {
                    Some(start) => &self.after[start..],
                    None => &self.before[start..],
                }
            }
            Place::Input(input) => {
                &self.binding.arguments.inputs[input].padded()[self.rows.start * step.width..]
            }
            Place::Nowhere => unreachable!("a value that is read has a place"),
        }
    }

    /// The rows of `slot`.
    #[inline]
    pub(super) fn of(&self, slot: Slot) -> &'a [T] {
        &self.padded(slot)[..self.rows.len() * self.binding.width(slot)]
    }

    #[inline]
    fn lines(&self, operand: FlatOperand) -> Lines<'a, T> {
        match operand {
            FlatOperand::Tile(slot) => Lines {
                data: self.padded(slot),
                repeats: false,
            },
            FlatOperand::Scalar(input) => Lines {
                data: &self.scalars[input + 1],
                repeats: true,
            },
            FlatOperand::Zero => Lines {
                data: &self.scalars[0],
                repeats: true,
            },
        }
    }

    fn cursor(&self, operand: RowOperand) -> Cursor<'a, T> {
        let arguments = self.binding.arguments;
        match operand {
            RowOperand::Tile(slot) => {
                Cursor::in_order(self.padded(slot), self.binding.width(slot), self.rows.len())
            }
            RowOperand::Memory(read) => Source::of(read, arguments).cursor(self.rows.clone()),
            RowOperand::Constant(input) => {
                Cursor::repeating(&arguments.inputs[input], self.rows.len())
            }
        }
    }

    /// Runs the step at `slot` into its `register`.
    fn compute(&self, slot: Slot, register: &mut [T]) {
        let Binding {
            layout,
            arguments,
            ids,
            ..
        } = *self.binding;
        let step = &layout.steps[slot];
        let rows = self.rows.clone();
        let out = &mut register[..rows.len() * step.width];
        match step.action {
            Action::Constant(_) => {}
            Action::Load(read) => Source::of(read, arguments).read(rows, cast_slice_mut(out)),
            Action::LoadFlags(Read { input, map: None }) => {
                let flags = &arguments.inputs[input].data::<u8>()[rows.start * step.width..];
                with_simd!(_ => out.iter_mut().zip(flags).for_each(|(out, &flag)| *out = T::truth(flag != 0)));
            }
            Action::LoadFlags(read) => compare(Source::of(read, arguments), rows, out, |_| {
                |flag: u8| flag != 0
            }),
            Action::IsArgmax(read) => compare(Source::of(read, arguments), rows, out, |row| {
                let edge = ids.map_or(row as u32, |ids| ids[row]);
                move |id: u32| id == edge
            }),
            Action::Flat(expression, operands) => {
                let lines = [
                    self.lines(operands[0]),
                    self.lines(operands[1]),
                    self.lines(operands[2]),
                    self.lines(operands[3]),
                ];
                let len = out.len().next_multiple_of(T::LANES);
                flat::evaluate(expression, lines, &mut register[..len]);
            }
            Action::Dot { a, b, len } => dot(self.cursor(a), self.cursor(b), len, out),
            Action::Zip { function, a, b } => {
                zip(function, self.cursor(a), self.cursor(b), register)
            }
            Action::Apply(Operation::Product { .. }, ref operands) => {
                self.binding
                    .matrix(slot)
                    .multiply(self.of(operands[0]), out);
            }
            Action::Apply(Operation::RowProduct { rows, shape }, ref operands) => {
                multiply_small(
                    self.of(operands[0]),
                    self.padded(operands[1]),
                    rows,
                    shape,
                    out,
                );
            }
            Action::Apply(Operation::Dropout(draw), ref operands) => {
                crate::elementwise::drop_rows(
                    arguments.draws[draw],
                    rows,
                    ids,
                    self.of(operands[0]),
                    out,
                );
            }
            Action::Apply(ref operation, ref operands) => {
                apply(
                    operation,
                    operands.iter().map(|&operand| self.of(operand)),
                    rows.len(),
                    out,
                );
            }
        }
    }
}

/// The registers of one thread.
pub(super) struct Machine<'a, T> {
    binding: &'a Binding<'a>,
    scratch: Pooled<T>,
    /// A line of zeros, and then one for each input, which repeats it if it is a scalar.
    scalars: Vec<[T; MAX_LANES]>,
}

impl<'a, T: Float> Machine<'a, T> {
    pub(super) fn new(binding: &'a Binding<'a>) -> Result<Self> {
        let mut scratch = Pooled::dirty(binding.spans.last().map_or(0, |span| span.end))?;
        for step in &binding.layout.steps {
            if let (&Action::Constant(input), Place::Register(register)) =
                (&step.action, step.place)
            {
                repeat_row(
                    &binding.arguments.inputs[input],
                    &mut scratch[binding.spans[register].clone()],
                );
            }
        }
        let line_of = |input: &Array| {
            let is_scalar = input.len() == 1 && input.dtype() == T::DTYPE;
            [if is_scalar {
                input.data()[0]
            } else {
                T::zeroed()
            }; MAX_LANES]
        };
        let scalars = [[T::zeroed(); MAX_LANES]]
            .into_iter()
            .chain(binding.arguments.inputs.iter().map(line_of))
            .collect();
        Ok(Self {
            binding,
            scratch,
            scalars,
        })
    }

    /// Runs the program on `positions`, a tile at a time. It calls `feed` with the number of each sink as soon as
    /// that has its operands, which frees their registers early.
    pub(super) fn run(&mut self, positions: Range<usize>, mut feed: impl FnMut(usize, &Tile<T>)) {
        let binding = self.binding;
        for first in positions.clone().step_by(binding.tile_rows) {
            let rows = first..positions.end.min(first + binding.tile_rows);
            for (slot, step) in binding.layout.steps.iter().enumerate() {
                if let Place::Register(register) = step.place {
                    let span = &binding.spans[register];
                    let (before, rest) = self.scratch.split_at_mut(span.start);
                    let (register, after) = rest.split_at_mut(span.len());
                    let tile = Tile {
                        binding,
                        scalars: &self.scalars,
                        rows: rows.clone(),
                        before,
                        after,
                        after_start: span.end,
                    };
                    tile.compute(slot, register);
                }
                for &sink in &step.feeds {
                    let tile = Tile {
                        binding,
                        scalars: &self.scalars,
                        rows: rows.clone(),
                        before: &[],
                        after: &self.scratch,
                        after_start: 0,
                    };
                    feed(sink, &tile);
                }
            }
        }
    }
}

fn repeat_row<T: Float>(row: &Array, out: &mut [T]) {
    let mut filled = row.len();
    out[..filled].copy_from_slice(row.data());
    while filled < out.len() {
        let count = filled.min(out.len() - filled);
        out.copy_within(..count, filled);
        filled += count;
    }
}

/// Sets `out` to 1 where `holds` of a position and an element of its row of `source`, and to 0 elsewhere.
fn compare<T: Float, U: bytemuck::Pod, Test: Fn(U) -> bool>(
    source: Source,
    rows: Range<usize>,
    out: &mut [T],
    test_for_row: impl Fn(usize) -> Test,
) {
    let cursor = source.cursor::<U>(rows.clone());
    with_simd!(_ => for (step, out) in out.chunks_exact_mut(cursor.width).enumerate() {
        let row = &cursor.data[cursor.start(step)..][..cursor.width];
        let holds = test_for_row(rows.start + step);
        for (out, &value) in out.iter_mut().zip(row) {
            *out = T::truth(holds(value));
        }
    });
}
