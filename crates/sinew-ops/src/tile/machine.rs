//! One thread's state while it runs a program.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use sinew_storage::internal::{Array, Pooled};
use sinew_storage::{DType, Result};
use smallvec::SmallVec;

use super::dot::dot;
use super::program::{Instruction, Layout, Place, Program, Slot};
use crate::memory::Stream;
use crate::rows::Source;
use crate::simd::{Float, with_simd};

pub(super) struct Machine<'a, T> {
    program: &'a Program<'a>,
    layout: &'a Layout,
    scratch: Pooled<T>,
    /// The tile that was computed last.
    pub(super) rows: Range<usize>,
}

impl<'a, T: Float> Machine<'a, T> {
    pub(super) fn new(program: &'a Program<'a>, layout: &'a Layout) -> Result<Self> {
        let mut scratch = Pooled::dirty(layout.scratch_len)?;
        for (step, place) in program.steps.iter().zip(&layout.places) {
            if let (Instruction::Constant(row), Place::Register(span)) = (&step.instruction, place)
            {
                repeat_row(row, &mut scratch[span.clone()]);
            }
        }
        Ok(Self {
            program,
            layout,
            scratch,
            rows: 0..0,
        })
    }

    /// The current tile of `slot`, and at least a line of whatever follows it.
    pub(super) fn padded(&self, slot: Slot) -> &[T] {
        find(self.program, self.layout, slot, self.rows.start, |span| {
            &self.scratch[span]
        })
    }

    /// The current tile of `slot`.
    pub(super) fn tile(&self, slot: Slot) -> &[T] {
        &self.padded(slot)[..self.rows.len() * self.program.steps[slot.0].width]
    }

    /// Runs the program on `rows`, a tile at a time. It appends the kept values to `kept`, and calls `consume`.
    pub(super) fn run(
        &mut self,
        rows: Range<usize>,
        kept: &mut [&mut [u8]],
        mut consume: impl FnMut(&Self),
    ) {
        let Program {
            steps,
            rows: all_rows,
            ..
        } = self.program;
        let stream = |&(slot, dtype): &(Slot, DType)| {
            Stream::for_output(all_rows * steps[slot.0].width * dtype.size())
        };
        let streams: SmallVec<[_; 2]> = self.program.kept.iter().map(stream).collect();
        for first in rows.clone().step_by(self.layout.tile_rows) {
            self.rows = first..rows.end.min(first + self.layout.tile_rows);
            self.compute();
            for ((&(slot, dtype), out), stream) in
                self.program.kept.iter().zip(&mut *kept).zip(&streams)
            {
                let tile = self.tile(slot);
                let out = crate::segments::take(out, tile.len() * dtype.size());
                match stream {
                    _ if dtype == DType::Bool => write_flags(tile, out),
                    Some(stream) => stream.copy(tile, cast_slice_mut(out)),
                    None => cast_slice_mut(out).copy_from_slice(tile),
                }
            }
            consume(self);
        }
    }

    fn compute(&mut self) {
        let program = self.program;
        let rows = self.rows.clone();
        let scratch = &mut *self.scratch;
        for (step, place) in program.steps.iter().zip(&self.layout.places) {
            let Place::Register(span) = place else {
                continue;
            };
            let (before, rest) = scratch.split_at_mut(span.start);
            let (out, after) = rest.split_at_mut(span.len());
            let out = &mut out[..rows.len() * step.width];
            match &step.instruction {
                Instruction::Constant(_) => {}
                Instruction::Load(source) if source.array.dtype() == DType::Bool => {
                    compare(source, rows.clone(), out, |_, flag: u8| flag != 0);
                }
                Instruction::Load(source) => source.read(rows.clone(), cast_slice_mut(out)),
                Instruction::IsWinner(source) => {
                    compare(source, rows.clone(), out, |row, winner: u32| {
                        winner == program.ids.map_or(row as u32, |ids| ids[row])
                    });
                }
                Instruction::Dot { a, b, len } => {
                    dot(a.cursor(rows.clone()), b.cursor(rows.clone()), *len, out)
                }
                Instruction::Apply(operation, operands) => {
                    let register = |other: Range<usize>| match other.start.checked_sub(span.end) {
                        Some(start) => &after[start..],
                        None => &before[other],
                    };
                    let tile = |&slot: &Slot| {
                        &find(program, self.layout, slot, rows.start, register)
                            [..rows.len() * program.steps[slot.0].width]
                    };
                    match &operands[..] {
                        [x] => operation.apply(&[tile(x)], rows.clone(), program.ids, out),
                        [a, b] => {
                            operation.apply(&[tile(a), tile(b)], rows.clone(), program.ids, out)
                        }
                        all => operation.apply(
                            &all.iter().map(tile).collect::<SmallVec<[_; 4]>>(),
                            rows.clone(),
                            program.ids,
                            out,
                        ),
                    }
                }
            }
        }
    }
}

/// The values of `slot` from the tile at `first_row` on.
#[inline(always)]
fn find<'s, T: Float>(
    program: &Program<'s>,
    layout: &Layout,
    slot: Slot,
    first_row: usize,
    register: impl FnOnce(Range<usize>) -> &'s [T],
) -> &'s [T] {
    let step = &program.steps[slot.0];
    match (&layout.places[slot.0], &step.instruction) {
        (Place::Register(span), _) => register(span.clone()),
        (_, Instruction::Load(source)) => &source.array.padded()[first_row * step.width..],
        _ => unreachable!("a value that is read has a place"),
    }
}

fn write_flags<T: Float>(tile: &[T], out: &mut [u8]) {
    with_simd!(_ => for (out, &x) in out.iter_mut().zip(tile) {
        *out = u8::from(x != T::zeroed());
    });
}

fn repeat_row<T: Float>(row: &Array, out: &mut [T]) {
    let mut filled = row.len();
    match row.dtype() {
        DType::Bool => out
            .iter_mut()
            .zip(row.data::<u8>())
            .for_each(|(out, &flag)| *out = T::truth(flag != 0)),
        _ => out[..filled].copy_from_slice(row.data()),
    }
    while filled < out.len() {
        let count = filled.min(out.len() - filled);
        out.copy_within(..count, filled);
        filled += count;
    }
}

/// Sets `out` to 1 where `holds` of a position and an element of its row of `source`, and to 0 elsewhere.
fn compare<T: Float, U: bytemuck::Pod>(
    source: &Source,
    rows: Range<usize>,
    out: &mut [T],
    holds: impl Fn(usize, U) -> bool,
) {
    let cursor = source.cursor::<U>(rows.clone());
    with_simd!(_ => for (step, out) in out.chunks_exact_mut(cursor.width).enumerate() {
        for (out, &value) in out.iter_mut().zip(&cursor.data[cursor.start(step)..][..cursor.width]) {
            *out = T::truth(holds(rows.start + step, value));
        }
    });
}
