//! How one column becomes features.

mod encode;
mod fit;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_table::{DataColumn, Role};

use super::quantiles::NumberCoding;
use super::scale::Scale;
use super::tally::ValueRange;

/// For a model that stores no ranges: at most a ninth of any training column lies further from its mean, in standard
/// deviations.
const DEVIATIONS_IN_RANGE: f64 = 3.0;

/// What differs between the codings of different releases.
#[derive(Clone, Copy)]
pub struct CodingRules {
    /// Whether categories that differ only in spelling are one.
    pub folds: bool,
    /// Whether numbers with a long tail or outliers are ranked or compressed.
    pub tames_tails: bool,
}

/// It is stored, so a new variant goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Coding {
    Number(Scale),
    Block(Vec<Scale>),
    /// One feature for each, matched exactly.
    Categories(Vec<String>),
    /// Sparse features share one unit and are not centred, so that they stay sparse.
    Bags {
        names: Vec<String>,
        unit: f64,
    },
    /// One feature for each [`spelling_key`](super::spelling::spelling_key).
    FoldedCategories(Vec<String>),
    /// One feature for each [`spelling_key`](super::spelling::spelling_key) among the items of cells that hold lists.
    ListedCategories(Vec<String>),
    RankedNumber(NumberCoding),
    /// A block with some ranked columns.
    RankedBlock(Vec<NumberCoding>),
    /// Bags whose entries grow only as their logarithm beyond the unit.
    CompressedBags {
        names: Vec<String>,
        unit: f64,
    },
}

impl Coding {
    pub fn width(&self) -> usize {
        match self {
            Self::Number(_) | Self::RankedNumber(_) => 1,
            Self::RankedBlock(codings) => codings.len(),
            Self::Block(scales) => scales.len(),
            Self::Categories(names)
            | Self::FoldedCategories(names)
            | Self::ListedCategories(names)
            | Self::Bags { names, .. }
            | Self::CompressedBags { names, .. } => names.len(),
        }
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Number(_)
            | Self::Block(_)
            | Self::Bags { .. }
            | Self::RankedNumber(_)
            | Self::RankedBlock(_)
            | Self::CompressedBags { .. } => Role::Numeric,
            Self::Categories(_) | Self::FoldedCategories(_) | Self::ListedCategories(_) => {
                Role::Categorical
            }
        }
    }

    /// Whether a cell holds many names.
    pub fn is_bag(&self) -> bool {
        matches!(
            self,
            Self::Bags { .. } | Self::CompressedBags { .. } | Self::ListedCategories(_)
        )
    }

    /// Ranges that follow from the scaling alone.
    pub fn estimated_ranges(&self) -> Vec<ValueRange> {
        let scales = match self {
            Self::Number(scale) => std::slice::from_ref(scale),
            Self::Block(scales) => scales,
            _ => &[],
        };
        let range = |scale: &Scale| ValueRange {
            min: scale.offset - DEVIATIONS_IN_RANGE * scale.unit,
            max: scale.offset + DEVIATIONS_IN_RANGE * scale.unit,
        };
        scales.iter().map(range).collect()
    }
}

/// Whether the features of a block are named 0, 1, 2 and so on.
fn is_numbered(block: &DataColumn) -> bool {
    let mut names = block.feature_names().enumerate();
    names.all(|(feature, name)| name.parse() == Ok(feature))
}

fn read_row(block: &DataColumn, row: usize, values: &mut [f64]) -> Result<()> {
    values.fill(0.0);
    for (feature, value) in block.entries(row)? {
        values[feature] = value.into();
    }
    Ok(())
}
