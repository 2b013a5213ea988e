//! Sinew's native container, and readers of graph and tensor formats.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod atomic;
mod native;

pub use atomic::{check_writable, write_atomically};
pub use native::{load, load_from, save, save_to, stored_type};
