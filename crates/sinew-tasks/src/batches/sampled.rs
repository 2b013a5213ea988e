//! Sampled neighbourhoods of some nodes or pairs of nodes.

use sinew_index::{Block, NeighbourSampler, Sample};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::{Batch, BatchSource, Hop, InferenceBatches, Inputs, Selection, WholeGraph};
use crate::objective::Examples;

pub struct SampledBatches {
    sampler: NeighbourSampler,
}

impl SampledBatches {
    pub fn new(fanouts: &[usize]) -> Self {
        Self {
            sampler: NeighbourSampler::new(fanouts.iter().copied()),
        }
    }
}

impl BatchSource for SampledBatches {
    fn training(&self, inputs: &Inputs, examples: &Examples, rng: &mut Rng) -> Result<Batch> {
        let rows = &examples.rows[..];
        if !examples.are_pairs() {
            let sample = self.sampler.sample(&inputs.index, rows, rng)?;
            return batch(inputs, &sample, Selection::All);
        }
        let partners = &examples.partners[..];
        let around = self
            .sampler
            .sample_links(&inputs.index, rows, partners, rng)?;
        let selection = Selection::Pairs {
            pairs: around.links().into(),
            directed: inputs.data.is_directed(),
        };
        batch(inputs, around.sample(), selection)
    }

    /// Scores and predictions use all neighbours, so that they do not depend on a draw.
    fn inference<'a>(
        &self,
        inputs: &'a Inputs,
        examples: Option<&'a Examples>,
    ) -> InferenceBatches<'a> {
        WholeGraph.inference(inputs, examples)
    }
}

fn batch(inputs: &Inputs, sample: &Sample, selection: Selection) -> Result<Batch> {
    let hops = sample.blocks().iter().map(|block| hop(inputs, block));
    Ok(Batch {
        x: inputs.x.gather(sample.input_ids())?,
        nodes: Some(sample.input_ids().clone()),
        votes: None,
        hops: hops.collect::<Result<_>>()?,
        pooling: None,
        selection,
    })
}

fn hop(inputs: &Inputs, block: &Block) -> Result<Hop> {
    let mut hop = inputs.hop.subset(block.index(), block.edge_ids())?;
    if let (true, Some(weights)) = (inputs.has_normalised_weights, &hop.weights) {
        // Each sampled edge stands for those left out, so that the sum is the whole graph's on average.
        let degrees = inputs.index.in_degrees(block.dst_ids())?;
        let degrees: Vec<_> = degrees.into_iter().map(|degree| degree as f32).collect();
        let stands_for = (Tensor::new(degrees)? / hop.graph.in_degrees(DType::F32)?)?;
        hop.weights = Some((weights * hop.graph.dst(&stands_for)?)?.store()?);
    }
    Ok(hop)
}
