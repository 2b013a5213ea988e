//! A class or a number for each of many graphs.

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_table::DataColumn;

use super::{Objective, Split};
use crate::batches::{BatchSource, GraphBatches};
use crate::models::Architecture;
use crate::options::{Defaults, Settings};
use crate::prepare::{FittingRows, Preparation, Target, digest};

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

    /// Training sees nothing of the other graphs.
    fn fitting_rows(&self, data: &GraphData, split: &Split, _: Preparation) -> Result<FittingRows> {
        let mut rows = FittingRows::default();
        for &graph in &split.train().rows {
            let nodes = data.graph_nodes(graph as usize)?;
            let edges = data.graph_edges(graph as usize)?;
            rows.nodes.extend(nodes.map(|node| node as u32));
            rows.edges.extend(edges.map(|edge| edge as u32));
        }
        Ok(rows)
    }

    fn batch_source(&self, _: &Settings) -> Box<dyn BatchSource> {
        Box::new(GraphBatches)
    }

    fn pools(&self) -> bool {
        true
    }

    fn ids<'a>(&self, data: &'a GraphData) -> &'a DataColumn {
        data.graph_ids()
    }

    fn row_keys(&self, data: &GraphData) -> Result<Vec<u64>> {
        digest::of_graph_ids(data)
    }
}
