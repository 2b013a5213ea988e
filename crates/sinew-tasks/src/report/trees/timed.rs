//! The trees' columns for nodes that have times.

use std::sync::Arc;

use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::TreeInputs;
use super::columns::{NarrowFeatures, first_columns};
use super::nodes::training_labels;
use crate::batches::{BatchSource, TimedBatches, Timeline};
use crate::examples::Examples;
use crate::matrix::gather;
use crate::objective::Problem;

const MAX_OWN_COLUMNS: usize = 128;
const COLUMNS_OF_A_MEAN: usize = 16;
/// Means are over this many of a node's latest neighbours, which bounds what a hub costs.
const NEIGHBOURS: usize = 50;

pub struct TimedNodeColumns<'a> {
    problem: &'a Problem<'a>,
    batches: TimedBatches,
    features: NarrowFeatures,
    /// Each has a row for every node.
    best_features: Option<Tensor>,
    labels: [Tensor; 2],
}

impl<'a> TimedNodeColumns<'a> {
    pub fn new(problem: &'a Problem, timeline: &Arc<Timeline>) -> Result<Self> {
        let nodes = problem.inputs.encoded.nodes.as_ref();
        let features = NarrowFeatures::new(
            nodes,
            problem.split.train(),
            problem.target,
            MAX_OWN_COLUMNS,
        )?;
        Ok(Self {
            problem,
            batches: TimedBatches {
                timeline: timeline.clone(),
                fanouts: vec![NEIGHBOURS],
            },
            best_features: features.best_of_all(COLUMNS_OF_A_MEAN)?,
            labels: training_labels(problem, COLUMNS_OF_A_MEAN)?,
            features,
        })
    }
}

impl TreeInputs for TimedNodeColumns<'_> {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        self.features.of(&examples.rows)
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        let inputs = &self.problem.inputs;
        let batch = self.batches.training(inputs, examples, &mut Rng::new(0))?;
        let graph = &batch.hop(0).graph;
        let nodes = batch.nodes.as_ref().expect("a sample knows its nodes");
        let at_sources = |values: &Tensor| graph.src(&gather(values, nodes)?);

        // The degrees are the last columns of a batch.
        let width = batch.x.num_columns()? as u32;
        let first = width - 1 - u32::from(inputs.data.is_directed());
        let degrees = batch.x.dense_columns(&Vec::from_iter(first..width))?;
        let [labels, is_known] = &self.labels;
        let voters = graph.sum(&at_sources(is_known)?)?.store()?;
        let mut columns = vec![
            graph.dst_rows(&degrees)?,
            graph.mean(&graph.src(&degrees)?)?,
            (graph.sum(&at_sources(labels)?)? / &voters)?,
            first_columns(&voters, 1)?,
        ];
        if let Some(features) = &self.best_features {
            columns.push(graph.mean(&at_sources(features)?)?);
        }
        Tensor::concat(&columns, 1)
    }
}
