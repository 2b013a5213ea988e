//! Predicts a number for each molecule with GPS: GatedGCN along the bonds, beside attention over all atoms.
//!
//! `cargo run --release --example molecules -- FOLDER`. The folder is one of OGB's regression sets, such as
//! `ogbg_molesol`, unpacked.

use sinew::Error;
use sinew::graph::{Batch, Categories, GraphSet};
use sinew::index::Loader;
use sinew::io::{GraphData, ReadOptions, Role, read_graphs};
use sinew::nn::{Embedding, GpsConv, Mlp, Optimizer, ResGatedGraphConv, Schedule, loss};
use sinew::prelude::*;

const WIDTH: usize = 64;
const BOND_WIDTH: usize = 16;
const HEADS: usize = 4;
const EPOCHS: usize = 40;

#[derive(Clone)]
struct Gps {
    atoms: Embedding,
    bonds: Embedding,
    layers: Vec<GpsConv<ResGatedGraphConv>>,
    head: Mlp,
}

module!(Gps {
    atoms,
    bonds,
    layers,
    head
});

impl Gps {
    fn new(atoms: &Categories, bonds: &Categories, rng: &mut Rng) -> Result<Self> {
        let mut layer = |_| {
            let local =
                ResGatedGraphConv::new(WIDTH, WIDTH, rng)?.with_edge_features(BOND_WIDTH, rng)?;
            Ok(GpsConv::new(WIDTH, local, HEADS, rng)?.dropout(0.1))
        };
        Ok(Self {
            layers: (0..3).map(&mut layer).collect::<Result<_>>()?,
            atoms: Embedding::new(atoms.count(), WIDTH, rng)?,
            bonds: Embedding::new(bonds.count(), BOND_WIDTH, rng)?,
            head: Mlp::new(&[WIDTH, WIDTH, 1], rng)?,
        })
    }

    fn forward(&self, batch: &Batch, cx: &mut Context) -> Result<Tensor> {
        let molecules = batch.node_readout()?;
        // Each column of categories adds its own row of the embedding.
        let mut h = self.atoms.forward(&batch.node_field("atom")?, cx)?.sum(1)?;
        let bonds = self.bonds.forward(&batch.edge_field("bond")?, cx)?.sum(1)?;
        for layer in &self.layers {
            h = layer.forward_with_edges(&batch.topology(), &molecules, &h, &bonds, cx)?;
        }
        self.head.forward(&molecules.sum(&h)?, cx)
    }
}

/// The graphs of each part of the set's own split, and every graph's label.
fn split_and_labels(data: &GraphData) -> Result<([Vec<usize>; 3], Tensor)> {
    let column = |role| {
        let missing = || Error::custom(format!("the graphs have no {role:?} column"));
        data.graphs().by_role(role).next().ok_or_else(missing)
    };
    let parts = Vec::from_iter(column(Role::Split)?.texts()?);
    let ids = |name| Vec::from_iter((0..parts.len()).filter(|&id| parts[id] == name));
    Ok((
        ["train", "valid", "test"].map(ids),
        column(Role::Label)?.to_tensor()?,
    ))
}

fn main() -> Result<()> {
    let usage = || Error::custom("usage: molecules FOLDER");
    let data = read_graphs(
        std::env::args().nth(1).ok_or_else(usage)?,
        &ReadOptions::new(),
    )?;
    let ([train, valid, test], labels) = split_and_labels(&data)?;
    let atoms = Categories::new(data.nodes().by_role(Role::Categorical))?;
    let bonds = Categories::new(data.edges().by_role(Role::Categorical))?;
    let set = GraphSet::new(&data)?
        .with_node_field("atom", atoms.encode(data.nodes())?)?
        .with_edge_field("bond", bonds.encode(data.edges())?)?;

    let labels_of = |ids: &[usize]| labels.gather(0, &Tensor::from_ids(ids)?);
    let squared_error = |model: &Gps, ids: &[usize], cx: &mut Context| {
        loss::mse(&model.forward(&set.batch(ids)?, cx)?, &labels_of(ids)?)
    };
    let rmse = |model: &Gps, ids: &[usize]| {
        squared_error(model, ids, &mut Context::inference())?
            .sqrt()?
            .to_scalar::<f32>()
    };

    let rng = &mut Rng::new(0);
    let loader = Loader::new(&train, 32)?.shuffle(true);
    let mut model = Gps::new(&atoms, &bonds, rng)?;
    let mut adam = Optimizer::adam(0.001).schedule(Schedule::cosine(EPOCHS * loader.num_batches()));
    let mut best_model = model.clone();
    let mut best_rmse = f32::INFINITY;
    for epoch in 1..=EPOCHS {
        for ids in loader.epoch(rng)? {
            let ids = Vec::from_iter(ids.iter());
            adam.minimize(&mut model, rng, |model, cx| squared_error(model, &ids, cx))?;
        }
        let valid_rmse = rmse(&model, &valid)?;
        println!("epoch {epoch}: validation RMSE {valid_rmse:.3}");
        if valid_rmse < best_rmse {
            best_model = model.clone();
            best_rmse = valid_rmse;
        }
    }
    let of_the_mean = (labels_of(&test)? - labels_of(&train)?.mean(..))?
        .square()?
        .mean(..)?
        .sqrt()?;
    println!(
        "test RMSE {:.3}; always predicting the training mean gives {:.3}",
        rmse(&best_model, &test)?,
        of_the_mean.to_scalar::<f32>()?
    );
    Ok(())
}
