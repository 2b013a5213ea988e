//! Graph neural networks in Rust.
//!
//! A message is plain [`Tensor`] code on the rows that a [`Topology`] gives for its edges. It runs in one pass
//! over the edges, forward and backward, and gives the same bits at any number of threads.
//!
//! ```
//! use sinew::prelude::*;
//!
//! let g = Topology::from_edges(3, [0, 1, 2], [1, 2, 0])?;
//! let h = Tensor::randn([3, 8], &mut Rng::new(0))?.tracked()?;
//! let gate = (g.src(&h)? + g.dst(&h)?)?.sigmoid()?;
//! let out = g.sum(&(gate * g.src(&h)?)?)?;
//! let grads = out.sum(..)?.backward()?;
//! assert_eq!(grads.get(&h).unwrap().shape(), [3, 8]);
//! # Ok::<(), sinew::Error>(())
//! ```
//!
//! Layers and optimisers are in [`nn`], graphs with named fields in [`graph`], sampling in [`index`], compiled
//! functions in [`function`], and files in [`io`].
//!
//! | Feature | Adds | Default |
//! | --- | --- | --- |
//! | `formats` | readers and writers of other programs' graph and array files, in [`io`] | yes |
//! | `onnx` | the module `onnx`, which imports models | yes |
//! | `tasks` | the module `tasks`, from tables to a trained model | yes |
//! | `download` | named data sets, fetched once | no |
//! | `gpu` | the module `gpu`, which opens a graphics card as a [`Device`] | no |
//! | `ndarray-0-17`, `petgraph-0-8`, `sprs-0-11` | conversions, in [`interop`] | no |

#![forbid(unsafe_code)]

#[cfg(feature = "formats")]
pub mod database;
pub mod distributed;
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

pub use sinew_storage::{
    DType, Dim, Element, Error, ErrorKind, Remedy, Result, Rng, Shape, bf16, f16,
};
pub use sinew_tensor::{
    Axes, Combine, Device, GradientCheck, GradientId, Gradients, Operand, SelfLoops, Sizes,
    SparseMatrix, Tensor, Topology, Unique, Values, explain, grad, grad_or_zeros,
};

/// Opening a graphics card. Tensors and models then move to it with `to_device`.
#[cfg(feature = "gpu")]
pub mod gpu {
    pub use sinew_gpu::{GpuOptions, card, software};
}

/// Freed tensors are kept for reuse, because fresh memory is slow to touch. Here a program limits that, and learns
/// that memory has run out.
pub mod memory {
    pub use sinew_storage::{ReportingAllocator, release_pool, set_pool_limit};
}

/// For front ends: the options of reading and training, listed with their help, and set by name.
pub mod options {
    pub use sinew_options::{Declaration, Domain, OptionValue, Options};
}

/// The names that nearly every program uses. No release will add to them, so importing them all is safe.
pub mod prelude {
    pub use crate::graph::{Apply, Graph, Message, Reduce};
    pub use crate::nn::{Context, Module, module};
    pub use crate::{DType, Result, Rng, Tensor, Topology};
}
