//! `train`

use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sinew::io::{ReadOptions, write_atomically};
use sinew::tasks::{Progress, Roles, TrainOptions, train_on_database};
use sinew_cli::database::{Asking, Tables};
use sinew_cli::files::check_extension;
use sinew_cli::text::training::Summary;
use sinew_cli::{html, json};

use crate::error::Result;
use crate::job::{Console, Job};
use crate::keywords;
use crate::model::Model;
use crate::source::Source;
use crate::spelling::AsKeywords;

/// The keywords that say what columns are for, as `_keywords.py` gives them.
#[derive(FromPyObject)]
pub struct RoleKeywords {
    pub label: Option<String>,
    pub split: Option<String>,
    numeric: Vec<String>,
    categorical: Vec<String>,
}

impl RoleKeywords {
    pub fn roles(&self) -> Roles {
        let roles = self.label.iter().fold(Roles::new(), Roles::label);
        let roles = self.split.iter().fold(roles, Roles::split);
        let roles = self.numeric.iter().fold(roles, Roles::numeric);
        self.categorical.iter().fold(roles, Roles::categorical)
    }
}

/// Returns the model, and its report as text, JSON and HTML. The caller writes `output` and `page`, which are only
/// checked here.
#[pyfunction]
pub fn train(
    source: Source,
    roles: RoleKeywords,
    keywords: &Bound<'_, PyDict>,
    output: Option<PathBuf>,
    page: Option<PathBuf>,
    console: Bound<'_, PyAny>,
) -> Result<(Model, [String; 3])> {
    let given = keywords::given::<TrainOptions>(keywords)?;
    let question = keywords::given(keywords)?;
    let options = given.over(TrainOptions::new())?;
    let checkpoint = given.path("checkpoint").map(PathBuf::from);
    check_extension("output=", output.as_deref(), &["sinew"])?;
    check_extension("checkpoint=", checkpoint.as_deref(), &["sinew"])?;
    check_extension("report=", page.as_deref(), &["html"])?;

    Console::new(console)
        .waiting(checkpoint.is_some())
        .run(move |job| {
            let outputs = [output.as_deref(), page.as_deref(), checkpoint.as_deref()];
            let outputs = Vec::from_iter(outputs.into_iter().flatten());
            let asking = Asking {
                options: &question,
                label: roles.label.as_deref(),
                has_split: roles.split.is_some(),
                has_features: !roles.numeric.is_empty() || !roles.categorical.is_empty(),
                has_examples: source.has_examples(),
            };
            let question = match source.path() {
                _ if source.is_tables() => Some(asking.question(false)?),
                path => asking.question_if_database(path, &source.options(ReadOptions::new())?)?,
            };
            let (model, report, summary, mut warnings) = if let Some(question) = question {
                let Tables { database, examples } =
                    source.open_database(ReadOptions::new(), &outputs, job)?;
                let (model, report) = train_on_database(
                    &database,
                    &question,
                    examples.as_ref(),
                    &options,
                    follow(job),
                )?;
                let summary = Summary::of_database(source.name(), &database, &model, &report);
                (model, report, summary, database.warnings().to_vec())
            } else {
                let data = source.open(ReadOptions::new(), &outputs, job)?;
                let (model, report) =
                    sinew::tasks::train(&data, &roles.roles(), &options, follow(job))?;
                let summary = Summary::new(source.name(), &data, &model, &report);
                (model, report, summary, data.warnings().to_vec())
            };
            // The process lives on, and may have better uses for up to a gigabyte of idle tensors.
            sinew::memory::release_pool();
            job.warn(report.warnings());
            warnings.extend_from_slice(report.warnings());
            let html = html::page(&summary, &model, &report, &warnings, &AsKeywords)?;
            let json = json::training(&model, &report, output.as_deref(), page.as_deref());
            Ok((
                Model::from(model),
                [summary.to_string(), json.to_string(), html],
            ))
        })
}

/// Passes on the warnings that a training starts with, and then its progress.
fn follow(job: &mut Job) -> impl FnMut(&Progress) -> ControlFlow<()> {
    let mut is_first = true;
    move |progress| {
        if std::mem::take(&mut is_first) {
            job.warn(progress.warnings());
        }
        job.show(progress)
    }
}

#[pyfunction]
pub fn write_page(path: PathBuf, page: &str) -> Result<()> {
    check_extension("a report's save", Some(&path), &["html"])?;
    Ok(write_atomically(path, |out| {
        Ok(out.write_all(page.as_bytes())?)
    })?)
}
