//! What `info` says about data, a model or another file.

use std::path::Path;

use serde_json::Value;
use sinew::database::{Database, is_database, is_generated_shop, read_database};
use sinew::io::{
    Format, GraphData, ReadOptions, Role, load, read_typed_graphs, stored_type, verify_stored,
};
use sinew::onnx::OnnxModel;
use sinew::tasks::{Description, Level, Model, Roles, describe};
use sinew::{ErrorKind, Result};

use crate::stored::Contents;
use crate::text::{Spelling, explain_with_place};
use crate::{files, json, text};

pub struct Overview {
    pub text: String,
    pub json: Value,
    pub warnings: Vec<String>,
}

impl Overview {
    fn new(text: String, json: Value) -> Self {
        Self {
            text,
            json,
            warnings: Vec::new(),
        }
    }
}

/// Describes whatever is at `path`. A graph is left to `of_graph`, since a front end shows the progress of reading it.
pub fn of_path(
    path: &Path,
    options: &ReadOptions,
    names_format: bool,
    spelling: &dyn Spelling,
    of_graph: impl FnOnce() -> Result<Overview>,
) -> Result<Overview> {
    // Peeking into a pipe would take its first bytes from the reader.
    if !names_format
        && path.is_file()
        && let Some(overview) = unless_data(path, spelling)?
    {
        return Ok(overview);
    }
    if is_database(path, options) {
        let database = read_database(path, options)?;
        let is_joined = database
            .tables()
            .iter()
            .any(|it| !it.references().is_empty());
        // Sheets that have nothing to do with each other are more likely lists of edges to choose from.
        if is_joined || !files::extension(path).starts_with("xls") {
            return Ok(of_database(&database, is_generated_shop(path), spelling));
        }
    }
    match of_graph() {
        Err(error) if error.kind() == ErrorKind::Unsupported && may_be_typed(path) => {
            let data = read_typed_graphs(path, options)?;
            Ok(Overview {
                warnings: data.warnings().to_vec(),
                ..Overview::new(text::typed::summary(&data)?, json::typed(&data)?)
            })
        }
        overview => overview,
    }
}

pub fn of_graph(data: &GraphData, roles: &Roles, spelling: &dyn Spelling) -> Result<Overview> {
    let description = describe(data, roles)?;
    let bad_numbers = bad_numbers(data, &description, spelling);
    Ok(Overview {
        text: text::data::summary(data, &description, spelling),
        json: json::description(data, &description),
        warnings: [description.warnings(), &bad_numbers].concat(),
    })
}

pub fn of_database(database: &Database, is_generated: bool, spelling: &dyn Spelling) -> Overview {
    Overview {
        text: text::database::summary(database, is_generated, spelling),
        json: json::database(database),
        warnings: database.warnings().to_vec(),
    }
}

/// Describes a file that holds a model, or a value other than data that Sinew saved.
fn unless_data(path: &Path, spelling: &dyn Spelling) -> Result<Option<Overview>> {
    if files::extension(path) == "onnx" {
        let model = OnnxModel::read(path)?;
        return Ok(Some(Overview::new(
            text::onnx::model(&model),
            json::onnx(&model),
        )));
    }
    Ok(match stored_type(path).as_deref() {
        Ok("GraphData") | Err(_) => None,
        Ok("Model") => {
            let model: Model = load(path)?;
            let text = text::model::summary(&model, spelling);
            Some(Overview::new(text, json::model(&model)))
        }
        Ok(holds) => {
            verify_stored(path)?;
            let contents = Contents::read(path, holds)?;
            let text = text::stored::summary(&contents, spelling);
            Some(Overview::new(text, json::stored(&contents)))
        }
    })
}

fn may_be_typed(path: &Path) -> bool {
    matches!(Format::detect(path), Ok(Format::Dgl | Format::Ogb))
}

/// The cells that `train` would refuse, since their column is numeric.
fn bad_numbers(
    data: &GraphData,
    description: &Description,
    spelling: &dyn Spelling,
) -> Vec<String> {
    let of_nodes = description
        .columns()
        .iter()
        .filter(|summary| summary.level() == Level::Node);
    let columns = of_nodes.zip(data.nodes().columns());
    let suspects = columns
        .filter(|(it, _)| it.role() == Some(Role::Numeric) && text::names::content(it) == "text");
    suspects
        .filter_map(|(_, column)| Some(explain_with_place(&column.numbers().err()?, spelling)))
        .collect()
}
