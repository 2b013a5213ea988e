//! Trains GraphSAGE on sampled neighbourhoods, then predicts every node layer by layer: the way to handle a graph
//! too large for one batch.

use sinew::index::generate::stochastic_block_model;
use sinew::index::{Loader, NeighbourSampler, NodeLoader, prefetch};
use sinew::nn::{Optimizer, SageConv, apply_in_blocks, loss, metrics};
use sinew::prelude::*;

const NODES: usize = 20_000;
const CLASSES: usize = 4;

struct Sage {
    convs: [SageConv; 2],
}

module!(Sage { convs });

impl Sage {
    /// One layer at a time, since each has a block of its own.
    fn layer(
        &self,
        layer: usize,
        block: &Topology,
        x: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let h = self.convs[layer].forward(block, x, cx)?;
        if layer + 1 < self.convs.len() {
            cx.dropout(&h.relu()?, 0.2)
        } else {
            Ok(h)
        }
    }
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let chances = [0, 1, 2, 3].map(|a| [0, 1, 2, 3].map(|b| if a == b { 3e-3 } else { 3e-4 }));
    let (graph, classes) = stochastic_block_model(&[NODES / CLASSES; CLASSES], &chances, rng)?;
    let labels = Tensor::from_ids(classes)?;
    // A node's own features are mostly noise; its neighbours' together tell its class.
    let hints = Tensor::randn([CLASSES, 16], rng)?.gather(0, &labels)?;
    let x = (hints * 0.15 + Tensor::randn([NODES, 16], rng)?)?;

    let (train, test): (Vec<usize>, Vec<usize>) = (0..NODES).partition(|node| node % 5 == 0);
    let loader = NodeLoader::new(
        &graph,
        NeighbourSampler::new([10, 5]),
        Loader::new(train, 256)?.shuffle(true),
    )?;
    let mut model = Sage {
        convs: [
            SageConv::new(16, 32, rng)?,
            SageConv::new(32, CLASSES, rng)?,
        ],
    };
    let mut adam = Optimizer::adam(0.01);
    for _ in 0..3 {
        // The next batch is sampled while this one trains.
        for sample in prefetch(loader.epoch(rng)?) {
            let sample = sample?;
            adam.minimize(&mut model, rng, |model, cx| {
                let mut h = x.gather(0, &Tensor::from_ids(sample.input_ids())?)?;
                for (layer, block) in sample.blocks().iter().enumerate() {
                    h = model.layer(layer, &block.index().into(), &h, cx)?;
                }
                loss::cross_entropy(
                    &h,
                    &labels.gather(0, &Tensor::from_ids(sample.seed_ids())?)?,
                )
            })?;
        }
    }

    let mut h = x;
    for layer in 0..model.convs.len() {
        h = apply_in_blocks(&graph, &h, 2048, |block, x| {
            model.layer(layer, block, x, &mut Context::inference())
        })?;
    }
    let test = Tensor::from_ids(test)?;
    println!(
        "test accuracy {:.3}",
        metrics::accuracy(&h.gather(0, &test)?, &labels.gather(0, &test)?)?
    );
    Ok(())
}
