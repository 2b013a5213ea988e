//! The cells of a column, as they are stored.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use sinew_storage::Result;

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
}

impl Values {
    pub(crate) fn checked(self) -> Result<Self> {
        match &self {
            Self::Text(..) | Self::Numbers(_) | Self::Integers(_) => {}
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
        })
    }
}

pub(super) fn deserialize_checked<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Arc<Values>, D::Error> {
    let values = Values::deserialize(deserializer)?.checked();
    values.map(Arc::new).map_err(serde::de::Error::custom)
}
