//! The columns of predictions and embeddings: their names, their order and their cells.

use std::borrow::Cow;

use sinew::Result;
use sinew::io::DataColumn;
use sinew::tasks::{Embeddings, Predictions, Recommendations};

use crate::text::number;

pub struct Column<'a> {
    pub name: String,
    pub cells: Cells<'a>,
}

pub enum Cells<'a> {
    /// What names each row, such as its id or its type.
    Names(&'a DataColumn),
    /// The predicted classes.
    Classes(&'a Predictions),
    /// The predicted numbers.
    Values(&'a Predictions),
    /// The probability of the class at this position.
    Probabilities(&'a Predictions, usize),
    /// The numbers of this slice at steps of `stride`.
    Floats { values: &'a [f32], stride: usize },
}

impl<'a> Column<'a> {
    pub fn new(name: impl Into<String>, cells: Cells<'a>) -> Self {
        Self {
            name: name.into(),
            cells,
        }
    }
}

impl Cells<'_> {
    pub fn are_numbers(&self) -> bool {
        !matches!(self, Self::Names(_) | Self::Classes(_))
    }

    /// A cell as it is written to a file.
    pub fn text(&self, row: usize) -> Result<Cow<'_, str>> {
        Ok(match self {
            Self::Names(column) => column.text(row)?,
            Self::Classes(predictions) => predictions.class(row).unwrap_or_default().into(),
            Self::Values(predictions) => {
                number::exact(predictions.value(row).unwrap_or(f64::NAN)).into()
            }
            Self::Probabilities(..) | Self::Floats { .. } => number::exact(self.float(row)).into(),
        })
    }

    /// A probability or a float. Any other cell is NaN.
    pub fn float(&self, row: usize) -> f32 {
        match self {
            Self::Probabilities(predictions, class) => predictions
                .probabilities(row)
                .map_or(f32::NAN, |all| all[*class]),
            Self::Floats { values, stride } => values[row * stride],
            _ => f32::NAN,
        }
    }
}

pub fn of_predictions(predictions: &Predictions) -> Vec<Column<'_>> {
    let mut columns = match predictions.targets() {
        Some(targets) => vec![
            Column::new("source", Cells::Names(predictions.ids())),
            Column::new("target", Cells::Names(targets)),
        ],
        None => row_names(predictions.ids(), predictions.types(), predictions.times()),
    };
    // One of several labels has its name in those of its columns.
    let mut labels: Vec<_> = predictions
        .labels()
        .map(|(name, own)| (format!("_{name}"), own))
        .collect();
    if labels.is_empty() {
        labels.push((String::new(), predictions));
    }
    for (name, own) in &labels {
        let cells = match own.classes() {
            [] => Cells::Values(own),
            _ => Cells::Classes(own),
        };
        columns.push(Column::new(format!("prediction{name}"), cells));
    }
    for (name, own) in &labels {
        for (position, class) in own.classes().iter().enumerate() {
            let cells = Cells::Probabilities(own, position);
            columns.push(Column::new(format!("p{name}_{class}"), cells));
        }
    }
    columns
}

pub fn of_recommendations(lists: &Recommendations) -> Vec<Column<'_>> {
    let scores = Cells::Floats {
        values: lists.scores(),
        stride: 1,
    };
    let mut columns = vec![Column::new("source", Cells::Names(lists.sources()))];
    columns.extend(
        lists
            .times()
            .map(|times| Column::new("time", Cells::Names(times))),
    );
    columns.push(Column::new("target", Cells::Names(lists.targets())));
    columns.push(Column::new("score", scores));
    columns
}

/// `values` are the embeddings' own, row after row.
pub fn of_embeddings<'a>(embeddings: &'a Embeddings, values: &'a [f32]) -> Result<Vec<Column<'a>>> {
    let width = embeddings.values().size(1)?;
    let mut columns = row_names(embeddings.ids(), embeddings.types(), embeddings.times());
    columns.extend((0..width).map(|at| {
        let cells = Cells::Floats {
            values: values.get(at..).unwrap_or_default(),
            stride: width,
        };
        Column::new(format!("e{at}"), cells)
    }));
    Ok(columns)
}

/// Each row's id; its type if the rows are nodes of two types; and its time if they are listed examples.
fn row_names<'a>(
    ids: &'a DataColumn,
    types: Option<&'a DataColumn>,
    times: Option<&'a DataColumn>,
) -> Vec<Column<'a>> {
    let mut columns = vec![Column::new("id", Cells::Names(ids))];
    columns.extend(types.map(|types| Column::new("type", Cells::Names(types))));
    columns.extend(times.map(|times| Column::new("time", Cells::Names(times))));
    columns
}
