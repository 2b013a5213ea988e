//! What the tests share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::GraphIndex;

/// The node count of [`graphs`].
pub(crate) const NODES: usize = 7;

pub(crate) fn config() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Multigraphs with loops and isolated nodes, whose last edges may have come after they were sorted.
pub(crate) fn graphs() -> impl Strategy<Value = GraphIndex> {
    (
        prop::collection::vec((0..NODES, 0..NODES), 0..30),
        0..6usize,
    )
        .prop_map(|(edges, late)| {
            let (early, late) = edges.split_at(edges.len().saturating_sub(late));
            let mut graph = from_pairs(NODES, early);
            graph.prepare().unwrap();
            for &(src, dst) in late {
                graph.add_edges(src, dst).unwrap();
            }
            graph
        })
}

/// Nodes of [`graphs`], with repeats.
pub(crate) fn node_lists() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..NODES, 0..6)
}

pub(crate) fn from_pairs(nodes: usize, pairs: &[(usize, usize)]) -> GraphIndex {
    let (src, dst): (Vec<usize>, Vec<usize>) = pairs.iter().copied().unzip();
    GraphIndex::from_edges(nodes, src, dst).unwrap()
}

pub(crate) fn pairs(graph: &GraphIndex) -> Vec<(usize, usize)> {
    graph.edges().collect()
}

/// The ids of the edges whose source and destination pass.
pub(crate) fn edges_where(graph: &GraphIndex, pass: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    graph
        .edges()
        .enumerate()
        .filter(|&(_, (src, dst))| pass(src, dst))
        .map(|(id, _)| id)
        .collect()
}

/// Each item once, where it first occurs.
pub(crate) fn distinct<T: PartialEq + Copy>(items: &[T]) -> Vec<T> {
    (0..items.len())
        .filter(|&at| !items[..at].contains(&items[at]))
        .map(|at| items[at])
        .collect()
}
