//! Some of many graphs, side by side.

use sinew_index::Ids;
use sinew_storage::{Result, Rng};
use sinew_tensor::Topology;

use super::{Batch, BatchSource, Inputs, Selection};
use crate::examples::Examples;

/// Enough graphs to keep the kernels busy in inference, and few enough to bound its memory.
const GRAPHS_AT_ONCE: usize = 256;

pub struct GraphBatches;

impl BatchSource for GraphBatches {
    fn training(&self, inputs: &Inputs, examples: &Examples, _: &mut Rng) -> Result<Batch> {
        batch(inputs, &examples.rows)
    }

    fn examples_at_once(&self, _: &Inputs) -> usize {
        GRAPHS_AT_ONCE
    }
}

fn batch(inputs: &Inputs, graphs: &[u32]) -> Result<Batch> {
    let spans = graphs
        .iter()
        .map(|&graph| inputs.data.graph_nodes(graph as usize))
        .collect::<Result<Vec<_>>>()?;
    let sizes: Vec<usize> = spans.iter().map(ExactSizeIterator::len).collect();
    let nodes: Ids = spans.into_iter().flatten().collect();
    let subgraph = inputs.index.node_subgraph(&nodes)?;
    Ok(Batch {
        x: inputs.rows(&nodes)?,
        nodes: Some(nodes),
        votes: None,
        hops: vec![inputs.hop.subset(subgraph.index(), subgraph.edge_ids())?],
        pooling: Some(Topology::from_segments(&sizes)?),
        selection: Selection::All,
    })
}
