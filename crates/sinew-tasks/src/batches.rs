//! What a network reads in one pass, and the sources that cut it from the data.

mod edge_history;
mod graphs;
mod inputs;
mod known_labels;
mod ledger;
mod neighbourhood;
mod remote;
mod sampled;
mod thinning;
mod timed;
mod whole;

use sinew_index::Ids;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

pub use self::edge_history::{EdgeHistory, LatestEdges};
use self::graphs::GraphBatches;
pub use self::inputs::{Inputs, mean_log_degree};
pub use self::known_labels::KnownLabels;
use self::sampled::SampledBatches;
pub use self::timed::{TimedBatches, Timeline};
use self::whole::WholeGraph;
use crate::architectures::Hop;
use crate::examples::Examples;
use crate::matrix::Matrix;

/// A way to get the part of the data that some examples need.
///
/// If the data is spread over several ranks, each must make a batch whenever the others do, if only an empty one.
pub trait BatchSource: Sync {
    /// The batch for one step of training on `examples`.
    fn training(&self, inputs: &Inputs, examples: &Examples, rng: &mut Rng) -> Result<Batch>;

    /// The most examples in a batch of inference.
    fn examples_at_once(&self, inputs: &Inputs) -> usize;

    /// The batch for predicting `examples`.
    fn inference(&self, inputs: &Inputs, examples: &Examples) -> Result<Batch> {
        // A node's draw follows from the generator and its id, so it is the same in whichever batch.
        self.training(inputs, examples, &mut Rng::new(0))
    }
}

pub struct Batch {
    pub x: Matrix,
    /// The node of each row of `x`. `None` is every node, in order.
    pub nodes: Option<Ids>,
    /// For each destination of the first hop, what its neighbours' labels say. [`KnownLabels`] adds them.
    pub votes: Option<Tensor>,
    /// One for each layer, or one for all.
    hops: Vec<Hop>,
    /// From nodes to their graphs, if whole graphs are predicted.
    pub pooling: Option<Topology>,
    pub selection: Selection,
}

impl Batch {
    /// The edges of the layer at this position.
    pub fn hop(&self, layer: usize) -> &Hop {
        &self.hops[layer % self.hops.len()]
    }
}

/// Where the examples are among the rows that a network gives for a batch.
pub enum Selection {
    All,
    Rows(Ids),
    /// Each edge of `pairs` is an example.
    Pairs {
        pairs: Topology,
        directed: bool,
    },
}
