//! Neighbourhoods as blocks.

use std::fmt;
use std::sync::Arc;

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Result, Rng};

use super::block::{Block, LinkSample, Sample};
use super::expansion::Expansion;
use super::picker::{Barred, Picker};
use crate::ids::{Ids, IntoIds};
use crate::index::{End, GraphIndex, Nodes, check_limit, ends};
use crate::numbering::Numbering;
use crate::rows::adjacency;

const OPERATION: &str = "neighbour sampling";

/// Samples the in-edges of seed nodes, then those of the nodes reached so far, and so on: one [`Block`] for
/// each layer of a model.
///
/// A node keeps all its in-edges if they are no more than the layer's fan-out. Otherwise it keeps that many
/// different ones, each subset being equally likely. The cost follows the edges taken, plus a bit for each
/// node of the graph. The same generator gives the same blocks on any number of threads.
///
/// ```
/// # use sinew_index::{NeighbourSampler, generate};
/// # use sinew_storage::Rng;
/// let (club, _) = generate::karate_club();
/// let sample = NeighbourSampler::new([3, 2]).sample(&club, [0, 33], &mut Rng::new(0))?;
/// let [first, last] = sample.blocks() else { unreachable!() };
/// assert_eq!((last.index().num_dst(), last.index().num_edges()), (2, 6));
/// assert_eq!(first.dst_ids(), last.src_ids());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct NeighbourSampler {
    fanouts: Vec<usize>,
    weights: Option<Arc<[f32]>>,
}

impl NeighbourSampler {
    /// The fan-out that keeps every edge.
    pub const ALL: usize = usize::MAX;

    /// One fan-out for each layer, **from the seeds outward**: the first is for the model's last layer.
    pub fn new(fanouts: impl IntoIterator<Item = usize>) -> Self {
        Self { fanouts: fanouts.into_iter().collect(), weights: None }
    }

    /// Draws edges one after another, each in proportion to its weight among those that are left. An edge of
    /// weight 0 is never taken, whatever the fan-out. A node then costs its whole degree.
    ///
    /// # Errors
    /// If a weight is negative or not finite. Sampling fails unless the graph has one edge for each weight.
    pub fn weights(self, weights: impl Into<Arc<[f32]>>) -> Result<Self> {
        let weights = weights.into();
        if let Some(edge) = weights.iter().position(|weight| !(0.0..f32::INFINITY).contains(weight)) {
            bail!(Input, "edge {edge} has the weight {}; it must be finite and not negative", weights[edge]);
        }
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The blocks for `seeds`. A repeated seed is a repeated destination, with the same sampled edges.
    ///
    /// # Errors
    /// If a seed is no node, or the graph is bipartite.
    pub fn sample(&self, graph: &GraphIndex, seeds: impl IntoIds, rng: &mut Rng) -> Result<Sample> {
        self.around_nodes(graph, seeds.into_ids()?, &[], rng)
    }

    /// The blocks for predicting links from `src[i]` to `dst[i]`, which need not be edges of the graph. No block
    /// has an edge between the ends of a link, in either direction, so the model cannot read the answer.
    ///
    /// ```
    /// # use sinew_index::{GraphIndex, NeighbourSampler};
    /// # use sinew_storage::Rng;
    /// let graph = GraphIndex::from_edges(3, [0, 1, 2], [1, 0, 1])?;
    /// let around = NeighbourSampler::new([5]).sample_links(&graph, 0, 1, &mut Rng::new(0))?;
    /// assert_eq!(*around.sample().blocks()[0].edge_ids(), [2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn sample_links(
        &self,
        graph: &GraphIndex,
        src: impl IntoIds,
        dst: impl IntoIds,
        rng: &mut Rng,
    ) -> Result<LinkSample> {
        let pairs = graph.checked_pairs(&src.into_ids()?, &dst.into_ids()?)?;
        self.around_links(graph, &pairs, (0..pairs.len()).into(), rng)
    }

    /// The node count of a graph that this sampler fits.
    pub(super) fn check(&self, graph: &GraphIndex) -> Result<usize> {
        let (edges, weights) = (graph.num_edges(), self.weights.as_ref().map(|weights| weights.len()));
        if let Some(weights) = weights.filter(|&weights| weights != edges) {
            bail!(Shape, "the sampler has {weights} weights, but the graph has {edges} edges");
        }
        graph.ordinary_count(OPERATION)
    }

    fn around_nodes(
        &self,
        graph: &GraphIndex,
        seeds: Ids,
        barred: &[Barred],
        rng: &mut Rng,
    ) -> Result<Sample> {
        let mut expansion = Expansion::new(graph, seeds.to_buffer("node", self.check(graph)?, seeds.len())?)?;
        let (incoming, weights) = (adjacency(graph, End::Dst)?, self.weights.as_deref());
        let mut blocks = Vec::new();
        for &fanout in &self.fanouts {
            blocks.push(expansion.next_block(&Picker {
                incoming: &incoming,
                fanout,
                weights,
                barred,
                key: rng.next_u64(),
            })?);
        }
        blocks.reverse();
        Ok(Sample { seed_ids: seeds, blocks })
    }

