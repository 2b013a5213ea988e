//! Predicts held-out links in a graph of communities, from the other links alone.

use sinew::index::generate::stochastic_block_model;
use sinew::index::{GraphIndex, NegativeSampler};
use sinew::nn::metrics::{BinaryScores, Ranks};
use sinew::nn::{Embedding, GcnConv, Optimizer, loss};
use sinew::prelude::*;

const NODES: usize = 800;

struct Encoder {
    nodes: Embedding,
    convs: [GcnConv; 2],
}

module!(Encoder { nodes, convs });

impl Encoder {
    fn forward(&self, g: &Topology, cx: &mut Context) -> Result<Tensor> {
        let x = self.nodes.forward(&Tensor::arange(NODES)?, cx)?;
        let h = self.convs[0]
            .forward(g, &cx.dropout(&x, 0.5)?, cx)?
            .relu()?;
        self.convs[1].forward(g, &h, cx)
    }
}

/// The pairs to score are a graph too, so their dot products are one pass over its edges.
fn score(pairs: &GraphIndex, z: &Tensor) -> Result<Tensor> {
    let pairs = Topology::from(pairs);
    (pairs.src(z)? * pairs.dst(z))?.sum(1)
}

/// The scores of true and false links together, and their labels.
fn labelled(positives: &Tensor, negatives: &Tensor) -> Result<(Tensor, Tensor)> {
    let labels = [
        positives.detach().ones_like()?,
        negatives.detach().zeros_like()?,
    ];
    Ok((
        Tensor::concat(&[positives, negatives], 0)?,
        Tensor::concat(&labels, 0)?,
    ))
}

fn main() -> Result<()> {
    let rng = &mut Rng::new(0);
    let chances: Vec<Vec<f64>> = (0..20)
        .map(|a| (0..20).map(|b| if a == b { 0.3 } else { 0.001 }).collect())
        .collect();
    let (graph, _) = stochastic_block_model(&[NODES / 20; 20], &chances, rng)?;

    // Each undirected link is split once, so that neither direction of a test link is seen in training.
    let mut links: Vec<(usize, usize)> = graph
        .src()
        .iter()
        .zip(graph.dst())
        .filter(|(a, b)| a < b)
        .collect();
    rng.shuffle(&mut links);
    let index = |links: &[(usize, usize)]| {
        let (src, dst): (Vec<usize>, Vec<usize>) = links.iter().copied().unzip();
        GraphIndex::from_edges(NODES, src, dst)
    };
    let (test, train) = links.split_at(links.len() / 10);
    let test = index(test)?;
    let train = index(train)?;
    let g = Topology::from(train.with_reverse_edges()?.into_index());

    let convs = [GcnConv::new(32, 32, rng)?, GcnConv::new(32, 32, rng)?];
    let mut model = Encoder {
        nodes: Embedding::new(NODES, 32, rng)?,
        convs,
    };
    let mut adam = Optimizer::adam(0.01);
    let non_links = NegativeSampler::new(&train).undirected(true);
    for _ in 0..60 {
        let negatives = non_links.sample(train.num_edges(), rng)?;
        adam.minimize(&mut model, rng, |model, cx| {
            let z = model.forward(&g, cx)?;
            let (logits, labels) = labelled(&score(&train, &z)?, &score(&negatives, &z)?)?;
            loss::binary_cross_entropy(&logits, &labels)
        })?;
    }

    let z = model.forward(&g, &mut Context::inference())?;
    let negatives = NegativeSampler::new(&graph)
        .undirected(true)
        .sample(1000, rng)?;
    let positives = score(&test, &z)?;
    let negatives = score(&negatives, &z)?;
    let (logits, labels) = labelled(&positives, &negatives)?;
    let mut scores = BinaryScores::new();
    let mut ranks = Ranks::new();
    scores.add(&logits, &labels)?;
    ranks.add(&positives, &negatives)?;
    println!(
        "test ROC-AUC {:.3}, Hits@50 {:.3}",
        scores.roc_auc()?,
        ranks.hits(50)?
    );
    Ok(())
}
