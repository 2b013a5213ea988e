//! Columns, tables and the graphs that they describe. Nothing here opens a file.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the internal items are yet to be described")]

mod blocks;
mod column;
mod draft;
mod graphs;
mod limits;
mod listed;
mod merge;
mod numbers;
mod options;
mod origin;
mod table;
#[cfg(test)]
mod testing;
mod texts;

pub use column::{ColumnKind, DataColumn, Role};
pub use table::Table;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::blocks::{Dense, Sparse};
    pub use crate::column::{ColumnExt, Values};
    pub use crate::draft::{Draft, look_up};
    pub use crate::graphs::{Graphs, ids};
    pub use crate::limits::{check_implied, next_number};
    pub use crate::listed::{EdgeColumns, EdgeEnds};
    pub use crate::numbers::{Notation, is_blank, is_number};
    pub use crate::options::GraphOptions;
    pub use crate::origin::Origin;
    pub use crate::table::TableExt;
    pub use crate::texts::{Interner, Texts};
}
