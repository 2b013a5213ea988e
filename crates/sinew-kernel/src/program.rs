//! A fused computation, apart from its data.

use std::fmt;

use sinew_storage::DType;
use smallvec::SmallVec;

use crate::{Operation, Reduction};

/// The value of one instruction, by its position in the program.
pub type Slot = usize;

/// Instructions that are run on every row, and the sinks that their values go to.
///
/// It holds no data and no count of rows, only the numbers of [`Arguments`](crate::Arguments). So the same code
/// gives an equal program at every step of a training, and a back end can cache what it compiles from one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The type that everything is computed in: `f32` or `f64`.
    pub float: DType,
    /// The map from a row's position to its id, unless the two are equal. Dropout and argmax go by ids.
    pub ids: Option<usize>,
    /// Each comes after its operands.
    pub instructions: Vec<Instruction>,
    /// Each gives one array. A value for each row or node has those as its first axis, and a sum may have any shape.
    pub sinks: SmallVec<[Sink; 2]>,
}

/// One value for each row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// How it is made.
    pub opcode: Opcode,
    /// Its number of elements, which is at least 1.
    pub width: usize,
}

/// Where the row for each position is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    /// The input that holds it.
    pub input: usize,
    /// The map from positions to its rows, unless the two are equal.
    pub map: Option<usize>,
}

/// How a value is made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    /// A row of an input, which holds the program's float type or `bool`s.
    Load(Read, DType),
    /// This input, which is one row of the program's float type, everywhere.
    Constant(usize),
    /// This input, which is one element of the program's float type, everywhere.
    Scalar(usize),
    /// 1 where a `u32` row, as [`Sink::Argmax`] makes them, holds the id of the row being computed.
    IsArgmax(Read),
    /// An operation on earlier values.
    Apply(Operation, SmallVec<[Slot; 3]>),
}

/// What becomes of a value. The order of every sum is fixed by the sinks and the rows, and not by the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Sink {
    /// All rows, as the program's float type or as `bool`s.
    Store(Slot, DType),
    /// The sum of all rows.
    Total(Slot),
    /// `aᵀ · b` for each of `heads`. The rows of `a` are cut into runs of `left` elements, and those of `b` into
    /// as many runs of `right`. The runs take turns among the heads.
    Outer {
        a: Slot,
        b: Slot,
        left: usize,
        right: usize,
        heads: usize,
    },
    /// The sum of the rows that a map sends to each of `keys` keys.
    SumByKey {
        value: Slot,
        map: usize,
        keys: usize,
    },
    /// The reduction of each node's rows, or 0 for a node without any.
    Segments(Slot, Reduction),
    /// For each node, the `u32` id of the first of its rows that attains each maximum, or each minimum.
    Argmax(Slot, Reduction),
    /// All rows, after a softmax over those of each node.
    Softmax(Slot),
}

impl Instruction {
    /// The values that it reads.
    pub fn operands(&self) -> &[Slot] {
        match &self.opcode {
            Opcode::Apply(_, operands) => operands,
            _ => &[],
        }
    }
}

impl Sink {
    /// The values that it reads.
    pub fn operands(self) -> impl Iterator<Item = Slot> {
        let (first, second) = match self {
            Self::Outer { a, b, .. } => (a, Some(b)),
            Self::Store(value, _)
            | Self::Total(value)
            | Self::SumByKey { value, .. }
            | Self::Segments(value, _)
            | Self::Argmax(value, _)
            | Self::Softmax(value) => (value, None),
        };
        std::iter::once(first).chain(second)
    }
}

/// One line for each instruction and sink.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (slot, Instruction { opcode, width }) in self.instructions.iter().enumerate() {
            write!(f, "  %{slot} = ")?;
            match opcode {
                Opcode::Load(Read { input, map: None }, _) => write!(f, "a row of input {input}")?,
                Opcode::Load(Read { input, .. }, _) => {
                    write!(f, "a gathered row of input {input}")?
                }
                Opcode::Constant(_) | Opcode::Scalar(_) => f.write_str("a constant")?,
                Opcode::IsArgmax(_) => f.write_str("whether the edge is its node's argmax")?,
                Opcode::Apply(operation, operands) => {
                    let operands: Vec<_> = operands.iter().map(|slot| format!("%{slot}")).collect();
                    write!(f, "{}({})", operation.label(), operands.join(", "))?;
                }
            }
            writeln!(f, "; width {width}")?;
        }
        self.sinks.iter().try_for_each(|sink| match sink {
            Sink::Store(value, _) => writeln!(f, "  store %{value}"),
            Sink::Total(value) => writeln!(f, "  sum %{value} over all rows"),
            Sink::Outer { a, b, .. } => writeln!(f, "  sum the outer products of %{a} and %{b}"),
            Sink::SumByKey { value, .. } => writeln!(f, "  sum %{value} by key"),
            Sink::Segments(value, reduction) => {
                writeln!(f, "  reduce %{value} by node: {reduction:?}")
            }
            Sink::Argmax(value, reduction) => {
                writeln!(f, "  find each node's {reduction:?} of %{value}")
            }
            Sink::Softmax(value) => writeln!(f, "  store the softmax of %{value} by node"),
        })
    }
}
