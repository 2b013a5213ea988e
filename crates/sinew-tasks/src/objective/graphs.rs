//! A class or a number for each of many graphs.

use sinew_formats::GraphData;
use sinew_storage::internal::error;
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;

use super::split::{split_by_key, split_rows};
use super::{Job, Labels, Objective, Split, molecules};
use crate::architectures::Architecture;
use crate::names::{Effort, Norm, Pooling};
use crate::options::{Defaults, Settings, TrainOptions};
use crate::prepare::{FittingRows, Preparation, Target, digest};

const MAX_FEW_GRAPHS: usize = 3000;

pub struct GraphObjective;

impl Objective for GraphObjective {
    fn defaults(&self, data: &GraphData, target: &Target) -> Defaults {
        Defaults {
            task: target.task(),
            architecture: if data.is_trees() {
                Architecture::Tree
            } else {
                Architecture::Gin
            },
            layers: 3,
            learning_rate: 0.001,
            dropout: 0.2,
            weight_decay: 0.0,
            batch_size: Some(32),
            metric: target.metrics()[0],
        }
    }

    fn recipes(&self, job: &Job) -> Vec<TrainOptions> {
        if job.data.is_trees() {
            return vec![TrainOptions::new()];
        }
        // More graphs give an epoch more steps, so it takes fewer epochs to see that learning has ended.
        let is_large = job.data.num_graphs() > MAX_FEW_GRAPHS;
        let common = TrainOptions::new()
            .learning_rate(0.002)
            .averaging(0.8)
            .batch_size(if is_large { 64 } else { 32 })
            .patience(if is_large { 10 } else { 20 });
        // Solubility adds up over atoms, and toxicity may hang on one group, so all three poolings are offered.
        let blocks = common
            .clone()
            .residual(true)
            .norm(Norm::Layer)
            .pooling(Pooling::All)
            .dropout(0.1);
        let thorough = |recipe: TrainOptions| recipe.effort(Effort::Thorough);
        vec![
            blocks.clone(),
            thorough(common),
            thorough(blocks.clone().dropout(0.3)),
            thorough(blocks.clone().layers(5).hidden(128).learning_rate(0.001)),
            thorough(blocks.architecture(Architecture::Gat).layers(4)),
        ]
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        if settings.samples() {
            let error = error!(
                Input,
                "it is for nodes and links; whole graphs are not sampled"
            );
            return Err(error.in_option("fanouts"));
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
        match data.smiles() {
            // A molecule that was measured twice would otherwise be tested on what was learnt of it.
            Some(_) if labels.split.is_none() => {
                split_by_key(&molecules::keys(data)?, labels, rng, warnings)
            }
            _ => split_rows(labels, rng, warnings),
        }
    }

    /// Training sees nothing of the other graphs.
    fn fitting_rows(&self, data: &GraphData, split: &Split, _: Preparation) -> Result<FittingRows> {
        let mut rows = FittingRows {
            graphs: split.train().rows.clone(),
            ..FittingRows::default()
        };
        for &graph in &split.train().rows {
            let nodes = data.graph_nodes(graph as usize)?;
            let edges = data.graph_edges(graph as usize)?;
            rows.nodes.extend(nodes.map(|node| node as u32));
            rows.edges.extend(edges.map(|edge| edge as u32));
        }
        Ok(rows)
    }

    fn ids<'a>(&self, data: &'a GraphData) -> &'a DataColumn {
        data.graph_ids()
    }

    fn row_keys(&self, data: &GraphData) -> Result<Vec<u64>> {
        digest::of_graph_ids(data)
    }
}
