//! A trained model: its files, and what it says about new data.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sinew::io::{
    DataColumn, GraphData, ReadOptions, load, load_from, read_ids, read_pairs, save, save_to,
    write_npy,
};
use sinew::tasks::{Level, Links, Part, Task};
use sinew::{Error, ErrorKind, Remedy};
use sinew_cli::columns::{self, Cells, Column};
use sinew_cli::files::{check_extension, check_outputs, extension};
use sinew_cli::{json, text};

use crate::error::Result;
use crate::job::{Console, Job};
use crate::rows::{self, Output, ResultColumn, origins_in_graph};
use crate::source::{Source, TableOrPath};
use crate::spelling::AsKeywords;
use crate::threads;
use crate::train::RoleKeywords;

#[pyclass(frozen)]
pub struct Model(sinew::tasks::Model);

impl From<sinew::tasks::Model> for Model {
    fn from(model: sinew::tasks::Model) -> Self {
        Self(model)
    }
}

/// The keywords of `predict` that say which rows are wanted.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Wanted {
    only: Option<TableOrPath>,
    pairs: Option<TableOrPath>,
    top: Option<usize>,
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        Ok(Self(threads::run(py, 0, || load(path))?))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        Ok(Self(threads::run(py, 0, || load_from(bytes))?))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        check_extension("a model's save", Some(&path), &["sinew"])?;
        Ok(threads::run(py, 0, || save(path, &self.0))?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        threads::run(py, 0, || save_to(&mut bytes, &self.0))?;
        Ok(PyBytes::new(py, &bytes))
    }

    /// As text, and as JSON.
    fn describe(&self) -> [String; 2] {
        [
            text::model::summary(&self.0, &AsKeywords),
            json::model(&self.0).to_string(),
        ]
    }

    fn predict<'py>(
        &self,
        source: Source,
        wanted: Wanted,
        output: Output,
        console: Bound<'py, PyAny>,
    ) -> Result<Vec<Bound<'py, PyDict>>> {
        let py = console.py();
        let model = self.0.clone();
        output.check(&["csv", "tsv", "parquet"])?;
        wanted.check(&model)?;
        let lists = wanted.only.iter().chain(&wanted.pairs);
        check_outputs(output.0.as_deref(), lists.map(TableOrPath::path))?;
        let columns = Console::new(console).run(move |job| {
            let data = source.open(model.read_options(), output.0.as_deref().as_slice(), job)?;
            let options = source.options(ReadOptions::new())?;
            if model.task() == Task::Link {
                return predict_links(&model, &data, &wanted, options, &output, job);
            }
            let predictions = match &wanted.only {
                Some(only) => {
                    let ids = read_ids(only.path(), model.ids(&data), &only.added_to(options))?;
                    model.predict_only(&data, &ids)?
                }
                None => model.predict(&data)?,
            };
            job.warn_of_range(predictions.out_of_range());
            job.warn(predictions.warnings());
            let columns = columns::of_predictions(&predictions);
            output.write(&columns, predictions.num_rows(), job)?;
            collect(&columns, predictions.num_rows(), &model, &data)
        })?;
        rows::to_python(py, columns)
    }

    fn embed<'py>(
        &self,
        source: Source,
        output: Output,
        console: Bound<'py, PyAny>,
    ) -> Result<Vec<Bound<'py, PyDict>>> {
        let py = console.py();
        let model = self.0.clone();
        output.check(&["csv", "tsv", "parquet", "npy"])?;
        let columns = Console::new(console).run(move |job| {
            let data = source.open(model.read_options(), output.0.as_deref().as_slice(), job)?;
            let embeddings = model.embed(&data)?;
            job.warn(embeddings.warnings());
            let values = embeddings.values().to_vec()?;
            let columns = columns::of_embeddings(&embeddings, &values)?;
            let rows = embeddings.values().size(0)?;
            match output.0.as_deref().filter(|path| extension(path) == "npy") {
                Some(path) => job
                    .check()
                    .and_then(|()| write_npy(path, embeddings.values()))?,
                None => output.write(&columns, rows, job)?,
            }
            collect(&columns, rows, &model, &data)
        })?;
        rows::to_python(py, columns)
    }

    /// The scores as text, and as JSON.
    fn evaluate(
        &self,
        source: Source,
        roles: RoleKeywords,
        part: Option<&str>,
        top: Option<usize>,
        console: Bound<'_, PyAny>,
    ) -> Result<[String; 2]> {
        let part = part.map(str::parse::<Part>).transpose();
        let part = part.map_err(|error| error.in_option("part"))?;
        let model = top
            .into_iter()
            .try_fold(self.0.clone(), sinew::tasks::Model::with_top)?;
        Console::new(console).run(move |job| {
            let data = source.open(model.read_options(), &[], job)?;
            let evaluation = model.evaluate(&data, &roles.roles(), part)?;
            job.warn(evaluation.warnings());
            Ok([
                text::training::evaluation(&model, &evaluation, part),
                json::evaluation(&model, &evaluation, part).to_string(),
            ])
        })
    }
}

