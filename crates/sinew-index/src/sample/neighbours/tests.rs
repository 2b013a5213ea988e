use std::collections::BTreeMap;

use proptest::prelude::*;
use sinew_storage::Rng;

use super::*;
use crate::generate::power_law;
use crate::index::{parent, same_index};
use crate::testing::{NODES, config, distinct, edges_where, from_pairs, graphs, node_lists, pairs};

const ALL: usize = NeighbourSampler::ALL;

/// Checks a block against its parent, and returns the parent's ids of each destination's edges, ascending.
fn checked_rows(graph: &GraphIndex, block: &Block) -> Vec<Vec<usize>> {
    let src_ids = Vec::from_iter(block.src_ids());
    let dst_ids = Vec::from_iter(block.dst_ids());
    let all = pairs(graph);
    assert_eq!(
        (block.index().num_src(), block.index().num_dst()),
        (src_ids.len(), dst_ids.len())
    );
    assert!(src_ids.starts_with(&dst_ids) && block.index().dst().iter().is_sorted());
    let (remembered, remembered_ids) = parent(block.index()).unwrap();
    assert!(same_index(remembered, graph) && Ids::from(remembered_ids) == *block.src_ids());
    let mut rows = vec![Vec::new(); dst_ids.len()];
    let mut others = Vec::new();
    for ((src, dst), edge) in block.index().edges().zip(block.edge_ids()) {
        assert_eq!((src_ids[src], dst_ids[dst]), all[edge]);
        assert_eq!(src == dst, all[edge].0 == all[edge].1);
        rows[dst].push(edge);
        others.extend(Some(src_ids[src]).filter(|node| !dst_ids.contains(node)));
    }
    others.sort();
    others.dedup();
    assert_eq!(others, src_ids[dst_ids.len()..]);
    rows.iter_mut().for_each(|row| row.sort());
    rows
}

/// Each destination has as many different edges as it can, of those that are `allowed`.
fn check_sample(
    graph: &GraphIndex,
    sample: &Sample,
    fanouts: &[usize],
    allowed: impl Fn(usize) -> bool,
) {
    assert_eq!(sample.blocks().len(), fanouts.len());
    let mut reached = sample.seed_ids();
    for (block, &fanout) in sample.blocks().iter().rev().zip(fanouts) {
        assert_eq!(
            block.dst_ids(),
            std::mem::replace(&mut reached, block.src_ids())
        );
        for (row, node) in checked_rows(graph, block).iter().zip(block.dst_ids()) {
            let candidates = graph
                .in_edges(node)
                .unwrap()
                .into_iter()
                .filter(|&edge| allowed(edge))
                .count();
            assert!(row.iter().all(|&edge| allowed(edge)));
            assert_eq!((row.len(), &distinct(row)), (candidates.min(fanout), row));
        }
    }
    assert_eq!(sample.input_ids(), reached);
}

fn fanouts() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![0..4usize, Just(ALL)], 0..4)
}

proptest! {
    #![proptest_config(config())]
    #[test]
    fn a_block_carries_the_parents_node_and_edge_ids(graph in graphs(), seeds in node_lists(), fanouts in fanouts()) {
        let sample = NeighbourSampler::new(fanouts.clone()).sample(&graph, &seeds, &mut Rng::new(0))?;
        prop_assert_eq!(sample.seed_ids().to_vec()?, seeds);
        check_sample(&graph, &sample, &fanouts, |_| true);
    }

    #[test]
    fn weighted_sampling_never_takes_a_zero_weight(graph in graphs(), seeds in node_lists(), fanouts in fanouts()) {
        let weights: Vec<f32> = (0..graph.num_edges()).map(|edge| [0.0, 1e-45, f32::MAX][edge % 3]).collect();
        let sample = NeighbourSampler::new(fanouts.clone()).weights(weights)?.sample(&graph, seeds, &mut Rng::new(0))?;
        check_sample(&graph, &sample, &fanouts, |edge| edge % 3 > 0);
    }

    #[test]
    fn an_edge_to_be_predicted_and_its_reverse_are_left_out(
        graph in graphs(),
        links in prop::collection::vec((0..NODES, 0..NODES), 0..8),
        fanouts in fanouts(),
        weighted: bool,
    ) {
        let (src, dst): (Vec<usize>, Vec<usize>) = links.iter().copied().unzip();
        let mut sampler = NeighbourSampler::new(fanouts.clone());
        if weighted {
            sampler = sampler.weights(Vec::from_iter((0..graph.num_edges()).map(|edge| (edge % 4) as f32)))?;
        }
        let around = sampler.sample_links(&graph, src, dst, &mut Rng::new(0))?;
        let hidden = edges_where(&graph, |src, dst| links.contains(&(src, dst)) || links.contains(&(dst, src)));
        check_sample(&graph, around.sample(), &fanouts, |edge| !hidden.contains(&edge) && (!weighted || edge % 4 > 0));
        let seeds = around.sample().seed_ids().to_vec()?;
        prop_assert!(around.links().edges().map(|(src, dst)| (seeds[src], seeds[dst])).eq(links));
    }

    #[test]
    fn full_blocks_cover_the_graph_within_their_size(graph in graphs(), size in 1..20usize) {
        let mut nodes = Vec::new();
        let mut edges = Vec::new();
        for block in graph.full_blocks(size)? {
            let block = block?;
            let rows = checked_rows(&graph, &block);
            prop_assert!(rows.len() == 1 || rows.len() + block.index().num_edges() <= size);
            nodes.extend(block.dst_ids());
            edges.extend(block.edge_ids());
        }
        prop_assert!(nodes.into_iter().eq(0..NODES));
        prop_assert_eq!(edges, graph.in_edges(0..NODES)?.to_vec()?);
    }
}

