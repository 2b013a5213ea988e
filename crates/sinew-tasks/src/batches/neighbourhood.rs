//! The part of a graph that decides the outputs of a few nodes, with every edge that reaches them.

use sinew_index::{GraphIndex, Ids, NeighbourSampler};
use sinew_storage::{Result, Rng};

use super::{Batch, Inputs, Selection};

/// The batch in which `nodes`, all different, get what they get in the whole graph from a network that reads `reach`
/// hops far.
pub fn batch(inputs: &Inputs, nodes: &[u32], reach: usize) -> Result<Batch> {
    let sampler = NeighbourSampler::new([NeighbourSampler::ALL]);
    // A block's sources start with its destinations, so `nodes` stay in front.
    let expand = |reached: &Ids| -> Result<_> {
        let sample = sampler.sample(&inputs.index, reached, &mut Rng::new(0))?;
        Ok(sample.blocks()[0].clone())
    };
    let mut block = expand(&nodes.into())?;
    for _ in 1..reach {
        if block.src_ids().len() == block.dst_ids().len() {
            break;
        }
        block = expand(block.src_ids())?;
    }
    let reached = block.src_ids();
    let edges = block.index();
    let index = GraphIndex::from_edges(reached.len(), edges.src(), edges.dst())?;
    Ok(Batch {
        x: inputs.rows(reached)?,
        nodes: Some(reached.clone()),
        votes: None,
        hops: vec![inputs.hop.subset(&index, block.edge_ids())?],
        pooling: None,
        selection: Selection::Rows((0..nodes.len()).into()),
    })
}
