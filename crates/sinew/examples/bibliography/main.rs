//! Trains a typed GraphSAGE on ACM's papers or DBLP's authors, with five seeds.
//!
//! `cargo run --release --example bibliography -- acm|dblp FOLDER`. docs/accuracy.md says what the folder holds.

mod data;

use std::path::Path;

pub(crate) use data::{ACM, DBLP};
use data::{Bibliography, Layout};
use sinew::Error;
use sinew::index::ByName;
use sinew::nn::metrics::Confusion;
use sinew::nn::{Linear, Optimizer, SageConv, TypedConv, TypedTopology, loss};
use sinew::prelude::*;

const SEEDS: u64 = 5;
const EPOCHS: usize = 100;
const WIDTH: usize = 32;
const DROPOUT: f64 = 0.5;

#[derive(Clone)]
struct Model {
    encoders: ByName<Linear>,
    conv1: TypedConv<SageConv>,
    conv2: TypedConv<SageConv>,
}

module!(Model {
    encoders,
    conv1,
    conv2
});

impl Model {
    fn new(data: &Bibliography, rng: &mut Rng) -> Result<Self> {
        let schema = data.graph.schema();
        let encoders = data
            .words
            .try_map(|_, words| Linear::new(words.num_columns(), WIDTH, rng))?;
        // With so few labels, a model that reads a node's own row learns it by heart and ignores the graph.
        let mut layer = |outputs| Ok(SageConv::new(WIDTH, outputs, rng)?.without_root());
        Ok(Self {
            encoders,
            conv1: TypedConv::new(schema.relations(), |_| layer(WIDTH))?,
            conv2: TypedConv::new(schema.relations_to(data.target)?, |_| layer(data.classes))?,
        })
    }

    fn forward(&self, data: &Bibliography, cx: &mut Context) -> Result<Tensor> {
        let g = &TypedTopology::from(&data.graph);
        let mut h = self.encoders.try_map(|name, encoder| {
            encoder.forward(&cx.dropout(data.words.get(name)?, DROPOUT)?, cx)
        })?;
        // A node of a type without words starts as the mean of its papers.
        for relation in g.schema().relations() {
            if !h.contains(relation.dst_type()) {
                let edges = g.relation(relation.key())?;
                let means = edges.mean(&edges.src(h.get(relation.src_type())?)?)?;
                h.insert(relation.dst_type(), means);
            }
        }
        let h = self.conv1.forward(g, &h, cx)?;
        let h = h.try_map(|_, h| cx.dropout(&h.elu(1.0)?, DROPOUT))?;
        self.conv2.forward(g, &h, cx)?.get(data.target).cloned()
    }

    fn macro_f1(&self, data: &Bibliography, labels: &Tensor) -> Result<f64> {
        let mut confusion = Confusion::new();
        confusion.add(&self.forward(data, &mut Context::inference())?, labels)?;
        confusion.macro_f1()
    }
}

/// The model of the epoch that did best on the validation nodes.
fn train(data: &Bibliography, rng: &mut Rng) -> Result<Model> {
    let mut model = Model::new(data, rng)?;
    let mut adam = Optimizer::adam(0.01).weight_decay(5e-3);
    let mut best_model = model.clone();
    let mut best_score = 0.0;
    for _ in 0..EPOCHS {
        adam.minimize(&mut model, rng, |model, cx| {
            loss::cross_entropy(&model.forward(data, cx)?, &data.train)
        })?;
        let score = model.macro_f1(data, &data.valid)?;
        if score > best_score {
            best_model = model.clone();
            best_score = score;
        }
    }
    Ok(best_model)
}

/// For each seed, the macro F1 on the test nodes.
pub(crate) fn scores(folder: &Path, layout: &Layout) -> Result<Vec<f64>> {
    let data = data::read(folder, layout)?;
    let score = |seed| train(&data, &mut Rng::new(seed))?.macro_f1(&data, &data.test);
    (0..SEEDS).map(score).collect()
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let scores = match &arguments[..] {
        [name, folder] if name == "acm" => scores(folder.as_ref(), &ACM)?,
        [name, folder] if name == "dblp" => scores(folder.as_ref(), &DBLP)?,
        _ => return Err(Error::custom("usage: bibliography acm|dblp FOLDER")),
    };
    let mean = scores.iter().sum::<f64>() / SEEDS as f64;
    println!("test macro F1 {mean:.3}, the mean of {scores:.3?}");
    Ok(())
}
