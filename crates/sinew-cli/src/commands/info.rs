//! `sinew info`

use sinew::database::{is_database, is_generated_shop, read_database};
use sinew::io::{
    Format, GraphData, ReadOptions, Role, TypedData, load, read_typed_graphs, stored_type,
    verify_stored,
};
use sinew::onnx::OnnxModel;
use sinew::tasks::{Description, Level, Model, describe};
use sinew::{ErrorKind, Result};

use crate::args::Info;
use crate::args::spelling::{AsFlags, explain_with_place};
use crate::console::{Console, Outcome};
use crate::stored::Contents;
use crate::{files, json, text};

pub fn run(args: &Info, console: &Console) -> Result<Outcome> {
    let path = &args.path;
    // Peeking into a pipe would take its first bytes from the reader.
    if args.read.names_format() || !path.is_file() {
        return data(args, console);
    }
    if files::extension(path) == "onnx" {
        let model = OnnxModel::read(path)?;
        return Ok(Outcome::new(text::onnx::model(&model), json::onnx(&model)));
    }
    match stored_type(path).as_deref() {
        Ok("GraphData") | Err(_) => data(args, console),
        Ok("Model") => {
            let model: Model = load(path)?;
            Ok(Outcome::new(
                text::model::summary(&model, &AsFlags),
                json::model(&model),
            ))
        }
        Ok(holds) => {
            verify_stored(path)?;
            let contents = Contents::read(path, holds)?;
            Ok(Outcome::new(
                text::stored::summary(&contents),
                json::stored(&contents),
            ))
        }
    }
}

fn data(args: &Info, console: &Console) -> Result<Outcome> {
    let options = args.read.over(ReadOptions::new())?;
    if is_database(&args.path, &options) {
        let database = read_database(&args.path, &options)?;
        let is_joined = database
            .tables()
            .iter()
            .any(|it| !it.references().is_empty());
        // Sheets that have nothing to do with each other are more likely lists of edges to choose from.
        if is_joined || !files::extension(&args.path).starts_with("xls") {
            console.warn(database.warnings());
            return Ok(Outcome::new(
                text::database::summary(&database, is_generated_shop(&args.path)),
                json::database(&database),
            ));
        }
    }
    let data = match files::open_data(&args.path, &options, &[], console) {
        Err(error) if error.kind() == ErrorKind::Unsupported && may_be_typed(args) => {
            return typed(&read_typed_graphs(&args.path, &options)?, console);
        }
        data => data?,
    };
    let description = describe(&data, &args.features.over(args.labels.roles()))?;
    console.warn(description.warnings());
    console.warn(&bad_numbers(&data, &description));
    Ok(Outcome::new(
        text::data::summary(&data, &description, &AsFlags),
        json::description(&data, &description),
    ))
}

fn may_be_typed(args: &Info) -> bool {
    matches!(Format::detect(&args.path), Ok(Format::Dgl | Format::Ogb))
}

fn typed(data: &TypedData, console: &Console) -> Result<Outcome> {
    console.warn(data.warnings());
    Ok(Outcome::new(
        text::typed::summary(data)?,
        json::typed(data)?,
    ))
}

/// The cells that `train` would refuse, since their column is numeric.
fn bad_numbers(data: &GraphData, description: &Description) -> Vec<String> {
    let of_nodes = description
        .columns()
        .iter()
        .filter(|summary| summary.level() == Level::Node);
    let columns = of_nodes.zip(data.nodes().columns());
    let suspects = columns
        .filter(|(it, _)| it.role() == Some(Role::Numeric) && text::names::content(it) == "text");
    suspects
        .filter_map(|(_, column)| Some(explain_with_place(&column.numbers().err()?)))
        .collect()
}
