//! Whether two nodes have an edge.

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::time_split::rows_up_to;
use super::{Job, Labels, Objective, Split, all_rows, link_split};
use crate::architectures::Architecture;
use crate::models::Pass;
use crate::options::{Defaults, Settings, TrainOptions};
use crate::prepare::times::Times;
use crate::prepare::{FittingRows, Preparation, Target};

const DEFAULT_TOP: usize = 20;

pub struct LinkObjective;

impl Objective for LinkObjective {
    fn defaults(&self, _: &GraphData, target: &Target) -> Defaults {
        Defaults {
            task: target.task(),
            architecture: Architecture::Gcn,
            layers: 2,
            learning_rate: 0.01,
            dropout: 0.5,
            weight_decay: 0.0,
            batch_size: None,
            metric: target.metrics()[0],
        }
    }

    fn recipes(&self, job: &Job) -> Vec<TrainOptions> {
        if !matches!(job.target, Target::Items) {
            return vec![TrainOptions::new()];
        }
        let recommender = TrainOptions::new()
            .architecture(Architecture::LightGcn)
            .top(DEFAULT_TOP);
        let recommender = recommender.layers(1).dropout(0.0).patience(10);
        // The items start near a good answer, so small steps are safest. Features start as noise, and need larger ones.
        vec![
            recommender.clone().learning_rate(0.0005),
            recommender.learning_rate(0.02),
        ]
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        // Holding out edges would cut the trees apart.
        if settings.architecture.spec().needs_parents {
            return Err(settings.architecture.refusal("cannot predict links"));
        }
        Ok(())
    }

    fn split(
        &self,
        data: &GraphData,
        labels: &Labels,
        rng: &mut Rng,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        link_split::split_links(
            data,
            labels.target,
            labels.split,
            labels.preparation,
            rng,
            warnings,
        )
    }

    fn fitting_rows(&self, data: &GraphData, split: &Split, _: Preparation) -> Result<FittingRows> {
        let edges = split.visible_edges.clone().unwrap_or_default();
        let nodes = match Times::of(data)? {
            Some(times) => {
                rows_up_to(
                    data,
                    &times,
                    edges.iter().map(|&edge| times.edges[edge as usize]),
                )
                .nodes
            }
            None => all_rows(data.num_nodes()),
        };
        Ok(FittingRows {
            nodes,
            edges,
            graphs: all_rows(data.num_graphs()),
        })
    }

    /// The vectors whose dot products are the scores.
    fn embedding(&self, pass: Pass) -> Tensor {
        pass.output
    }
}
