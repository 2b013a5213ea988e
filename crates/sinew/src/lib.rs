//! Graph neural networks in Rust.

#![forbid(unsafe_code)]

pub mod function;
pub mod graph;
pub mod index;
pub mod interop;
pub mod io;
pub mod nn;
#[cfg(feature = "onnx")]
pub mod onnx;
#[cfg(feature = "tasks")]
pub mod tasks;

pub use sinew_storage::{DType, Dim, Element, Error, ErrorKind, Result, Rng, Shape, bf16, f16};
pub use sinew_tensor::{
    Axes, Combine, GradientCheck, GradientId, Gradients, Operand, SelfLoops, SparseMatrix, Tensor, Topology,
    Values, grad,
};

/// Freed tensors are kept for reuse, because fresh memory is slow to touch. These calls limit that.
pub mod memory {
    pub use sinew_storage::{release_pool, set_pool_limit};
}

/// The names that nearly every program uses.
pub mod prelude {
    pub use crate::graph::{Apply, Graph, Message, Reduce};
    pub use crate::nn::{Context, Module, module};
    pub use crate::{DType, Result, Rng, Tensor, Topology};
}
