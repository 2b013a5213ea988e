//! Predictions and embeddings as NumPy arrays, from which `_frames.py` makes the caller's kind of frame.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sinew::database::Database;
use sinew::interop::Elements;
use sinew::io::GraphData;
use sinew::{Element, Tensor};
use sinew_cli::columns::{Cells, Column};
use sinew_cli::files::check_extension;
use sinew_cli::rows::RowSink;

use crate::arrays::to_numpy;
use crate::error::Result;
use crate::job::Job;
use crate::source::{IN_MEMORY, Source};

/// A table of the input, and one of its columns.
pub type Origin = (String, String);

/// A column of a result.
pub struct ResultColumn {
    name: String,
    /// The numbers, or for text each row's position among the texts of all groups.
    array: Elements,
    groups: Option<Vec<Group>>,
}

/// Different texts, and where the input may hold them in their own type, the likeliest place first.
type Group = (Vec<String>, Vec<Origin>);

/// The keywords `output` and `raw`.
#[derive(Default, FromPyObject)]
pub struct Output(Option<PathBuf>, bool);

impl Output {
    pub fn path(&self) -> Option<&Path> {
        self.0.as_deref()
    }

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

/// The first `rows` rows of `columns`. `origins` is given the name of each column of ids, and for nodes of two types
/// each type.
pub fn collect(
    columns: &[Column],
    rows: usize,
    origins: impl Fn(&str, Option<&str>) -> Vec<Origin>,
) -> sinew::Result<Vec<ResultColumn>> {
    let types = columns.iter().find(|column| column.name == "type");
    let collect = |Column { name, cells }: &Column| {
        let (array, groups) = match cells {
            Cells::Names(_) => {
                let types = types.filter(|_| name == "id").map(|types| &types.cells);
                let (codes, groups) =
                    encode_names(cells, types, rows, |of_type| origins(name, of_type))?;
                (array(codes)?, Some(groups))
            }
            // With all classes, the type of the column does not depend on which are predicted.
            Cells::Classes(predictions) => {
                let classes = predictions.classes();
                let positions: HashMap<_, i64> =
                    classes.iter().map(String::as_str).zip(0..).collect();
                let codes = (0..rows).map(|row| Ok(positions[&*cells.text(row)?]));
                let codes = codes.collect::<sinew::Result<_>>()?;
                (array(codes)?, Some(vec![(classes.to_vec(), Vec::new())]))
            }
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
            groups,
        })
    };
    columns.iter().map(collect).collect()
}

/// Where a graph's input holds the ids of a result's column. `are_graphs` says that `id` is a graph's.
pub fn origins_in_graph(
    data: &GraphData,
    are_graphs: bool,
    column: &str,
    of_type: Option<&str>,
) -> Vec<Origin> {
    let origin = |table: &str, column: &str| (table.to_owned(), column.to_owned());
    let nodes = origin("<nodes>", data.node_ids().name());
    let ends = data.end_names().into_iter().flatten();
    let ends = ends.map(|end| origin(IN_MEMORY, end));
    let is_source =
        of_type.map(|name| data.type_names().first().is_some_and(|first| first == name));
    match (column, is_source) {
        // A table of molecules has a row for each graph.
        ("id", _) if are_graphs => Vec::from_iter(
            data.smiles()
                .map(|_| origin(IN_MEMORY, data.graph_ids().name())),
        ),
        ("id", None) => [nodes].into_iter().chain(ends).collect(),
        ("source", _) | ("id", Some(true)) => ends.chain([nodes]).collect(),
        ("target", _) | ("id", Some(false)) => ends.rev().chain([nodes]).collect(),
        _ => Vec::new(),
    }
}

/// Where a database's input holds the ids of a table: in its key, and in the foreign keys that refer to it.
pub fn origins_in_database(source: &Source, database: &Database, table: &str) -> Vec<Origin> {
    let mut origins = Vec::new();
    for other in database.tables() {
        let Some(name) = source.name_of_table(other.name()) else {
            continue;
        };
        let origin = |column: &str| (name.display().to_string(), column.to_owned());
        if let [key] = other.key()
            && other.name() == table
        {
            origins.insert(0, origin(key));
        }
        let references = other.references().iter().filter(|key| key.table() == table);
        origins.extend(references.map(|key| origin(key.column())));
    }
    origins
}

/// Each cell's position among the different texts, and those texts. Each type has its own, since user 1 may be a
/// number where film 1 is text.
fn encode_names(
    cells: &Cells,
    types: Option<&Cells>,
    rows: usize,
    origins: impl Fn(Option<&str>) -> Vec<Origin>,
) -> sinew::Result<(Vec<i64>, Vec<Group>)> {
    let mut rows_of_type: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for row in 0..rows {
        let of_type = types.map(|types| types.text(row)).transpose()?;
        rows_of_type.entry(of_type).or_default().push(row);
    }
    let mut codes = vec![0; rows];
    let mut groups = Vec::new();
    let mut first = 0;
    for (of_type, rows) in rows_of_type {
        let mut texts = Vec::new();
        let mut positions = HashMap::new();
        for row in rows {
            codes[row] = *positions
                .entry(cells.text(row)?)
                .or_insert_with_key(|text| {
                    texts.push(text.to_string());
                    (first + texts.len() - 1) as i64
                });
        }
        first += texts.len();
        groups.push((texts, origins(of_type.as_deref())));
    }
    Ok((codes, groups))
}

fn array<T: Element>(values: Vec<T>) -> sinew::Result<Elements> {
    Tensor::from_slice(&values, [values.len()])?.try_into()
}

pub fn to_python(py: Python<'_>, columns: Vec<ResultColumn>) -> Result<Vec<Bound<'_, PyDict>>> {
    let convert = |column: ResultColumn| {
        let fields = PyDict::new(py);
        fields.set_item("name", column.name)?;
        fields.set_item("array", to_numpy(py, column.array)?)?;
        fields.set_item("groups", column.groups)?;
        Ok(fields)
    };
    columns.into_iter().map(convert).collect()
}
