//! Topics of papers in Cora and Citeseer, on the public split.

use std::path::Path;

use sinew::index::{Ids, Loader, NeighbourSampler, NodeLoader};
use sinew::nn::{Appnp, GatConv, GcnConv, Mlp, Optimizer, SageConv, loss, metrics};
use sinew::prelude::*;
use sinew::{Error, SparseMatrix};

use crate::Experiment;

const SEEDS: u64 = 10;
const EPOCHS: usize = 200;

pub const EXPERIMENTS: &[Experiment] = &[
    Experiment {
        name: "gcn cora",
        target: 81.5,
        run: |folder| whole_graph::<[GcnConv; 2]>(folder, "cora"),
    },
    Experiment {
        name: "gcn citeseer",
        target: 70.0,
        run: |folder| whole_graph::<[GcnConv; 2]>(folder, "citeseer"),
    },
    Experiment {
        name: "gat cora",
        target: 82.0,
        run: |folder| whole_graph::<[GatConv; 2]>(folder, "cora"),
    },
    Experiment {
        name: "appnp cora",
        target: 83.0,
        run: |folder| whole_graph::<(Mlp, Appnp)>(folder, "cora"),
    },
    Experiment {
        name: "sage cora",
        target: 80.0,
        run: |folder| whole_graph::<[SageConv; 2]>(folder, "cora"),
    },
    Experiment {
        name: "sage sampled cora",
        target: 79.0,
        run: sampled,
    },
];

struct Citations {
    g: Topology,
    words: SparseMatrix,
    classes: usize,
    /// The labels of each split; all other nodes have -1.
    train: Tensor,
    valid: Tensor,
    test: Tensor,
}

fn read(folder: &Path, name: &str) -> Result<Citations> {
    let path = folder.join(format!("pyg/{name}.npz"));
    let arrays = sinew::io::read_npz(&path)?;
    let array = |name: &str| {
        arrays
            .get(name)
            .ok_or_else(|| Error::custom(format!("no array {name}")).in_file(&path))
    };
    let x = array("x")?;
    let y = array("y")?;
    let labels = |mask| array(mask)?.select(y, -1);
    Ok(Citations {
        g: Topology::from_edge_index(array("edge_index")?, x)?,
        words: SparseMatrix::from_dense(&(x / x.sum_keepdim(1)?.maximum(1))?)?,
        classes: y.max(..)?.to_scalar::<i64>()? as usize + 1,
        train: labels("train_mask")?,
        valid: labels("val_mask")?,
        test: labels("test_mask")?,
    })
}

trait Net: Module + Clone {
    const RATE: f64 = 0.01;

    fn new(inputs: usize, classes: usize, rng: &mut Rng) -> Result<Self>;

    /// The logits, given the topology of each of two layers.
    fn forward(&self, g: [&Topology; 2], x: &SparseMatrix, cx: &mut Context) -> Result<Tensor>;
}

impl Net for [GcnConv; 2] {
    fn new(inputs: usize, classes: usize, rng: &mut Rng) -> Result<Self> {
        Ok([
            GcnConv::new(inputs, 16, rng)?,
            GcnConv::new(16, classes, rng)?,
        ])
    }

    fn forward(&self, g: [&Topology; 2], x: &SparseMatrix, cx: &mut Context) -> Result<Tensor> {
        let h = self[0].forward(g[0], &cx.dropout(x, 0.5)?, cx)?.relu()?;
        self[1].forward(g[1], &cx.dropout(&h, 0.5)?, cx)
    }
}

impl Net for [SageConv; 2] {
    fn new(inputs: usize, classes: usize, rng: &mut Rng) -> Result<Self> {
        Ok([
            SageConv::new(inputs, 16, rng)?,
            SageConv::new(16, classes, rng)?,
        ])
    }

    fn forward(&self, g: [&Topology; 2], x: &SparseMatrix, cx: &mut Context) -> Result<Tensor> {
        let h = self[0].forward(g[0], &cx.dropout(x, 0.5)?, cx)?.relu()?;
        self[1].forward(g[1], &cx.dropout(&h, 0.5)?, cx)
    }
}

