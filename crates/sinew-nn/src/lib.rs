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
pub use conv::appnp::Appnp;
pub use conv::cheb::ChebConv;
pub use conv::edge::EdgeConv;
pub use conv::gat::GatConv;
pub use conv::gated::GatedGraphConv;
pub use conv::gatv2::GatV2Conv;
pub use conv::gcn::GcnConv;
pub use conv::gin::GinConv;
pub use conv::gine::GineConv;
pub use conv::propagation::gcn_weights;
pub use conv::rgcn::RgcnConv;
pub use conv::sage::SageConv;
pub use conv::sgc::SgConv;
pub use conv::transformer::TransformerConv;
pub use embedding::Embedding;
pub use features::Features;
pub use gru::GruCell;
pub use layerwise::apply_in_blocks;
pub use linear::Linear;
pub use mlp::Mlp;
pub use module::{Module, Visitor, VisitorMut};
pub use norm::{BatchNorm, LayerNorm};
pub use optim::Optimizer;
pub use optim::clip::{clip_gradients, gradient_norm};
pub use optim::schedule::Schedule;
pub use parameter::Parameter;
pub use pool::AttentionPool;
