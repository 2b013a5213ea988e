//! Message passing with a user's own closures.

use criterion::{Bencher, Criterion, Throughput};
use sinew::graph::{Graph, Message, Reduce};
use sinew::index::GraphIndex;
use sinew::{Result, Rng, Tensor};

pub fn register(criterion: &mut Criterion) {
    criterion.bench_function("closure/gated", |bencher| {
        gated(bencher, sinew_benches::graph("citation"), 64)
    });
    criterion.bench_function("closure/small", |bencher| {
        gated(bencher, &sinew_benches::molecule(), 16)
    });

    // Growth is linear if both sizes have about the same throughput.
    let mut group = criterion.benchmark_group("chain");
    for nodes in [10_000, 100_000] {
        group.throughput(Throughput::Elements(nodes as u64));
        group.bench_function(nodes.to_string(), |bencher| {
            let chain = Graph::from_edges(nodes, 0..nodes - 1, 1..nodes).unwrap();
            let h = Tensor::randn([nodes, 16], &mut Rng::new(0))
                .unwrap()
                .tracked()
                .unwrap();
            bencher.iter(|| there_and_back(chain.clone(), &h).unwrap());
        });
    }
}

fn gated(bencher: &mut Bencher, index: &GraphIndex, width: usize) {
    let mut g = Graph::from_index(index.clone()).unwrap();
    g.set_node_field(
        "h",
        Tensor::randn([g.num_nodes(), width], &mut Rng::new(0)).unwrap(),
    )
    .unwrap();
    let message = Message::new(|edges| {
        Ok([(
            "m",
            ((edges.src("h")? + edges.dst("h")?)?.sigmoid()? * edges.src("h")?)?,
        )])
    });
    let reduce = Reduce::sum("m", "o");
    bencher.iter(|| g.update_all(&message, &reduce).unwrap());
}

/// A recurrent step for each node in turn, and the gradient through all of them.
fn there_and_back(mut chain: Graph, h: &Tensor) -> Result<Vec<f32>> {
    chain.set_node_field("h", h)?;
    let step = Reduce::new(|mail| Ok([("h", (mail.node("h")? + mail.sum("m")?)?.tanh()?)]));
    chain.prop_nodes(0..chain.num_nodes(), Message::copy_src("h", "m"), step)?;
    let grads = chain.node_field("h")?.sum(..)?.backward()?;
    grads.get(h).expect("every row depends on h").to_vec()
}
