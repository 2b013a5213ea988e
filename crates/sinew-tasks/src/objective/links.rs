//! Whether two nodes have an edge.

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::{ExampleOutcome, Labels, Objective, Split, all_rows, link_split};
use crate::models::{Architecture, Pass};
use crate::names::{Baseline, Part};
use crate::options::{Defaults, Settings};
use crate::prepare::{FittingRows, Preparation, Target};
use crate::report::baselines::Neighbourhoods;
use crate::report::trees::{LinkColumns, TreeInputs};
use crate::train::Problem;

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
        _: &Labels,
        rng: &mut Rng,
        _: &mut Vec<String>,
    ) -> Result<Split> {
        link_split::split_edges(data, rng)
    }

    fn fitting_rows(&self, data: &GraphData, split: &Split, _: Preparation) -> Result<FittingRows> {
        Ok(FittingRows {
            nodes: all_rows(data.num_nodes()),
            edges: split.visible_edges.clone().unwrap_or_default(),
            graphs: all_rows(data.num_graphs()),
        })
    }

    /// The vectors whose dot products are the scores.
    fn embedding(&self, pass: Pass) -> Tensor {
        pass.output
    }

    fn simple_baselines(
        &self,
        problem: &Problem,
        part: Part,
    ) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
        let neighbourhoods = Neighbourhoods::new(problem.inputs.data, problem.split);
        let pairs = problem.split.part(part);
        Ok(vec![
            (
                Baseline::CommonNeighbours,
                neighbourhoods.common_neighbours(pairs),
            ),
            (Baseline::Popularity, neighbourhoods.popularity(pairs)),
        ])
    }

    fn tree_inputs<'a>(&self, problem: &'a Problem) -> Result<Option<Box<dyn TreeInputs + 'a>>> {
        Ok(Some(Box::new(LinkColumns::new(problem)?)))
    }
}
