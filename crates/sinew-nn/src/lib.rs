//! Layers, losses, optimisers and metrics for Sinew.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod aggregation;
mod checkpoint;
mod context;
mod conv;
mod dense_batch;
mod embedding;
mod encoding;
mod features;
mod graph_norm;
mod gru;
mod layerwise;
mod linear;
pub mod loss;
pub mod metrics;
mod mlp;
mod module;
mod multihead;
mod norm;
mod optim;
mod parameter;
mod pool;
mod prelu;
mod spatial;
#[cfg(test)]
mod testing;
mod topk_pool;
pub mod tree;
mod typed_topology;
mod weights;

pub use aggregation::Aggregation;
pub use checkpoint::Checkpoint;
pub use context::Context;
pub use conv::*;
pub use dense_batch::DenseBatch;
pub use embedding::Embedding;
pub use encoding::random_walk_encoding;
pub use features::{FeatureMatrix, Features};
pub use graph_norm::GraphNorm;
pub use gru::GruCell;
pub use layerwise::apply_in_blocks;
pub use linear::Linear;
pub use mlp::Mlp;
pub use module::{Module, Visitor, VisitorMut};
pub use multihead::MultiheadAttention;
pub use norm::{BatchNorm, LayerNorm};
pub use optim::Optimizer;
pub use optim::clip::gradient_norm;
pub use optim::schedule::Schedule;
pub use parameter::Parameter;
pub use pool::AttentionPool;
pub use prelu::PRelu;
pub use spatial::{knn_graph, radius_graph};
pub use topk_pool::{PooledGraphs, TopKPooling};
pub use typed_topology::TypedTopology;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::conv::propagation::normalise_weights;
    pub use crate::optim::accumulate::{ForwardPass, GradientSum};
}