/// The share of 12,000 nodes with four in-edges each that took each subset of them.
fn frequencies(fanout: usize, weights: Option<[f32; 4]>) -> BTreeMap<Vec<usize>, f64> {
    const STARS: usize = 12_000;
    let graph = from_pairs(
        STARS,
        &Vec::from_iter((0..4 * STARS).map(|edge| (edge % 4, edge / 4))),
    );
    let mut sampler = NeighbourSampler::new([fanout]);
    if let Some(weights) = weights {
        sampler = sampler.weights(weights.repeat(STARS)).unwrap();
    }
    let sample = sampler.sample(&graph, 0..STARS, &mut Rng::new(1)).unwrap();
    let mut shares = BTreeMap::new();
    for row in checked_rows(&graph, &sample.blocks()[0]) {
        *shares
            .entry(row.iter().map(|edge| edge % 4).collect())
            .or_default() += 1.0 / STARS as f64;
    }
    shares
}

#[test]
fn every_subset_of_neighbours_is_equally_likely() {
    for shares in [frequencies(2, None), frequencies(2, Some([3.0; 4]))] {
        assert_eq!(shares.len(), 6);
        assert!(
            shares
                .values()
                .all(|share| (share - 1.0 / 6.0).abs() < 0.012),
            "{shares:?}"
        );
    }
}

#[test]
fn weighted_edges_are_drawn_in_proportion_without_replacement() {
    let chances = [0.1, 0.2, 0.0, 0.7];
    let shares = frequencies(2, Some(chances.map(|chance| chance as f32)));
    assert_eq!(shares.len(), 3);
    for (subset, share) in shares {
        let a: f64 = chances[subset[0]];
        let b: f64 = chances[subset[1]];
        assert!(
            (share - a * b / (1.0 - a) - a * b / (1.0 - b)).abs() < 0.016,
            "{subset:?}: {share}"
        );
    }
}

#[test]
fn an_isolated_node_gives_no_edges() {
    let sample = NeighbourSampler::new([2, ALL])
        .sample(&from_pairs(3, &[(0, 1)]), 2, &mut Rng::new(0))
        .unwrap();
    assert!(
        sample
            .blocks()
            .iter()
            .all(|block| block.edge_ids().is_empty())
            && *sample.input_ids() == [2]
    );
    assert!(
        NeighbourSampler::new([2])
            .sample(&GraphIndex::new(), [], &mut Rng::new(0))
            .is_ok()
    );
}

#[test]
fn repeated_seeds_give_repeated_output_rows() {
    let graph = power_law(50, 2000, &mut Rng::new(0)).unwrap();
    let sample = NeighbourSampler::new([3, 20])
        .sample(&graph, [7, 9, 7], &mut Rng::new(0))
        .unwrap();
    check_sample(&graph, &sample, &[3, 20], |_| true);
    for rows in sample
        .blocks()
        .iter()
        .map(|block| checked_rows(&graph, block))
    {
        assert_eq!(rows[0], rows[2]);
    }
}

