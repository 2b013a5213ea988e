//! What the benchmarks share.

pub mod training;
pub mod zoo;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use criterion::Criterion;
use sinew::index::{GraphIndex, generate};
use sinew::{Error, Result, Rng, Tensor, Topology};

/// The graphs that the peers are timed on.
pub const GRAPHS: [&str; 2] = ["citation", "social"];

/// A power-law graph, built on first use: `citation` has the size of ogbn-arxiv, `social` a mean degree of 200.
/// `hub` is `citation` with every other edge led to node 0. `small` is for trying a benchmark out.
pub fn graph(name: &str) -> &'static GraphIndex {
    fn power_law(nodes: usize, pairs: usize) -> GraphIndex {
        generate::power_law(nodes, pairs, &mut Rng::new(0)).unwrap()
    }
    static CITATION: LazyLock<GraphIndex> = LazyLock::new(|| power_law(169_343, 1_166_243));
    static SOCIAL: LazyLock<GraphIndex> = LazyLock::new(|| power_law(50_000, 5_000_000));
    static SMALL: LazyLock<GraphIndex> = LazyLock::new(|| power_law(200, 1_000));
    static HUB: LazyLock<GraphIndex> = LazyLock::new(|| {
        let dst: Vec<_> = CITATION
            .dst()
            .iter()
            .enumerate()
            .map(|(edge, node)| edge % 2 * node)
            .collect();
        GraphIndex::from_edges(CITATION.num_nodes(), CITATION.src(), dst).unwrap()
    });
    match name {
        "hub" => &HUB,
        "small" => &SMALL,
        "citation" => &CITATION,
        "social" => &SOCIAL,
        other => panic!("there is no graph called {other}"),
    }
}

/// A ring of 25 atoms with two chords, in both directions.
pub fn molecule() -> GraphIndex {
    let (from, to): (Vec<usize>, Vec<usize>) = (0..25)
        .map(|atom| (atom, (atom + 1) % 25))
        .chain([(0, 5), (7, 12)])
        .unzip();
    GraphIndex::from_edges(25, [&from[..], &to].concat(), [&to[..], &from].concat()).unwrap()
}

/// A batch of copies of [`molecule`].
pub fn molecules(count: usize) -> GraphIndex {
    let one = molecule();
    let atoms = one.num_nodes();
    let (src, dst): (Vec<usize>, Vec<usize>) = (0..count)
        .flat_map(|copy| {
            one.edges()
                .map(move |(from, to)| (copy * atoms + from, copy * atoms + to))
        })
        .unzip();
    GraphIndex::from_edges(count * atoms, src, dst).unwrap()
}

/// One step or epoch, with the model and the data that it trains.
pub type Work = Box<dyn FnMut() -> Result<()>>;

/// `count` layers, each newly drawn.
pub fn repeated<L>(count: usize, layer: impl FnMut() -> Result<L>) -> Result<Vec<L>> {
    std::iter::repeat_with(layer).take(count).collect()
}

/// Takes the graph, a row for each node, and a weight for each edge.
pub type Kernel = fn(&Topology, &Tensor, &Tensor) -> Result<Tensor>;

/// The kernels that have a counterpart among the peers' built-ins.
pub const KERNELS: [(&str, Kernel); 4] = [
    ("copy_sum", |g, x, _| g.sum(&g.src(x)?)),
    ("weighted_sum", |g, x, weights| {
        g.sum(&(weights * g.src(x))?)
    }),
    ("max", |g, x, _| g.max(&g.src(x)?)),
    ("dot", |g, x, _| (g.src(x)? * g.dst(x))?.sum(-1)),
];

/// Normally distributed rows.
pub fn random(rows: usize, width: usize) -> Tensor {
    Tensor::randn([rows, width], &mut Rng::new(0)).unwrap()
}

/// A file among the public data sets, whose folder `SINEW_DATA` names.
pub fn data_file(name: &str) -> Result<PathBuf> {
    let folder =
        std::env::var_os("SINEW_DATA").ok_or_else(|| Error::custom("SINEW_DATA is not set"))?;
    Ok(PathBuf::from(folder).join(name))
}

/// Short runs, so that both sides of a comparison meet the machine in the same state.
pub fn criterion() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .nresamples(1001)
        .configure_from_args()
}
