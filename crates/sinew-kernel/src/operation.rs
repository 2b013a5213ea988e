//! What a program can do to a row.

use crate::{AxisReduction, Binary, Unary, View};

/// The right side of a matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    /// The length of the axis that is summed over.
    pub depth: usize,
    /// The number of columns in the result.
    pub columns: usize,
    /// Whether it is held as `[columns, depth]`.
    pub transposed: bool,
}

/// An operation that makes each row of its result from that row of its operands. `bool`s are 0 and 1.
///
/// In a program, a matrix `M` and a draw of dropout `D` are the numbers of arguments. In a lazy expression they
/// are the values themselves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operation<M = usize, D = usize> {
    /// The same numbers.
    Copy,
    /// A function of each element.
    Unary(Unary),
    /// A function of the elements of two operands of one width.
    Binary(Binary),
    /// The second operand where the first is not 0, else the third.
    Select,
    /// Dropout, by the rows' ids.
    Dropout(D),
    /// Each element this many times.
    Repeat(usize),
    /// A rearrangement of the row.
    View(View),
    /// The operands side by side, taking turns `groups` times in a row.
    Concat { groups: usize },
    /// A reduction within the row.
    Reduce(AxisReduction),
    /// 1 at the first element that attains each extreme of such a reduction.
    FirstExtreme(AxisReduction),
    /// Each run of `depth` elements times a matrix. With several `heads`, the runs take turns among that many matrices.
    Product {
        matrix: M,
        shape: MatrixShape,
        heads: usize,
    },
    /// The products of the matrices in a row of the first operand, which have `rows` rows, and those of the second.
    RowProduct { rows: usize, shape: MatrixShape },
}

impl<M, D> Operation<M, D> {
    /// A name for people to read.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Copy => "Convert",
            Self::Unary(function) => function.label(),
            Self::Binary(function) => function.label(),
            Self::Select => "Select",
            Self::Dropout(_) => "Dropout",
            Self::Repeat(_) => "Broadcast",
            Self::View(_) => "Rearrange",
            Self::Concat { .. } => "Concat",
            Self::Reduce(_) => "Reduce",
            Self::FirstExtreme(_) => "FirstExtreme",
            Self::Product { .. } | Self::RowProduct { .. } => "MatMul",
        }
    }

    /// This operation for a program. The closures make its matrix or its draw an argument, and give the number.
    pub fn numbered(
        &self,
        input: impl FnOnce(&M) -> usize,
        draw: impl FnOnce(&D) -> usize,
    ) -> Operation {
        match *self {
            Self::Copy => Operation::Copy,
            Self::Unary(function) => Operation::Unary(function),
            Self::Binary(function) => Operation::Binary(function),
            Self::Select => Operation::Select,
            Self::Dropout(ref own) => Operation::Dropout(draw(own)),
            Self::Repeat(times) => Operation::Repeat(times),
            Self::View(ref view) => Operation::View(view.clone()),
            Self::Concat { groups } => Operation::Concat { groups },
            Self::Reduce(along) => Operation::Reduce(along),
            Self::FirstExtreme(along) => Operation::FirstExtreme(along),
            Self::Product {
                ref matrix,
                shape,
                heads,
            } => Operation::Product {
                matrix: input(matrix),
                shape,
                heads,
            },
            Self::RowProduct { rows, shape } => Operation::RowProduct { rows, shape },
        }
    }
}
