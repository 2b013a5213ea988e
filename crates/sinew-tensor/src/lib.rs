//! Tensors, topologies, fused message expressions and gradients.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod activation;
mod apply;
mod autograd;
mod axes;
mod backend;
mod commute;
mod compose;
mod create;
mod deferred_checks;
mod devices;
mod display;
mod forest;
mod lazy;
mod op;
mod operand;
mod record;
mod selection;
mod size_list;
mod sparse;
mod sparse_rows;
mod statistics;
mod tensor;
mod topology;
mod trace;

pub use autograd::{GradientCheck, GradientId, Gradients, Tape, grad, grad_or_zeros};
pub use axes::Axes;
pub use create::Values;
pub use op::scatter::Combine;
pub use op::structure::SelfLoops;
pub use operand::Operand;
pub use selection::Unique;
pub use sinew_kernel::Device;
pub use size_list::Sizes;
pub use sparse::SparseMatrix;
pub use tensor::Tensor;
pub use topology::Topology;
pub use trace::explain;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::apply::{Outputs, Type, apply, apply_one, type_of};
    pub use crate::autograd::{
        Backward, Gradient, Reads, into_gradients, leaf, new_leaf_id, stored_gradient,
    };
    pub use crate::commute::{Product, mix_and_multiply};
    pub use crate::deferred_checks::check_elements;
    pub use crate::devices::{for_any_device, kept_on};
    pub use crate::forest::{Forest, Place};
    pub use crate::op::matmul::prepack;
    pub use crate::op::require::require_non_negative;
    pub use crate::op::structure::whole_degrees;
    pub use crate::op::windows::{PARTS, Windows, check_depth};
    pub use crate::op::{Custom, Movement, Op, Rule};
    pub use crate::record::{Recorded, Source, constant, parameter, recorded};
    pub use crate::sparse_rows::{from_sparse_rows, sparse_rows};
    pub use crate::tensor::{from_array, identity, is_pending, store_together, to_array, unshare};
    pub use crate::topology::{
        check_destination_rows, check_edge_rows, check_source_rows, handle, topology_of,
    };

    /// The attributes of each [`Op`].
    pub mod ops {
        pub use sinew_kernel::{Binary, Dropout, Reduction, Unary};

        pub use crate::op::aggregate::{Aggregate, AtEnd, EdgeSoftmax, IsWinner};
        pub use crate::op::broadcast::{Broadcast, SumTo, Target};
        pub use crate::op::convert::Convert;
        pub use crate::op::detach::Detach;
        pub use crate::op::gather::{FlatIndex, Gather};
        pub use crate::op::matmul::{MatMul, Outer};
        pub use crate::op::reduce::{ArgExtreme, FirstExtreme, Reduce};
        pub use crate::op::require::NonNegative;
        pub use crate::op::reshape::{Reshape, ReshapeTo, Transpose};
        pub use crate::op::scatter::{Scatter, Survivors};
        pub use crate::op::select::Select;
        pub use crate::op::sizes::{NonZero, Range, ShapeOf};
        pub use crate::op::slice::Slice;
        pub use crate::op::split::{Concat, Parts, Split};
        pub use crate::op::structure::{Degrees, EdgeEnds, FromEdges, LoopOrigins, Reverse};
        pub use crate::op::windows::TreeWindows;
    }
}
