//! Columns, tables and the graphs that they describe. Nothing here opens a file.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod blocks;
mod column;
mod database;
mod dates;
mod digest;
mod draft;
mod edge_columns;
mod edges;
mod ends;
mod graphs;
mod ids;
mod join;
mod labels;
mod limits;
mod lists;
mod merge;
mod names;
mod numbers;
mod options;
mod origin;
mod owners;
mod profile;
mod question;
mod rows;
mod sides;
mod table;
#[cfg(test)]
mod testing;
mod texts;
mod times;
mod words;

pub use column::{ColumnKind, DataColumn, Role};
pub use database::{
    Ambiguity, Database, DatabaseSchema, DatabaseTable, DateColumn, DateFormat, ForeignKey,
    Reference, RowTime, TableSchema, format_time, parse_time,
};
pub use options::UnlistedNodes;
pub use question::{ExampleLabels, ExampleTables, Examples, Question};
pub use table::Table;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::blocks::{Dense, Sparse};
    pub use crate::column::{CellSource, ColumnExt, Conventions, Elsewhere, Values};
    pub use crate::database::{DatabaseExt, NEVER, check_num_tables};
    pub use crate::digest::Digest;
    pub use crate::draft::{Draft, look_up};
    pub use crate::edges::{EdgeEnds, EdgeList};
    pub use crate::ends::EdgeTable;
    pub use crate::graphs::{Graphs, ids};
    pub use crate::limits::{check_implied, next_number};
    pub use crate::names::{Name, Pairing};
    pub use crate::numbers::{Notation, is_number, parse_whole};
    pub use crate::options::{GraphOptions, Merging};
    pub use crate::origin::Origin;
    pub use crate::owners::Owners;
    pub use crate::profile::is_quantity;
    pub use crate::question::Events;
    pub use crate::rows::{NO_ROW, new_rows, stable_order};
    pub use crate::sides::type_column;
    pub use crate::table::{TableExt, same_name};
    pub use crate::texts::{Interner, Texts};
    pub use crate::times::{holds_dates, seconds, seems_to_hold_times};
    pub use crate::words::{Case, excerpt, fold, is_blank, listed, parse_boolean};
}
