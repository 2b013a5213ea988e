//! Benchmarks of training.

use criterion::{Criterion, SamplingMode};
use sinew::graph::Batch;
use sinew::index::{Loader, NeighbourSampler, NodeLoader, prefetch};
use sinew::nn::{GcnConv, GinConv, Mlp, Optimizer, loss};
use sinew::prelude::*;
use sinew::{Device, SparseMatrix};
use sinew_benches::training::{STEPS, Site, random_labels, sage_layers};
use sinew_benches::{Work, data_file, graph, molecule, repeated};

use crate::typed;

const CORA: &str = "pyg/cora.npz";

pub fn register(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("train");
    group.sampling_mode(SamplingMode::Flat);
    let mut add = |name: &str, prepare: &dyn Fn(Rng) -> Result<Work>| {
        let mut work = None;
        group.bench_function(name, |bencher| {
            let work = work.get_or_insert_with(|| prepare(Rng::new(0)).unwrap());
            bencher.iter(|| work().unwrap());
        });
    };
    let site = Site {
        device: Device::CPU,
        graph: "citation",
    };
    for (name, prepare) in STEPS {
        add(name, &|rng| {
            let mut step = prepare(site, rng)?;
            Ok(Box::new(move || step().map(drop)))
        });
    }
    add("sampled", &sampled);
    match data_file(CORA) {
        Ok(_) => add("cora", &cora),
        Err(error) => eprintln!("train/cora is left out: {error}"),
    }
    match data_file(typed::DBLP) {
        Ok(_) => add("typed", &typed::sage),
        Err(error) => eprintln!("train/typed is left out: {error}"),
    }
    add("molecules", &molecules);
    group.finish();
}

/// Four steps of GraphSAGE on blocks. All four are sampled within the call, each during the step before it.
fn sampled(mut rng: Rng) -> Result<Work> {
    let graph = graph("citation");
    let x = Tensor::randn([graph.num_nodes(), 128], &mut rng)?;
    let y = random_labels(graph.num_nodes(), 40, &mut rng)?;
    let seeds = Loader::new(0..graph.num_nodes(), 1024)?.shuffle(true);
    let loader = NodeLoader::new(graph, NeighbourSampler::new([15, 10, 5]), seeds)?;
    let mut layers = sage_layers(&mut rng)?;
    let mut adam = Optimizer::adam(0.01);
    Ok(Box::new(move || {
        for sample in prefetch(loader.epoch(&mut rng)?.take(4)) {
            let sample = sample?;
            adam.minimize(&mut layers, &mut rng, |layers, cx| {
                let mut h = x.gather(0, &Tensor::from_ids(sample.input_ids())?)?;
                for (depth, (layer, block)) in layers.iter().zip(sample.blocks()).enumerate() {
                    if depth > 0 {
                        h = cx.dropout(&h.relu()?, 0.5)?;
                    }
                    h = layer.forward(&block.index().into(), &h, cx)?;
                }
                loss::cross_entropy(&h, &y.gather(0, &Tensor::from_ids(sample.seed_ids())?)?)
            })?;
        }
        Ok(())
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
    let mut convs = repeated(3, || GinConv::new(Mlp::new(&[64; 3], &mut rng)?))?;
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
