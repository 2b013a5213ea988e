//! `sinew predict`

use std::path::Path;

use sinew::distributed::Ranks;
use sinew::io::{GraphData, ReadOptions, read_ids, read_pairs};
use sinew::tasks::{Links, Model, OutOfRange, Predictions, Query, Task};
use sinew::{Error, ErrorKind, Result};

use super::database::{self, Subjects};
use crate::args::{Predict, file_for_rows};
use crate::console::{Console, Outcome};
use crate::database::refuse_for_graphs;
use crate::rows::RowSink;
use crate::text::number;
use crate::{columns, files, json};

pub fn run(args: &Predict, console: &Console, ranks: &Ranks) -> Result<Outcome> {
    let output = file_for_rows(&args.output).filter(|_| ranks.is_first());
    files::check_extension("-o", output, &["csv", "tsv", "parquet"])?;
    let lists = args.pairs.as_deref().or(args.only.as_deref());
    files::check_outputs(output, args.inputs.files().chain(lists))?;
    let model = args.inputs.open_model()?;
    check_flags_fit_model(args, &model)?;

    let job = Job {
        args,
        output,
        sink: ranks.is_first().then(|| RowSink::new(output, args.raw)),
        console,
        ranks,
    };
    let (rows, out_of_range) = match model.question() {
        Some(_) => of_database(&job, &model)?,
        None => of_graph(&job, &model)?,
    };
    if let Some(path) = output {
        let rows = number::counted(rows, "row");
        console.note(format_args!("Wrote {rows} to {}", path.display()));
    }
    let json = json::predictions(&model, rows, &out_of_range, output);
    Ok(Outcome::new(String::new(), json))
}

/// How many rows were written, and the columns that have left their range.
type Written = (usize, Vec<OutOfRange>);

struct Job<'a> {
    args: &'a Predict,
    output: Option<&'a Path>,
    /// All ranks predict, and only the first writes.
    sink: Option<RowSink<'a>>,
    console: &'a Console,
    ranks: &'a Ranks,
}

impl Job<'_> {
    /// `write` returns how many rows it wrote.
    fn write(
        &self,
        warnings: &[String],
        out_of_range: &[OutOfRange],
        write: impl FnOnce(&RowSink) -> Result<usize>,
    ) -> Result<Written> {
        // A column that has left its range is part of the result, so `--quiet` does not hide it. One such column is
        // enough to say that; the other warnings name more.
        if let Some(column) = out_of_range.first() {
            self.console.warn_always(column.warning());
        }
        self.console.warn(warnings);
        Ok((
            self.sink.as_ref().map_or(Ok(0), write)?,
            out_of_range.to_vec(),
        ))
    }

    fn write_predictions(&self, predictions: &Predictions) -> Result<Written> {
        self.write(predictions.warnings(), predictions.out_of_range(), |sink| {
            sink.write_columns(
                &columns::of_predictions(predictions),
                predictions.num_rows(),
            )
        })
    }
}

fn of_graph(job: &Job, model: &Model) -> Result<Written> {
    let Job {
        args,
        output,
        console,
        ranks,
        ..
    } = *job;
    refuse_for_graphs(args.inputs.examples.is_some(), args.at.as_deref())?;
    let data = args.inputs.open_data(model, output, console, ranks)?;
    if model.task() == Task::Link {
        let links = model.links(&data)?;
        return job.write(links.warnings(), links.out_of_range(), |sink| {
            write_links(args, model, &links, &data, sink, console)
        });
    }
    let predictions = match &args.only {
        Some(path) => {
            let options = args.inputs.read.over(ReadOptions::new())?;
            model.predict_only(&data, &read_ids(path, model.ids(&data), &options)?)?
        }
        None => model.predict(&data)?,
    };
    job.write_predictions(&predictions)
}

fn of_database(job: &Job, model: &Model) -> Result<Written> {
    let Job {
        args,
        output,
        console,
        ranks,
        ..
    } = *job;
    let model = &args
        .top
        .into_iter()
        .try_fold(model.clone(), Model::with_top)?;
    let write = |query: &Query| {
        if model.recommends() {
            let lists = query.recommend()?;
            return job.write(lists.warnings(), lists.out_of_range(), |sink| {
                sink.write_columns(&columns::of_recommendations(&lists), lists.scores().len())
            });
        }
        job.write_predictions(&query.predict()?)
    };
    let subjects = Subjects {
        at: args.at.as_deref(),
        only: args.only.as_deref(),
    };
    database::ask(&args.inputs, model, subjects, output, console, ranks, write)
}

fn check_flags_fit_model(args: &Predict, model: &Model) -> Result<()> {
    let asks_for_links = args.pairs.is_some() || args.top.is_some();
    let advice = match (asks_for_links, model.task() == Task::Link) {
        (true, true) if model.question().is_none() && args.only.is_some() => {
            "--only and --top go together only for a database"
        }
        _ if model.question().is_some() && args.pairs.is_some() => {
            "--pairs is for a model of a graph"
        }
        (true, false) if model.question().is_some() => {
            "--top needs a model that was trained to predict a list"
        }
        (true, false) => "--pairs and --top need a model that was trained with --task link",
        (false, true) if !model.recommends() => {
            "this model scores links: pass --pairs FILE, or --top K for the likeliest of each node"
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Input, advice).in_file(&args.inputs.model))
}

fn write_links(
    args: &Predict,
    model: &Model,
    links: &Links,
    data: &GraphData,
    sink: &RowSink,
    console: &Console,
) -> Result<usize> {
    let pairs = match &args.pairs {
        Some(path) => listed_pairs(
            path,
            data,
            &args.inputs.read.over(ReadOptions::new())?,
            console,
        )?,
        None => Vec::new(),
    };
    let top = args
        .top
        .or(model.settings().top())
        .filter(|_| args.pairs.is_none());
    let ids = data.node_ids();
    let header = ["source", "target", "score"].map(String::from);
    sink.write(&header, 1, |rows| {
        let mut push = |source, target, score: f32| {
            rows.push([
                ids.text(source)?,
                ids.text(target)?,
                number::exact(score).into(),
            ])
        };
        for (source, target) in pairs {
            push(source, target, links.score(source, target)?)?;
        }
        for link in top.into_iter().flat_map(|k| links.top(k)) {
            let link = link?;
            push(link.source(), link.target(), link.score())?;
        }
        Ok(())
    })
}

/// The pairs in an edge list whose ends are nodes of `data`, with its order and its repeats.
fn listed_pairs(
    path: &Path,
    data: &GraphData,
    options: &ReadOptions,
    console: &Console,
) -> Result<Vec<(usize, usize)>> {
    let pairs = read_pairs(path, data, options)?;
    console.warn(pairs.warnings());
    Ok(pairs.index().edges().collect())
}
