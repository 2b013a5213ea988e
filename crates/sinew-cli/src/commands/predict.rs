//! `sinew predict`

use std::borrow::Cow;
use std::path::Path;

use sinew::io::{GraphData, ReadOptions, read_pairs};
use sinew::tasks::{Model, Task};
use sinew::{Error, ErrorKind, Result};

use crate::args::{Predict, file_for_rows};
use crate::console::{Console, Outcome};
use crate::rows::RowSink;
use crate::text::number;
use crate::{files, json};

pub fn run(args: &Predict, console: &Console) -> Result<Outcome> {
    let output = file_for_rows(&args.output);
    files::check_extension("-o", output, &["csv", "tsv", "parquet"])?;
    files::check_outputs(output, args.inputs.files().chain(args.pairs.as_deref()))?;
    let model = args.inputs.open_model()?;
    let asks_for_links = args.pairs.is_some() || args.top.is_some();
    if asks_for_links != (model.task() == Task::Link) {
        let advice = match asks_for_links {
            true => "--pairs and --top need a model that was trained with --task link",
            false => {
                "this model scores links: pass --pairs FILE, or --top K for the likeliest of each node"
            }
        };
        return Err(Error::new(ErrorKind::Input, advice).in_file(&args.inputs.model));
    }

    let data = args.inputs.open_data(&model, output, console)?;
    let sink = RowSink::new(output, args.raw);
    let rows = match asks_for_links {
        true => write_links(args, &model, &data, &sink, console)?,
        false => write_predictions(&model, &data, &sink, console)?,
    };
    if let Some(path) = output {
        console.note(format_args!(
            "Wrote {} to {}",
            number::counted(rows, "row"),
            path.display()
        ));
    }
    Ok(Outcome::new(
        String::new(),
        json::predictions(&model, rows, output),
    ))
}

fn write_predictions(
    model: &Model,
    data: &GraphData,
    sink: &RowSink,
    console: &Console,
) -> Result<usize> {
    let predictions = model.predict(data)?;
    console.warn(predictions.warnings());
    let mut header = vec!["id".to_owned(), "prediction".to_owned()];
    header.extend(
        predictions
            .classes()
            .iter()
            .map(|class| format!("p_{class}")),
    );
    let numbers = predictions.classes().len().max(1);
    sink.write(&header, numbers, |rows| {
        predictions
            .ids()
            .texts()?
            .enumerate()
            .try_for_each(|(row, id)| {
                let class = predictions.class(row).map(Cow::from);
                let value = predictions
                    .value(row)
                    .map(|value| number::exact(value).into());
                let probabilities = predictions.probabilities(row).unwrap_or_default();
                let probabilities = probabilities
                    .iter()
                    .map(|probability| number::exact(probability).into());
                rows.push([id].into_iter().chain(class.or(value)).chain(probabilities))
            })
    })
}

type Scored<'a> = Box<dyn Iterator<Item = Result<(usize, usize, f32)>> + 'a>;

fn write_links(
    args: &Predict,
    model: &Model,
    data: &GraphData,
    sink: &RowSink,
    console: &Console,
) -> Result<usize> {
    let options = args.inputs.read.over(ReadOptions::new())?;
    let pairs = args
        .pairs
        .as_deref()
        .map(|path| listed_pairs(path, data, &options, console))
        .transpose()?;
    let links = model.links(data)?;
    console.warn(links.warnings());
    let scored: Scored = match args.top {
        Some(k) => Box::new(
            links
                .top(k)
                .map(|link| link.map(|link| (link.source(), link.target(), link.score()))),
        ),
        None => Box::new(
            pairs
                .into_iter()
                .flatten()
                .map(|(a, b)| Ok((a, b, links.score(a, b)?))),
        ),
    };
    let ids = data.node_ids();
    sink.write(
        &["source", "target", "score"].map(String::from),
        1,
        |rows| {
            scored.into_iter().try_for_each(|link| {
                let (source, target, score) = link?;
                rows.push([
                    ids.text(source)?,
                    ids.text(target)?,
                    number::exact(score).into(),
                ])
            })
        },
    )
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
