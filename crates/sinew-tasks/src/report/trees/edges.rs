//! The trees' columns for edges that have labels.

use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::TreeInputs;
use super::columns::NarrowFeatures;
use crate::batches::EdgeHistory;
use crate::examples::Examples;
use crate::objective::Problem;
use crate::prepare::FeatureRows;

/// Of the edge itself, and of each of its ends.
const MAX_OWN_COLUMNS: usize = 48;

pub struct EdgeColumns<'a> {
    history: &'a EdgeHistory,
    /// The sorted ids of the training edges.
    training: &'a [u32],
    of_edges: NarrowFeatures,
    /// Of the sources, and of the targets.
    of_ends: [NarrowFeatures; 2],
}

impl<'a> EdgeColumns<'a> {
    pub fn new(problem: &'a Problem, history: &'a EdgeHistory) -> Result<Self> {
        let train = problem.split.train();
        let encoded = &problem.inputs.encoded;
        let ends = history.ends(&train.rows).rows;
        let (sources, targets) = ends.split_at(train.len());
        let of_end = |nodes: &[u32]| {
            let nodes = Examples {
                rows: nodes.to_vec(),
                ..train.clone()
            };
            NarrowFeatures::new(
                encoded.nodes.as_ref(),
                &nodes,
                problem.target,
                MAX_OWN_COLUMNS,
            )
        };
        let columns = encoded.edge_columns.clone().map(FeatureRows::Whole);
        Ok(Self {
            history,
            training: &train.rows,
            of_edges: NarrowFeatures::new(
                columns.as_ref(),
                train,
                problem.target,
                MAX_OWN_COLUMNS,
            )?,
            of_ends: [of_end(sources)?, of_end(targets)?],
        })
    }
}

impl TreeInputs for EdgeColumns<'_> {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        let ends = self.history.ends(&examples.rows).rows;
        let (sources, targets) = ends.split_at(examples.len());
        let columns = [
            self.of_edges.of(&examples.rows)?,
            self.of_ends[0].of(sources)?,
            self.of_ends[1].of(targets)?,
        ];
        Tensor::concat(&columns, 1)
    }

    /// The counts and means that the network reads.
    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        let cutoff = |&edge: &u32| match self.training.binary_search(&edge) {
            Ok(_) => self
                .history
                .training_cutoff(edge, &mut Rng::new(edge.into())),
            Err(_) => self.history.scoring_cutoff(edge),
        };
        let cutoffs = Vec::from_iter(examples.rows.iter().map(cutoff));
        self.history.features(&examples.rows, &cutoffs)
    }
}