    pub(super) fn around_links(
        &self,
        graph: &GraphIndex,
        pairs: &[(u32, u32)],
        link_ids: Ids,
        rng: &mut Rng,
    ) -> Result<LinkSample> {
        check_limit("edges", pairs.len())?;
        let link_ends: Vec<u32> = pairs.iter().flat_map(|&(src, dst)| [src, dst]).collect();
        let seeds = Numbering::new(self.check(graph)?, &link_ends)?;
        let place = |node| seeds.get(node).expect("both ends of a link are seeds");
        let (src, dst) = pairs.iter().map(|&(src, dst)| (place(src), place(dst))).unzip();
        let links = GraphIndex::from_valid(Nodes::Ordinary(seeds.old_ids().len()), src, dst);

        let both_ways: Vec<_> = pairs.iter().flat_map(|&(src, dst)| [(src, dst), (dst, src)]).collect();
        let mut hidden: Vec<u32> =
            graph.match_pairs(&both_ways)?.edges.iter().map(|&(_, edge)| edge).collect();
        hidden.sort_unstable();
        let (incoming, mut barred) =
            (adjacency(graph, End::Dst)?, vec![Barred::default(); links.num_nodes()]);
        for edge in hidden {
            let node = ends(graph, End::Dst)[edge as usize];
            let row =
                &incoming.edges()[incoming.offsets()[node as usize]..incoming.offsets()[node as usize + 1]];
            barred[place(node) as usize].push(row.partition_point(|&other| other < edge));
        }

        let seeds = Ids::below(graph.num_nodes(), seeds.into_old_ids());
        Ok(LinkSample { sample: self.around_nodes(graph, seeds, &barred, rng)?, links, link_ids })
    }
}

impl fmt::Debug for NeighbourSampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weights = self.weights.as_ref().map(|weights| weights.len());
        f.debug_struct("NeighbourSampler").field("fanouts", &self.fanouts).field("weights", &weights).finish()
    }
}

impl GraphIndex {
    /// Blocks with all in-edges of consecutive ranges of nodes, which together cover the graph. Running a layer on
    /// each and joining the outputs gives its result on the whole graph, in bounded memory.
    ///
    /// A block's destinations and edges together are at most `size`, unless it has a single destination.
    ///
    /// ```
    /// # use sinew_index::generate;
    /// let (club, _) = generate::karate_club();
    /// let mut covered = Vec::new();
    /// for block in club.full_blocks(50)? {
    ///     covered.extend(block?.dst_ids());
    /// }
    /// assert!(covered.into_iter().eq(0..34));
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn full_blocks(&self, size: usize) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
        ensure!(size > 0, Input, "the size of a block must be at least 1");
        let (count, incoming) = (self.ordinary_count(OPERATION)?, adjacency(self, End::Dst)?);
        let (graph, mut next) = (self.clone(), 0);
        Ok(std::iter::from_fn(move || {
            let (first, offsets) = (next, incoming.offsets());
            let fits = |&end: &usize| end - first + offsets[end] - offsets[first] <= size;
            next = (first + 2..=count).take_while(fits).last().unwrap_or(first + 1);
            (first < count).then(|| {
                let nodes = Ids::from(first..next).to_buffer("node", count, next - first)?;
                let everything =
                    Picker { incoming: &incoming, fanout: usize::MAX, weights: None, barred: &[], key: 0 };
                Expansion::new(&graph, nodes)?.next_block(&everything)
            })
        }))
    }
}

