//! The graphs that the benchmarks share.

use std::sync::LazyLock;

use sinew::Rng;
use sinew::index::{GraphIndex, generate};

/// The names that [`graph`] takes.
pub const GRAPHS: [&str; 2] = ["citation", "social"];

/// A power-law graph, built on first use: `citation` has the size of ogbn-arxiv, `social` a mean degree of 200.
pub fn graph(name: &str) -> &'static GraphIndex {
    fn power_law(nodes: usize, pairs: usize) -> GraphIndex {
        generate::power_law(nodes, pairs, &mut Rng::new(0)).unwrap()
    }
    static CITATION: LazyLock<GraphIndex> = LazyLock::new(|| power_law(169_343, 1_166_243));
    static SOCIAL: LazyLock<GraphIndex> = LazyLock::new(|| power_law(50_000, 5_000_000));
    match name {
        "citation" => &CITATION,
        "social" => &SOCIAL,
        other => panic!("there is no graph called {other}"),
    }
}

/// A ring of 25 atoms with two chords, in both directions.
pub fn molecule() -> GraphIndex {
    let (from, to): (Vec<usize>, Vec<usize>) =
        (0..25).map(|atom| (atom, (atom + 1) % 25)).chain([(0, 5), (7, 12)]).unzip();
    GraphIndex::from_edges(25, [&from[..], &to].concat(), [&to[..], &from].concat()).unwrap()
}
