//! Blocks of features: many numbers in each row of one column.

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, try_with_capacity};

use crate::texts::Texts;

/// Equally many numbers in each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dense {
    /// The numbers in a row.
    pub width: usize,
    /// Row after row, with NaN for a blank.
    pub values: Vec<f32>,
}

impl Dense {
    /// From cells such as `1, 2` or `[1, 2]`, if all that are filled have equally many numbers.
    pub fn from_lists(cells: &Texts) -> Option<Self> {
        let width = cells
            .iter()
            .find(|cell| !cell.is_empty())?
            .split(',')
            .count();
        let filled = cells.iter().map(str::len).sum();
        crate::limits::check_implied("cells", cells.len().saturating_mul(width), filled).ok()?;
        let mut values = Vec::new();
        for (row, cell) in cells.iter().enumerate() {
            if cell.is_empty() {
                values.resize((row + 1) * width, f32::NAN);
                continue;
            }
            let list = cell
                .strip_prefix('[')
                .and_then(|list| list.strip_suffix(']'))
                .unwrap_or(cell);
            for number in list.split(',') {
                values.push(number.trim().parse().ok()?);
            }
            (values.len() == (row + 1) * width).then_some(())?;
        }
        Some(Self { width, values })
    }

    /// Fails if the values do not make whole rows, or one is infinite.
    pub fn check(&self) -> Result<()> {
        let width = self.width;
        let count = self.values.len();
        ensure!(
            width > 0 && count.is_multiple_of(width),
            Shape,
            "{count} values do not make rows of {width}"
        );
        ensure!(
            !self.values.iter().any(|value| value.is_infinite()),
            Format,
            "a feature is infinite"
        );
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    /// The values of a row; past the end, none.
    pub fn row(&self, row: usize) -> &[f32] {
        self.values
            .chunks_exact(self.width)
            .nth(row)
            .unwrap_or_default()
    }

    /// The given rows, in that order. One that does not exist is blank.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let mut values = try_with_capacity(rows.len().saturating_mul(self.width))?;
        for (taken, &row) in rows.iter().enumerate() {
            values.extend_from_slice(self.row(row as usize));
            values.resize((taken + 1) * self.width, f32::NAN);
        }
        Ok(Self {
            width: self.width,
            values,
        })
    }
}

/// Rows of `(feature, value)`, each sorted by feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sparse {
    /// The number of features.
    pub width: usize,
    /// The first entry of each row, and then their total.
    pub starts: Vec<usize>,
    /// The entries of all rows.
    pub entries: Vec<(u32, f32)>,
    /// The name of each feature, unless they are simply numbered from 0.
    pub names: Option<Texts>,
}

impl Sparse {
    /// From `(row, feature, value)` in any order, with every row below `rows`. Repeated entries add up.
    pub fn from_triples(rows: usize, width: usize, mut triples: Vec<(u32, u32, f32)>) -> Self {
        triples.sort_by_key(|&(row, feature, _)| (row, feature));
        let mut starts = vec![0; rows + 1];
        let mut entries = Vec::with_capacity(triples.len());
        for same in triples.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            entries.push((same[0].1, same.iter().map(|triple| triple.2).sum()));
            starts[same[0].0 as usize + 1] += 1;
        }
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        Self {
            width,
            starts,
            entries,
            names: None,
        }
    }

    /// Fails if the parts do not fit each other, or a value is not finite.
    pub fn check(&self) -> Result<()> {
        let Self {
            width,
            starts,
            entries,
            names,
        } = self;
        let spans = starts.first() == Some(&0)
            && starts.last() == Some(&entries.len())
            && starts.is_sorted();
        ensure!(
            spans,
            Format,
            "the rows of a sparse block do not span its entries"
        );
        crate::limits::check_implied("features", *width, entries.len())?;
        let inside = entries
            .iter()
            .all(|&(feature, _)| (feature as usize) < *width);
        let named = names.as_ref().is_none_or(|names| names.len() == *width);
        ensure!(
            inside && named,
            Format,
            "the features of a sparse block do not fit its width of {width}"
        );
        ensure!(
            entries.iter().all(|entry| entry.1.is_finite()),
            Format,
            "a sparse feature is not finite"
        );
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The entries of a row; past the end, none.
    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        if row < self.rows() {
            &self.entries[self.starts[row]..self.starts[row + 1]]
        } else {
            &[]
        }
    }

    /// The given rows, in that order. One that does not exist is empty.
    pub fn take(&self, rows: &[u32]) -> Self {
        let mut starts = vec![0];
        let mut entries = Vec::new();
        for &row in rows {
            entries.extend_from_slice(self.row(row as usize));
            starts.push(entries.len());
        }
        Self {
            width: self.width,
            starts,
            entries,
            names: self.names.clone(),
        }
    }
}
