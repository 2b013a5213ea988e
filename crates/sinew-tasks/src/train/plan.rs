//! What a training will predict, from which columns, and with which settings.

use sinew_formats::GraphData;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use super::recipes;
use crate::names::{Level, Task};
use crate::objective::{Job, check_one_type};
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Columns, Preparation, Roles, Target};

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
        let (level, columns, target) = if options.task == Some(Task::Link) {
            if preparation != Preparation::V1 {
                check_one_type(data)?;
            }
            (Level::Link, roles.link_columns(data)?, Target::Links)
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

/// A warning if the nodes have columns that could be features, and none is.
fn unused_columns(data: &GraphData, columns: &Columns) -> Option<String> {
    let in_use = |column| columns.in_use().any(|(used, _)| std::ptr::eq(used, column));
    let mut all = data.nodes().columns().iter();
    let has_unused = all.any(|column| column.role().is_none() && !in_use(column));
    (columns.features.is_empty() && has_unused).then(|| {
        "no column is a feature, so nodes are known by their edges alone; name some as numeric or categorical".into()
    })
}
