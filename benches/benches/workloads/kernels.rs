//! Reductions, dot products and softmax over edges.

use std::cell::LazyCell;

use criterion::Criterion;
use sinew::prelude::*;
use sinew_benches::{GRAPHS, KERNELS, graph, random};

pub fn register(criterion: &mut Criterion) {
    for name in GRAPHS {
        let g = LazyCell::new(|| Topology::from(graph(name)));
        let weights = LazyCell::new(|| random(graph(name).num_edges(), 1));
        for width in [16, 128] {
            let x = LazyCell::new(|| random(graph(name).num_nodes(), width));
            for (kernel, run) in KERNELS {
                criterion.bench_function(&format!("{kernel}/{name}/{width}"), |bencher| {
                    let g = &*g;
                    let x = &*x;
                    let weights = &*weights;
                    bencher.iter(|| run(g, x, weights).unwrap().store().unwrap());
                });
            }
        }
        let scores = LazyCell::new(|| random(graph(name).num_edges(), 8));
        criterion.bench_function(&format!("softmax/{name}"), |bencher| {
            let g = &*g;
            let scores = &*scores;
            bencher.iter(|| g.softmax(scores).unwrap().store().unwrap());
        });
    }
}
