//! Predictions and embeddings as NumPy arrays, from which `_frames.py` makes the caller's kind of frame.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sinew::interop::Elements;
use sinew::io::GraphData;
use sinew::{Element, Tensor};
use sinew_cli::columns::{Cells, Column};
use sinew_cli::files::check_extension;
use sinew_cli::rows::RowSink;

use crate::arrays::to_numpy;
use crate::error::Result;
use crate::job::Job;
use crate::source::IN_MEMORY;

/// A table of the input, and one of its columns.
pub type Origin = (String, String);

/// A column of a result.
pub struct ResultColumn {
    name: String,
    /// The numbers, or for text each row's position among `texts`.
    array: Elements,
    texts: Option<Vec<String>>,
    /// Where the input may hold the same ids in their own type, the likeliest first.
    origins: Vec<Origin>,
}

/// The keywords `output` and `raw`.
#[derive(FromPyObject)]
pub struct Output(pub Option<PathBuf>, bool);

impl Output {
    pub fn check(&self, formats: &[&str]) -> sinew::Result<()> {
        check_extension("output=", self.0.as_deref(), formats)
    }

    /// Writes the rows, if a file was named.
    pub fn write(&self, columns: &[Column], rows: usize, job: &Job) -> sinew::Result<()> {
        if let Some(path) = &self.0 {
            job.check()?;
            RowSink::new(Some(path), self.1).write_columns(columns, rows)?;
        }
        Ok(())
    }
}

/// The first `rows` rows of `columns`. `origins` is given the name of each column of ids.
pub fn collect(
    columns: &[Column],
    rows: usize,
    origins: impl Fn(&str) -> Vec<Origin>,
) -> sinew::Result<Vec<ResultColumn>> {
    let collect = |Column { name, cells }: &Column| {
        let (array, texts) = match cells {
            Cells::Names(_) => encode(&[], cells, rows)?,
            // With all classes, the type of the column does not depend on which are predicted.
            Cells::Classes(predictions) => encode(predictions.classes(), cells, rows)?,
            Cells::Values(predictions) => {
                let values = (0..rows).map(|row| predictions.value(row).unwrap_or(f64::NAN));
                (array(values.collect())?, None)
            }
            _ => (
                array((0..rows).map(|row| cells.float(row)).collect())?,
                None,
            ),
        };
        Ok(ResultColumn {
            name: name.clone(),
            array,
            texts,
            origins: origins(name),
        })
    };
    columns.iter().map(collect).collect()
}

/// Where a graph's input holds the ids of a result's column. `are_graphs` says that `id` is a graph's.
pub fn origins_in_graph(data: &GraphData, are_graphs: bool, column: &str) -> Vec<Origin> {
    let origin = |table: &str, column: &str| (table.to_owned(), column.to_owned());
    let nodes = origin("<nodes>", data.node_ids().name());
    let ends = data.end_names().into_iter().flatten();
    let ends = ends.map(|end| origin(IN_MEMORY, end));
    match column {
        // A table of molecules has a row for each graph.
        "id" if are_graphs => Vec::from_iter(
            data.smiles()
                .map(|_| origin(IN_MEMORY, data.graph_ids().name())),
        ),
        "id" => [nodes].into_iter().chain(ends).collect(),
        "source" => ends.chain([nodes]).collect(),
        "target" => ends.rev().chain([nodes]).collect(),
        _ => Vec::new(),
    }
}

/// Each cell's position among the different texts, which start with `known`.
fn encode<'a>(
    known: &'a [String],
    cells: &'a Cells,
    rows: usize,
) -> sinew::Result<(Elements, Option<Vec<String>>)> {
    let mut texts = known.to_vec();
    let mut positions: HashMap<Cow<str>, i64> = known.iter().map(Cow::from).zip(0..).collect();
    let mut codes = Vec::with_capacity(rows);
    for row in 0..rows {
        let code = positions
            .entry(cells.text(row)?)
            .or_insert_with_key(|text| {
                texts.push(text.to_string());
                texts.len() as i64 - 1
            });
        codes.push(*code);
    }
    Ok((array(codes)?, Some(texts)))
}

fn array<T: Element>(values: Vec<T>) -> sinew::Result<Elements> {
    Tensor::from_slice(&values, [values.len()])?.try_into()
}

pub fn to_python(py: Python<'_>, columns: Vec<ResultColumn>) -> Result<Vec<Bound<'_, PyDict>>> {
    let convert = |column: ResultColumn| {
        let fields = PyDict::new(py);
        fields.set_item("name", column.name)?;
        fields.set_item("array", to_numpy(py, column.array)?)?;
        fields.set_item("texts", column.texts)?;
        fields.set_item("origins", column.origins)?;
        Ok(fields)
    };
    columns.into_iter().map(convert).collect()
}
