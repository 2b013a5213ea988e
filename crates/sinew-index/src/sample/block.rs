//! What sampling returns.

use crate::ids::Ids;
use crate::index::GraphIndex;

/// The edges that one layer of a model reads: a bipartite graph cut from a parent graph.
///
/// The destinations are the nodes whose values the layer computes. They are also the first sources, in the same
/// order; the other sources follow by ascending id. A self-loop of the parent at destination `i` is the edge
/// `(i, i)`. Edges are sorted by destination.
///
/// ```
/// # use sinew_index::{GraphIndex, NeighbourSampler};
/// # use sinew_storage::Rng;
/// let path = GraphIndex::from_edges(4, 0..3, 1..4)?;
/// let sample = NeighbourSampler::new([5]).sample(&path, 3, &mut Rng::new(0))?;
/// let block = &sample.blocks()[0];
/// assert!(*block.src_ids() == [3, 2] && *block.edge_ids() == [2]);
/// assert!(block.index().edges().eq([(1, 0)]));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub(super) index: GraphIndex,
    pub(super) src_ids: Ids,
    pub(super) dst_ids: Ids,
    pub(super) edge_ids: Ids,
}

impl Block {
    /// The structure to run a layer on. It remembers its parent, by whose degrees a GCN normalises, until it
    /// is changed. A saved copy is still a block, but has no parent.
    pub fn index(&self) -> &GraphIndex {
        &self.index
    }

    /// The parent's id of each source.
    pub fn src_ids(&self) -> &Ids {
        &self.src_ids
    }

    /// The parent's id of each destination.
    pub fn dst_ids(&self) -> &Ids {
        &self.dst_ids
    }

    /// The parent's id of each edge.
    pub fn edge_ids(&self) -> &Ids {
        &self.edge_ids
    }
}

/// The blocks that a model needs for some seed nodes. Gather the features of [`input_ids`](Self::input_ids)
/// and run one layer on each block in turn: the result has one row for each seed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub(super) seed_ids: Ids,
    pub(super) blocks: Vec<Block>,
}

impl Sample {
    /// The first layer's block comes first. Each block's destinations are the next one's sources.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The nodes whose features the first layer reads.
    pub fn input_ids(&self) -> &Ids {
        self.blocks.first().map_or(&self.seed_ids, Block::src_ids)
    }

    /// The nodes that the last layer computes.
    pub fn seed_ids(&self) -> &Ids {
        &self.seed_ids
    }
}

/// Links to predict, and the blocks around their ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkSample {
    pub(super) sample: Sample,
    pub(super) links: GraphIndex,
    pub(super) link_ids: Ids,
}

impl LinkSample {
    /// The blocks. Their seeds are the ends of the links, each once.
    pub fn sample(&self) -> &Sample {
        &self.sample
    }

    /// The links as a graph on the seeds, that is, on the rows of the model's output. Drawn negatives come last.
    pub fn links(&self) -> &GraphIndex {
        &self.links
    }

    /// For each link but the drawn negatives, its id in a loader's graph of links, or else its place in the call.
    pub fn link_ids(&self) -> &Ids {
        &self.link_ids
    }

    /// For each link, 0 if it is a drawn negative and otherwise 1.
    pub fn labels(&self) -> Vec<f32> {
        link_labels(&self.links, &self.link_ids)
    }
}

/// 1 for each of the `links` that has one of the `link_ids`, and 0 for the drawn negatives after them.
pub(super) fn link_labels(links: &GraphIndex, link_ids: &Ids) -> Vec<f32> {
    (0..links.num_edges())
        .map(|link| f32::from(link < link_ids.len()))
        .collect()
}
