//! The networks: one table of architectures, and the frame around their layers.

mod architectures;
mod block;
mod blueprint;
mod edge_head;
mod feature_table;
mod layer;
mod light_conv;
mod network;
mod readout;
mod spec;
pub mod spectral;
mod weighted_sage;

pub use architectures::Architecture;
pub use blueprint::{Blueprint, MAX_PARAMETERS, check_enough_weights};
pub use edge_head::EdgeInput;
pub use feature_table::FeatureTable;
pub use network::{Network, Pass};
pub use spec::{EdgeWeights, Sampling, Spec};
