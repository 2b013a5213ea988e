//! Turning the columns of a table into a matrix of features, as fitted in training.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::internal::{Array, ensure, error};
use sinew_storage::{DType, ErrorKind, Remedy, Result};
use sinew_table::internal::{ColumnExt, Owners};
use sinew_table::{DataColumn, Role, Table};
use sinew_tensor::internal::from_array;

use super::FeatureRows;
use super::coding::{Coding, CodingRules};
use super::roles::{BAGS, DENSE, has_only_ids};
use super::tally::{OutOfRange, Tally, ValueRange};
use crate::matrix::Matrix;
use crate::names::Level;
use crate::record::record;

/// Features are held sparse if at most this share of them is set.
pub const SPARSE_SHARE: f64 = 0.1;
/// Past so many columns with the same trouble, one warning stands for the rest.
const WARNED_COLUMNS: usize = 5;

record! {
    /// A column that a model reads.
    pub struct Feature {
        /// The column's name.
        name: String => &str,
        /// [`Level::Node`], [`Level::Graph`], or [`Level::Link`] for a column of the edges.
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
    /// For each column, the range of each of its numbers in training. A model of the first release has none.
    #[serde(default)]
    ranges: Vec<Vec<ValueRange>>,
}

/// What the user should know about some data that was encoded.
#[derive(Default)]
pub struct Findings {
    pub warnings: Vec<String>,
    pub out_of_range: Vec<OutOfRange>,
}

impl Encoder {
    pub fn fit(
        table: &Table,
        columns: &[(&DataColumn, Role)],
        rows: &[u32],
        rules: CodingRules,
    ) -> Result<Self> {
        let by_name = by_name(table);
        let mut encoder = Self {
            columns: Vec::new(),
            sparse: false,
            ranges: Vec::new(),
        };
        let mut entries = 0.0;
        for &(column, role) in columns {
            let name = column.name();
            ensure!(
                by_name.contains_key(name),
                Input,
                "a model finds columns by name, and two are called {name:?}"
            );
            // Ids are always exact.
            let folds = rules.folds && column.role() != Some(Role::Id);
            let fitted = Coding::fit(column, role, rows, CodingRules { folds, ..rules })?;
            encoder.columns.push((name.to_owned(), fitted.coding));
            encoder.ranges.push(fitted.ranges);
            entries += fitted.entries;
        }
        let cells = encoder.width() as f64 * rows.len() as f64;
        encoder.sparse = entries < SPARSE_SHARE * cells;
        Ok(encoder)
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|(_, coding)| coding.width()).sum()
    }

    pub fn features(&self, level: Level) -> impl Iterator<Item = Feature> {
        self.columns.iter().map(move |(name, coding)| Feature {
            name: name.clone(),
            level,
            role: coding.role(),
            width: coding.width(),
        })
    }

    /// A row of features for each node; `None` if there are no features.
    pub fn encode_nodes(
        &self,
        data: &GraphData,
        findings: &mut Findings,
    ) -> Result<Option<FeatureRows>> {
        let owners = data.node_owners();
        let own = self.encode_own(data.nodes(), owners, findings)?;
        data.release_own_rows();
        own.map(|own| FeatureRows::new(own, owners, data.num_nodes()))
            .transpose()
    }

    /// A row of features for each row of `table`; `None` if there are no features.
    pub fn encode(&self, table: &Table, findings: &mut Findings) -> Result<Option<Matrix>> {
        self.encode_own(table, &Owners::default(), findings)
    }

    /// Only the rows that this rank owns. The findings are of all.
    fn encode_own(
        &self,
        table: &Table,
        owners: &Owners,
        findings: &mut Findings,
    ) -> Result<Option<Matrix>> {
        let rows = owners.own_nodes(table.num_rows()).count();
        let width = self.width();
        if width == 0 {
            return Ok(None);
        }
        if !self.sparse {
            let mut array = Array::zeros(DType::F32, &[rows, width])?;
            let values = array.data_mut::<f32>();
            self.for_each_entry(table, owners, findings, &mut |row, feature, value| {
                values[row * width + feature] = value
            })?;
            return Ok(Some(Matrix::Dense(from_array(array))));
        }
        let mut entries = Vec::new();
        self.for_each_entry(table, owners, findings, &mut |row, feature, value| {
            entries.push((row as u32, feature as u32, value));
        })?;
        Matrix::from_entries(rows, width, entries).map(Some)
    }

