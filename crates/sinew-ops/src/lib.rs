//! Sinew's CPU kernels. They know nothing of tensors or gradients, and trust the shapes that they are given.
//!
//! All of this crate is for Sinew's other crates, and may change in any release.

pub mod aggregate;
mod arithmetic;
pub mod convert;
pub mod elementwise;
mod fold;
pub mod gather;
pub mod layout;
pub mod matmul;
mod memory;
pub mod random;
pub mod reduce;
pub mod rows;
pub mod segments;
pub mod sequence;
mod simd;
mod softmax;
pub mod strided;
#[cfg(test)]
mod tests;
pub mod tile;
