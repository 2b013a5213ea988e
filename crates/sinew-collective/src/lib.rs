//! Exchanges between the ranks of a job, in one process or over MPI.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod in_process;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;

pub use ranks::{Collective, Ranks};

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::ranks::{check_same, exchange_bytes, on_channel};
}
