//! Sinew's GPU back end. Use it through the `sinew` crate.
//!
//! - `wgsl` writes shaders. There are three kernels, a map, a fold and a matrix product, and each is given the code
//!   of its elements.
//! - `lower` says which kernels carry out a program or a primitive.
//! - `driver` runs them, and is the only part that knows wgpu.

#![forbid(unsafe_code)]

mod backend;
mod driver;
mod lower;
mod options;
#[cfg(test)]
#[path = "../tests/gpu/driver.rs"]
mod testing;
mod wgsl;

pub use options::{GpuOptions, card, software};