impl Net for [GatConv; 2] {
    const RATE: f64 = 0.005;

    fn new(inputs: usize, classes: usize, rng: &mut Rng) -> Result<Self> {
        Ok([
            GatConv::new(inputs, 8, 8, rng)?.dropout(0.6),
            GatConv::new(64, classes, 1, rng)?.dropout(0.6),
        ])
    }

    fn forward(&self, g: [&Topology; 2], x: &SparseMatrix, cx: &mut Context) -> Result<Tensor> {
        let h = self[0].forward(g[0], &cx.dropout(x, 0.6)?, cx)?.elu(1.0)?;
        self[1].forward(g[1], &cx.dropout(&h, 0.6)?, cx)
    }
}

impl Net for (Mlp, Appnp) {
    fn new(inputs: usize, classes: usize, rng: &mut Rng) -> Result<Self> {
        Ok((
            Mlp::new(&[inputs, 64, classes], rng)?.dropout(0.5),
            Appnp::new(10, 0.1)?,
        ))
    }

    fn forward(&self, g: [&Topology; 2], x: &SparseMatrix, cx: &mut Context) -> Result<Tensor> {
        self.1
            .forward(g[0], &self.0.forward(&cx.dropout(x, 0.5)?, cx)?, cx)
    }
}

/// For each seed, the test accuracy of the model from the `epoch` that did best on the validation nodes.
fn scores<N: Net>(
    data: &Citations,
    epoch: impl Fn(&mut N, &mut Optimizer, &mut Rng) -> Result<()>,
) -> Result<Vec<f64>> {
    let accuracy = |net: &N, labels| {
        metrics::accuracy(
            &net.forward([&data.g; 2], &data.words, &mut Context::inference())?,
            labels,
        )
    };
    let score = |seed| {
        let rng = &mut Rng::new(seed);
        let mut net = N::new(data.words.num_columns(), data.classes, rng)?;
        let mut adam = Optimizer::adam(N::RATE).weight_decay(5e-4);
        let mut best_net = net.clone();
        let mut best_accuracy = 0.0;
        for _ in 0..EPOCHS {
            epoch(&mut net, &mut adam, rng)?;
            let accuracy = accuracy(&net, &data.valid)?;
            if accuracy > best_accuracy {
                best_net = net.clone();
                best_accuracy = accuracy;
            }
        }
        accuracy(&best_net, &data.test)
    };
    (0..SEEDS).map(score).collect()
}

fn whole_graph<N: Net>(folder: &Path, name: &str) -> Result<Vec<f64>> {
    let data = read(folder, name)?;
    scores(&data, |net: &mut N, adam, rng| {
        let step = adam.minimize(net, rng, |net, cx| {
            loss::cross_entropy(&net.forward([&data.g; 2], &data.words, cx)?, &data.train)
        });
        step.map(drop)
    })
}

/// GraphSAGE on two batches an epoch, with at most five neighbours at each hop.
fn sampled(folder: &Path) -> Result<Vec<f64>> {
    let data = read(folder, "cora")?;
    let labels = &data.train;
    let seeds =
        Loader::new(Ids::try_from(&labels.ge(0)?.nonzero()?.squeeze(1)?)?, 70)?.shuffle(true);
    let loader = NodeLoader::new(&data.g.index()?, NeighbourSampler::new([5, 5]), seeds)?;
    scores(&data, |net: &mut [SageConv; 2], adam, rng| {
        for sample in loader.epoch(rng)? {
            let sample = sample?;
            let blocks = [0, 1].map(|layer| Topology::from(sample.blocks()[layer].index()));
            let x = data.words.gather_rows(sample.input_ids())?;
            let y = labels.gather(0, &Tensor::from_ids(sample.seed_ids())?)?;
            adam.minimize(net, rng, |net, cx| {
                loss::cross_entropy(&net.forward(blocks.each_ref(), &x, cx)?, &y)
            })?;
        }
        Ok(())
    })
}
