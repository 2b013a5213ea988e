//! The networks: one table of architectures, and the frame around their layers.

mod architectures;
mod block;
mod blueprint;
mod feature_table;
mod layer;
mod network;
mod readout;
mod spec;
mod weighted_sage;

pub use architectures::Architecture;
pub use blueprint::Blueprint;
pub use network::{Network, Pass};
pub use spec::{EdgeWeights, Sampling};
