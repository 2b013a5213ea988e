//! Random parts of a graph, for training on one that is too large for a single batch.
//!
//! Parallel work draws from streams addressed by node or by walk, so no result depends on the threads.

pub(crate) mod block;
mod exclusion;
mod expansion;
mod frontier;
pub(crate) mod loader;
pub(crate) mod negatives;
pub(crate) mod neighbours;
mod picker;
pub(crate) mod prefetch;
mod timeline;
pub(crate) mod typed;
mod walks;
