//! Trains GraphSAGE with sampling on a generated graph the size of ogbn-products, by the recipe usual there.
//!
//! An argument divides the size. Features and labels are random, so only time and memory mean anything.

use std::time::Instant;

use sinew::index::{Loader, NeighbourSampler, NodeLoader, generate};
use sinew::nn::{Optimizer, SageConv, loss};
use sinew::prelude::*;

const NODES: usize = 2_449_029;
const LINKS: usize = 61_859_140;
const TRAINING_NODES: usize = 196_615;
const WIDTHS: [usize; 4] = [100, 256, 256, 47];

fn main() -> Result<()> {
    let divisor = std::env::args()
        .nth(1)
        .map_or(1, |text| text.parse().expect("a whole number"));
    let rng = &mut Rng::new(0);
    let nodes = NODES / divisor;
    let graph = generate::power_law(nodes, LINKS / divisor, rng)?;
    let x = Tensor::randn([nodes, WIDTHS[0]], rng)?;
    let labels = Tensor::from_ids((0..nodes).map(|_| rng.below(WIDTHS[3])).collect::<Vec<_>>())?;
    println!("{nodes} nodes, {} edges", graph.num_edges());

    let seeds = Loader::new(0..TRAINING_NODES / divisor, 1024)?.shuffle(true);
    let loader = NodeLoader::new(&graph, NeighbourSampler::new([15, 10, 5]), seeds)?;
    let layers = WIDTHS
        .array_windows()
        .map(|&[inputs, outputs]| SageConv::new(inputs, outputs, rng));
    let mut layers = layers.collect::<Result<Vec<_>>>()?;
    let mut adam = Optimizer::adam(0.003);
    for epoch in 1..=2 {
        let start = Instant::now();
        for sample in loader.epoch(rng)? {
            let sample = sample?;
            adam.minimize(&mut layers, rng, |layers, cx| {
                let mut h = x.gather(0, &Tensor::from_ids(sample.input_ids())?)?;
                for (depth, (layer, block)) in layers.iter().zip(sample.blocks()).enumerate() {
                    if depth > 0 {
                        h = cx.dropout(&h.relu()?, 0.5)?;
                    }
                    h = layer.forward(&block.index().into(), &h, cx)?;
                }
                loss::cross_entropy(
                    &h,
                    &labels.gather(0, &Tensor::from_ids(sample.seed_ids())?)?,
                )
            })?;
        }
        println!("epoch {epoch}: {:.1} s", start.elapsed().as_secs_f64());
    }
    Ok(())
}
