//! A class or a number for each node.

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};

use super::split::split_rows;
use super::time_split::{rows_up_to, split_by_time};
use super::{Job, Labels, Objective, Split, all_rows, node_recipes};
use crate::architectures::Architecture;
use crate::options::{Defaults, TrainOptions};
use crate::prepare::times::{self, Times};
use crate::prepare::{FittingRows, Preparation, Target};

pub struct NodeObjective;

impl Objective for NodeObjective {
    fn defaults(&self, data: &GraphData, target: &Target) -> Defaults {
        Defaults {
            task: target.task(),
            architecture: if data.is_trees() {
                Architecture::Tree
            } else {
                Architecture::Sage
            },
            layers: 2,
            learning_rate: 0.01,
            dropout: 0.5,
            weight_decay: 0.0005,
            batch_size: None,
            metric: target.metrics()[0],
        }
    }

    fn recipes(&self, job: &Job) -> Vec<TrainOptions> {
        if times::column(job.data).is_some() {
            return recipes_with_times();
        }
        if job.data.is_trees() {
            return vec![TrainOptions::new()];
        }
        node_recipes::recipes(job)
    }

    fn split(
        &self,
        data: &GraphData,
        labels: &Labels,
        rng: &mut Rng,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        match Times::of(data)?.zip(data.node_times()) {
            Some((times, column)) => split_by_time(labels, &times.nodes, column, warnings),
            None => split_rows(labels, rng, warnings),
        }
    }

    /// Messages come from all nodes, so training sees the features of all, with a label or without, unless they are
    /// later.
    fn fitting_rows(
        &self,
        data: &GraphData,
        split: &Split,
        preparation: Preparation,
    ) -> Result<FittingRows> {
        if let Some(times) = Times::of(data)? {
            let training = split.train().rows.iter();
            return Ok(rows_up_to(
                data,
                &times,
                training.map(|&node| times.nodes[node as usize]),
            ));
        }
        Ok(FittingRows {
            nodes: match preparation {
                Preparation::V1 => split.train().rows.clone(),
                _ => all_rows(data.num_nodes()),
            },
            edges: all_rows(data.num_edges()),
            graphs: all_rows(data.num_graphs()),
        })
    }
}

/// Every node has a neighbourhood of its own, so each hop costs several times the one before, and two are the most.
fn recipes_with_times() -> Vec<TrainOptions> {
    let sampled = TrainOptions::new()
        .architecture(Architecture::Sage)
        .batch_size(256)
        .patience(10);
    let near = sampled
        .clone()
        .layers(1)
        .fanouts([20])
        .residual(true)
        .dropout(0.2);
    let far = sampled.layers(2).fanouts([10]);
    vec![
        near.clone().neighbour_labels(true),
        far.neighbour_labels(true),
        near,
    ]
}
