//! What a sample of its cells shows about a column.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::dates::is_date;
use crate::numbers::{is_amount, parse_whole};
use crate::words::{is_blank, parse_boolean};

const SAMPLE_RUNS: usize = 100;
const ROWS_PER_RUN: usize = 100;

/// Rows from all over a table. They come in runs, because a sorted column repeats its values only in adjacent rows.
pub fn sample_rows(rows: usize) -> impl Iterator<Item = usize> {
    let stride = rows.div_ceil(SAMPLE_RUNS).max(ROWS_PER_RUN);
    (0..rows)
        .step_by(stride)
        .flat_map(move |start| start..rows.min(start + ROWS_PER_RUN))
}

/// Whether `cell` is a number, an amount of money, a percentage or a date.
pub fn is_quantity(cell: &str) -> bool {
    is_amount(cell) || is_date(cell)
}

/// What all the filled cells of a column are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Whole,
    /// Numbers, of which some have a fraction or a unit.
    Fractions,
    /// Dates, booleans, lists, or nothing at all.
    Other,
    Text,
}

pub struct Profile {
    pub content: Content,
    pub has_blanks: bool,
    values: HashSet<String>,
    rows: usize,
    /// The least and the greatest, if the cells are whole numbers.
    range: Option<[f64; 2]>,
}

impl Profile {
    pub fn of<'a>(cells: impl Iterator<Item = Cow<'a, str>>) -> Self {
        let mut rows = 0;
        let mut values: HashSet<String> =
            cells.inspect(|_| rows += 1).map(Cow::into_owned).collect();
        let has_blanks = values.remove("");
        let filled = || values.iter().filter(|cell| !is_blank(cell));
        let is_other = |cell: &String| {
            is_date(cell) || parse_boolean(cell).is_some() || cell.starts_with(['[', '{'])
        };
        let wholes: Option<Vec<_>> = filled().map(|cell| parse_whole(cell)).collect();
        let range = wholes
            .and_then(|wholes| Some([*wholes.iter().min()? as f64, *wholes.iter().max()? as f64]));
        let content = if rows == 0 {
            // Without rows, the names decide alone.
            Content::Text
        } else if range.is_some() {
            Content::Whole
        } else if filled().all(is_other) {
            Content::Other
        } else if filled().all(|cell| is_amount(cell)) {
            Content::Fractions
        } else {
            Content::Text
        };
        Self {
            content,
            has_blanks,
            values,
            rows,
            range,
        }
    }

    pub fn distinct(&self) -> usize {
        self.values.len()
    }

    pub fn is_unique(&self) -> bool {
        self.distinct() == self.rows
    }

    /// Whether the cells are 0, 1, 2 and so on, or 1, 2, 3, in any order.
    pub fn counts_rows(&self) -> bool {
        let spans = |[low, high]: [f64; 2]| {
            (0.0..=1.0).contains(&low) && high - low + 1.0 == self.rows as f64
        };
        self.rows > 2 && self.is_unique() && self.range.is_some_and(spans)
    }

    /// Whether both hold text, and share more of it than a stray word such as `unknown`.
    pub fn shares_text_with(&self, other: &Self) -> bool {
        if [self.content, other.content] != [Content::Text; 2] {
            return false;
        }
        let shared = self
            .values
            .intersection(&other.values)
            .filter(|cell| !is_blank(cell))
            .count();
        shared >= 5 || (shared > 0 && 20 * shared >= self.distinct().min(other.distinct()))
    }

    /// The share of their joint range that two columns of whole numbers both cover; 0 for other columns.
    pub fn shared_range(&self, other: &Self) -> f64 {
        let (Some(a), Some(b)) = (self.range, other.range) else {
            return 0.0;
        };
        (a[1].min(b[1]) - a[0].max(b[0]) + 1.0) / (a[1].max(b[1]) - a[0].min(b[0]) + 1.0)
    }
}
