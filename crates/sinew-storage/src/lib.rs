//! The ground that Sinew stands on: element types, shapes, pooled memory, errors and random numbers.
//!
//! Use these through the `sinew` crate.

mod allocator;
mod array;
mod buffer;
mod dtype;
mod error;
mod parallel;
mod pool;
mod prefetch;
mod remedy;
mod rng;
mod shape;

pub use allocator::ReportingAllocator;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use pool::{release_pool, set_pool_limit};
pub use remedy::Remedy;
pub use rng::Rng;
pub use shape::{Dim, Shape};

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::array::{Array, Dims, WeakArray, element_count};
    pub use crate::buffer::{Buffer, Pooled, try_filled, try_with_capacity};
    pub use crate::error::out_of_range;
    pub use crate::parallel::{for_each, for_each_with, map_pieces};
    pub use crate::prefetch::prefetch;
    pub use crate::rng::Stream;
    pub use crate::shape::fresh_dim;
    pub use crate::{bail, ensure, error};
}
