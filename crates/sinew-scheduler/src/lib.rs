//! Graphs with fields, message passing on them, and batches.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod apply;
mod attributes;
mod batch;
mod builtin;
mod function;
mod graph;
mod mailbox;
mod message;
mod passing;
mod pending;
mod propagate;
mod reduce;
mod registered;
mod scope;
mod selection;
#[cfg(test)]
mod tests;
mod transform;
mod wire;

pub use apply::{Apply, Nodes};
pub use batch::Batch;
pub use builtin::{Builtin, BuiltinKind, Field, FieldOwner};
pub use graph::Graph;
pub use mailbox::{DenseMailbox, Mailbox, PerMessage};
pub use message::{Edges, Message};
pub use reduce::Reduce;
pub use registered::{OrRegistered, Registered};
pub use selection::{All, EdgeSelection, NodeSelection, Pairs};
