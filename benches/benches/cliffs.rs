//! The cases beside the compared ones: other widths, `f64`, real graphs, a giant hub, other activations.
//!
//! Each reports the bytes of source rows that it visits in a second, so a cliff shows as a low figure.

use std::cell::LazyCell;

use criterion::Throughput;
use sinew::index::GraphIndex;
use sinew::io::{ReadOptions, read_graphs};
use sinew::prelude::*;
use sinew_benches::{KERNELS, Kernel, criterion, data_file, graph, random};

const REAL: [(&str, &str); 3] = [
    ("slashdot", "large/soc-Slashdot0902.txt.gz"),
    ("caida", "large/tech-RL-caida.edges.gz"),
    ("ddi", "large/ogbl_ddi"),
];

/// A function of both ends of each edge, summed by node.
macro_rules! message {
    ($function:ident) => {
        (stringify!($function), |g, x, _| {
            g.sum(&(g.src(x)? * g.dst(x))?.abs()?.$function()?)
        })
    };
}

const MESSAGES: [(&str, Kernel); 7] = [
    message!(relu),
    message!(sigmoid),
    message!(tanh),
    message!(gelu),
    message!(softplus),
    message!(log),
    message!(cos),
];

fn main() {
    let mut criterion = criterion();
    let mut group = criterion.benchmark_group("cliffs");
    let mut add =
        |name: &str, index: &GraphIndex, width, dtype: DType, kernels: &[(&str, Kernel)]| {
            let inputs = LazyCell::new(|| {
                let convert = |x: Tensor| x.convert(dtype).unwrap().store().unwrap();
                let x = random(index.num_nodes(), width);
                let weights = random(index.num_edges(), 1);
                (Topology::from(index), convert(x), convert(weights))
            });
            for (kernel, run) in kernels {
                let id = format!("{kernel}/{name}/{dtype}/{width}");
                group.throughput(Throughput::Bytes(
                    (index.num_edges() * width * dtype.size()) as u64,
                ));
                group.bench_function(id, |bencher| {
                    let (g, x, weights) = &*inputs;
                    bencher.iter(|| run(g, x, weights).unwrap().store().unwrap());
                });
            }
        };
    let citation = graph("citation");
    for width in [1, 7, 16, 40, 100, 128, 602] {
        add("citation", citation, width, DType::F32, &KERNELS);
    }
    for width in [7, 64] {
        add("citation", citation, width, DType::F64, &KERNELS);
    }
    add("citation", citation, 32, DType::F32, &MESSAGES);
    add("hub", graph("hub"), 128, DType::F32, &KERNELS);
    for (name, file) in REAL {
        let Ok(path) = data_file(file) else { continue };
        let data = read_graphs(path, &ReadOptions::new()).unwrap();
        for width in [16, 128] {
            add(name, data.index(), width, DType::F32, &KERNELS);
        }
    }
    group.finish();
}
