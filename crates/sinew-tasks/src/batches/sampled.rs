//! Sampled neighbourhoods of some nodes or pairs of nodes.

use sinew_formats::internal::GraphDataExt;
use sinew_index::{Block, Ids, NeighbourSampler, Sample};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use super::remote::InEdges;
use super::{Batch, BatchSource, Inputs, Selection, WholeGraph};
use crate::architectures::Hop;
use crate::examples::Examples;
use crate::options::Settings;

/// Examples in a batch of inference. Their neighbourhoods' features are most of what a rank holds besides its shares.
const EXAMPLES_AT_ONCE: usize = 1024;

pub struct SampledBatches {
    fanouts: Vec<usize>,
    /// Whether scores and predictions are of samples too. If not, they use all neighbours.
    samples_inference: bool,
}

impl SampledBatches {
    pub fn new(settings: &Settings) -> Self {
        Self {
            fanouts: settings.fanouts.clone(),
            samples_inference: settings.sampling,
        }
    }

    /// The batch of some nodes, whose edges are with their owners.
    fn ask_owners(&self, inputs: &Inputs, seeds: &[u32], rng: &mut Rng) -> Result<Batch> {
        let mut nodes = seeds.to_vec();
        let mut hops = Vec::new();
        for &fanout in &self.fanouts {
            let question = |positions: &[usize]| {
                (
                    Vec::from_iter(positions.iter().map(|&at| nodes[at])),
                    rng.clone(),
                )
            };
            let answer = |(nodes, mut rng): (Vec<u32>, Rng)| {
                let sample =
                    NeighbourSampler::new([fanout]).sample(&inputs.index, nodes, &mut rng)?;
                InEdges::of(hop(inputs, &sample.blocks()[0])?, sample.input_ids())
            };
            let edges = InEdges::ask(inputs.data.edge_owners(), &nodes, question, answer)?;
            hops.push(edges.into_shared_hop(&mut nodes, inputs.data.num_nodes())?);
            // The sampler takes one number for each hop.
            rng.next_u64();
        }
        hops.reverse();
        with_features(inputs, nodes.into(), hops, Selection::All)
    }
}

impl BatchSource for SampledBatches {
    fn training(&self, inputs: &Inputs, examples: &Examples, rng: &mut Rng) -> Result<Batch> {
        let rows = &examples.rows[..];
        if !inputs.data.edge_owners().is_alone() {
            return self.ask_owners(inputs, rows, rng);
        }
        let sampler = NeighbourSampler::new(self.fanouts.iter().copied());
        if !examples.are_pairs() {
            return batch(
                inputs,
                &sampler.sample(&inputs.index, rows, rng)?,
                Selection::All,
            );
        }
        let around = sampler.sample_links(&inputs.index, rows, &examples.partners[..], rng)?;
        let selection = Selection::Pairs {
            pairs: around.links().into(),
            directed: inputs.data.is_directed(),
        };
        batch(inputs, around.sample(), selection)
    }

    fn examples_at_once(&self, inputs: &Inputs) -> usize {
        match self.samples_inference {
            true => EXAMPLES_AT_ONCE,
            false => WholeGraph.examples_at_once(inputs),
        }
    }

    fn inference(&self, inputs: &Inputs, examples: &Examples) -> Result<Batch> {
        match self.samples_inference {
            true => self.training(inputs, examples, &mut Rng::new(0)),
            false => WholeGraph.inference(inputs, examples),
        }
    }
}

fn batch(inputs: &Inputs, sample: &Sample, selection: Selection) -> Result<Batch> {
    let hops = sample.blocks().iter().map(|block| hop(inputs, block));
    with_features(
        inputs,
        sample.input_ids().clone(),
        hops.collect::<Result<_>>()?,
        selection,
    )
}

fn with_features(
    inputs: &Inputs,
    nodes: Ids,
    hops: Vec<Hop>,
    selection: Selection,
) -> Result<Batch> {
    Ok(Batch {
        x: inputs.rows(&nodes)?,
        nodes: Some(nodes),
        votes: None,
        hops,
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
