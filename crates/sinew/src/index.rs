//! Graph structure.

pub use sinew_index::{GraphIndex, Ids, IdsIter, IntoIds};
