//! Sampling for data that is too large for one batch. It follows from sizes alone, so it is the same on any machine.

use sinew_formats::internal::GraphDataExt;

use crate::architectures::Sampling;
use crate::examples::labelled;
use crate::names::Level;
use crate::objective::Job;
use crate::options::{Defaults, TrainOptions};
use crate::prepare::times;

/// A step on the whole graph holds some ten hidden rows for each node: over a gigabyte from here on.
const MAX_WHOLE_NODES: usize = 500_000;
/// From here on a step on the whole graph takes seconds, and a training needs hundreds of them.
const MAX_WHOLE_EDGES: usize = 10_000_000;

const BATCH_SIZE: usize = 1024;
/// An epoch of many batches learns as much as many epochs of one, so the limits on epochs follow the steps.
const MAX_STEPS: usize = 20_000;
const STEPS_OF_PATIENCE: usize = 2000;
const LINK_STEPS: usize = 100;

/// The recipe with sampling, if the user asks for that, or says nothing and the data is large or the job needs batches.
pub fn adapt(
    recipe: &TrainOptions,
    level: Level,
    job: &Job,
    given: &TrainOptions,
    defaults: &Defaults,
) -> TrainOptions {
    let chosen = given.over(recipe);
    let architecture = chosen.architecture.unwrap_or(defaults.architecture);
    let is_large = job.data.num_nodes() > MAX_WHOLE_NODES
        || job.data.num_edges_across_ranks() > MAX_WHOLE_EDGES;
    let is_possible = !level.pools() && architecture.spec().sampling != Sampling::Impossible;
    // Rows with times are sampled anyway, each in its own past.
    let has_batches = level != Level::Link && times::column(job.data).is_some();
    let is_wanted = is_large || (needs_batches(job) && !has_batches);
    if !chosen.sampling.unwrap_or(is_wanted && is_possible) {
        return recipe.clone();
    }
    let batch_size = chosen.batch_size.unwrap_or(BATCH_SIZE);
    let steps = examples(job).div_ceil(batch_size.max(1));
    let steps = steps.clamp(
        1,
        max_batches_in_epoch(level, true, chosen.accumulate.unwrap_or(1)),
    );
    let epochs = |limit: usize, min, max| limit.div_ceil(steps).clamp(min, max);
    recipe
        .clone()
        .sampling(true)
        .batch_size(batch_size)
        .fanouts(fanouts(chosen.layers.unwrap_or(defaults.layers)))
        .epochs(epochs(MAX_STEPS, 5, 200))
        .patience(epochs(STEPS_OF_PATIENCE, 2, 30))
}

/// Whether the job is one for several ranks. That must not follow from their number, which may not change the model.
pub fn needs_batches(job: &Job) -> bool {
    job.data.partition_digest().is_some() || job.given.accumulate > Some(1)
}

/// Every edge is an example of a link, and a pass over millions would take hours between two validations. So with
/// `sampling`, an epoch of links is a random part of them.
pub fn max_batches_in_epoch(level: Level, sampling: bool, accumulate: usize) -> usize {
    if sampling && level == Level::Link {
        accumulate.clamp(1, usize::MAX / LINK_STEPS) * LINK_STEPS
    } else {
        usize::MAX
    }
}

/// Each layer multiplies the nodes that a batch reaches, so a deeper network takes fewer in each.
fn fanouts(layers: usize) -> Vec<usize> {
    match layers {
        1 => vec![15],
        2 => vec![15, 10],
        3 => vec![10, 5, 3],
        4 => vec![3],
        _ => vec![2],
    }
}

/// The labelled rows, or else the edges.
fn examples(job: &Job) -> usize {
    match job.target.truth(&job.columns.labels) {
        Ok(truth) if !truth.is_empty() => labelled(&truth, job.target.num_labels()).len(),
        _ => job.data.num_edges_across_ranks(),
    }
}

#[cfg(test)]
mod tests {
    use sinew_formats::{GraphData, ReadOptions};
    use sinew_storage::Result;
    use sinew_table::{DataColumn, Table};

    use super::*;
    use crate::architectures::Architecture;
    use crate::prepare::{Preparation, Roles};
    use crate::train::plan::Plan;

    #[test]
    fn a_large_graph_is_sampled_unless_the_options_or_an_older_checkpoint_rule_it_out() -> Result<()>
    {
        let graph = |nodes: u32| {
            let edges = Table::new([
                DataColumn::from_numbers("from", [0, 1]),
                DataColumn::from_numbers("to", [1, 2]),
            ])?;
            let nodes = Table::new([
                DataColumn::from_numbers("id", 0..nodes),
                DataColumn::from_numbers("y", (0..nodes).map(|node| f64::from(node) / 2.0)),
            ])?;
            GraphData::from_tables(&edges, Some(&nodes), &ReadOptions::new())
        };
        let settings = |data: &GraphData, options: TrainOptions, preparation| {
            let plan = Plan::new(data, &Roles::new().label("y"), &options, preparation);
            plan.map(|plan| plan.settings().clone())
        };
        let new = TrainOptions::new;
        assert!(!settings(&graph(100)?, new(), Preparation::V3)?.samples());

        let large = graph(MAX_WHOLE_NODES as u32 + 1)?;
        let chosen = settings(&large, new().patience(9), Preparation::V3)?;
        assert!(chosen.sampling && chosen.fanouts.len() == chosen.layers);
        assert_eq!((chosen.epochs, chosen.patience), (41, 9));
        for (options, preparation) in [
            (new().sampling(false), Preparation::V3),
            (new().architecture(Architecture::Appnp), Preparation::V3),
            (new(), Preparation::V2),
        ] {
            assert!(!settings(&large, options, preparation)?.samples());
        }
        Ok(())
    }
}
