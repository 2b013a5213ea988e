//! The trees' columns for nodes.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use super::TreeInputs;
use super::columns::{Goal, NarrowFeatures, first_columns};
use crate::examples::Examples;
use crate::matrix::gather;
use crate::objective::Problem;

const MAX_OWN_COLUMNS: usize = 128;
/// A mean over neighbours is held for every node, so a large graph gets fewer columns in each.
const MAX_CELLS_OF_A_MEAN: usize = 16_000_000;
const MIN_COLUMNS_OF_A_MEAN: usize = 4;
const MAX_COLUMNS_OF_A_MEAN: usize = 32;

pub struct NodeColumns {
    features: NarrowFeatures,
    /// Each has a row for every node.
    summaries: Vec<Tensor>,
}

impl NodeColumns {
    pub fn new(problem: &Problem) -> Result<Self> {
        let data = problem.inputs.data;
        let features = NarrowFeatures::new(
            problem.encoded.nodes.as_ref(),
            problem.split.train(),
            problem.target,
            MAX_OWN_COLUMNS,
        )?;
        let width = (MAX_CELLS_OF_A_MEAN / data.num_nodes())
            .clamp(MIN_COLUMNS_OF_A_MEAN, MAX_COLUMNS_OF_A_MEAN);
        let x = features.best_of_all(width)?;
        let [labels, is_known] = training_labels(problem, width)?;

        let mut directions = vec![Topology::from(&problem.inputs.index)];
        if data.is_directed() {
            directions.push(directions[0].reversed()?);
        }
        // A summary is right for the nodes whose edges this rank holds, and the rest come from their owners.
        let complete = |summary| data.edge_owners().complete_rows(summary);
        let mut summaries = vec![complete(degrees(data)?)?];
        for graph in &directions {
            // Labels go one hop only: over two, a node's own would come back.
            let voters = sum_over_others(graph, &is_known)?;
            summaries.push(complete((sum_over_others(graph, &labels)? / &voters)?)?);
            summaries.push(complete(first_columns(&voters, 1)?)?);
            if let Some(x) = &x {
                let near = complete(graph.mean(&graph.src(x)?)?)?;
                let far = complete(graph.mean(&graph.src(&near)?)?)?;
                summaries.extend([near, far]);
            }
        }
        for summary in edge_summaries(problem, width)? {
            summaries.push(complete(summary)?);
        }
        Ok(Self {
            features,
            summaries,
        })
    }
}

impl TreeInputs for NodeColumns {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        self.features.of(&examples.rows)
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        let rows = |summary| gather(summary, &examples.rows[..]);
        let columns = self.summaries.iter().map(rows);
        Tensor::concat(&columns.collect::<Result<Vec<_>>>()?, 1)
    }
}

/// Those of the data's own edges, since the inputs of a sampled model hold only some.
fn degrees(data: &GraphData) -> Result<Tensor> {
    let width = 1 + usize::from(data.is_directed());
    let mut degrees = vec![0.0f32; data.num_nodes() * width];
    for (source, target) in data.index().edges() {
        degrees[source * width] += 1.0;
        degrees[target * width + width - 1] += 1.0;
    }
    Tensor::from_slice(&degrees, [data.num_nodes(), width])
}

/// The sum of the rows of each node's neighbours. A self-loop would show a node its own label, and is passed over:
/// removing the loops would copy the graph.
fn sum_over_others(graph: &Topology, rows: &Tensor) -> Result<Tensor> {
    let width = rows.size(1)?;
    let values = rows.to_vec::<f32>()?;
    let mut sums = vec![0.0f32; values.len()];
    for (source, target) in graph.index()?.edges().filter(|(a, b)| a != b) {
        for column in 0..width {
            sums[target * width + column] += values[source * width + column];
        }
    }
    Tensor::from_slice(&sums, [rows.size(0)?, width])
}

/// For every node, the first `count` goals if it is a training node, and 1 for each that is known. The rest are 0.
pub fn training_labels(problem: &Problem, count: usize) -> Result<[Tensor; 2]> {
    let train = problem.split.train();
    let mut goals = Goal::all(problem.target, train);
    goals.truncate(count);
    let shape = [problem.inputs.data.num_nodes(), goals.len()];
    let mut labels = vec![0.0f32; shape[0] * shape[1]];
    let mut is_known = labels.clone();
    for (column, goal) in goals.iter().enumerate() {
        let values = train.rows.iter().zip(goal.values(train));
        for (&node, value) in values.filter(|(_, value)| !value.is_nan()) {
            let cell = node as usize * goals.len() + column;
            labels[cell] = value as f32;
            is_known[cell] = 1.0;
        }
    }
    Ok([
        Tensor::from_slice(&labels, shape)?,
        Tensor::from_slice(&is_known, shape)?,
    ])
}

/// The sums and means of the features and weights of each node's edges.
fn edge_summaries(problem: &Problem, width: usize) -> Result<Vec<Tensor>> {
    let data = problem.inputs.data;
    let encoded = &problem.encoded;
    let features = encoded.edges.as_ref().map(|it| first_columns(it, width));
    let weights = encoded.weights.as_ref().map(|it| it.unsqueeze(1));
    let mut summaries = Vec::new();
    for values in features.into_iter().chain(weights) {
        let values = values?;
        let arriving = Topology::from(data.index());
        let totals = |graph: &Topology| -> Result<_> {
            let count = graph.in_degrees(DType::F32)?.unsqueeze(1)?;
            Ok((graph.sum(&values)?, count))
        };
        let mut ends = vec![totals(&arriving)?, totals(&arriving.reversed()?)?];
        if !data.is_directed() {
            ends = vec![((&ends[0].0 + &ends[1].0)?, (&ends[0].1 + &ends[1].1)?)];
        }
        for (sum, count) in ends {
            summaries.extend([(&sum / count)?.store()?, sum.store()?]);
        }
    }
    Ok(summaries)
}
