//! Neighbourhoods as blocks.

use std::fmt;
use std::sync::Arc;

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Result, Rng};

use super::block::{Block, LinkSample, Sample};
use super::exclusion::excluded_edges;
use super::expansion::{RelationHop, expand};
use super::frontier::{Frontier, SharedFrontier};
use super::picker::{EdgePicker, Excluded};
use crate::ids::{Ids, IntoIds};
use crate::incidence::adjacency;
use crate::index::{End, GraphIndex, NodeSets, check_limit};
use crate::numbering::Numbering;

const OPERATION: &str = "neighbour sampling";

/// Samples the in-edges of seed nodes, then those of the nodes reached so far, and so on: one [`Block`] for
/// each layer of a model.
///
/// A node keeps all its in-edges if they are no more than the layer's fan-out. Otherwise it keeps that many
/// different ones, each subset being equally likely. The cost follows the edges taken, plus a bit for each
/// node of the graph.
///
/// The edges that a node takes depend only on the generator, the layer and the node's id: not on the other seeds, or
/// on the number of threads.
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
#[doc(alias = "NeighborSampler")]
pub struct NeighbourSampler {
    fanouts: Vec<usize>,
    weights: Option<Arc<[f32]>>,
}

impl NeighbourSampler {
    /// The fan-out that keeps every edge.
    pub const ALL: usize = usize::MAX;

    /// One fan-out for each layer, **from the seeds outward**: the first is for the model's last layer.
    pub fn new(fanouts: impl IntoIterator<Item = usize>) -> Self {
        Self {
            fanouts: fanouts.into_iter().collect(),
            weights: None,
        }
    }

    /// Draws edges one after another, each in proportion to its weight among those that are left. An edge of
    /// weight 0 is never taken, whatever the fan-out. A node then costs its whole degree.
    ///
    /// # Errors
    /// If a weight is negative or not finite. Sampling fails unless the graph has one edge for each weight.
    pub fn weights(self, weights: impl Into<Arc<[f32]>>) -> Result<Self> {
        let weights = weights.into();
        if let Some(edge) = weights
            .iter()
            .position(|weight| !(0.0..f32::INFINITY).contains(weight))
        {
            bail!(
                Input,
                "edge {edge} has the weight {}; it must be finite and not negative",
                weights[edge]
            );
        }
        Ok(Self {
            weights: Some(weights),
            ..self
        })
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
        let edges = graph.num_edges();
        let weights = self.weights.as_ref().map(|weights| weights.len());
        if let Some(weights) = weights.filter(|&weights| weights != edges) {
            bail!(
                Shape,
                "the sampler has {weights} weights, but the graph has {edges} edges"
            );
        }
        graph.ordinary_count(OPERATION)
    }

    fn around_nodes(
        &self,
        graph: &GraphIndex,
        seeds: Ids,
        excluded: &[Excluded],
        rng: &mut Rng,
    ) -> Result<Sample> {
        let count = self.check(graph)?;
        let nodes = seeds.to_buffer("node", count, seeds.len())?;
        let mut frontier = Frontier::Shared(SharedFrontier::new(count, nodes)?);
        let incoming = adjacency(graph, End::Dst)?;
        let weights = self.weights.as_deref();
        let mut blocks = Vec::new();
        for &fanout in &self.fanouts {
            let picker = EdgePicker {
                incoming: &incoming,
                fanout,
                weights,
                past: None,
                excluded,
                key: rng.next_u64(),
            };
            blocks.push(next_block(graph, &mut frontier, picker)?);
        }
        blocks.reverse();
        Ok(Sample {
            seed_ids: seeds,
            blocks,
        })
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
        let (src, dst) = pairs
            .iter()
            .map(|&(src, dst)| (place(src), place(dst)))
            .unzip();
        let links = GraphIndex::from_valid(NodeSets::Ordinary(seeds.old_ids().len()), src, dst);

        let both_ways = pairs
            .iter()
            .flat_map(|&(src, dst)| [(src, dst), (dst, src)]);
        let hidden = Vec::from_iter(both_ways.map(|(src, dst)| ((src, dst), place(dst))));
        let excluded = excluded_edges(graph, &*adjacency(graph, End::Dst)?, None, &hidden)?;
        Ok(LinkSample {
            sample: self.around_nodes(graph, seeds.into_ids(), &excluded, rng)?,
            links,
            link_ids,
        })
    }
}

/// The block whose destinations are the nodes that `frontier` has reached so far.
fn next_block(
    graph: &GraphIndex,
    frontier: &mut Frontier,
    picker: EdgePicker<'_>,
) -> Result<Block> {
    let reached = |frontier: &Frontier| Ids::shared(graph.num_nodes(), frontier.nodes().clone());
    let dst_ids = reached(frontier);
    let only_relation = RelationHop {
        parent: graph,
        types: [0, 0],
        picker,
    };
    let (index, edge_ids) = expand(std::slice::from_mut(frontier), &[only_relation])?.remove(0);
    Ok(Block {
        index,
        src_ids: reached(frontier),
        dst_ids,
        edge_ids,
    })
}

impl fmt::Debug for NeighbourSampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weights = self.weights.as_ref().map(|weights| weights.len());
        f.debug_struct("NeighbourSampler")
            .field("fanouts", &self.fanouts)
            .field("weights", &weights)
            .finish()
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
    pub fn full_blocks(
        &self,
        size: usize,
    ) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
        ensure!(size > 0, Input, "the size of a block must be at least 1");
        let count = self.ordinary_count(OPERATION)?;
        let incoming = adjacency(self, End::Dst)?;
        let graph = self.clone();
        let mut next = 0;
        Ok(std::iter::from_fn(move || {
            let first = next;
            let offsets = incoming.offsets();
            let fits = |&end: &usize| end - first + offsets[end] - offsets[first] <= size;
            next = (first + 2..=count)
                .take_while(fits)
                .last()
                .unwrap_or(first + 1);
            (first < count).then(|| {
                let nodes = Ids::from(first..next).to_buffer("node", count, next - first)?;
                let everything = EdgePicker {
                    incoming: &incoming,
                    fanout: usize::MAX,
                    weights: None,
                    past: None,
                    excluded: &[],
                    key: 0,
                };
                let mut frontier = Frontier::Shared(SharedFrontier::new(count, nodes)?);
                next_block(&graph, &mut frontier, everything)
            })
        }))
    }
}

#[cfg(test)]
mod tests;
