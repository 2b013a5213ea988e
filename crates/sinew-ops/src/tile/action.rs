//! The CPU's own instructions. Some stand for several of a program's, and give the same bits in fewer passes over a tile.

use sinew_kernel::{
    AxisReduction, Binary, Opcode, Operation, Program, Read, Reduction, Sink, Slot,
};
use sinew_storage::DType;
use smallvec::{SmallVec, smallvec};

use super::flat::Expression;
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

/// Where an action that works on a whole tile finds its elements.
#[derive(Clone, Copy, Debug)]
pub(super) enum FlatOperand {
    Tile(Slot),
    /// In this input, which is one element.
    Scalar(usize),
    Zero,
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
    /// Arithmetic row by row. `b` may be narrower than `a`, and is then repeated.
    Zip {
        function: Binary,
        a: RowOperand,
        b: RowOperand,
    },
    Flat(Expression, [FlatOperand; 4]),
}

impl Action {
    /// The tiles that it reads.
    pub(super) fn operands(&self) -> SmallVec<[Slot; 3]> {
        let of_rows = |operand: &RowOperand| {
            if let RowOperand::Tile(slot) = *operand {
                Some(slot)
            } else {
                None
            }
        };
        let of_flat = |operand: &FlatOperand| {
            if let FlatOperand::Tile(slot) = *operand {
                Some(slot)
            } else {
                None
            }
        };
        match self {
            Self::Apply(_, operands) => operands.clone(),
            Self::Dot { a, b, .. } | Self::Zip { a, b, .. } => {
                [a, b].into_iter().filter_map(of_rows).collect()
            }
            Self::Flat(_, operands) => operands.iter().filter_map(of_flat).collect(),
            _ => smallvec![],
        }
    }
}

/// Instruction selection: finds the action for each instruction of a program. An action may take in the work of its
/// operands, which are then left out unless something else needs them.
pub(super) struct Selector<'a> {
    program: &'a Program,
    /// For each instruction, how many others and sinks read it.
    uses: Vec<usize>,
}

fn is_arithmetic(function: Binary) -> bool {
    matches!(
        function,
        Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Divide
    )
}

impl<'a> Selector<'a> {
    pub(super) fn new(program: &'a Program, sinks: &[Sink]) -> Self {
        let mut uses = vec![0; program.instructions.len()];
        let operands = program
            .instructions
            .iter()
            .flat_map(|instruction| instruction.operands().iter().copied());
        for slot in operands.chain(sinks.iter().flat_map(|sink| sink.operands())) {
            uses[slot] += 1;
        }
        Self { program, uses }
    }

    /// The action that computes `slot`.
    pub(super) fn action(&self, slot: Slot) -> Action {
        let (operation, operands) = match *self.opcode(slot) {
            Opcode::Load(read, DType::Bool) => return Action::LoadFlags(read),
            Opcode::Load(read, _) => return Action::Load(read),
            Opcode::Constant(input) | Opcode::Scalar(input) => return Action::Constant(input),
            Opcode::IsArgmax(read) => return Action::IsArgmax(read),
            Opcode::Apply(ref operation, ref operands) => (operation, operands),
        };
        let fused = match *operation {
            Operation::Reduce(along) => self.dot(along, operands[0]),
            Operation::Binary(function) if is_arithmetic(function) => {
                let [a, b] = [operands[0], operands[1]];
                Some(
                    self.zip(function, a, b)
                        .unwrap_or_else(|| self.arithmetic(function, a, b)),
                )
            }
            Operation::Binary(Binary::Gate) => {
                let [value, gate] = [0, 1].map(|position| self.flat(operands[position]));
                Some(Action::Flat(
                    Expression::Choice(Binary::LessEqual),
                    [gate, FlatOperand::Zero, FlatOperand::Zero, value],
                ))
            }
            Operation::Select => Some(self.choice(operands[0], operands[1], operands[2])),
            Operation::View(ref row) => {
                let tile = row.clone().of_rows(MAX_TILE_ROWS, self.width(operands[0]));
                Some(Action::Apply(
                    Operation::View(tile.merged()),
                    operands.clone(),
                ))
            }
            _ => None,
        };
        fused.unwrap_or_else(|| Action::Apply(operation.clone(), operands.clone()))
    }

    fn opcode(&self, slot: Slot) -> &Opcode {
        &self.program.instructions[slot].opcode
    }

    fn width(&self, slot: Slot) -> usize {
        self.program.instructions[slot].width
    }

    fn binary(&self, slot: Slot) -> Option<(Binary, Slot, Slot)> {
        match self.opcode(slot) {
            Opcode::Apply(Operation::Binary(function), operands) => {
                Some((*function, operands[0], operands[1]))
            }
            _ => None,
        }
    }

