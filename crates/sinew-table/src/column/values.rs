//! The cells of a column, as they are stored.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

use super::elsewhere::Elsewhere;
use crate::blocks::{Dense, Sparse};
use crate::numbers::Notation;
use crate::texts::Texts;

/// The cells of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    /// As written.
    Text(Texts, Notation),
    /// NaN is blank.
    Numbers(Vec<f64>),
    /// Equally many numbers in each row.
    Dense(Dense),
    /// A few features in each row.
    Sparse(Sparse),
    /// Whole numbers, which may be ids too long for a float.
    Integers(Vec<Option<i64>>),
    /// Cells of any of these kinds that are not in memory. They cannot be saved, so this variant stays last.
    #[serde(skip)]
    Elsewhere(Elsewhere),
}

impl Values {
    pub(crate) fn checked(self) -> Result<Self> {
        match &self {
            Self::Text(..) | Self::Numbers(_) | Self::Integers(_) | Self::Elsewhere(_) => {}
            Self::Dense(block) => block.check()?,
            Self::Sparse(block) => block.check()?,
        }
        Ok(self)
    }

    /// The given rows, in that order. One that does not exist is blank.
    pub(crate) fn take(&self, rows: &[u32]) -> Result<Self> {
        let picked = rows.iter().map(|&row| row as usize);
        Ok(match self {
            Self::Text(cells, notation) => {
                Self::Text(picked.map(|row| cells.get(row)).collect(), *notation)
            }
            Self::Numbers(all) => Self::Numbers(
                picked
                    .map(|row| all.get(row).copied().unwrap_or(f64::NAN))
                    .collect(),
            ),
            Self::Integers(all) => Self::Integers(picked.map(|row| *all.get(row)?).collect()),
            Self::Dense(block) => Self::Dense(block.take(rows)?),
            Self::Sparse(block) => Self::Sparse(block.take(rows)),
            Self::Elsewhere(cells) => Self::Elsewhere(cells.take(rows)),
        })
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        match self {
            Self::Text(cells, _) => cells.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Integers(integers) => integers.len(),
            Self::Dense(block) => block.rows(),
            Self::Sparse(block) => block.rows(),
            Self::Elsewhere(cells) => cells.rows,
        }
    }

    /// Cells in memory that have the kind and the width of these.
    pub(crate) fn layout(&self) -> &Self {
        match self {
            Self::Elsewhere(cells) => &cells.empty,
            _ => self,
        }
    }

    /// The same without the names of sparse features, which would otherwise be repeated in every piece of a column.
    pub fn without_names(mut self) -> Self {
        if let Self::Sparse(block) = &mut self {
            block.names = None;
        }
        self
    }

    /// Makes room for so many more rows, where their size is known. Growing by doubling could waste half of it.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let reserved = match self {
            Self::Numbers(numbers) => numbers.try_reserve_exact(rows),
            Self::Integers(integers) => integers.try_reserve_exact(rows),
            Self::Dense(block) => block
                .values
                .try_reserve_exact(rows.saturating_mul(block.width)),
            _ => Ok(()),
        };
        reserved.map_err(|_| error!(OutOfMemory, "there is not enough memory for {rows} rows"))
    }

    /// Appends some `rows` of another piece of the same column.
    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) -> Result<()> {
        ensure!(
            rows.end <= other.num_rows(),
            Format,
            "a piece of a column has too few rows"
        );
        match (self, other) {
            (Self::Text(cells, _), Self::Text(more, _)) => {
                rows.for_each(|row| cells.push(more.get(row)))
            }
            (Self::Numbers(numbers), Self::Numbers(more)) => numbers.extend(&more[rows]),
            (Self::Integers(integers), Self::Integers(more)) => integers.extend(&more[rows]),
            (Self::Dense(block), Self::Dense(more)) if block.width == more.width => {
                let cells = rows.start * more.width..rows.end * more.width;
                block.values.extend(&more.values[cells]);
            }
            (Self::Sparse(block), Self::Sparse(more)) if block.width == more.width => {
                for row in rows {
                    block.entries.extend(more.row(row));
                    block.starts.push(block.entries.len());
                }
            }
            _ => bail!(Format, "the pieces of a column differ in their kind"),
        }
        Ok(())
    }
}

pub(super) fn deserialize_checked<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Arc<Values>, D::Error> {
    let values = Values::deserialize(deserializer)?.checked();
    values.map(Arc::new).map_err(serde::de::Error::custom)
}
