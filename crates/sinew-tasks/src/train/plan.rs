//! What a training will predict, from which columns, and with which settings.

use sinew_formats::GraphData;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use super::recipes;
use crate::names::{Level, Task};
use crate::objective::Job;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Columns, Preparation, Roles, Sides, Target, times};

/// What all runs of a training share.
pub struct Plan<'a> {
    pub data: &'a GraphData,
    pub columns: Columns<'a>,
    pub target: Target,
    /// The settings of each recipe. There is at least one.
    pub recipes: Vec<Settings>,
    pub preparation: Preparation,
    pub warnings: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(
        data: &'a GraphData,
        roles: &Roles,
        options: &TrainOptions,
        preparation: Preparation,
    ) -> Result<Self> {
        let mut warnings = Vec::new();
        let is_link = options.task == Some(Task::Link);
        // Merging repeated rows would lose their labels, or their parts of the split.
        let reads_rows = match is_link {
            true => roles.split.is_some(),
            false => matches!(roles.find_labels(data)?, Some((Level::Edge, _))),
        };
        let data = if reads_rows { data.as_listed() } else { data };
        let (level, columns, target) = if is_link {
            let recommends = preparation >= Preparation::V3 && Sides::of(data)?.is_some();
            let target = if recommends {
                Target::Items
            } else {
                Target::Links
            };
            (Level::Link, roles.link_columns(data)?, target)
        } else {
            let (level, labels) = roles.find_labels(data)?.ok_or_else(|| {
                error!(Input, "the data has no label")
                    .with_remedy(Remedy::set("label").purpose("to name its column"))
                    .with_remedy(Remedy::set("task").to(Task::Link))
            })?;
            let columns = roles.columns(data, Some((level, labels)))?;
            let target = Target::of_all(&columns.labels, options.task, preparation)?;
            (level, columns, target)
        };

        check_times(data, level)?;
        let job = Job {
            data,
            columns: &columns,
            target: &target,
            given: options,
        };
        let recipes = recipes::candidates(level, &job, preparation)?;

        warnings.extend(unused_columns(data, &columns));
        Ok(Self {
            data,
            columns,
            target,
            recipes,
            preparation,
            warnings,
        })
    }

    /// The first recipe, for what is the same in all: the task, the metric, the seed and the runs.
    pub fn settings(&self) -> &Settings {
        &self.recipes[0]
    }
}

/// Times split the rows that are labelled, so those must have them.
fn check_times(data: &GraphData, level: Level) -> Result<()> {
    let cause = match level {
        _ if times::column(data).is_none() => return Ok(()),
        Level::Graph => "whole graphs are not split by time; name a split instead",
        Level::Node if data.node_times().is_none() => {
            "the label is of nodes, so the node table needs this column too, with the time at which each is predicted"
        }
        _ => return Ok(()),
    };
    Err(error!(Input, "{cause}").in_option("time"))
}

/// A warning if the nodes have columns that could be features, and none is.
fn unused_columns(data: &GraphData, columns: &Columns) -> Option<String> {
    let in_use = |column| columns.in_use().any(|(used, _)| std::ptr::eq(used, column));
    let mut all = data.nodes().columns().iter();
    let has_unused = all.any(|column| column.role().is_none() && !in_use(column));
    (columns.features.is_empty() && has_unused).then(|| {
        "no column is a feature, so nodes are known by their edges alone; name some as numeric or categorical".into()
    })
}
