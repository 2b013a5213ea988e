//! Functions: tensor operations that are recorded once, then inspected, compiled, stored and called.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod argument;
mod branch;
mod dot;
mod function;
mod gradient;
mod leaf;
mod node;
mod passes;
mod plan;
mod runtime;
mod slice;
mod step;
mod stored;
#[cfg(test)]
mod testing;
mod trace;

pub use argument::Argument;
pub use branch::branch;
pub use function::Function;
pub use leaf::{bipartite_parameter, constant, parameter, topology_parameter, typed_parameter};
pub use node::{Input, Node, Output};
pub use runtime::{Compiled, Runtime};

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use sinew_storage::{Dim, Shape};

    pub use crate::slice::slice_by;
    pub use crate::trace::labelled_function;
}
