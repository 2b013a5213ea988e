//! Graphs with named fields, message passing on them, and batches.
//!
//! Start at [`Graph`]. Its calls take a [`Message`] and a [`Reduce`], and its fields live in two [`Frame`]s.

#[cfg(feature = "formats")]
mod categories;
#[cfg(feature = "formats")]
mod set;

#[cfg(feature = "formats")]
pub use categories::Categories;
#[cfg(feature = "formats")]
pub use set::GraphSet;
pub use sinew_frame::{Bindable, Column, Fields, Frame, Initializer, Registry, Scheme};
pub use sinew_scheduler::{
    All, Apply, Batch, Builtin, BuiltinKind, DenseMailbox, EdgeSelection, Edges, Field, FieldOwner,
    Graph, Mailbox, Message, NodeSelection, Nodes, OrRegistered, Pairs, PerMessage, Reduce,
    Registered,
};
