//! Columns and frames: named tensors with one row for each node or edge.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod backup;
mod change;
mod closure;
mod column;
mod fields;
mod frame;
mod initializer;
mod join;
mod rows;
#[cfg(test)]
mod tests;
mod wire;

pub use closure::{Bindable, Registry};
pub use column::{Column, Scheme};
pub use fields::Fields;
pub use frame::Frame;
pub use initializer::Initializer;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::backup::Backup;
    pub use crate::change::{Change, append, overwrite, replace};
    pub use crate::closure::{Closure, Sealed};
    pub use crate::column::{check_rows, check_scheme, unshare};
    pub use crate::fields::{
        FieldList, Name, check_distinct, counted_list, field_list, find, in_field, no_field,
    };
    pub use crate::frame::{initialize, read, read_all};
    pub use crate::join::join;
    pub use crate::rows::RowSelection;
}
