//! What a training will predict, from which columns, and with which settings.

use std::borrow::Cow;

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};
use sinew_table::internal::seems_to_hold_times;

use super::recipes;
use crate::architectures::EdgeWeights;
use crate::footprint::Footprint;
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

        warnings.extend(unshared_work(data, &recipes[0]));
        warnings.extend(unused_columns(data, &columns, level));
        warnings.extend(unused_dates(data, &columns, level));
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

    fn footprint(&self, settings: &Settings) -> Footprint {
        let has_columns = !self.columns.edge_features.is_empty() || self.data.weights().is_some();
        let reads_columns = settings.architecture.spec().edge_weights == EdgeWeights::Feature;
        Footprint::of(settings, self.data, has_columns && reads_columns)
    }
}

/// `data` with all that this training needs of it on each rank.
pub fn fetch<'a>(
    data: &'a GraphData,
    roles: &Roles,
    options: &TrainOptions,
    preparation: Preparation,
) -> Result<Cow<'a, GraphData>> {
    if data.node_owners().is_alone() {
        return Ok(Cow::Borrowed(data));
    }
    let labels = (options.task != Some(Task::Link)).then(|| roles.find_labels(data));
    let planned = match labels.transpose()? {
        Some(Some((Level::Node, mut labels))) => {
            labels.extend(roles.find_split(data, Level::Node)?);
            Footprint::Shares.fetch(data, &labels)?
        }
        // The plan will say that there is no label.
        Some(None) => return Ok(Cow::Borrowed(data)),
        _ => Footprint::AllEdges.fetch(data, &[])?,
    };
    let plan = Plan::new(&planned, roles, options, preparation)?;
    let footprints = plan.recipes.iter().map(|settings| plan.footprint(settings));
    let footprint = footprints.max().expect("there is at least one recipe");
    Ok(Cow::Owned(footprint.fetch(&planned, &[])?.into_owned()))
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

/// A warning if several ranks bring less than their user would expect.
fn unshared_work(data: &GraphData, settings: &Settings) -> Option<String> {
    let ranks = data.ranks().size();
    let is_read_whole = data.partition_digest().is_some() && data.node_owners().is_alone();
    if ranks == 1 {
        None
    } else if settings.batch_size.is_none() {
        Some("without sampling, an epoch is one batch of the whole graph, so every rank holds all data and only one works".into())
    } else if is_read_whole {
        Some("without sampling in validation, every rank holds the whole partition".into())
    } else {
        let batches = settings.accumulate;
        (batches < ranks).then(|| {
            format!("a step has {batches} batches, so only that many of the {ranks} ranks train")
        })
    }
}

/// A warning if the rows have columns that could be features, and none is.
fn unused_columns(data: &GraphData, columns: &Columns, level: Level) -> Option<String> {
    let in_use = |column| columns.in_use().any(|(used, _)| std::ptr::eq(used, column));
    let (table, features, known) = match level {
        Level::Edge => (
            data.edges(),
            &columns.edge_features,
            "of the edges is a feature, so they are known by their ends",
        ),
        _ => (
            data.nodes(),
            &columns.features,
            "is a feature, so nodes are known by their edges",
        ),
    };
    let mut all = table.columns().iter();
    let has_unused = all.any(|column| column.role().is_none() && !in_use(column));
    (features.is_empty() && has_unused)
        .then(|| format!("no column {known} alone; name some as numeric or categorical"))
}

/// A warning if dated edges are split at random, which says little about later ones.
fn unused_dates(data: &GraphData, columns: &Columns, level: Level) -> Option<String> {
    let is_of_edges = matches!(level, Level::Edge | Level::Link);
    if !is_of_edges || columns.split.is_some() || times::column(data).is_some() {
        return None;
    }
    let mut all = data.edges().columns().iter();
    let name = all.find(|column| seems_to_hold_times(column))?.name();
    Some(format!(
        "the edges are split at random, so each sees later ones; for a score that holds for the future, name {name:?} as the time"
    ))
}
