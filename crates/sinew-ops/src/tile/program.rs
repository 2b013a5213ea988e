//! A straight-line program over rows, and where its values live.

use std::ops::Range;

use sinew_storage::DType;
use sinew_storage::internal::Array;
use smallvec::SmallVec;

use super::Operation;
use crate::elementwise::Binary;
use crate::matmul::BLOCK_ROWS;
use crate::memory::CACHE_LINE;
use crate::reduce::Reduction;
use crate::rows::Source;

/// The bytes that the registers of one tile may take: most of the smallest first-level cache.
const TILE_BYTES: usize = 20 << 10;
const MAX_TILE_ROWS: usize = 512;

/// A value of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub(super) usize);

#[derive(Debug)]
pub(super) enum Instruction<'a> {
    Load(Source<'a>),
    Constant(&'a Array),
    IsWinner(Source<'a>),
    Apply(&'a Operation, SmallVec<[Slot; 3]>),
    /// The sums of `len` neighbouring products, read straight from memory.
    Dot {
        a: Source<'a>,
        b: Source<'a>,
        len: usize,
    },
}

#[derive(Debug)]
pub(super) struct Step<'a> {
    pub(super) instruction: Instruction<'a>,
    pub(super) width: usize,
}

impl Step<'_> {
    fn operands(&self) -> &[Slot] {
        if let Instruction::Apply(_, operands) = &self.instruction {
            operands
        } else {
            &[]
        }
    }
}

/// Steps that are run on each row.
#[derive(Debug)]
pub struct Program<'a> {
    pub(super) lane: DType,
    pub(super) rows: usize,
    pub(super) ids: Option<&'a [u32]>,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) kept: SmallVec<[(Slot, DType); 2]>,
}

/// Where a step's tile is.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// Nothing reads it.
    Nowhere,
    /// In its source, whose rows are in order.
    InSource,
    /// In these elements of the scratch space, which end in a spare line.
    Register(Range<usize>),
}

/// The places of a program's values.
pub(super) struct Layout {
    pub(super) places: SmallVec<[Place; 16]>,
    pub(super) scratch_len: usize,
    pub(super) tile_rows: usize,
    /// What a row costs, in element-wise operations.
    pub(super) work_per_row: usize,
}

impl<'a> Program<'a> {
    /// An empty program over `rows` rows of `f32` or `f64`. Their `ids` are their positions unless given.
    pub fn new(lane: DType, rows: usize, ids: Option<&'a [u32]>) -> Self {
        Self {
            lane,
            rows,
            ids,
            steps: Vec::with_capacity(8),
            kept: SmallVec::new(),
        }
    }

    fn push(&mut self, instruction: Instruction<'a>, width: usize) -> Slot {
        self.steps.push(Step { instruction, width });
        Slot(self.steps.len() - 1)
    }

    /// The rows of `source`, which holds the lane's type or `bool`s.
    pub fn load(&mut self, source: Source<'a>) -> Slot {
        let is_same = |step: &Step| matches!(&step.instruction, Instruction::Load(other) if other.is(&source));
        match self.steps.iter().position(is_same) {
            Some(known) => Slot(known),
            None => self.push(Instruction::Load(source), source.array.width()),
        }
    }

    /// The same row everywhere; `row` has one element or `width`.
    pub fn constant(&mut self, row: &'a Array, width: usize) -> Slot {
        self.push(Instruction::Constant(row), width)
    }

    /// 1 where the `u32` rows of `winners` hold the id of the row being computed.
    pub fn is_winner(&mut self, winners: Source<'a>) -> Slot {
        self.push(Instruction::IsWinner(winners), winners.array.width())
    }

    /// The result of `operation`, which is `width` wide.
    pub fn apply(
        &mut self,
        operation: &'a Operation,
        operands: impl IntoIterator<Item = Slot>,
        width: usize,
    ) -> Slot {
        let operands: SmallVec<_> = operands.into_iter().collect();
        let instruction = self
            .as_dot(operation, operands[0])
            .unwrap_or(Instruction::Apply(operation, operands));
        self.push(instruction, width)
    }

