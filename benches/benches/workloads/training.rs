//! Benchmarks of training.

use criterion::{Criterion, SamplingMode};
use sinew::SparseMatrix;
use sinew::graph::Batch;
use sinew::index::Loader;
use sinew::nn::{GatConv, GcnConv, GinConv, Mlp, Optimizer, SageConv, loss};
use sinew::prelude::*;
use sinew_benches::{data_file, graph, molecule};

const CORA: &str = "pyg/cora.npz";
const WIDTHS: [(usize, usize); 3] = [(128, 256), (256, 256), (256, 40)];

/// One step or epoch, with the model and the data that it trains.
type Work = Box<dyn FnMut() -> Result<()>>;

pub fn register(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("train");
    group.sampling_mode(SamplingMode::Flat);
    let mut add = |name: &str, prepare: fn(Rng) -> Result<Work>| {
        let mut work = None;
        group.bench_function(name, |bencher| {
            let work = work.get_or_insert_with(|| prepare(Rng::new(0)).unwrap());
            bencher.iter(|| work().unwrap());
        });
    };
    add("gcn", gcn);
    add("sage", sage);
    add("gat", gat);
    match data_file(CORA) {
        Ok(_) => add("cora", cora),
        Err(error) => eprintln!("train/cora is left out: {error}"),
    }
    add("molecules", molecules);
    group.finish();
}

// The graph has its self-loops already, and the peers add none.
fn gcn(mut rng: Rng) -> Result<Work> {
    let layers = WIDTHS
        .map(|(inputs, outputs)| Ok(GcnConv::new(inputs, outputs, &mut rng)?.without_self_loops()));
    full_graph(
        layers.into_iter().collect::<Result<_>>()?,
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn sage(mut rng: Rng) -> Result<Work> {
    let layers = WIDTHS.map(|(inputs, outputs)| SageConv::new(inputs, outputs, &mut rng));
    full_graph(
        layers.into_iter().collect::<Result<_>>()?,
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn gat(mut rng: Rng) -> Result<Work> {
    let layers = [
        GatConv::new(128, 16, 8, &mut rng)?,
        GatConv::new(128, 40, 1, &mut rng)?,
    ];
    full_graph(
        layers.map(GatConv::without_self_loops).into(),
        |conv, g, x, cx| conv.forward(g, x, cx),
        rng,
    )
}

fn random_labels(count: usize, classes: usize, rng: &mut Rng) -> Result<Tensor> {
    Tensor::new(
        (0..count)
            .map(|_| rng.below(classes) as i64)
            .collect::<Vec<_>>(),
    )
}

/// One Adam step on the whole citation graph, with ReLU and dropout between the layers.
fn full_graph<L: Module + 'static>(
    mut layers: Vec<L>,
    forward: fn(&L, &Topology, &Tensor, &mut Context) -> Result<Tensor>,
    mut rng: Rng,
) -> Result<Work> {
    let g = Topology::from(graph("citation"));
    let mut adam = Optimizer::adam(0.01);
    let x = Tensor::randn([g.num_dst()?, 128], &mut rng)?;
    let y = random_labels(g.num_dst()?, 40, &mut rng)?;
    Ok(Box::new(move || {
        let step = adam.minimize(&mut layers, &mut rng, |layers, cx| {
            let mut h = forward(&layers[0], &g, &x, cx)?;
            for layer in &layers[1..] {
                h = forward(layer, &g, &cx.dropout(&h.relu()?, 0.5)?, cx)?;
            }
            loss::cross_entropy(&h, &y)
        });
        step.map(drop)
    }))
}

fn cora(mut rng: Rng) -> Result<Work> {
    let arrays = sinew::io::read_npz(data_file(CORA)?)?;
    let x = SparseMatrix::from_dense(&(&arrays["x"] / arrays["x"].sum_keepdim(1))?)?;
    let g = Topology::from_edge_index(&arrays["edge_index"], &arrays["x"])?;
    let y = arrays["train_mask"].select(&arrays["y"], -1)?;
    let mut model = [
        GcnConv::new(1433, 16, &mut rng)?,
        GcnConv::new(16, 7, &mut rng)?,
    ];
    let mut adam = Optimizer::adam(0.01).weight_decay(5e-4);
    Ok(Box::new(move || {
        let step = adam.minimize(&mut model, &mut rng, |[first, second], cx| {
            let h = first.forward(&g, &cx.dropout(&x, 0.5)?, cx)?.relu()?;
            loss::cross_entropy(&second.forward(&g, &cx.dropout(&h, 0.5)?, cx)?, &y)
        });
        step.map(drop)
    }))
}

fn molecules(mut rng: Rng) -> Result<Work> {
    let mut graphs = Vec::new();
    for _ in 0..1024 {
        let mut graph = Graph::from_index(molecule())?;
        graph.set_node_field("x", &Tensor::randn([25, 64], &mut rng)?)?;
        graphs.push(graph);
    }
    let labels = random_labels(1024, 64, &mut rng)?;
    let loader = Loader::new(0..1024, 32)?.shuffle(true);
    let mut convs = (0..3)
        .map(|_| GinConv::new(Mlp::new(&[64; 3], &mut rng)?))
        .collect::<Result<Vec<_>>>()?;
    let mut adam = Optimizer::adam(0.001);
    Ok(Box::new(move || {
        for ids in loader.epoch(&mut rng)? {
            let batch = Batch::new(ids.iter().map(|id| &graphs[id]))?;
            let g = batch.topology();
            let y = labels.gather(0, &Tensor::from_ids(ids)?)?;
            adam.minimize(&mut convs, &mut rng, |convs, cx| {
                let h = convs.iter().try_fold(batch.node_field("x")?, |h, conv| {
                    conv.forward(&g, &h, cx)?.relu()
                })?;
                loss::cross_entropy(&batch.node_readout()?.sum(&h)?, &y)
            })?;
        }
        Ok(())
    }))
}
