//! Classifies whole graphs in batches: does a graph have one dense community, or is it evenly wired?

use sinew::graph::Batch;
use sinew::index::Loader;
use sinew::index::generate::stochastic_block_model;
use sinew::nn::{GinConv, Linear, Mlp, Optimizer, Schedule, loss, metrics};
use sinew::prelude::*;

/// Both kinds have the same expected share of edges, and nodes without features: only the structure tells.
fn example(label: i64, rng: &mut Rng) -> Result<(Graph, i64)> {
    let chances = if label == 0 {
        [[0.2, 0.2], [0.2, 0.2]]
    } else {
        [[0.6, 0.08], [0.08, 0.06]]
    };
    let half = 10 + rng.below(6);
    let mut graph = Graph::from_index(stochastic_block_model(&[half, half], &chances, rng)?.0)?;
    graph.set_node_field("x", &Tensor::ones([2 * half, 1], DType::F32)?)?;
    Ok((graph, label))
}

fn batch<'a>(examples: impl IntoIterator<Item = &'a (Graph, i64)>) -> Result<(Batch, Tensor)> {
    let (graphs, labels): (Vec<&Graph>, Vec<i64>) = examples
        .into_iter()
        .map(|(graph, label)| (graph, label))
        .unzip();
    Ok((Batch::new(graphs)?, Tensor::new(labels)?))
}

struct Gin {
    convs: [GinConv; 2],
    head: Linear,
}

module!(Gin { convs, head });

impl Gin {
    fn new(rng: &mut Rng) -> Result<Self> {
        let mut conv = |inputs| GinConv::new(Mlp::new(&[inputs, 16, 16], rng)?.with_batch_norm()?);
        Ok(Self {
            convs: [conv(1)?, conv(16)?],
            head: Linear::new(16, 2, rng)?,
        })
    }

    fn forward(&self, batch: &Batch, cx: &mut Context) -> Result<Tensor> {
        let mut h = batch.node_field("x")?;
        for conv in &self.convs {
            h = conv.forward(&batch.topology(), &h, cx)?.relu()?;
        }
        self.head.forward(&batch.node_readout()?.mean(&h)?, cx)
    }
}

fn main() -> Result<()> {
    const EPOCHS: usize = 10;
    let rng = &mut Rng::new(0);
    let examples = (0..400)
        .map(|number| example(number % 2, rng))
        .collect::<Result<Vec<_>>>()?;
    let (train, test) = examples.split_at(300);

    let loader = Loader::new(0..train.len(), 32)?.shuffle(true);
    let mut model = Gin::new(rng)?;
    let mut adam = Optimizer::adam(0.01).schedule(Schedule::cosine(EPOCHS * loader.num_batches()));
    for epoch in 1..=EPOCHS {
        let mut sum = 0.0;
        for ids in loader.epoch(rng)? {
            let (batch, labels) = batch(ids.iter().map(|id| &train[id]))?;
            let loss = adam.minimize(&mut model, rng, |model, cx| {
                loss::cross_entropy(&model.forward(&batch, cx)?, &labels)
            })?;
            sum += loss.to_scalar::<f32>()?;
        }
        println!(
            "epoch {epoch}: loss {:.3}",
            sum / loader.num_batches() as f32
        );
    }
    let (batch, labels) = batch(test)?;
    println!(
        "test accuracy {:.2}",
        metrics::accuracy(&model.forward(&batch, &mut Context::inference())?, &labels)?
    );
    Ok(())
}
