//! What is predicted, and how well: the split, the loss, the metrics and the outputs.
//!
//! An [`Objective`] holds all that differs between nodes, whole graphs and links. What differs between classes and
//! numbers is on [`Target`].

mod decision;
mod division;
pub mod edges;
mod graphs;
pub mod link_parts;
mod link_split;
mod links;
mod metrics;
mod molecules;
mod node_recipes;
mod nodes;
mod outputs;
mod problem;
mod ranking;
mod rounds;
mod settings;
mod several;
mod split;
mod time_split;

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;
use sinew_tensor::Tensor;

pub use self::decision::sigmoid;
pub use self::division::split_links_as;
pub use self::link_split::split_links;
pub use self::metrics::{ExampleOutcome, by_label, measure};
pub use self::outputs::{Predictor, argmax, finite_values, link_ends, select};
pub use self::problem::Problem;
pub use self::ranking::{Contest, SCORES_AT_ONCE, largest};
pub use self::split::{Split, counted_rows, named_parts, split_rows};
use crate::models::Pass;
use crate::names::Level;
use crate::options::{Defaults, Settings, TrainOptions};
use crate::prepare::{Columns, FittingRows, Preparation, Target, digest};

/// The labels of a data set, and the column that splits them if there is one.
pub struct Labels<'a> {
    pub target: &'a Target,
    /// Of every node or graph, as [`Target::truth`] gives it; empty for links.
    pub truth: &'a [f64],
    pub split: Option<&'a DataColumn>,
    pub preparation: Preparation,
}

/// What recipes are chosen for.
pub struct Job<'a> {
    pub data: &'a GraphData,
    pub columns: &'a Columns<'a>,
    pub target: &'a Target,
    /// The user's options, which win over those of a recipe.
    pub given: &'a TrainOptions,
}

/// One kind of thing to predict. The provided methods are those for rows of the node table.
pub trait Objective {
    /// The defaults of the options that depend on it.
    fn defaults(&self, data: &GraphData, target: &Target) -> Defaults;

    /// The options to try where the user gives none. The first must suit any data: quick or huge jobs try no other.
    ///
    /// A recipe whose own effort is thorough is tried only at that effort.
    fn recipes(&self, _job: &Job) -> Vec<TrainOptions> {
        vec![TrainOptions::new()]
    }

    /// Refuses settings that make no sense for it.
    fn check(&self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Divides the examples into training, validation and test.
    fn split(
        &self,
        _data: &GraphData,
        labels: &Labels,
        rng: &mut Rng,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        split::split_rows(labels, rng, warnings)
    }

    /// The nodes and edges that scaling and vocabularies are fitted on.
    fn fitting_rows(
        &self,
        data: &GraphData,
        split: &Split,
        preparation: Preparation,
    ) -> Result<FittingRows>;

    /// The id of each row that the network gives.
    fn ids<'a>(&self, data: &'a GraphData) -> &'a DataColumn {
        data.node_ids()
    }

    /// A key for each row that the network gives, which finds it again in other data.
    fn row_keys(&self, data: &GraphData) -> Result<Vec<u64>> {
        digest::of_node_ids(data)
    }

    /// The vectors that stand for the rows of a pass.
    fn embedding(&self, pass: Pass) -> Tensor {
        pass.hidden
    }
}

impl Level {
    pub(crate) fn objective(self) -> &'static dyn Objective {
        match self {
            Self::Node => &nodes::NodeObjective,
            Self::Graph => &graphs::GraphObjective,
            Self::Link => &links::LinkObjective,
            Self::Edge => &edges::EdgeObjective,
        }
    }
}

/// The ids from 0 to below `count`.
fn all_rows(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}
