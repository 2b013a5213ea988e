//! Ids that have been through floating point on their way into a file.

use sinew_storage::Result;

use crate::column::{ColumnExt, DataColumn, Values};
use crate::numbers::{MAX_EXACT_FLOAT, Notation, is_number, without_zero_fraction};
use crate::words::excerpt;

const LOST_DIGITS: &str = "was saved as a floating-point number, which has lost its last digits; \
    save the ids again as text or as integers";

/// Refuses a column of floats that are too large to be exact ids.
pub fn check_float_ids(ids: &DataColumn) -> Result<()> {
    let Values::Numbers(numbers) = ids.values() else {
        return Ok(());
    };
    match numbers
        .iter()
        .position(|number| number.abs() >= MAX_EXACT_FLOAT)
    {
        Some(row) => {
            Err(ids.error_at(row, format_args!("the id {:e} {LOST_DIGITS}", numbers[row])))
        }
        None => Ok(()),
    }
}

/// Refuses ids such as `1.23457E+17`, which is what a spreadsheet leaves of a long number.
pub fn check_digits(ids: &DataColumn) -> Result<()> {
    let Values::Text(cells, _) = ids.values() else {
        return check_float_ids(ids);
    };
    let is_rounded = |id: &str| {
        id.contains('+') && id.contains(['.', ',']) && !id.starts_with('+') && is_number(id)
    };
    match cells
        .contains('+')
        .then(|| cells.iter().position(is_rounded))
        .flatten()
    {
        Some(row) => Err(ids.error_at(
            row,
            format_args!("the id {:?} {LOST_DIGITS}", excerpt(cells.get(row))),
        )),
        None => Ok(()),
    }
}

/// The column without `.0`, if every id ends in it.
pub fn restore_whole_ids(ids: &DataColumn) -> DataColumn {
    let Values::Text(cells, _) = ids.values() else {
        return ids.clone();
    };
    match cells.iter().map(without_zero_fraction).collect() {
        Some(whole) => ids.with_values(Values::Text(whole, Notation::Unknown)),
        None => ids.clone(),
    }
}
