//! Headerless files of comma-separated numbers, of which TU and OGB folders are made.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinew_storage::internal::{Array, ensure, error};
use sinew_storage::{Error, Result};
use sinew_table::internal::{ColumnExt, Dense, Origin, Values, check_implied};
use sinew_table::{DataColumn, Role};

use crate::npy::elements;
use crate::text::lines::{Lines, excerpt, parse_count};

/// `path`, or `path.gz`, if either exists.
pub fn existing(path: PathBuf) -> Option<PathBuf> {
    [path.with_added_extension("gz"), path]
        .into_iter()
        .rfind(|path| path.is_file())
}

pub fn required(path: PathBuf) -> Result<PathBuf> {
    existing(path.clone()).ok_or_else(|| missing(&path))
}

pub fn missing(path: &Path) -> Error {
    error!(NotFound, "the data set needs this file, which is missing").in_file(path)
}

/// The cells of a line, between commas or else between spaces.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    let has_commas = line.contains(',');
    let is_separator = move |c: char| {
        if has_commas {
            c == ','
        } else {
            c.is_ascii_whitespace()
        }
    };
    line.split(is_separator)
        .map(str::trim)
        .filter(move |cell| has_commas || !cell.is_empty())
}

/// Calls `visit` on each row of `N` whole numbers.
pub fn for_each_row<const N: usize>(
    path: &Path,
    mut visit: impl FnMut([usize; N]) -> Result<()>,
) -> Result<()> {
    Lines::for_each(path, |line, _| {
        let mut cells = cells(line);
        let mut row = [0; N];
        for slot in &mut row {
            *slot = parse_count(cells.next().unwrap_or_default(), "a whole number")?;
        }
        ensure!(
            cells.next().is_none(),
            Format,
            "expected {N} numbers, but found {:?}",
            excerpt(line)
        );
        visit(row)
    })
}

/// A whole file of numbers, with equally many in each row.
pub struct NumberGrid {
    pub width: usize,
    /// Whether every cell is written as a whole number.
    pub is_integral: bool,
    values: Vec<f64>,
    origin: Arc<Origin>,
}

impl NumberGrid {
    /// A blank cell is NaN.
    pub fn read(path: &Path) -> Result<Self> {
        let mut values = Vec::new();
        let mut width = 0;
        let mut is_integral = true;
        let mut origin = Origin::new(path);
        Lines::for_each(path, |line, number| {
            let start = values.len();
            for cell in cells(line) {
                let value = if cell.is_empty() || cell == "\"\"" {
                    Ok(f64::NAN)
                } else {
                    cell.parse()
                };
                values.push(value.map_err(|cause| {
                    error!(Format, "{:?} is not a number", excerpt(cell)).with_source(cause)
                })?);
                is_integral &= cell
                    .bytes()
                    .all(|byte| byte.is_ascii_digit() || byte == b'-');
            }
            let found = values.len() - start;
            width = if start == 0 { found } else { width };
            ensure!(
                found == width,
                Format,
                "the row has {found} numbers, but the first has {width}"
            );
            origin.push(number);
            Ok(())
        })?;
        Ok(Self {
            width,
            is_integral,
            values,
            origin: origin.into(),
        })
    }

    /// The rows of an array that was read from `path`.
    pub fn from_array(array: &Array, path: &Path) -> Result<Self> {
        // An array without rows can declare any width.
        check_implied("columns", array.width(), array.len())?;
        Ok(Self {
            width: array.width(),
            is_integral: !array.dtype().is_float(),
            values: elements(array, |value| value),
            origin: Origin::new(path).into(),
        })
    }

    /// Its columns, called `name` if there is one, and otherwise `name_0`, `name_1` and so on.
    pub fn columns(&self, name: &str) -> impl Iterator<Item = DataColumn> {
        (0..self.width).map(move |at| {
            let name = if self.width == 1 {
                name.to_owned()
            } else {
                format!("{name}_{at}")
            };
            let numbers = self.values.iter().skip(at).step_by(self.width).copied();
            DataColumn::from_numbers(name, numbers).with_origin(self.origin.clone())
        })
    }

    /// All of it as one block of numeric features.
    pub fn block(&self, name: &str) -> Result<DataColumn> {
        let values = self.values.iter().map(|&value| value as f32).collect();
        let block = DataColumn::block(
            name,
            Values::Dense(Dense {
                width: self.width.max(1),
                values,
            }),
        );
        Ok(block
            .map_err(|error| self.origin.name_file(error))?
            .with_role(Role::Numeric)
            .with_origin(self.origin.clone()))
    }

    /// Its columns, of which the first is the label.
    pub fn labels(&self) -> impl Iterator<Item = DataColumn> {
        self.columns("label").enumerate().map(|(at, column)| {
            if at == 0 {
                column.with_role(Role::Label)
            } else {
                column
            }
        })
    }
}
