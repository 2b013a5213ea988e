//! Training on batches, which are made on the CPU within the timed call.

use sinew::Error;
use sinew::graph::Batch;
use sinew::index::{Loader, NeighbourSampler, NodeLoader, prefetch};
use sinew::nn::{GinConv, Mlp, Optimizer, loss};
use sinew::prelude::*;

use super::{Site, Step, random_labels, sage_layers};
use crate::{molecule, repeated};

/// Four steps of GraphSAGE on blocks. Each is sampled, and copied to the device, during the step before it.
pub fn sampled(site: Site, mut rng: Rng) -> Result<Step> {
    let graph = site.graph();
    let x = Tensor::randn([graph.num_nodes(), 128], &mut rng)?.to_device(site.device)?;
    let y = random_labels(graph.num_nodes(), 40, &mut rng)?;
    let seeds = Loader::new(0..graph.num_nodes(), site.count(1024))?.shuffle(true);
    let loader = NodeLoader::new(graph, NeighbourSampler::new([15, 10, 5]), seeds)?;
    let mut layers = sage_layers(&mut rng)?;
    layers.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.01);
    Ok(Box::new(move || {
        let samples = loader.epoch(&mut rng)?.take(4).map(move |sample| {
            let sample = sample?;
            let blocks = sample.blocks().iter();
            let blocks = blocks.map(|block| Topology::from(block.index()).to_device(site.device));
            Ok((blocks.collect::<Result<Vec<_>>>()?, sample))
        });
        last_loss(prefetch(samples), |prepared: Result<_>| {
            let (blocks, sample) = prepared?;
            adam.minimize(&mut layers, &mut rng, |layers, cx| {
                let mut h = x.gather(0, &Tensor::from_ids(sample.input_ids())?)?;
                for (depth, (layer, block)) in layers.iter().zip(&blocks).enumerate() {
                    if depth > 0 {
                        h = cx.dropout(&h.relu()?, 0.5)?;
                    }
                    h = layer.forward(block, &h, cx)?;
                }
                loss::cross_entropy(&h, &y.gather(0, &Tensor::from_ids(sample.seed_ids())?)?)
            })
        })
    }))
}

/// An epoch of a three-layer GIN on 1,024 molecules, in batches of 32.
pub fn molecules(site: Site, mut rng: Rng) -> Result<Step> {
    let count = site.count(1024);
    let graphs = repeated(count, || {
        let mut graph = Graph::from_index(molecule())?;
        graph.set_node_field("x", &Tensor::randn([25, 64], &mut rng)?)?;
        Ok(graph)
    })?;
    let labels = random_labels(count, 64, &mut rng)?;
    let loader = Loader::new(0..count, 32)?.shuffle(true);
    let mut convs = repeated(3, || GinConv::new(Mlp::new(&[64; 3], &mut rng)?))?;
    convs.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.001);
    Ok(Box::new(move || {
        last_loss(loader.epoch(&mut rng)?, |ids| {
            let batch = Batch::new(ids.iter().map(|id| &graphs[id]))?;
            let g = batch.topology();
            let x = batch.node_field("x")?.to_device(site.device)?;
            let y = labels.gather(0, &Tensor::from_ids(ids)?)?;
            adam.minimize(&mut convs, &mut rng, |convs, cx| {
                let h = convs
                    .iter()
                    .try_fold(x, |h, conv| conv.forward(&g, &h, cx)?.relu())?;
                loss::cross_entropy(&batch.node_readout()?.sum(&h)?, &y)
            })
        })
    }))
}

/// Takes a step on each batch.
fn last_loss<B>(
    batches: impl IntoIterator<Item = B>,
    mut step: impl FnMut(B) -> Result<Tensor>,
) -> Result<Tensor> {
    let last = batches
        .into_iter()
        .try_fold(None, |_, batch| step(batch).map(Some))?;
    last.ok_or_else(|| Error::custom("there is no batch"))
}
