//! Finding rows by their keys.

use std::borrow::Cow;

use sinew_storage::{Error, Result};

use crate::column::{ColumnExt, DataColumn, Values};
use crate::ids::check_digits;
use crate::numbers::without_zero_fraction;
use crate::rows::NO_ROW;
use crate::texts::Interner;
use crate::words::{excerpt, is_blank};

/// The rows of a table by their keys.
pub enum KeyIndex {
    /// Sorted. Most keys are whole numbers, and those take a third of the memory of texts.
    Whole(Vec<(i64, u32)>),
    /// Numbered as the rows are.
    Text(Interner),
}

/// The rows that the cells of a foreign key name.
pub struct Matches {
    pub rows: Vec<u32>,
    pub nulls: usize,
}

impl Matches {
    /// The share of the filled cells that name a row; 1 if there are none.
    pub fn fit(&self) -> f64 {
        let found = self.rows.iter().filter(|&&row| row != NO_ROW).count();
        match self.rows.len() - self.nulls {
            0 => 1.0,
            filled => found as f64 / filled as f64,
        }
    }
}

impl KeyIndex {
    /// # Errors
    /// If a key is blank or repeated, or has lost digits.
    pub fn new(columns: &[&DataColumn]) -> Result<Self> {
        for column in columns {
            column.check_single()?;
            check_digits(column)?;
        }
        let rows = 0..columns[0].num_rows();
        if let [column] = columns {
            let keys = rows
                .clone()
                .map(|row| Some((whole(column, row)?, row as u32)));
            if let Some(mut keys) = keys.collect::<Option<Vec<_>>>() {
                keys.sort_unstable();
                let repeats = keys.windows(2).filter(|pair| pair[0].0 == pair[1].0);
                return match repeats.map(|pair| (pair[1].1, pair[0].1)).min() {
                    Some((row, first)) => Err(repeated(columns, row as usize, first as usize)),
                    None => Ok(Self::Whole(keys)),
                };
            }
        }
        let mut keys = Interner::default();
        for row in rows {
            // `NA` may be a country, so of the markers only that of databases is blank here.
            let is_empty = |column: &&&DataColumn| matches!(column.cell(row).trim(), "" | r"\N");
            if let Some(column) = columns.iter().find(is_empty) {
                return Err(column.error_at(row, "the key is blank"));
            }
            if let (first, false) = keys.intern(&text(columns, row))? {
                return Err(repeated(columns, row, first as usize));
            }
        }
        Ok(Self::Text(keys))
    }

    /// The row that each cell of a foreign key names.
    pub fn find_all(&self, columns: &[&DataColumn]) -> Result<Matches> {
        for column in columns {
            column.check_single()?;
            check_digits(column)?;
        }
        let mut nulls = 0;
        let mut find = |row| {
            let found = match self {
                Self::Whole(keys) => whole(columns[0], row).and_then(|key| find_whole(keys, key)),
                Self::Text(keys) => keys.find(&text(columns, row)),
            };
            nulls += usize::from(found.is_none() && is_null(columns, row));
            found.unwrap_or(NO_ROW)
        };
        let rows = (0..columns[0].num_rows()).map(&mut find).collect();
        Ok(Matches { rows, nulls })
    }
}

fn find_whole(keys: &[(i64, u32)], key: i64) -> Option<u32> {
    // Keys that count up without gaps need no search.
    let guess = key.wrapping_sub(keys.first()?.0) as usize;
    match keys.get(guess) {
        Some(&(known, row)) if known == key => Some(row),
        _ => Some(keys[keys.binary_search_by_key(&key, |it| it.0).ok()?].1),
    }
}

/// The cell as a whole number, if it is written as one. `007` is not the key 7.
fn whole(column: &DataColumn, row: usize) -> Option<i64> {
    match column.values() {
        Values::Integers(integers) => integers[row],
        Values::Numbers(numbers) => (numbers[row].fract() == 0.0).then_some(numbers[row] as i64),
        Values::Text(cells, _) => {
            let cell = plain(cells.get(row));
            let digits = cell.strip_prefix('-').unwrap_or(cell);
            let is_plain = cell == "0" || !digits.starts_with(['0', '+']);
            cell.parse().ok().filter(|_| is_plain)
        }
        Values::Dense(_) | Values::Sparse(_) | Values::Elsewhere(_) => None,
    }
}

/// pandas writes the key 7 as `7.0` in a column that has blanks.
fn plain(cell: &str) -> &str {
    let cell = cell.trim();
    without_zero_fraction(cell).unwrap_or(cell)
}

/// A row's key as one text.
pub fn text<'a>(columns: &[&'a DataColumn], row: usize) -> Cow<'a, str> {
    match columns {
        [column] => match column.cell(row) {
            Cow::Borrowed(cell) => plain(cell).into(),
            number => number,
        },
        _ => {
            let parts = columns.iter().map(|&column| text(&[column], row));
            Vec::from_iter(parts).join("\u{1f}").into()
        }
    }
}

/// A row's key as a message shows it.
pub fn shown(columns: &[&DataColumn], row: usize) -> String {
    excerpt(&text(columns, row).replace('\u{1f}', ", "))
}

pub fn is_null(columns: &[&DataColumn], row: usize) -> bool {
    columns.iter().any(|column| is_blank(&column.cell(row)))
}

fn repeated(columns: &[&DataColumn], row: usize, first: usize) -> Error {
    let key = shown(columns, row);
    let first = columns[0].origin().describe(first);
    columns[0].error_at(
        row,
        format_args!("the key {key:?} is repeated; it is also on {first}"),
    )
}
