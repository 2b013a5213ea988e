//! Columns of floats that move to a file as they are read.

use std::collections::HashSet;

use arrow_array::ArrayRef;
use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_table::internal::{Dense, Values, check_implied};

use super::cells::Cells;
use crate::limits::Allowance;
use crate::spill::{Spill, SpilledColumn};

/// The cells of a column. Its first batch decides whether they stay in memory.
pub struct SpillingCells {
    cells: Cells,
    /// It is taken by the first batch.
    spill: Option<Spill>,
    /// With the width of a block.
    spilled: Option<(SpilledColumn, Option<usize>)>,
}

impl SpillingCells {
    pub fn new(cells: Cells, spill: Option<&Spill>) -> Self {
        Self {
            cells,
            spill: spill.cloned(),
            spilled: None,
        }
    }

    pub fn append(&mut self, array: &ArrayRef, allowance: &mut Allowance) -> Result<()> {
        self.cells.append(array, allowance)?;
        if let Some(spill) = self.spill.take_if(|_| !array.is_empty()) {
            let width = match &self.cells {
                Cells::Numbers(numbers) if !may_be_ids(numbers) => Some(None),
                Cells::Vectors(_, lengths) => common_length(lengths).map(Some),
                _ => None,
            };
            self.spilled = width.map(|width| (SpilledColumn::new(&spill, width), width));
        }
        match (&mut self.spilled, &mut self.cells) {
            (Some((column, None)), Cells::Numbers(numbers)) => {
                column.push(Values::Numbers(std::mem::take(numbers)))
            }
            (Some((column, Some(width))), Cells::Vectors(values, lengths)) => {
                let block = block(&std::mem::take(values), &std::mem::take(lengths), *width)?;
                column.push(Values::Dense(block))
            }
            _ => Ok(()),
        }
    }

    pub fn into_values(self) -> Values {
        match self.spilled {
            Some((column, _)) => column.into_values(),
            None => self.cells.into_values(),
        }
    }
}

/// The reader looks for the ids among the columns in memory. They are whole, and at most two node types share one.
fn may_be_ids(numbers: &[f64]) -> bool {
    let different: HashSet<_> = numbers.iter().map(|number| number.to_bits()).collect();
    numbers.iter().all(|number| number.fract() == 0.0) && 2 * different.len() >= numbers.len()
}

/// The length of all lists that are not null, if they have one.
fn common_length(lengths: &[Option<usize>]) -> Option<usize> {
    let mut known = lengths.iter().flatten();
    let first = *known.next()?;
    (first > 0 && known.all(|&length| length == first)).then_some(first)
}

/// A null is a row of blanks.
fn block(mut listed: &[f32], lengths: &[Option<usize>], width: usize) -> Result<Dense> {
    check_implied("cells", lengths.len().saturating_mul(width), listed.len())?;
    let mut values = Vec::new();
    for length in lengths {
        match *length {
            None => values.resize(values.len() + width, f32::NAN),
            Some(length) if length == width => {
                values.extend(listed.split_off(..width).unwrap_or_default())
            }
            Some(length) => bail!(
                Format,
                "a list has {length} numbers, and the first has {width}"
            ),
        }
    }
    Ok(Dense { width, values })
}
