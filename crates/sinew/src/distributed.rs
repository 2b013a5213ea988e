//! Training on many machines.
//!
//! The processes of a job are its [`Ranks`]. [`Optimizer::minimize_across`](crate::nn::Optimizer::minimize_across) makes
//! a training loop of your own data-parallel. Sinew's own training and prediction share their work among the ranks that
//! the data was read `across`, and each rank holds only its shares of a `partition`.
//!
//! A job of several processes needs the cargo feature `mpi`.

pub use sinew_collective::{Collective, Ranks};
#[cfg(feature = "formats")]
pub use sinew_formats::{Partition, partition};
