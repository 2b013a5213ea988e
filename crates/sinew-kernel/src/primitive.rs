//! The operations on whole arrays, for what a program cannot express or is too small to repay one.

use crate::{AxisReduction, Binary, Dropout, Reduction, Unary, View};

/// A value of any type, exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer or a `bool`.
    Integer(i128),
    /// A float.
    Float(f64),
}

/// One operation on arrays of any element type. Indices are integers, and negative ones count from the end.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Primitive {
    /// Zeros, from no input.
    Zeros,
    /// A single number, from no input. A float type rounds it, and any other must hold it exactly.
    Scalar(Number),
    /// `f32` numbers from 0 up to 1, from no input.
    Uniform { key: u64 },
    /// `f32` numbers from the standard normal distribution, from no input.
    Normal { key: u64 },
    /// Evenly spaced numbers from three scalars: start, limit and step. Their count depends on the data.
    Range,

    /// The input in the result's type, by the rules of Rust's `as`. Anything but 0 is true.
    Convert,
    /// A function of each element.
    Unary(Unary),
    /// A function of two inputs, which broadcast.
    Binary(Binary),
    /// The second input where the first is true, else the third. They broadcast.
    Select,
    /// Dropout, by the elements' positions.
    Dropout(Dropout),

    /// A copy with strides.
    Copy(View),
    /// The inputs joined along an axis.
    Concat { axis: usize },
    /// The slices of the first input at the indices in the second.
    Gather { axis: usize },
    /// Writes the third input into the first at the indices in the second, in their order. It replaces, or else
    /// combines by `reduction`. The first input is written in place unless it is shared, and is unchanged on failure.
    Scatter {
        axis: usize,
        reduction: Option<Reduction>,
    },
    /// Indices as `i64` or `u32` positions below `bound`, or an error that names one that is out of range.
    Positions { bound: usize },
    /// For each index along `axis` of an array of `dims`, its position in that array once it is flattened.
    FlatIndex { axis: usize, dims: Vec<usize> },
    /// The coordinates of the elements that are not 0. Their count depends on the data.
    NonZero,

    /// The products of the matrices in the last two axes of two inputs, whose other axes broadcast.
    MatMul {
        transpose_left: bool,
        transpose_right: bool,
    },
    /// A reduction.
    Reduce(AxisReduction),
    /// True at the first element that attains each extreme.
    FirstExtreme(AxisReduction),
    /// The position of that element among its slices.
    ArgExtreme(AxisReduction),
    /// The running sums along an axis. Floats are added in `f64`.
    CumSum { axis: usize },
    /// The `i64` positions that sort an axis stably, with NaN above every number. A result that is shorter on that
    /// axis holds the first of them.
    ArgSort { axis: usize, descending: bool },
}

impl Primitive {
    /// A name for people to read.
    pub fn label(&self) -> String {
        match self {
            Self::Unary(function) => function.label().to_owned(),
            Self::Binary(function) => function.label().to_owned(),
            _ => format!("{self:?}")
                .chars()
                .take_while(char::is_ascii_alphanumeric)
                .collect(),
        }
    }
}