    fn as_dot(&self, operation: &Operation, operand: Slot) -> Option<Instruction<'a>> {
        let &Operation::Reduce {
            reduction: Reduction::Sum,
            len,
            stride: 1,
        } = operation
        else {
            return None;
        };
        let Instruction::Apply(Operation::Binary(Binary::Multiply), factors) =
            &self.steps[operand.0].instruction
        else {
            return None;
        };
        match (
            &self.steps[factors[0].0].instruction,
            &self.steps[factors[1].0].instruction,
        ) {
            (&Instruction::Load(a), &Instruction::Load(b)) => Some(Instruction::Dot { a, b, len }),
            _ => None,
        }
    }

    /// Has [`Program::run`] also return all rows of `slot`, as the lane's type or as `bool`s.
    pub fn keep(&mut self, slot: Slot, dtype: DType) {
        self.kept.push((slot, dtype));
    }

    /// Gives each value that `results` or the kept ones need a register, which a later one may reuse.
    pub(super) fn lay_out(&self, results: &[Slot], fewest_rows: usize) -> Layout {
        let count = self.steps.len();
        let mut last_use: SmallVec<[Option<usize>; 16]> = smallvec::smallvec![None; count];
        results
            .iter()
            .chain(self.kept.iter().map(|(slot, _)| slot))
            .for_each(|slot| last_use[slot.0] = Some(count));
        for (at, step) in self.steps.iter().enumerate().rev() {
            if last_use[at].is_some() {
                step.operands()
                    .iter()
                    .for_each(|operand| _ = last_use[operand.0].get_or_insert(at));
            }
        }
        // Each register's width, and the step after which it is free.
        let mut registers: SmallVec<[(usize, usize); 16]> = SmallVec::new();
        let mut chosen: SmallVec<[Result<usize, Place>; 16]> = SmallVec::new();
        let mut work_per_row = 0;
        let mut fewest_rows = fewest_rows;
        for (at, (Step { instruction, width }, &last_use)) in
            self.steps.iter().zip(&last_use).enumerate()
        {
            let Some(mut last_use) = last_use else {
                chosen.push(Err(Place::Nowhere));
                continue;
            };
            work_per_row += width;
            let mut free = registers
                .iter()
                .position(|&(size, busy_until)| size == *width && busy_until < at);
            match instruction {
                Instruction::Load(source)
                    if source.rows.is_none() && source.array.dtype() == self.lane =>
                {
                    chosen.push(Err(Place::InSource));
                    continue;
                }
                // Filled once, before any step runs.
                Instruction::Constant(_) => (free, last_use) = (None, count),
                Instruction::Apply(Operation::Product(matrix), operands) => {
                    work_per_row += self.steps[operands[0].0].width * matrix.work_per_element();
                    fewest_rows = fewest_rows.max(BLOCK_ROWS);
                }
                Instruction::Dot { len, .. } => work_per_row += width * len,
                _ => {}
            }
            match free {
                Some(register) => registers[register].1 = last_use,
                None => registers.push((*width, last_use)),
            }
            chosen.push(Ok(free.unwrap_or(registers.len() - 1)));
        }
        let size = self.lane.size();
        let widths = registers.iter().map(|&(width, _)| width);
        let fitting =
            (TILE_BYTES / (widths.clone().sum::<usize>() * size).max(1)).clamp(1, MAX_TILE_ROWS);
        let tile_rows = (fitting / fewest_rows * fewest_rows)
            .max(fewest_rows)
            .min(self.rows);
        let line = CACHE_LINE / size;
        let mut scratch_len = 0;
        let span = |width: usize| {
            let start = scratch_len;
            scratch_len += (tile_rows * width).next_multiple_of(line) + line;
            start..scratch_len
        };
        let spans: SmallVec<[Range<usize>; 16]> = widths.map(span).collect();
        let place = |chosen: Result<usize, Place>| {
            chosen.map_or_else(|place| place, |at| Place::Register(spans[at].clone()))
        };
        Layout {
            places: chosen.into_iter().map(place).collect(),
            scratch_len,
            tile_rows,
            work_per_row,
        }
    }
}