#[test]
fn the_same_seed_gives_the_same_blocks_at_any_thread_count() {
    let run = |threads, seed| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| {
                let graph = power_law(20_000, 100_000, &mut Rng::new(0)).unwrap();
                let sample = NeighbourSampler::new([10, 10])
                    .sample(&graph, 0..3000, &mut Rng::new(seed))
                    .unwrap();
                let first = &sample.blocks()[0];
                let all = pairs(&graph);
                let old_sources = first
                    .index()
                    .src()
                    .into_iter()
                    .map(|src| first.src_ids().get(src));
                assert!(old_sources.eq(first.edge_ids().iter().map(|edge| Some(all[edge].0))));
                sample
            })
    };
    let alone = run(1, 5);
    assert!(alone == run(4, 5) && alone != run(1, 6));
}

#[test]
fn rows_of_any_length_are_sampled_evenly() {
    const STARS: usize = 2000;
    for (degree, fanout) in [(20, 12), (64, 7), (65, 30)] {
        let edges = Vec::from_iter((0..degree * STARS).map(|edge| (edge % degree, edge / degree)));
        let graph = from_pairs(STARS, &edges);
        let sample = NeighbourSampler::new([fanout])
            .sample(&graph, 0..STARS, &mut Rng::new(2))
            .unwrap();
        check_sample(&graph, &sample, &[fanout], |_| true);
        let mut times = vec![0.0; degree];
        sample.blocks()[0]
            .edge_ids()
            .iter()
            .for_each(|edge| times[edge % degree] += 1.0);
        let chance = fanout as f64 / degree as f64;
        let mean = STARS as f64 * chance;
        let deviation = (STARS as f64 * chance * (1.0 - chance)).sqrt();
        assert!(
            times
                .iter()
                .all(|times| (times - mean).abs() < 4.0 * deviation),
            "{times:?}"
        );
    }
}

#[test]
fn repeats_and_hidden_links_hold_across_pieces_of_work() {
    let graph = power_law(700, 3000, &mut Rng::new(0)).unwrap();
    let mut rng = Rng::new(0);
    let sampler = NeighbourSampler::new([2, 3]);
    let seeds = Vec::from_iter((0..600).chain([5]));
    for block in sampler.sample(&graph, seeds, &mut rng).unwrap().blocks() {
        let rows = checked_rows(&graph, block);
        assert_eq!(rows[5], rows[600]);
    }
    let (src, dst) = graph.edge_ends(0..500).unwrap();
    let all = pairs(&graph);
    let around = sampler.sample_links(&graph, src, dst, &mut rng).unwrap();
    let hidden = edges_where(&graph, |a, b| {
        all[..500].contains(&(a, b)) || all[..500].contains(&(b, a))
    });
    check_sample(&graph, around.sample(), &[2, 3], |edge| {
        hidden.binary_search(&edge).is_err()
    });
}

#[test]
fn a_refused_call_names_the_cause_and_draws_nothing() {
    let graph = from_pairs(2, &[(0, 1)]);
    let sampler = NeighbourSampler::new([1]);
    let mut rng = Rng::new(0);
    let refusal = |result: Result<Sample>| result.unwrap_err().to_string();
    assert_eq!(
        refusal(sampler.sample(&graph, 0..usize::MAX, &mut rng)),
        "node 2 is out of range: the count is 2"
    );
    let weighted = sampler.clone().weights([1.0, 2.0]).unwrap();
    assert_eq!(
        refusal(weighted.sample(&graph, 0, &mut rng)),
        "the sampler has 2 weights, but the graph has 1 edges"
    );
    assert!(
        refusal(sampler.sample(&GraphIndex::bipartite(1, 1, 0, 0).unwrap(), 0, &mut rng))
            .contains("bipartite")
    );
    assert!(
        [-1.0, f32::NAN, f32::INFINITY]
            .iter()
            .all(|&weight| sampler.clone().weights([weight]).is_err())
    );
    assert_eq!(rng, Rng::new(0));
}

#[test]
fn the_edges_that_a_node_takes_do_not_depend_on_the_other_seeds() -> Result<()> {
    let graph = crate::generate::power_law(2000, 30_000, &mut Rng::new(0))?;
    let weights = Vec::from_iter((0..graph.num_edges()).map(|edge| (edge % 3) as f32));
    let even = NeighbourSampler::new([4]);
    for sampler in [even.clone().weights(weights)?, even] {
        let edges = |seeds: std::ops::Range<usize>| {
            let sample = sampler.sample(&graph, seeds, &mut Rng::new(1))?;
            sample.blocks()[0].edge_ids().to_vec()
        };
        assert_eq!(
            [edges(0..701)?, edges(701..2000)?].concat(),
            edges(0..2000)?
        );
    }
    Ok(())
}