#[cfg(test)]
mod tests {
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
        let (src_ids, dst_ids, all) = (block.src_ids().to_vec(), block.dst_ids().to_vec(), pairs(graph));
        assert_eq!((block.index().num_src(), block.index().num_dst()), (src_ids.len(), dst_ids.len()));
        assert!(src_ids.starts_with(&dst_ids) && block.index().dst().iter().is_sorted());
        let (remembered, remembered_ids) = parent(block.index()).unwrap();
        assert!(same_index(remembered, graph) && Ids::from(remembered_ids) == *block.src_ids());
        let (mut rows, mut others) = (vec![Vec::new(); dst_ids.len()], Vec::new());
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
    fn check_sample(graph: &GraphIndex, sample: &Sample, fanouts: &[usize], allowed: impl Fn(usize) -> bool) {
        assert_eq!(sample.blocks().len(), fanouts.len());
        let mut reached = sample.seed_ids();
        for (block, &fanout) in sample.blocks().iter().rev().zip(fanouts) {
            assert_eq!(block.dst_ids(), std::mem::replace(&mut reached, block.src_ids()));
            for (row, node) in checked_rows(graph, block).iter().zip(block.dst_ids()) {
                let candidates =
                    graph.in_edges(node).unwrap().into_iter().filter(|&edge| allowed(edge)).count();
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
            prop_assert_eq!(sample.seed_ids().to_vec(), seeds);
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
            let seeds = around.sample().seed_ids().to_vec();
            prop_assert!(around.links().edges().map(|(src, dst)| (seeds[src], seeds[dst])).eq(links));
        }

        #[test]
        fn full_blocks_cover_the_graph_within_their_size(graph in graphs(), size in 1..20usize) {
            let (mut nodes, mut edges) = (Vec::new(), Vec::new());
            for block in graph.full_blocks(size)? {
                let block = block?;
                let rows = checked_rows(&graph, &block);
                prop_assert!(rows.len() == 1 || rows.len() + block.index().num_edges() <= size);
                nodes.extend(block.dst_ids());
                edges.extend(block.edge_ids());
            }
            prop_assert!(nodes.into_iter().eq(0..NODES));
            prop_assert_eq!(edges, graph.in_edges(0..NODES)?.to_vec());
        }
    }

    /// The share of 12,000 nodes with four in-edges each that took each subset of them.
    fn frequencies(fanout: usize, weights: Option<[f32; 4]>) -> BTreeMap<Vec<usize>, f64> {
        const STARS: usize = 12_000;
        let graph = from_pairs(STARS, &Vec::from_iter((0..4 * STARS).map(|edge| (edge % 4, edge / 4))));
        let mut sampler = NeighbourSampler::new([fanout]);
        if let Some(weights) = weights {
            sampler = sampler.weights(weights.repeat(STARS)).unwrap();
        }
        let sample = sampler.sample(&graph, 0..STARS, &mut Rng::new(1)).unwrap();
        let mut shares = BTreeMap::new();
        for row in checked_rows(&graph, &sample.blocks()[0]) {
            *shares.entry(row.iter().map(|edge| edge % 4).collect()).or_default() += 1.0 / STARS as f64;
        }
        shares
    }

    #[test]
    fn every_subset_of_neighbours_is_equally_likely() {
        for shares in [frequencies(2, None), frequencies(2, Some([3.0; 4]))] {
            assert_eq!(shares.len(), 6);
            assert!(shares.values().all(|share| (share - 1.0 / 6.0).abs() < 0.012), "{shares:?}");
        }
    }

    #[test]
    fn weighted_edges_are_drawn_in_proportion_without_replacement() {
        let chances = [0.1, 0.2, 0.0, 0.7];
        let shares = frequencies(2, Some(chances.map(|chance| chance as f32)));
        assert_eq!(shares.len(), 3);
        for (subset, share) in shares {
            let (a, b): (f64, f64) = (chances[subset[0]], chances[subset[1]]);
            assert!((share - a * b / (1.0 - a) - a * b / (1.0 - b)).abs() < 0.016, "{subset:?}: {share}");
        }
    }

    #[test]
    fn an_isolated_node_gives_no_edges() {
        let sample =
            NeighbourSampler::new([2, ALL]).sample(&from_pairs(3, &[(0, 1)]), 2, &mut Rng::new(0)).unwrap();
        assert!(
            sample.blocks().iter().all(|block| block.edge_ids().is_empty()) && *sample.input_ids() == [2]
        );
        assert!(NeighbourSampler::new([2]).sample(&GraphIndex::new(), [], &mut Rng::new(0)).is_ok());
    }

    #[test]
    fn repeated_seeds_give_repeated_output_rows() {
        let graph = power_law(50, 2000, &mut Rng::new(0)).unwrap();
        let sample = NeighbourSampler::new([3, 20]).sample(&graph, [7, 9, 7], &mut Rng::new(0)).unwrap();
        check_sample(&graph, &sample, &[3, 20], |_| true);
        for rows in sample.blocks().iter().map(|block| checked_rows(&graph, block)) {
            assert_eq!(rows[0], rows[2]);
        }
    }

    #[test]
    fn the_same_seed_gives_the_same_blocks_at_any_thread_count() {
        let run = |threads, seed| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let graph = power_law(20_000, 100_000, &mut Rng::new(0)).unwrap();
                NeighbourSampler::new([10, 10]).sample(&graph, 0..3000, &mut Rng::new(seed)).unwrap()
            })
        };
        let alone = run(1, 5);
        assert!(alone == run(4, 5) && alone != run(1, 6));
    }

    #[test]
    fn a_refused_call_names_the_cause_and_draws_nothing() {
        let (graph, sampler, mut rng) = (from_pairs(2, &[(0, 1)]), NeighbourSampler::new([1]), Rng::new(0));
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
            [-1.0, f32::NAN, f32::INFINITY].iter().all(|&weight| sampler.clone().weights([weight]).is_err())
        );
        assert_eq!(rng, Rng::new(0));
    }
}
