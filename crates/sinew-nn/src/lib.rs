//! Layers, losses, optimisers and metrics for Sinew.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod aggregation;
mod checkpoint;
mod context;
mod conv;
mod embedding;
mod features;
mod gru;
mod layerwise;
mod linear;
pub mod loss;
pub mod metrics;
mod mlp;
mod module;
mod norm;
mod optim;
mod parameter;
mod pool;
#[cfg(test)]
mod testing;
pub mod tree;
mod weights;

pub use aggregation::Aggregation;
pub use checkpoint::Checkpoint;
pub use context::Context;
pub use conv::*;
pub use embedding::Embedding;
pub use features::Features;
pub use gru::GruCell;
pub use layerwise::apply_in_blocks;
pub use linear::Linear;
pub use mlp::Mlp;
pub use module::{Module, Visitor, VisitorMut};
pub use norm::{BatchNorm, LayerNorm};
pub use optim::Optimizer;
pub use optim::clip::gradient_norm;
pub use optim::schedule::Schedule;
pub use parameter::Parameter;
pub use pool::AttentionPool;
