//! Conversion to and from other crates.
//!
//! Each module is behind a feature that names the crate's version: `ndarray-0-17`, `petgraph-0-8` and `sprs-0-11`.

mod elements;
#[cfg(feature = "ndarray-0-17")]
pub mod ndarray_0_17;
#[cfg(feature = "petgraph-0-8")]
pub mod petgraph_0_8;
#[cfg(feature = "sprs-0-11")]
pub mod sprs_0_11;

// These two serve the Python package, and may change in any release.
#[doc(hidden)]
pub use sinew_tensor::Tape;

#[doc(hidden)]
pub use self::elements::Elements;
