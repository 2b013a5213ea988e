//! Sampled neighbourhoods of some nodes or pairs of nodes.

use sinew_index::{Block, NeighbourSampler, Sample};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::{Batch, BatchSource, Hop, InferenceBatches, Inputs, Selection, WholeGraph};
use crate::objective::Examples;
use crate::options::Settings;

/// Examples in a batch of inference. It keeps nothing for a gradient, so it can be larger than one of training.
const EXAMPLES_AT_ONCE: usize = 2048;

#[derive(Clone)]
pub struct SampledBatches {
    sampler: NeighbourSampler,
    /// Whether scores and predictions are of samples too. If not, they use all neighbours.
    samples_inference: bool,
}

impl SampledBatches {
    pub fn new(settings: &Settings) -> Self {
        Self {
            sampler: NeighbourSampler::new(settings.fanouts.iter().copied()),
            samples_inference: settings.sampling,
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

    fn inference<'a>(
        &self,
        inputs: &'a Inputs,
        examples: Option<&'a Examples>,
    ) -> InferenceBatches<'a> {
        if !self.samples_inference {
            return WholeGraph.inference(inputs, examples);
        }
        let source = self.clone();
        let count = examples.map_or(inputs.data.num_nodes(), Examples::len);
        // Without any example, one empty batch still gives the shape of the output.
        let starts = (0..count.max(1)).step_by(EXAMPLES_AT_ONCE);
        Box::new(starts.map(move |start| {
            let positions = start..count.min(start + EXAMPLES_AT_ONCE);
            let part = match examples {
                Some(examples) => examples.pick(positions),
                None => Examples {
                    rows: positions.map(|node| node as u32).collect(),
                    ..Examples::default()
                },
            };
            // A node's draw follows from the generator and its id, so it is the same in whichever batch.
            source.training(inputs, &part, &mut Rng::new(0))
        }))
    }
}

fn batch(inputs: &Inputs, sample: &Sample, selection: Selection) -> Result<Batch> {
    let hops = sample.blocks().iter().map(|block| hop(inputs, block));
    Ok(Batch {
        x: inputs.rows(sample.input_ids())?,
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
