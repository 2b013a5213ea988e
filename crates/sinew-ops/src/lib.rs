//! Sinew's CPU back end. It knows nothing of tensors or gradients, and trusts the shapes that it is given.
//!
//! All of this crate is for Sinew's other crates, and may change in any release.

mod aggregate;
mod arithmetic;
mod backend;
mod convert;
mod elementwise;
mod fold;
mod gather;
mod layout;
mod lowering;
mod matmul;
mod memory;
mod random;
mod reduce;
mod rows;
mod scan;
mod sequence;
mod simd;
mod softmax;
mod sort;
mod strided;
#[cfg(test)]
mod tests;
mod tile;

pub use backend::{CPU, Cpu};
