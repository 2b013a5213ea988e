//! Trains Kipf and Welling's two-layer GCN on Cora, with five seeds.
//!
//! `cargo run --release --example cora -- cora.npz`. The file holds PyG's arrays `x`, `edge_index`, `y`,
//! `train_mask`, `val_mask` and `test_mask`; docs/accuracy.md shows how to make it.

use std::time::Instant;

use sinew::nn::{GcnConv, Optimizer, loss, metrics};
use sinew::prelude::*;
use sinew::{Error, SparseMatrix};

const SEEDS: u64 = 5;
const EPOCHS: usize = 200;

struct Cora {
    g: Topology,
    words: SparseMatrix,
    classes: usize,
    /// The labels of each split; all other nodes have -1.
    train: Tensor,
    valid: Tensor,
    test: Tensor,
}

fn read(path: &str) -> Result<Cora> {
    let arrays = sinew::io::read_npz(path)?;
    let array = |name: &str| {
        arrays
            .get(name)
            .ok_or_else(|| Error::custom(format!("there is no array {name}")))
    };
    let x = array("x")?.convert(DType::F32)?;
    let y = array("y")?.convert(DType::I64)?;
    let labels = |mask| array(mask)?.select(&y, -1);
    Ok(Cora {
        g: Topology::from_edge_index(array("edge_index")?, &x)?,
        words: SparseMatrix::from_dense(&(&x / x.sum_keepdim(1)?.maximum(1))?)?,
        classes: y.max(..)?.to_scalar::<i64>()?.max(0) as usize + 1,
        train: labels("train_mask")?,
        valid: labels("val_mask")?,
        test: labels("test_mask")?,
    })
}

#[derive(Clone)]
struct Gcn {
    conv1: GcnConv,
    conv2: GcnConv,
}

module!(Gcn { conv1, conv2 });

impl Gcn {
    fn forward(&self, data: &Cora, cx: &mut Context) -> Result<Tensor> {
        let h = self
            .conv1
            .forward(&data.g, &cx.dropout(&data.words, 0.5)?, cx)?
            .relu()?;
        self.conv2.forward(&data.g, &cx.dropout(&h, 0.5)?, cx)
    }

    fn accuracy(&self, data: &Cora, labels: &Tensor) -> Result<f64> {
        metrics::accuracy(&self.forward(data, &mut Context::inference())?, labels)
    }
}

/// The model of the epoch that did best on the validation nodes, and its accuracy there.
fn train(data: &Cora, rng: &mut Rng) -> Result<(Gcn, f64)> {
    let inputs = data.words.num_columns();
    let classes = data.classes;
    let mut model = Gcn {
        conv1: GcnConv::new(inputs, 16, rng)?,
        conv2: GcnConv::new(16, classes, rng)?,
    };
    let mut adam = Optimizer::adam(0.01).weight_decay(5e-4);
    let mut best_model = model.clone();
    let mut best_accuracy = 0.0;
    for _ in 0..EPOCHS {
        adam.minimize(&mut model, rng, |model, cx| {
            loss::cross_entropy(&model.forward(data, cx)?, &data.train)
        })?;
        let accuracy = model.accuracy(data, &data.valid)?;
        if accuracy > best_accuracy {
            best_model = model.clone();
            best_accuracy = accuracy;
        }
    }
    Ok((best_model, best_accuracy))
}

fn main() -> Result<()> {
    let path = std::env::args()
        .nth(1)
        .ok_or_else(|| Error::custom("usage: cora FILE.npz"))?;
    let data = read(&path).map_err(|error| error.in_file(&path))?;
    let mut sum = 0.0;
    for seed in 0..SEEDS {
        let start = Instant::now();
        let (model, valid) = train(&data, &mut Rng::new(seed))?;
        let test = model.accuracy(&data, &data.test)?;
        println!("seed {seed}: validation {valid:.3}, test {test:.3}");
        eprintln!("{EPOCHS} epochs took {:.2?}", start.elapsed());
        sum += test;
    }
    println!("test accuracy {:.3}", sum / SEEDS as f64);
    Ok(())
}
