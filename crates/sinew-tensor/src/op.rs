//! The private set of operations. Each file holds one family: its shape rule, its kernel call, its lazy
//! form, its gradient, and the methods that apply it.

pub(crate) mod aggregate;
mod binary;
pub(crate) mod broadcast;
pub(crate) mod convert;
mod cumsum;
pub(crate) mod detach;
mod dropout;
pub(crate) mod gather;
pub(crate) mod matmul;
pub(crate) mod reduce;
pub(crate) mod require;
pub(crate) mod reshape;
pub(crate) mod scatter;
pub(crate) mod select;
pub(crate) mod sizes;
pub(crate) mod slice;
mod sort;
pub(crate) mod split;
pub(crate) mod structure;
mod unary;
mod user_gradient;
pub(crate) mod windows;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_kernel::{Binary, Dropout, Unary};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{DType, Dim, Result, Shape};

use crate::apply::{Outputs, Type};
use crate::autograd::{Backward, Gradient, Reads};
use crate::tensor::Tensor;

/// What an operation does to the elements of its first input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    /// It gives them in the same order, under another shape.
    Reshapes,
    /// It repeats them, which costs less than reading the result back would.
    Repeats,
    /// It gives some of them, or gives them in another order.
    Picks,
    /// Anything else.
    Computes,
}

/// Everything that Sinew knows about one operation.
pub trait Rule: Any + Debug + Send + Sync {
    /// The name that errors and functions show.
    fn name(&self) -> &'static str;

    /// Whether a topology, or else a tensor, may be the input at `position`.
    fn accepts(&self, _position: usize, is_topology: bool) -> bool {
        !is_topology
    }

    /// Whether each row of the outputs comes from that row of the inputs alone, so that the operation can fuse.
    fn is_row_wise(&self) -> bool {
        false
    }

    /// Whether the outputs have a row for each edge of a topology, whatever rows the other inputs have.
    fn makes_edge_rows(&self) -> bool {
        false
    }

    /// Whether the outputs depend on the elements of `input`, and not only on its shape.
    fn reads_elements(&self, _input: usize) -> bool {
        true
    }

    /// How the elements of the output relate to those of the first input.
    fn movement(&self) -> Movement {
        Movement::Computes
    }

    /// Whether the output is the first input whenever the two have the same type and shape.
    fn is_identity_if_type_stays(&self) -> bool {
        matches!(self.movement(), Movement::Reshapes | Movement::Repeats)
    }

    /// Checks attributes and inputs, whose dimensions may be symbols, and gives at least one output's type.
    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>>;

    /// The outputs as expressions, if this operation is row-wise on these inputs and fusing pays.
    fn lazy_outputs(&self, _inputs: &[&Tensor], _types: &[Type]) -> Result<Option<Outputs>> {
        Ok(None)
    }

    /// Computes the outputs from inputs that passed [`Rule::infer`], without tracking gradients.
    fn run(&self, inputs: &[&Tensor], types: &[Type]) -> Result<Outputs>;

    /// The values that the gradient of `input` reads. The tape keeps no others.
    fn saves(&self, _input: usize) -> Reads {
        Reads::NOTHING
    }

    /// The gradient of `input`, written in tensor operations so that it fuses and can be differentiated.
    /// Inputs are asked for from last to first.
    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient>;
}

/// An operation that another crate defines, and stores by its own means.
#[derive(Clone, Debug)]
pub struct Custom(pub Arc<dyn Rule>);

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

macro_rules! ops {
    ($($name:ident($type:ty),)+) => {
        /// An operation with its attributes. Store it in a self-describing form, so that it goes by name.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum Op {
            $($name($type),)+
            #[serde(skip)]
            Custom(Custom),
        }

        impl Op {
            /// The operation's rules.
            pub fn rule(&self) -> &dyn Rule {
                match self {
                    $(Self::$name(op) => op,)+
                    Self::Custom(op) => &*op.0,
                }
            }
        }

        $(impl From<$type> for Op {
            fn from(op: $type) -> Self {
                Self::$name(op)
            }
        })+
    };
}

ops! {
    Aggregate(aggregate::Aggregate),
    ArgExtreme(reduce::ArgExtreme),
    ArgSort(sort::ArgSort),
    AsDestinations(structure::AsDestinations),
    AtEnd(aggregate::AtEnd),
    Binary(Binary),
    Broadcast(broadcast::Broadcast),
    Concat(split::Concat),
    Convert(convert::Convert),
    CumSum(cumsum::CumSum),
    Degrees(structure::Degrees),
    DestinationRows(structure::DestinationRows),
    Detach(detach::Detach),
    Dropout(Dropout),
    EdgeEnds(structure::EdgeEnds),
    EdgeSoftmax(aggregate::EdgeSoftmax),
    FirstExtreme(reduce::FirstExtreme),
    FlatIndex(gather::FlatIndex),
    FromEdges(structure::FromEdges),
    Gather(gather::Gather),
    IsWinner(aggregate::IsWinner),
    LoopOrigins(structure::LoopOrigins),
    MatMul(matmul::MatMul),
    NonNegative(require::NonNegative),
    NonZero(sizes::NonZero),
    Outer(matmul::Outer),
    Range(sizes::Range),
    Reduce(reduce::Reduce),
    Reshape(reshape::Reshape),
    ReshapeTo(reshape::ReshapeTo),
    Reverse(structure::Reverse),
    Scatter(scatter::Scatter),
    Select(select::Select),
    SelfLoops(structure::SelfLoops),
    ShapeOf(sizes::ShapeOf),
    Slice(slice::Slice),
    Split(split::Split),
    SumTo(broadcast::SumTo),
    Survivors(scatter::Survivors),
    Transpose(reshape::Transpose),
    TreeWindows(windows::TreeWindows),
    Unary(Unary),
}

impl Op {
    /// The name that errors and functions show.
    pub fn name(&self) -> &'static str {
        self.rule().name()
    }
}

/// The inputs as an array, if there are as many as the operation takes.
fn operands<'a, const COUNT: usize>(inputs: &[&'a Tensor]) -> Result<[&'a Tensor; COUNT]> {
    inputs
        .try_into()
        .map_err(|_| error!(Input, "it takes {COUNT} inputs, not {}", inputs.len()))
}

fn same_dtype(a: &Tensor, b: &Tensor) -> Result<DType> {
    let left = a.dtype();
    let right = b.dtype();
    ensure!(
        left == right,
        DType,
        "the types {left} and {right} differ; convert one of them"
    );
    Ok(left)
}

/// Whether two dimensions can be equal. Symbols are checked when they have values.
pub(crate) fn may_equal(a: Dim, b: Dim) -> bool {
    a == b || a.size().is_none() || b.size().is_none()
}

pub(crate) fn all_may_equal(a: &[Dim], b: &[Dim]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| may_equal(a, b))
}

/// `shape` with the dimensions in `axes` replaced by `with`.
pub(crate) fn splice(shape: &Shape, axes: std::ops::Range<usize>, with: &[Dim]) -> Shape {
    let dims = shape.dims();
    dims[..axes.start]
        .iter()
        .chain(with)
        .chain(&dims[axes.end..])
        .copied()
        .collect()
}

/// The gradient rule of an operation whose outputs are whole numbers, or do not vary with its inputs.
macro_rules! no_gradient {
    () => {
        fn gradient(
            &self,
            _: usize,
            _: &mut $crate::autograd::Backward,
        ) -> Result<$crate::autograd::Gradient> {
            Ok($crate::autograd::Gradient::Zero)
        }
    };
}
use no_gradient;
