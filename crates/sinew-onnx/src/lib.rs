//! ONNX import: a model's file becomes a function with symbolic sizes.
//!
//! Each ONNX op is written with ordinary tensor operations. Nothing here follows sizes or looks for message
//! passing: the compiler does that for every function.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod call;
mod decode;
mod model;
mod ops;
mod order;
mod patterns;
mod port;
mod proto;
mod scope;
#[cfg(test)]
mod tests;
mod weights;

pub use model::{OnnxModel, load};
pub use ops::supported_ops;
pub use port::Port;

/// The highest rank of any tensor. Real models stay far below it, and it bounds the cost of
/// importing each node.
const MAX_RANK: usize = 64;
