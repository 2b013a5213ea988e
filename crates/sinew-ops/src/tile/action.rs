//! The CPU's own instructions. Some stand for several of a program's, and give the same bits in fewer passes over a tile.

use sinew_kernel::{AxisReduction, Binary, Opcode, Operation, Program, Read, Reduction, Slot};
use sinew_storage::DType;
use smallvec::{SmallVec, smallvec};

use super::layout::MAX_TILE_ROWS;
use crate::memory::CACHE_LINE;

/// Where an action that works row by row finds its rows.
#[derive(Clone, Copy, Debug)]
pub(super) enum RowOperand {
    /// In the tile of an earlier action.
    Tile(Slot),
    /// In memory, so that they need no copy.
    Memory(Read),
    /// In this input, which is one row or one element.
    Constant(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Load(Read),
    LoadFlags(Read),
    Constant(usize),
    IsArgmax(Read),
    Apply(Operation, SmallVec<[Slot; 3]>),
    /// The sums of `len` neighbouring products (SDDMM).
    Dot {
        a: RowOperand,
        b: RowOperand,
        len: usize,
    },
    /// Arithmetic on whole lines. `b` may be narrower than `a`, and is then repeated.
    Zip {
        function: Binary,
        a: RowOperand,
        b: RowOperand,
    },
}

impl Action {
    /// The tiles that it reads.
    pub(super) fn operands(&self) -> SmallVec<[Slot; 3]> {
        match self {
            Self::Apply(_, operands) => operands.clone(),
            Self::Dot { a, b, .. } | Self::Zip { a, b, .. } => [a, b]
                .into_iter()
                .filter_map(|operand| match *operand {
                    RowOperand::Tile(slot) => Some(slot),
                    _ => None,
                })
                .collect(),
            _ => smallvec![],
        }
    }

    /// The action that computes `slot`.
    pub(super) fn of(program: &Program, slot: Slot) -> Self {
        let (operation, operands) = match program.instructions[slot].opcode {
            Opcode::Load(read, DType::Bool) => return Self::LoadFlags(read),
            Opcode::Load(read, _) => return Self::Load(read),
            Opcode::Constant(input) => return Self::Constant(input),
            Opcode::IsArgmax(read) => return Self::IsArgmax(read),
            Opcode::Apply(ref operation, ref operands) => (operation, operands),
        };
        let fused = match *operation {
            Operation::Reduce(along) => dot(program, along, operands[0]),
            Operation::Binary(function) => zip(program, function, operands[0], operands[1]),
            Operation::View(ref row) => {
                let tile = row
                    .clone()
                    .of_rows(MAX_TILE_ROWS, program.instructions[operands[0]].width);
                Some(Self::Apply(
                    Operation::View(tile.merged()),
                    operands.clone(),
                ))
            }
            _ => None,
        };
        fused.unwrap_or_else(|| Self::Apply(operation.clone(), operands.clone()))
    }
}

fn row_operand(program: &Program, slot: Slot) -> RowOperand {
    match program.instructions[slot].opcode {
        Opcode::Load(read, dtype) if dtype == program.lane && read.map.is_some() => {
            RowOperand::Memory(read)
        }
        _ => RowOperand::Tile(slot),
    }
}

fn dot(program: &Program, along: AxisReduction, operand: Slot) -> Option<Action> {
    let Opcode::Apply(Operation::Binary(Binary::Multiply), factors) =
        &program.instructions[operand].opcode
    else {
        return None;
    };
    (along.reduction == Reduction::Sum && along.stride == 1).then(|| Action::Dot {
        a: row_operand(program, factors[0]),
        b: row_operand(program, factors[1]),
        len: along.len,
    })
}

/// Arithmetic that reads a gathered, repeated or constant operand where it is, and so saves making a tile of it.
fn zip(program: &Program, function: Binary, a: Slot, b: Slot) -> Option<Action> {
    let lanes = CACHE_LINE / program.lane.size();
    let width = program.instructions[a].width;
    let is_arithmetic = matches!(
        function,
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide
    );
    // On narrower rows, the loop over rows costs more than one flat loop over the tile saves.
    if !is_arithmetic || width < 2 * lanes {
        return None;
    }
    let narrow = |slot: Slot| match program.instructions[slot].opcode {
        Opcode::Constant(input) => Some(RowOperand::Constant(input)),
        // No line may span two of the repeated elements.
        Opcode::Apply(Operation::Repeat(times), ref operands)
            if times == width || times % lanes == 0 =>
        {
            Some(row_operand(program, operands[0]))
        }
        _ => None,
    };
    let commutes = matches!(function, Binary::Add | Binary::Multiply);
    let (a, b) = if commutes && narrow(b).is_none() && narrow(a).is_some() {
        (b, a)
    } else {
        (a, b)
    };
    match (row_operand(program, a), narrow(b), row_operand(program, b)) {
        (RowOperand::Tile(_), None, RowOperand::Tile(_)) => None,
        (a, narrow, b) => Some(Action::Zip {
            function,
            a,
            b: narrow.unwrap_or(b),
        }),
    }
}