    fn for_each_entry(
        &self,
        table: &Table,
        owners: &Owners,
        findings: &mut Findings,
        entry: &mut dyn FnMut(usize, usize, f32),
    ) -> Result<()> {
        let columns = self.find_columns(table, &mut findings.warnings)?;
        let mut first = 0;
        let mut tallies = Vec::new();
        for (position, ((_, coding), column)) in self.columns.iter().zip(columns).enumerate() {
            let ranges = self.ranges.get(position).cloned();
            let ranges = ranges.unwrap_or_else(|| coding.estimated_ranges());
            // Each rank encodes its own rows of a block. Only a whole column shows how single cells are written.
            let own_block = column.own_rows()?.filter(|_| column.is_block());
            let cells = own_block
                .as_ref()
                .map_or_else(|| column.in_memory(), |own| Ok(Cow::Borrowed(own)))?;
            let are_all_own = own_block.is_some() || owners.is_alone();
            let tally = coding.encode(&cells, &ranges, &mut |row, feature, value| {
                if !value.is_finite() {
                    return Err(cells.error_at(row, "the number is too large"));
                }
                if value != 0.0 && are_all_own {
                    entry(row, first + feature, value);
                } else if value != 0.0 && owners.owns(row) {
                    entry(owners.place(row), first + feature, value);
                }
                Ok(())
            })?;
            tallies.push(match own_block {
                Some(_) => Tally::total(owners.ranks().all_gather(tally)?),
                None => tally,
            });
            first += coding.width();
        }
        self.report(&tallies, findings);
        Ok(())
    }

    /// The column of `table` for each of its own.
    fn find_columns<'a>(
        &self,
        table: &'a Table,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<&'a DataColumn>> {
        let by_name = by_name(table);
        let mut columns = Vec::new();
        let mut by_position = None;
        for (name, coding) in &self.columns {
            let column = match by_name.get(name.as_str()) {
                Some(&column) => column,
                None => find(table, name, coding)?,
            };
            // The columns of a table without a header are named by their positions.
            if name.parse::<usize>().is_ok() && column.name() != name {
                by_position.get_or_insert((name, column.name()));
            }
            columns.push(column);
        }
        if let Some((wanted, found)) = by_position {
            warnings.push(format!(
                "no column is called {wanted:?}, so the model read {found:?}, which is at that position"
            ));
        }
        Ok(columns)
    }

    fn report(&self, tallies: &[Tally], findings: &mut Findings) {
        let tallied = || self.columns.iter().zip(tallies);
        let left: Vec<_> = tallied()
            .filter_map(|((name, _), tally)| tally.out_of_range(name))
            .collect();
        let warnings = &mut findings.warnings;
        warnings.extend(
            left.iter()
                .take(WARNED_COLUMNS)
                .map(|column| column.warning.clone()),
        );
        if left.len() > WARNED_COLUMNS {
            let more = left.len() - WARNED_COLUMNS;
            warnings.push(format!(
                "{more} more of the columns have left their training ranges"
            ));
        }
        findings.out_of_range.extend(left);

        let mut with_gaps = tallied().filter(|(_, tally)| tally.gaps() > 0);
        for ((name, coding), tally) in with_gaps.by_ref().take(WARNED_COLUMNS) {
            warnings.push(tally.gap_warning(name, coding.is_bag()));
        }
        let rest: Vec<usize> = with_gaps.map(|(_, tally)| tally.gaps()).collect();
        if !rest.is_empty() {
            let cells: usize = rest.iter().sum();
            warnings.push(format!(
                "{} more of the columns have blank or unseen values, {cells} in all",
                rest.len()
            ));
        }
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
        Coding::Bags { .. } | Coding::CompressedBags { .. } if name == BAGS => {
            error!(NotFound, "the model reads bags of features")
                .with_remedy(Remedy::set("sparse").purpose("with their file"))
        }
        _ if name == DENSE && coding.width() > 1 => {
            error!(NotFound, "the model reads an array of features")
                .with_remedy(Remedy::set("dense").purpose("with its file"))
        }
        _ if error.kind() == ErrorKind::NotFound && has_only_ids(table) => {
            error!(NotFound, "the model reads the column {name:?}")
                .with_remedy(Remedy::set("nodes").purpose("with the table that has it"))
        }
        _ => error.context("the model needs every feature that it was trained on"),
    })
}
