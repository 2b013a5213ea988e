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
