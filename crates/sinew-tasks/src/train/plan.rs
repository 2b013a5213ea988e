//! What a training will predict, from which columns, and with which settings.

use sinew_formats::GraphData;
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::models::{Architecture, Sampling};
use crate::names::{Level, Task};
use crate::objective::check_one_type;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Columns, Preparation, Roles, Target};

/// What all runs of a training share.
pub struct Plan<'a> {
    pub data: &'a GraphData,
    pub columns: Columns<'a>,
    pub target: Target,
    pub settings: Settings,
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

        let defaults = level.objective().defaults(data, &target);
        let settings = Settings::resolve(level, options, &defaults);
        settings.architecture.check_direction(data.is_directed())?;
        settings.check(&target)?;

        warnings.extend(unused_columns(data, &columns));
        warnings.extend(biased_sampling(&settings));
        Ok(Self {
            data,
            columns,
            target,
            settings,
            preparation,
            warnings,
        })
    }
}

/// A warning if the nodes have columns that could be features, and none is.
fn unused_columns(data: &GraphData, columns: &Columns) -> Option<String> {
    let in_use = |column| columns.in_use().any(|(used, _)| std::ptr::eq(used, column));
    let mut all = data.nodes().columns().iter();
    let has_unused = all.any(|column| column.role().is_none() && !in_use(column));
    (columns.features.is_empty() && has_unused).then(|| {
        "no column is a feature, so nodes are known by their degree alone; name some as numeric or categorical".into()
    })
}

fn biased_sampling(settings: &Settings) -> Option<String> {
    let architecture = settings.architecture;
    (settings.samples() && architecture.spec().sampling == Sampling::Biased).then(|| {
        let others = Architecture::names_where(|spec| spec.sampling == Sampling::Sound);
        format!(
            "{architecture} sums all neighbours when it predicts, but only a sample in training; these models suit sampling better: {others}"
        )
    })
}