impl Wanted {
    fn check(&self, model: &sinew::tasks::Model) -> sinew::Result<()> {
        let refuse = |message| Error::new(ErrorKind::Input, message);
        let given = [
            self.only.is_some(),
            self.pairs.is_some(),
            self.top.is_some(),
        ];
        match (model.task() == Task::Link, given) {
            (_, [true, true, _] | [true, _, true] | [_, true, true]) => {
                Err(refuse("pass just one of only=, pairs= and top="))
            }
            (false, [_, true, _] | [_, _, true]) => Err(refuse(
                "pairs= and top= need a model that was trained with task=\"link\"",
            )),
            (true, [only, false, false]) if only || !model.recommends() => {
                Err(refuse("this model scores links")
                    .with_remedy(Remedy::set("pairs").purpose("with the pairs to score"))
                    .with_remedy(Remedy::set("top").purpose("for the likeliest of each node")))
            }
            _ => Ok(()),
        }
    }
}

fn predict_links(
    model: &sinew::tasks::Model,
    data: &GraphData,
    wanted: &Wanted,
    options: ReadOptions,
    output: &Output,
    job: &Job,
) -> sinew::Result<Vec<ResultColumn>> {
    let links = model.links(data)?;
    job.warn_of_range(links.out_of_range());
    job.warn(links.warnings());
    let scored = match &wanted.pairs {
        Some(pairs) => {
            let pairs = read_pairs(pairs.path(), data, &pairs.added_to(options))?;
            job.warn(pairs.warnings());
            let score = |(source, target)| Ok(([source, target], links.score(source, target)?));
            pairs.index().edges().map(score).collect()
        }
        None => likeliest(
            &links,
            wanted.top.or(model.settings().top()).unwrap_or(0),
            job,
        ),
    }?;
    let ids = |end: usize| -> sinew::Result<DataColumn> {
        let ids = scored
            .iter()
            .map(|(ends, _)| data.node_ids().text(ends[end]));
        Ok(DataColumn::from_texts(
            "",
            ids.collect::<sinew::Result<Vec<_>>>()?,
        ))
    };
    let sources = ids(0)?;
    let targets = ids(1)?;
    let values = Vec::from_iter(scored.iter().map(|&(_, score)| score));
    let columns = [
        Column::new("source", Cells::Names(&sources)),
        Column::new("target", Cells::Names(&targets)),
        Column::new(
            "score",
            Cells::Floats {
                values: &values,
                stride: 1,
            },
        ),
    ];
    output.write(&columns, scored.len(), job)?;
    collect(&columns, scored.len(), model, data)
}

fn likeliest(links: &Links, count: usize, job: &Job) -> sinew::Result<Vec<([usize; 2], f32)>> {
    let scored = links.top(count).map(|link| {
        job.check()?;
        link.map(|link| ([link.source(), link.target()], link.score()))
    });
    scored.collect()
}

fn collect(
    columns: &[Column],
    rows: usize,
    model: &sinew::tasks::Model,
    data: &GraphData,
) -> sinew::Result<Vec<ResultColumn>> {
    let are_graphs = model.level() == Level::Graph;
    rows::collect(columns, rows, |name, of_type| {
        origins_in_graph(data, are_graphs, name, of_type)
    })
}
