//! The known labels of nodes, as an input of the network.
//!
//! A label that is an input can come back to its own row, over a self-loop or over two hops. So the labels of the rows
//! that a pass trains on or scores are left out of that pass altogether.

use sinew_formats::GraphData;
use sinew_index::Ids;
use sinew_storage::internal::try_filled;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::Batch;
use crate::examples::Examples;
use crate::prepare::times::{ALWAYS, Times};
use crate::prepare::{Target, digest};

/// Labelled rows are scored in so many folds, each of which sees the others' labels. Every fold costs a pass.
const FOLDS: usize = 4;

#[derive(Clone, Copy)]
struct KnownLabel {
    /// The position of its class, or 0 for a number.
    column: u32,
    value: f32,
    fold: u8,
}

#[derive(Clone)]
pub struct KnownLabels {
    of_nodes: Vec<Option<KnownLabel>>,
    count: usize,
    means: Vec<f32>,
    /// With times a row reaches only earlier ones, so no label can come back and none needs hiding.
    is_timed: bool,
}

impl KnownLabels {
    /// What is taken from each column of labels, so that a node with no labelled neighbour looks like an average one.
    pub fn means(target: &Target, train: &Examples) -> Vec<f32> {
        let mut sums = vec![0.0; target.classes().len().max(1)];
        for &truth in &train.truth {
            if let Some((column, value)) = cell(target, truth) {
                sums[column as usize] += f64::from(value);
            }
        }
        let count = train.len() as f64;
        sums.into_iter().map(|sum| (sum / count) as f32).collect()
    }

    /// The labels of `known`. `None` if there are no `means`, which is so for a network that reads no labels.
    pub fn new(
        data: &GraphData,
        target: &Target,
        means: &[f32],
        known: &Examples,
    ) -> Result<Option<Self>> {
        if means.is_empty() {
            return Ok(None);
        }
        // A fold follows from the id, so that the order of the rows changes no prediction.
        let keys = digest::of_node_ids(data)?;
        let mut of_nodes = vec![None; data.num_nodes()];
        for (&node, &truth) in known.rows.iter().zip(&known.truth) {
            of_nodes[node as usize] = cell(target, truth).map(|(column, value)| KnownLabel {
                column,
                value,
                fold: Rng::new(keys[node as usize]).below(FOLDS) as u8,
            });
        }
        let times = Times::of(data)?;
        // A node without a time is earlier than itself.
        let dated = times.iter().flat_map(|times| &times.nodes);
        for (label, _) in of_nodes
            .iter_mut()
            .zip(dated)
            .filter(|(_, time)| **time == ALWAYS)
        {
            *label = None;
        }
        Ok(Some(Self {
            is_timed: times.is_some(),
            count: of_nodes.iter().flatten().count(),
            of_nodes,
            means: means.to_vec(),
        }))
    }

    /// The same input, with no label known.
    pub fn forgotten(&self) -> Self {
        Self {
            of_nodes: vec![None; self.of_nodes.len()],
            count: 0,
            means: self.means.clone(),
            is_timed: self.is_timed,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Cuts the examples of a step to a random half of the labelled rows at most, so that the rest can be inputs.
    pub fn spare_some(&self, examples: Examples, rng: &mut Rng) -> Examples {
        // A batch of one row cannot be normalised.
        let max = self.count.div_ceil(2).max(2);
        if examples.len() <= max || self.is_timed {
            return examples;
        }
        let mut positions: Vec<usize> = (0..examples.len()).collect();
        rng.shuffle(&mut positions);
        examples.pick(positions.into_iter().take(max))
    }

    /// Gives a batch all labels but those of the examples that it trains on.
    pub fn add_for_training(&self, batch: &mut Batch, examples: &Examples) -> Result<()> {
        let mut hidden = examples.rows.clone();
        hidden.sort_unstable();
        self.add(batch, |node, _| {
            !self.is_timed && hidden.binary_search(&(node as u32)).is_ok()
        })
    }

    /// Gives a batch all labels but those of one fold.
    pub fn add_for_scoring(&self, batch: &mut Batch, fold: Option<u8>) -> Result<()> {
        self.add(batch, |_, label| Some(label.fold) == fold)
    }

    /// The fold that must be hidden to score this node; `None` if its label is no input anyway.
    pub fn fold(&self, node: u32) -> Option<u8> {
        let label = self.of_nodes[node as usize].filter(|_| !self.is_timed);
        label.map(|label| label.fold)
    }

    fn add(&self, batch: &mut Batch, is_hidden: impl Fn(usize, KnownLabel) -> bool) -> Result<()> {
        let all = || Ids::from_iter(0..self.of_nodes.len());
        let nodes = batch.nodes.clone().unwrap_or_else(all);
        let width = self.means.len();
        let mut labels = try_filled(nodes.len().saturating_mul(width), 0.0f32)?;
        let mut is_known = vec![0.0f32; nodes.len()];
        for (row, node) in nodes.iter().enumerate() {
            if let Some(label) = self.of_nodes[node].filter(|&label| !is_hidden(node, label)) {
                labels[row * width + label.column as usize] = label.value;
                is_known[row] = 1.0;
            }
        }
        let labels = Tensor::from_slice(&labels, [nodes.len(), width])?;
        let is_known = Tensor::from_slice(&is_known, [nodes.len(), 1])?;
        batch.votes = Some(self.votes(&batch.hop(0).graph, &labels, &is_known)?);
        Ok(())
    }

    /// The mean of the neighbours' centred labels. One more neighbour of the average kind tempers a vote of few.
    fn votes(&self, graph: &Topology, labels: &Tensor, is_known: &Tensor) -> Result<Tensor> {
        let sums = graph.sum(&graph.src(labels)?)?;
        let counts = graph.sum(&graph.src(is_known)?)?.store()?;
        let means = Tensor::from_slice(&self.means, [1, self.means.len()])?;
        ((sums - (&counts * means)?)? / (counts + 1)?)?.store()
    }
}

/// The column and the value that stand for a label. A blank, or a class that the model does not know, has none.
fn cell(target: &Target, truth: f64) -> Option<(u32, f32)> {
    match target {
        Target::Classes(classes) if truth < classes.len() as f64 => Some((truth as u32, 1.0)),
        Target::Number(scale) if !truth.is_nan() => Some((0, scale.apply(truth))),
        _ => None,
    }
}