    fn rows(&self, slot: Slot) -> RowOperand {
        match *self.opcode(slot) {
            Opcode::Load(read @ Read { map: Some(_), .. }, dtype)
                if dtype == self.program.float =>
            {
                RowOperand::Memory(read)
            }
            Opcode::Constant(input) => RowOperand::Constant(input),
            _ => RowOperand::Tile(slot),
        }
    }

    fn flat(&self, slot: Slot) -> FlatOperand {
        match *self.opcode(slot) {
            Opcode::Scalar(input) => FlatOperand::Scalar(input),
            _ => FlatOperand::Tile(slot),
        }
    }

    fn dot(&self, along: AxisReduction, operand: Slot) -> Option<Action> {
        let (function, a, b) = self.binary(operand)?;
        let is_dot =
            function == Binary::Multiply && along.reduction == Reduction::Sum && along.stride == 1;
        is_dot.then(|| Action::Dot {
            a: self.rows(a),
            b: self.rows(b),
            len: along.len,
        })
    }

    /// Arithmetic that reads a gathered, repeated or constant row where it is, and so saves making a tile of it.
    fn zip(&self, function: Binary, a: Slot, b: Slot) -> Option<Action> {
        let lanes = CACHE_LINE / self.program.float.size();
        let width = self.width(a);
        // On narrower rows, the loop over rows costs more than making the tile does.
        if width < lanes {
            return None;
        }
        let repeated = |slot: Slot| match *self.opcode(slot) {
            Opcode::Scalar(input) => Some(RowOperand::Constant(input)),
            // No line may span two of the repeated elements.
            Opcode::Apply(Operation::Repeat(times), ref operands)
                if times == width || times % lanes == 0 =>
            {
                Some(self.rows(operands[0]))
            }
            _ => None,
        };
        let is_tile = |slot: Slot| {
            matches!(self.opcode(slot), Opcode::Scalar(_))
                || repeated(slot).is_none() && matches!(self.rows(slot), RowOperand::Tile(_))
        };
        let commutes = matches!(function, Binary::Add | Binary::Multiply);
        let (a, b) = if commutes && repeated(a).is_some() && repeated(b).is_none() {
            (b, a)
        } else {
            (a, b)
        };
        let b_rows = repeated(b).unwrap_or(self.rows(b));
        (!is_tile(a) || !is_tile(b)).then(|| Action::Zip {
            function,
            a: self.rows(a),
            b: b_rows,
        })
    }

    /// Arithmetic on tiles, which takes in that of an operand that nothing else reads.
    fn arithmetic(&self, outer: Binary, a: Slot, b: Slot) -> Action {
        let nests = |function| is_arithmetic(function) && function != Binary::Divide;
        let inner = |slot: Slot| {
            let (inner, x, y) = self.binary(slot)?;
            let fits = self.uses[slot] == 1
                && nests(inner)
                && nests(outer)
                && self.zip(inner, x, y).is_none();
            fits.then_some((inner, x, y))
        };
        let (expression, [x, y, z]) = match (inner(a), inner(b)) {
            (Some((inner, x, y)), _) => (Expression::Nested { inner, outer }, [x, y, b]),
            (_, Some((inner, x, y))) if outer == Binary::Subtract => {
                (Expression::SubtractedFrom { inner }, [x, y, a])
            }
            (_, Some((inner, x, y))) => (Expression::Nested { inner, outer }, [x, y, a]),
            _ => (Expression::Single(outer), [a, b, b]),
        };
        Action::Flat(
            expression,
            [self.flat(x), self.flat(y), self.flat(z), FlatOperand::Zero],
        )
    }

    /// A choice, which takes in the comparison that it goes by.
    fn choice(&self, condition: Slot, if_true: Slot, if_false: Slot) -> Action {
        let yes = self.flat(if_true);
        let no = self.flat(if_false);
        let (comparison, operands) = match self
            .binary(condition)
            .map(|(function, a, b)| (function, self.flat(a), self.flat(b)))
        {
            Some((function @ (Binary::Less | Binary::LessEqual | Binary::Equal), a, b)) => {
                (function, [a, b, yes, no])
            }
            Some((Binary::Greater, a, b)) => (Binary::Less, [b, a, yes, no]),
            Some((Binary::GreaterEqual, a, b)) => (Binary::LessEqual, [b, a, yes, no]),
            _ => (
                Binary::Equal,
                [self.flat(condition), FlatOperand::Zero, no, yes],
            ),
        };
        Action::Flat(Expression::Choice(comparison), operands)
    }
}
