//! What a model says about new data, which is a graph or a database.

use sinew::io::{DataColumn, GraphData, ReadOptions, read_ids, read_pairs, write_npy};
use sinew::tasks::{Embeddings, Level, Links, Model, Part, Predictions, Query, Task};
use sinew::{Error, ErrorKind, Remedy, Result};
use sinew_cli::columns::{self, Cells, Column};
use sinew_cli::files::{check_outputs, extension};
use sinew_cli::{database, json, text};

use crate::job::Job;
use crate::rows::{self, Origin, Output, ResultColumn};
use crate::source::Source;
use crate::table::TableOrPath;
use crate::train::RoleKeywords;

/// A model, its data, and where its rows are written.
pub struct Call {
    pub model: Model,
    pub source: Source,
    pub output: Output,
}

/// The keywords of `predict` that say which rows are wanted.
#[derive(pyo3::FromPyObject)]
#[pyo3(from_item_all)]
pub struct Wanted {
    only: Option<TableOrPath>,
    pairs: Option<TableOrPath>,
    top: Option<usize>,
    at: Option<String>,
}

/// Given the name of a column of ids and perhaps a type of node, where the input holds those ids.
type Origins<'a> = &'a dyn Fn(&str, Option<&str>) -> Vec<Origin>;

/// The origins of the ids of a database's table.
type OriginsOfTable<'a> = &'a dyn Fn(&str) -> Vec<Origin>;

impl Call {
    pub fn with_top(self, top: Option<usize>) -> Result<Self> {
        let model = top.into_iter().try_fold(self.model, Model::with_top)?;
        Ok(Self { model, ..self })
    }

    pub fn predict(self, wanted: &Wanted, job: &mut Job) -> Result<Vec<ResultColumn>> {
        self.output.check(&["csv", "tsv", "parquet"])?;
        wanted.check(&self.model)?;
        let lists = wanted.only.iter().chain(&wanted.pairs);
        check_outputs(self.output.path(), lists.map(TableOrPath::path))?;
        if self.model.question().is_some() {
            return self.with_top(wanted.top)?.predict_in_database(wanted, job);
        }
        let data = self.open_graph(wanted.at.as_deref(), job)?;
        let options = self.source.options(ReadOptions::new())?;
        if self.model.task() == Task::Link {
            return self.predict_links(&data, wanted, options, job);
        }
        let predictions = match &wanted.only {
            Some(only) => {
                let ids = read_ids(only.path(), self.model.ids(&data), &only.added_to(options))?;
                self.model.predict_only(&data, &ids)?
            }
            None => self.model.predict(&data)?,
        };
        self.give_predictions(&predictions, &self.origins_in(&data), job)
    }

    pub fn embed(&self, at: Option<&str>, job: &mut Job) -> Result<Vec<ResultColumn>> {
        self.output.check(&["csv", "tsv", "parquet", "npy"])?;
        if let Some(question) = self.model.question() {
            return self.ask(at, None, job, |query, origins| {
                self.give_embeddings(&query.embed()?, &|_, _| origins(question.entity()), job)
            });
        }
        let data = self.open_graph(at, job)?;
        self.give_embeddings(&self.model.embed(&data)?, &self.origins_in(&data), job)
    }

    /// The scores as text, and as JSON.
    pub fn evaluate(
        &self,
        roles: &RoleKeywords,
        part: Option<Part>,
        job: &mut Job,
    ) -> Result<[String; 2]> {
        let device = self.model.device();
        let earlier_fallbacks = device.host_fallbacks();
        let evaluation = if self.model.question().is_some() {
            database::check_roles_to_score(
                &self.model,
                roles.label.as_deref(),
                roles.split.is_some(),
            )?;
            self.ask(None, None, job, |query, _| query.evaluate(part))?
        } else {
            let data = self.open_graph(None, job)?;
            self.model.evaluate(&data, &roles.roles(), part)?
        };
        job.warn(evaluation.warnings());
        let mut fields = json::evaluation(&self.model, &evaluation, part);
        fields["device"] = json::device(device, device.host_fallbacks() - earlier_fallbacks);
        Ok([
            text::training::evaluation(&self.model, &evaluation, part),
            fields.to_string(),
        ])
    }

    fn open_graph(&self, at: Option<&str>, job: &mut Job) -> Result<GraphData> {
        database::refuse_for_graphs(self.source.has_examples(), at)?;
        self.source.open(
            self.model.read_options(),
            self.output.path().as_slice(),
            job,
        )
    }

    fn origins_in(&self, data: &GraphData) -> impl Fn(&str, Option<&str>) -> Vec<Origin> {
        let are_graphs = self.model.level() == Level::Graph;
        move |column, of_type| rows::origins_in_graph(data, are_graphs, column, of_type)
    }

