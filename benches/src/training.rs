//! Steps of training that are timed both on the CPU and on a GPU.

mod batches;
mod custom_layers;
mod typed;

use sinew::index::GraphIndex;
use sinew::nn::{GatConv, GatV2Conv, GcnConv, Optimizer, SageConv, loss};
use sinew::prelude::*;
use sinew::{Device, SparseMatrix};

use crate::{data_file, graph};

/// Takes one step, or one for each of some batches, and returns the last loss.
pub type Step = Box<dyn FnMut() -> Result<Tensor>>;

/// Makes a model with its data.
pub type Prepare = fn(Site, Rng) -> Result<Step>;

/// Where a workload runs.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// What holds the model and the data.
    pub device: Device,
    /// Whether generated data is cut down to what a software driver can run.
    pub is_small: bool,
}

impl Site {
    fn graph(self) -> &'static GraphIndex {
        graph(if self.is_small { "small" } else { "citation" })
    }

    /// The number of seeds or of graphs, where the workload has `full`.
    fn count(self, full: usize) -> usize {
        if self.is_small { full / 32 } else { full }
    }
}

/// The workloads, by their names after `train/`.
pub const STEPS: [(&str, Prepare); 9] = [
    ("gcn", gcn),
    ("sage", sage),
    ("gat", gat),
    ("gatv2", gatv2),
    ("gated", custom_layers::gated),
    ("edge_state", custom_layers::edge_state),
    ("forces", custom_layers::forces),
    ("sampled", batches::sampled),
    ("molecules", batches::molecules),
];

/// Those that read a [`data_file`].
pub const STEPS_ON_DATA: [(&str, Prepare); 2] = [("cora", cora), ("typed", typed::sage)];

const WIDTHS: [(usize, usize); 3] = [(128, 256), (256, 256), (256, 40)];

// The graph has its self-loops already, and the peers add none.
fn gcn(site: Site, mut rng: Rng) -> Result<Step> {
    let layers = WIDTHS
        .map(|(inputs, outputs)| Ok(GcnConv::new(inputs, outputs, &mut rng)?.without_self_loops()));
    full_graph(
        site,
        layers.into_iter().collect::<Result<_>>()?,
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn sage_layers(rng: &mut Rng) -> Result<Vec<SageConv>> {
    let layers = WIDTHS.map(|(inputs, outputs)| SageConv::new(inputs, outputs, rng));
    layers.into_iter().collect()
}

fn sage(site: Site, mut rng: Rng) -> Result<Step> {
    full_graph(
        site,
        sage_layers(&mut rng)?,
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn gat(site: Site, mut rng: Rng) -> Result<Step> {
    let layers = [
        GatConv::new(128, 16, 8, &mut rng)?,
        GatConv::new(128, 40, 1, &mut rng)?,
    ];
    full_graph(
        site,
        layers.map(GatConv::without_self_loops).into(),
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn gatv2(site: Site, mut rng: Rng) -> Result<Step> {
    let layers = [
        GatV2Conv::new(128, 16, 8, &mut rng)?,
        GatV2Conv::new(128, 40, 1, &mut rng)?,
    ];
    full_graph(
        site,
        layers.map(GatV2Conv::without_self_loops).into(),
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

/// An epoch of the two-layer GCN, on sparse features.
fn cora(site: Site, mut rng: Rng) -> Result<Step> {
    let arrays = sinew::io::read_npz(data_file("pyg/cora.npz")?)?;
    let x = SparseMatrix::from_dense(&(&arrays["x"] / arrays["x"].sum_keepdim(1))?)?;
    let x = x.to_device(site.device)?;
    let g = Topology::from_edge_index(&arrays["edge_index"], &arrays["x"])?;
    let y = arrays["train_mask"].select(&arrays["y"], -1)?;
    let mut model = [
        GcnConv::new(1433, 16, &mut rng)?,
        GcnConv::new(16, 7, &mut rng)?,
    ];
    model.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.01).weight_decay(5e-4);
    Ok(Box::new(move || {
        adam.minimize(&mut model, &mut rng, |[first, second], cx| {
            let h = first.forward(&g, &cx.dropout(&x, 0.5)?, cx)?.relu()?;
            loss::cross_entropy(&second.forward(&g, &cx.dropout(&h, 0.5)?, cx)?, &y)
        })
    }))
}

/// A class for each of `count` rows.
pub fn random_labels(count: usize, classes: usize, rng: &mut Rng) -> Result<Tensor> {
    Tensor::new(
        (0..count)
            .map(|_| rng.below(classes) as i64)
            .collect::<Vec<_>>(),
    )
}

/// One Adam step on the whole graph, with ReLU and dropout between the layers.
fn full_graph<L: Module + 'static>(
    site: Site,
    mut layers: Vec<L>,
    forward: fn(&L, &Topology, &Tensor, &mut Context) -> Result<Tensor>,
    mut rng: Rng,
) -> Result<Step> {
    let g = Topology::from(site.graph());
    layers.to_device(site.device)?;
    let mut adam = Optimizer::adam(0.01);
    let x = Tensor::randn([g.num_dst()?, 128], &mut rng)?.to_device(site.device)?;
    let y = random_labels(g.num_dst()?, 40, &mut rng)?;
    Ok(Box::new(move || {
        adam.minimize(&mut layers, &mut rng, |layers, cx| {
            let mut h = forward(&layers[0], &g, &x, cx)?;
            for layer in &layers[1..] {
                h = forward(layer, &g, &cx.dropout(&h.relu()?, 0.5)?, cx)?;
            }
            loss::cross_entropy(&h, &y)
        })
    }))
}
