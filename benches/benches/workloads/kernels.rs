//! Reductions, dot products and softmax over edges.

use std::cell::LazyCell;

use criterion::Criterion;
use sinew::prelude::*;
use sinew_benches::{GRAPHS, graph};

/// Takes the graph, a row for each node, and a weight for each edge.
type Kernel = fn(&Topology, &Tensor, &Tensor) -> Result<Tensor>;

const KERNELS: [(&str, Kernel); 4] = [
    ("copy_sum", |g, x, _| g.sum(&g.src(x)?)),
    ("weighted_sum", |g, x, weights| g.sum(&(weights * g.src(x))?)),
    ("max", |g, x, _| g.max(&g.src(x)?)),
    ("dot", |g, x, _| (g.src(x)? * g.dst(x))?.sum(-1)),
];

fn random(rows: usize, width: usize) -> Tensor {
    Tensor::randn([rows, width], &mut Rng::new(0)).unwrap()
}

pub fn register(criterion: &mut Criterion) {
    for name in GRAPHS {
        let g = LazyCell::new(|| Topology::from(graph(name)));
        let weights = LazyCell::new(|| random(graph(name).num_edges(), 1));
        for width in [16, 128] {
            let x = LazyCell::new(|| random(graph(name).num_nodes(), width));
            for (kernel, run) in KERNELS {
                criterion.bench_function(&format!("{kernel}/{name}/{width}"), |bencher| {
                    let (g, x, weights) = (&*g, &*x, &*weights);
                    bencher.iter(|| run(g, x, weights).unwrap().store().unwrap());
                });
            }
        }
        let scores = LazyCell::new(|| random(graph(name).num_edges(), 8));
        criterion.bench_function(&format!("softmax/{name}"), |bencher| {
            let (g, scores) = (&*g, &*scores);
            bencher.iter(|| g.softmax(scores).unwrap().store().unwrap());
        });
    }
}
