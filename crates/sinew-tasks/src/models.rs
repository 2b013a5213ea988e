//! The networks: the frame around an architecture's layers.

mod block;
mod blueprint;
mod edge_head;
mod feature_table;
mod network;
mod readout;
pub mod spectral;

pub use blueprint::{Blueprint, MAX_PARAMETERS, check_enough_weights};
pub use edge_head::EdgeInput;
pub use feature_table::FeatureTable;
pub use network::{Network, Pass};
