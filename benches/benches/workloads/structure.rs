//! Building an index, and sampling from it.

use criterion::Criterion;
use sinew::Rng;
use sinew::index::{GraphIndex, NeighbourSampler};
use sinew_benches::{GRAPHS, graph};

pub fn register(criterion: &mut Criterion) {
    for name in GRAPHS {
        let mut edge_list = None;
        criterion.bench_function(&format!("index/{name}"), |bencher| {
            let graph = graph(name);
            let (src, dst) = &*edge_list.get_or_insert_with(|| {
                (Vec::from_iter(&graph.src()), Vec::from_iter(&graph.dst()))
            });
            bencher.iter(|| {
                let index = GraphIndex::from_edges(graph.num_nodes(), src, dst).unwrap();
                index.prepare().unwrap();
                index
            });
        });
    }

    criterion.bench_function("sample/citation", |bencher| {
        let graph = graph("citation");
        let sampler = NeighbourSampler::new([15, 10, 5]);
        let mut rng = Rng::new(0);
        graph.prepare().unwrap();
        let mut nodes = Vec::from_iter(0..graph.num_nodes());
        rng.shuffle(&mut nodes);
        bencher.iter(|| sampler.sample(graph, &nodes[..1024], &mut rng).unwrap());
    });
}
