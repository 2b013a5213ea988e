//! Inputs for link models whose nodes have no features.
//!
//! From degrees alone, a network cannot tell that two nodes share neighbours. If each node has a random code, the mean
//! codes around such nodes are alike.

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::digest;

/// Longer codes overlap less by chance, but a large graph cannot afford them.
const MAX_NODES_OF_LONG_CODES: usize = 500_000;

pub fn width(data: &GraphData) -> u8 {
    if data.num_nodes() <= MAX_NODES_OF_LONG_CODES {
        64
    } else {
        16
    }
}

/// A row of ±1 for each node. It follows from the id, so the order of the rows changes nothing.
pub fn of_nodes(data: &GraphData, width: u8) -> Result<Tensor> {
    let mut signs = Vec::new();
    for key in digest::of_node_ids(data)? {
        let bits = Rng::new(key).next_u64();
        let sign = |bit: u8| (bits.rotate_right(bit.into()) & 1) as f32 * 2.0 - 1.0;
        signs.extend((0..width).map(sign));
    }
    Tensor::from_slice(&signs, [data.num_nodes(), width.into()])
}
