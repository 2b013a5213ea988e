//! Turning the columns of a table into a matrix of features, as fitted on the training rows.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sinew_storage::internal::{ensure, error, try_filled};
use sinew_storage::{ErrorKind, Remedy, Result};
use sinew_table::{DataColumn, Role, Table};
use sinew_tensor::{SparseMatrix, Tensor};

use super::Matrix;
use super::coding::{Coding, Gaps};
use super::roles::{BAGS, has_only_ids};
use super::target::two_spellings;
use crate::names::Level;
use crate::record::record;

/// Features are held sparse if at most this share of them is set.
pub const SPARSE_SHARE: f64 = 0.1;
/// Past so many columns with blank or unseen cells, one warning stands for the rest.
const WARNED_COLUMNS: usize = 5;

record! {
    /// A column that a model reads.
    pub struct Feature {
        /// The column's name.
        name: String => &str,
        /// [`Level::Node`], or [`Level::Link`] for a column of the edges.
        level: Level,
        /// Numeric or categorical.
        role: Role,
        /// How many inputs it becomes: one for each category, or for each feature of a block.
        width: usize,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Encoder {
    columns: Vec<(String, Coding)>,
    sparse: bool,
}

impl Encoder {
    pub fn fit(
        table: &Table,
        columns: &[(&DataColumn, Role)],
        training_rows: &[u32],
    ) -> Result<Self> {
        let by_name = by_name(table);
        let mut fitted = Vec::new();
        let mut filled = 0.0;
        for &(column, role) in columns {
            let name = column.name();
            ensure!(
                by_name.contains_key(name),
                Input,
                "a model finds columns by name, and two are called {name:?}"
            );
            let (coding, entries) = Coding::fit(column, role, training_rows)?;
            fitted.push((name.to_owned(), coding));
            filled += entries;
        }
        let dense = Self {
            columns: fitted,
            sparse: false,
        };
        let cells = dense.width() as f64 * training_rows.len() as f64;
        Ok(Self {
            sparse: filled < SPARSE_SHARE * cells,
            ..dense
        })
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|(_, coding)| coding.width()).sum()
    }

    pub fn doubtful_spellings(&self) -> impl Iterator<Item = String> {
        let doubt = |(name, coding): &(String, Coding)| match coding {
            Coding::Categories(values) => two_spellings(name, values),
            _ => None,
        };
        self.columns.iter().filter_map(doubt).take(WARNED_COLUMNS)
    }

    pub fn features(&self, level: Level) -> impl Iterator<Item = Feature> {
        self.columns.iter().map(move |(name, coding)| Feature {
            name: name.clone(),
            level,
            role: coding.role(),
            width: coding.width(),
        })
    }

    /// A row of features for each row of `table`; `None` if there are no features.
    pub fn encode(&self, table: &Table, warnings: &mut Vec<String>) -> Result<Option<Matrix>> {
        let rows = table.num_rows();
        let width = self.width();
        if width == 0 {
            return Ok(None);
        }
        if !self.sparse {
            let mut values = try_filled(rows.saturating_mul(width), 0.0f32)?;
            self.for_each_entry(table, warnings, &mut |row, feature, value| {
                values[row * width + feature] = value
            })?;
            return Ok(Some(Matrix::Dense(Tensor::from_slice(
                &values,
                [rows, width],
            )?)));
        }
        let mut entries = Vec::new();
        self.for_each_entry(table, warnings, &mut |row, feature, value| {
            entries.push((row as u32, feature as u32, value));
        })?;
        // Products are fastest with the entries in the order of their rows.
        entries.sort_by_key(|entry| entry.0);
        let (row_ids, features, values): (Vec<u32>, Vec<u32>, Vec<f32>) =
            entries.into_iter().collect();
        let sparse =
            SparseMatrix::from_entries(rows, width, row_ids, features, &Tensor::new(values)?)?;
        Ok(Some(Matrix::Sparse(sparse)))
    }

    fn for_each_entry(
        &self,
        table: &Table,
        warnings: &mut Vec<String>,
        entry: &mut dyn FnMut(usize, usize, f32),
    ) -> Result<()> {
        let by_name = by_name(table);
        let mut first = 0;
        let mut gaps = Vec::new();
        let mut by_position = None;
        for (name, coding) in &self.columns {
            let column = by_name
                .get(name.as_str())
                .map_or_else(|| find(table, name, coding), |&column| Ok(column))?;
            if name.parse::<usize>().is_ok() && column.name() != name {
                by_position.get_or_insert((name, column.name()));
            }
            let found = coding.encode(column, &mut |row, feature, value| {
                if !value.is_finite() {
                    return Err(column.error_at(row, "the number is too large"));
                }
                if value != 0.0 {
                    entry(row, first + feature, value);
                }
                Ok(())
            })?;
            gaps.extend(
                Some(found)
                    .filter(|found| found.count > 0)
                    .map(|found| (name, coding, found)),
            );
            first += coding.width();
        }
        if let Some((wanted, found)) = by_position {
            warnings.push(format!(
                "no column is called {wanted:?}, so the model read {found:?}, which is at that position"
            ));
        }
        warnings.extend(
            gaps.iter()
                .take(WARNED_COLUMNS)
                .map(|(name, coding, found)| coding.warning(name, found)),
        );
        if let Some(rest) = gaps.get(WARNED_COLUMNS..).filter(|rest| !rest.is_empty()) {
            let cells: usize = rest.iter().map(|(_, _, Gaps { count, .. })| count).sum();
            warnings.push(format!(
                "{} more of the columns have blank or unseen values, {cells} in all",
                rest.len()
            ));
        }
        Ok(())
    }
}

/// The columns whose names occur once.
fn by_name(table: &Table) -> HashMap<&str, &DataColumn> {
    let mut found: HashMap<&str, Option<&DataColumn>> = HashMap::new();
    for column in table.columns() {
        found
            .entry(column.name())
            .and_modify(|shared| *shared = None)
            .or_insert(Some(column));
    }
    found
        .into_iter()
        .filter_map(|(name, column)| Some((name, column?)))
        .collect()
}

/// The column under another letter case, or the reason why there is none.
fn find<'a>(table: &'a Table, name: &str, coding: &Coding) -> Result<&'a DataColumn> {
    table.column(name).map_err(|error| match coding {
        Coding::Bags { .. } if name == BAGS => error!(NotFound, "the model reads bags of features")
            .with_remedy(Remedy::set("sparse").purpose("with their file")),
        _ if error.kind() == ErrorKind::NotFound && has_only_ids(table) => {
            error!(NotFound, "the model reads the column {name:?}")
                .with_remedy(Remedy::set("nodes").purpose("with the table that has it"))
        }
        _ => error.context("the model needs every feature that it was trained on"),
    })
}
