//! Sinew's native container, atomic writes and safetensors.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod atomic;
mod native;
mod safetensors;

pub use self::safetensors::{read_safetensors, write_safetensors};
pub use atomic::{check_writable, remove_unfinished_files, write_atomically};
pub use native::{load, load_from, save, save_to, stored_type, verify_stored};

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::native::read_bytes;
    pub use crate::safetensors::named_arrays;
}
