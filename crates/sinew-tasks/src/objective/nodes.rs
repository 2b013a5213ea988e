//! A class or a number for each node.

use sinew_formats::GraphData;
use sinew_storage::Result;

use super::{ExampleOutcome, Job, Objective, Split, all_rows, node_recipes};
use crate::models::Architecture;
use crate::names::{Baseline, Part};
use crate::options::{Defaults, TrainOptions};
use crate::prepare::{FittingRows, Preparation, Target};
use crate::report::baselines;
use crate::report::trees::{NodeColumns, TreeInputs};
use crate::train::Problem;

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
        if job.data.is_trees() {
            return vec![TrainOptions::new()];
        }
        node_recipes::recipes(job)
    }

    /// Messages come from all nodes, so training sees the features of all, with a label or without.
    fn fitting_rows(
        &self,
        data: &GraphData,
        split: &Split,
        preparation: Preparation,
    ) -> Result<FittingRows> {
        Ok(FittingRows {
            nodes: match preparation {
                Preparation::V1 => split.train().rows.clone(),
                _ => all_rows(data.num_nodes()),
            },
            edges: all_rows(data.num_edges()),
            graphs: all_rows(data.num_graphs()),
        })
    }

    fn simple_baselines(
        &self,
        problem: &Problem,
        part: Part,
    ) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
        let vote = baselines::neighbour_vote(&problem.inputs, problem.target, problem.split, part)?;
        Ok(vec![(Baseline::NeighbourVote, vote)])
    }

    fn tree_inputs<'a>(&self, problem: &'a Problem) -> Result<Option<Box<dyn TreeInputs + 'a>>> {
        Ok(Some(Box::new(NodeColumns::new(problem)?)))
    }
}