    /// Reads the database, and gives `answer` the query that the keywords make.
    fn ask<T>(
        &self,
        at: Option<&str>,
        only: Option<&TableOrPath>,
        job: &Job,
        answer: impl FnOnce(&Query, OriginsOfTable) -> Result<T>,
    ) -> Result<T> {
        let at = database::time(at)?;
        let outputs = self.output.path();
        let tables =
            self.source
                .open_database(self.model.read_options(), outputs.as_slice(), job)?;
        let options = self.source.options(ReadOptions::new())?;
        let options = only
            .into_iter()
            .fold(options, |options, only| only.added_to(options));
        let origins =
            |table: &str| rows::origins_in_database(&self.source, &tables.database, table);
        tables.ask(
            &self.model,
            at,
            only.map(TableOrPath::path),
            &options,
            |query| answer(query, &origins),
        )
    }

    fn predict_in_database(&self, wanted: &Wanted, job: &Job) -> Result<Vec<ResultColumn>> {
        let entity = self
            .model
            .question()
            .map_or("", |question| question.entity());
        self.ask(
            wanted.at.as_deref(),
            wanted.only.as_ref(),
            job,
            |query, origins| {
                if !self.model.recommends() {
                    return self.give_predictions(&query.predict()?, &|_, _| origins(entity), job);
                }
                let lists = query.recommend()?;
                job.warn_of_range(lists.out_of_range());
                job.warn(lists.warnings());
                let origins = |column: &str, _: Option<&str>| match column {
                    "target" => origins(lists.item_table()),
                    _ => origins(entity),
                };
                self.give(
                    &columns::of_recommendations(&lists),
                    lists.scores().len(),
                    &origins,
                    job,
                )
            },
        )
    }

    fn predict_links(
        &self,
        data: &GraphData,
        wanted: &Wanted,
        options: ReadOptions,
        job: &Job,
    ) -> Result<Vec<ResultColumn>> {
        let links = self.model.links(data)?;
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
                wanted.top.or(self.model.settings().top()).unwrap_or(0),
                job,
            ),
        }?;
        let ids = |end: usize| -> Result<DataColumn> {
            let ids = scored
                .iter()
                .map(|(ends, _)| data.node_ids().text(ends[end]));
            Ok(DataColumn::from_texts("", ids.collect::<Result<Vec<_>>>()?))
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
        self.give(&columns, scored.len(), &self.origins_in(data), job)
    }

    fn give_predictions(
        &self,
        predictions: &Predictions,
        origins: Origins,
        job: &Job,
    ) -> Result<Vec<ResultColumn>> {
        job.warn_of_range(predictions.out_of_range());
        job.warn(predictions.warnings());
        self.give(
            &columns::of_predictions(predictions),
            predictions.num_rows(),
            origins,
            job,
        )
    }

    fn give_embeddings(
        &self,
        embeddings: &Embeddings,
        origins: Origins,
        job: &Job,
    ) -> Result<Vec<ResultColumn>> {
        job.warn(embeddings.warnings());
        let values = embeddings.values().to_vec()?;
        let columns = columns::of_embeddings(embeddings, &values)?;
        let rows = embeddings.values().size(0)?;
        let Some(array) = self.output.path().filter(|path| extension(path) == "npy") else {
            return self.give(&columns, rows, origins, job);
        };
        job.check()?;
        write_npy(array, embeddings.values())?;
        rows::collect(&columns, rows, origins)
    }

    /// Writes the rows if a file was named, and returns them.
    fn give(
        &self,
        columns: &[Column],
        rows: usize,
        origins: Origins,
        job: &Job,
    ) -> Result<Vec<ResultColumn>> {
        self.output.write(columns, rows, job)?;
        rows::collect(columns, rows, origins)
    }
}

impl Wanted {
    fn check(&self, model: &Model) -> Result<()> {
        let refuse = |message| Err(Error::new(ErrorKind::Input, message));
        let scores_links = model.task() == Task::Link;
        let [only, pairs, top] = [
            self.only.is_some(),
            self.pairs.is_some(),
            self.top.is_some(),
        ];
        if model.question().is_some() {
            return match (pairs, top && !scores_links) {
                (true, _) => refuse("pairs= is for a model of a graph"),
                (_, true) => refuse("top= needs a model that was trained to predict a list"),
                _ => Ok(()),
            };
        }
        if !scores_links && (pairs || top) {
            return refuse("pairs= and top= need a model that was trained with task=\"link\"");
        }
        if scores_links && (only || (pairs && top) || !(pairs || top || model.recommends())) {
            return Err(Error::new(ErrorKind::Input, "this model scores links")
                .with_remedy(Remedy::set("pairs").purpose("alone, with the pairs to score"))
                .with_remedy(Remedy::set("top").purpose("alone, for the likeliest of each node")));
        }
        Ok(())
    }
}

fn likeliest(links: &Links, count: usize, job: &Job) -> Result<Vec<([usize; 2], f32)>> {
    let scored = links.top(count).map(|link| {
        job.check()?;
        link.map(|link| ([link.source(), link.target()], link.score()))
    });
    scored.collect()
}
