//! Text cells as numbers, with either decimal mark, and with a currency or a percent sign.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy};

use crate::texts::Texts;
use crate::words::{excerpt, is_blank};

/// From here on, an `f64` cannot tell a whole number from its neighbours.
pub const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// What may set thousands apart, besides the point or the comma.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
const UNITS: [&str; 13] = [
    "%", "$", "€", "£", "¥", "₹", "₩", "₽", "USD", "EUR", "GBP", "CHF", "JPY",
];

/// What is known about how a text column writes numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    /// The cells must show which mark is the decimal one.
    #[default]
    Unknown,
    /// From a table with semicolons, which spreadsheets write where the comma is the decimal mark.
    LikelyComma,
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
    /// Declared as booleans, so `true` is 1 and `false` is 0.
    Boolean,
}

/// The row of a cell that cannot be read, and the reason.
pub type BadCell = (usize, Error);

/// Whether `cell` is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// Whether `cell` is a number, with or without a unit.
pub fn is_amount(cell: &str) -> bool {
    is_number(&split_unit(cell).0)
}

/// Whether `cell` has digits that a number would lose: leading zeros, or more than fit.
pub fn is_code(cell: &str) -> bool {
    let is_digits = cell.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && (cell.len() > 15 || (cell.len() > 1 && cell.starts_with('0')))
}

/// The digits of a whole number that was written as a float, as in `7.0`.
pub fn without_zero_fraction(cell: &str) -> Option<&str> {
    let whole = cell
        .strip_suffix(".0")
        .or_else(|| cell.strip_suffix(",0"))?;
    whole.parse::<i64>().is_ok().then_some(whole)
}

/// The value of a whole number such as `7` or `7.0`.
pub fn parse_whole(cell: &str) -> Option<i128> {
    without_zero_fraction(cell).unwrap_or(cell).parse().ok()
}

/// A finite number with the decimal `mark`. Its whole part may be grouped in threes.
fn parse(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.trim();
    let plain = (mark == '.').then(|| cell.parse::<f64>().ok()).flatten();
    let number = plain.or_else(|| without_groups(cell, mark)?.parse().ok())?;
    number.is_finite().then_some(number)
}

/// A number as Rust reads it, if its groups are well formed.
fn without_groups(cell: &str, mark: char) -> Option<String> {
    let (sign, digits) = match cell.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => ("-", digits),
        None => ("+", cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !digits.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let other = if mark == '.' { ',' } else { '.' };
    let group = whole
        .chars()
        .find(|c| GROUP_MARKS.contains(c))
        .unwrap_or(other);
    if let Some((first, rest)) = whole.split_once(group) {
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let is_group =
            |digits: &str| digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
        (leads && rest.split(group).all(is_group)).then_some(())?;
    }
    let whole = whole.replace(group, "");
    let point = if digits.contains(mark) { "." } else { "" };
    (!whole.contains(other)).then(|| format!("{sign}{whole}{point}{fraction}"))
}

/// A cell without its currency or percent sign, and that sign. Accountants put a loss in parentheses.
fn split_unit(cell: &str) -> (Cow<'_, str>, Option<&'static str>) {
    let cell = cell.trim();
    let loss = cell
        .strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'));
    let negative = loss.or_else(|| cell.strip_prefix('-'));
    let size = negative.unwrap_or(cell);
    let found = UNITS.into_iter().find_map(|unit| {
        let number = size
            .strip_suffix(unit)
            .or_else(|| size.strip_prefix(unit))?;
        Some((number.trim(), unit))
    });
    match (found, negative) {
        (Some((number, unit)), Some(_)) => (format!("-{number}").into(), Some(unit)),
        (Some((number, unit)), None) => (number.into(), Some(unit)),
        (None, _) if loss.is_some() => (format!("-{size}").into(), None),
        (None, _) => (cell.into(), None),
    }
}

/// Every cell as a plain number, NaN where blank.
pub fn parse_numbers(cells: &Texts, notation: Notation) -> Result<Vec<f64>, BadCell> {
    let mark = decimal_mark(cells, notation)?;
    let read = |(row, cell)| match cell {
        "true" | "false" if notation == Notation::Boolean => Ok(f64::from(cell == "true")),
        _ => parse_cell(cell, cell, mark).map_err(|error| (row, error)),
    };
    cells.iter().enumerate().map(read).collect()
}

/// As [`parse_numbers`], but the cells may share a currency, or be percentages: `54%` is 0.54.
pub fn parse_amounts(cells: &Texts, notation: Notation) -> Result<Vec<f64>, BadCell> {
    let mark = decimal_mark(cells, notation)?;
    let first_with_unit = cells
        .iter()
        .find_map(|cell| Some((cell, split_unit(cell).1?)));
    let read = |cell| {
        let (digits, unit) = split_unit(cell);
        let number = parse_cell(&digits, cell, mark)?;
        let Some((first, shared)) = first_with_unit else {
            return Ok(number);
        };
        // A bare 5 among dollars is dollars, but among percentages it could be 5% or 500%.
        let fits = unit.map_or(shared != "%" || number == 0.0 || number.is_nan(), |unit| {
            unit == shared
        });
        if !fits {
            let [cell, first] = [cell, first].map(excerpt);
            return Err(error!(
                Format,
                "{cell:?} is not in the same unit as {first:?}"
            ));
        }
        Ok(if shared == "%" {
            number / 100.0
        } else {
            number
        })
    };
    let numbered = cells.iter().enumerate();
    numbered
        .map(|(row, cell)| read(cell).map_err(|error| (row, error)))
        .collect()
}

/// The number in `digits`, which is `cell` without its unit.
fn parse_cell(digits: &str, cell: &str, mark: char) -> Result<f64, Error> {
    match parse(digits, mark) {
        Some(number) => Ok(number),
        None if is_blank(cell) => Ok(f64::NAN),
        None if is_number(digits) => Err(error!(
            Format,
            "{:?} is not a number with {mark:?} as the decimal mark, and a column cannot have both marks",
            excerpt(cell)
        )),
        None => Err(error!(Format, "{:?} is not a number", excerpt(cell))),
    }
}

/// What the cells of one column say about its decimal mark.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// No cell has a mark, or the column is not numbers.
    None,
    /// A cell can only be read with this mark, as `7,71`.
    Mark(char),
    /// Every cell with a mark can be read in both ways, as `1.084`. This row is the first.
    Unclear(usize),
}

impl Evidence {
    fn of(cells: &Texts) -> Self {
        let mut evidence = Self::None;
        if !cells.contains('.') && !cells.contains(',') {
            return evidence;
        }
        for (row, cell) in cells.iter().enumerate() {
            if !cell.contains(['.', ',']) {
                continue;
            }
            let digits = split_unit(cell).0;
            match (parse(&digits, '.'), parse(&digits, ',')) {
                (Some(_), None) => return Self::Mark('.'),
                (None, Some(_)) => return Self::Mark(','),
                (None, None) => return Self::None,
                (Some(_), Some(_)) if evidence == Self::None => evidence = Self::Unclear(row),
                (Some(_), Some(_)) => {}
            }
        }
        evidence
    }
}

/// The decimal mark belongs to the file. This gives the columns that do not show it, and the mark that all the
/// others agree on; `None` if there is nothing to settle, or nothing to settle it with.
pub fn shared_notation(columns: &[&Texts]) -> Option<(Vec<usize>, Notation)> {
    let evidence: Vec<_> = columns.iter().map(|cells| Evidence::of(cells)).collect();
    let unclear: Vec<_> = (0..columns.len())
        .filter(|&at| matches!(evidence[at], Evidence::Unclear(_)))
        .collect();
    if unclear.is_empty() {
        return None;
    }
    let is_numeric = |cells: &Texts| cells.iter().all(|cell| is_blank(cell) || is_amount(cell));
    let shows = |mark| {
        (0..columns.len()).any(|at| evidence[at] == Evidence::Mark(mark) && is_numeric(columns[at]))
    };
    match (shows('.'), shows(',')) {
        (true, false) => Some((unclear, Notation::Point)),
        (false, true) => Some((unclear, Notation::Comma)),
        _ => None,
    }
}

fn decimal_mark(cells: &Texts, notation: Notation) -> Result<char, BadCell> {
    let usual = match notation {
        Notation::Point | Notation::Boolean => return Ok('.'),
        Notation::Comma => return Ok(','),
        Notation::Unknown => '.',
        Notation::LikelyComma => ',',
    };
    let row = match Evidence::of(cells) {
        Evidence::None => return Ok('.'),
        Evidence::Mark(mark) => return Ok(mark),
        Evidence::Unclear(row) => row,
    };
    // Beside 968, the cell 1.084 is as likely a thousand as a one, whatever the file's usual mark.
    let is_hundreds = |cell: &str| {
        parse_whole(&split_unit(cell).0).is_some_and(|whole| whole.unsigned_abs() >= 100)
    };
    let other = if usual == '.' { ',' } else { '.' };
    let has_hundreds = cells.iter().any(is_hundreds);
    let cell = cells.get(row);
    // Money has three decimals only in small prices, as of fuel.
    let is_money = split_unit(cell).1.is_some_and(|unit| unit != "%");
    if is_money && has_hundreds && !(cells.contains('.') && cells.contains(',')) {
        return Ok(if cells.contains(',') { '.' } else { ',' });
    }
    if !cells.contains(other) && !has_hundreds && !is_money {
        return Ok(usual);
    }
    let remedy = |mark| {
        let number = parse(&split_unit(cell).0, mark).unwrap_or_default();
        Remedy::set("decimal_comma")
            .to(mark == ',')
            .purpose(format_args!("if it is {number}"))
    };
    let error = error!(
        Format,
        "the mark in {:?} may set apart decimals or thousands",
        excerpt(cell)
    );
    Err((row, error.with_remedy(remedy('.')).with_remedy(remedy(','))))
}

#[cfg(test)]
mod tests {
    use super::Notation::{Comma, LikelyComma, Point, Unknown};
    use super::*;

    fn read(cells: &[&str], notation: Notation) -> Result<Vec<f64>, BadCell> {
        parse_numbers(&cells.iter().collect(), notation)
    }

    #[test]
    fn a_column_shows_its_decimal_mark() {
        let cases: [(&[&str], _, &[f64]); 6] = [
            (
                &["1,250", "0,5", "-1.000,5", "2,5e1"],
                Unknown,
                &[1.25, 0.5, -1000.5, 25.0],
            ),
            (&["1,250", "0.5", "1,000,000"], Unknown, &[1250.0, 0.5, 1e6]),
            (
                &["1\u{a0}200,500", "3 000", "\u{2212}2"],
                Unknown,
                &[1200.5, 3000.0, -2.0],
            ),
            (&["1'200.5"], LikelyComma, &[1200.5]),
            (&["1,250", "2"], LikelyComma, &[1.25, 2.0]),
            (&["1.250", "2"], Unknown, &[1.25, 2.0]),
        ];
        for (cells, notation, numbers) in cases {
            assert_eq!(read(cells, notation).unwrap(), numbers);
        }
    }

    #[test]
    fn an_unclear_mark_names_both_readings() {
        let cases = [
            (["7", "1,250"], Unknown),
            (["7", "1.250"], LikelyComma),
            (["968", "1.250"], Unknown),
            (["968", "1,250"], LikelyComma),
        ];
        for (cells, notation) in cases {
            let (row, error) = read(&cells, notation).unwrap_err();
            assert_eq!((row, error.remedies().len()), (1, 2), "{error}");
        }
        assert_eq!(read(&["1,250"], Point).unwrap(), [1250.0]);
        assert_eq!(read(&["1,250", "1.250"], Comma).unwrap(), [1.25, 1250.0]);
        assert_eq!(read(&["1.5", "1,5"], LikelyComma).unwrap_err().0, 1);
    }

    #[test]
    fn the_other_columns_settle_an_unclear_mark_only_if_they_agree() {
        let settle = |cells: &[&str]| {
            let columns: Vec<Texts> = cells
                .iter()
                .map(|column| column.split(' ').collect())
                .collect();
            shared_notation(&columns.iter().collect::<Vec<_>>())
        };
        assert_eq!(settle(&["7,71", "1.084"]), Some((vec![1], Comma)));
        assert_eq!(settle(&["1,084", "$7.71"]), Some((vec![0], Point)));
        assert_eq!(settle(&["1.084", "7,71", "7.71"]), None);
        assert_eq!(settle(&["1.084", "2,3 left"]), None);
    }

    #[test]
    fn markers_are_blank_and_other_text_is_an_error() {
        let blanks = read(&["", "NA", "NaN", "nan", "null", r"\N"], Unknown).unwrap();
        assert!(blanks.iter().all(|number| number.is_nan()));
        for bad in [
            "old", "inf", "1e999", "true", "1,2,3", ",", "1.2.3", "1 2", "--1", "$1",
        ] {
            assert_eq!(read(&["1", bad], Unknown).unwrap_err().0, 1, "{bad}");
        }
    }

    #[test]
    fn three_digits_in_money_are_thousands_beside_hundreds_and_otherwise_unclear() {
        let read = |cells: [&str; 2], notation| parse_amounts(&cells.iter().collect(), notation);
        for notation in [Unknown, LikelyComma] {
            for cells in [["$1,084", "$968"], ["1.084 €", "968 €"]] {
                assert_eq!(read(cells, notation).unwrap(), [1084.0, 968.0]);
            }
            for cells in [["$12,500", "$85,000"], ["12.500 €", "85.000 €"]] {
                assert_eq!(read(cells, notation).unwrap_err().1.remedies().len(), 2);
            }
        }
    }

    #[test]
    fn a_column_may_have_one_unit() {
        let read = |cells: &[&str]| parse_amounts(&cells.iter().collect(), Unknown);
        assert_eq!(
            read(&["$1,084.13", "-$2", "($3.50)", "4"]).unwrap(),
            [1084.13, -2.0, -3.5, 4.0]
        );
        assert_eq!(read(&["1.084,5 €", "-2 €"]).unwrap(), [1084.5, -2.0]);
        assert_eq!(read(&["54%", "-5 %", "0"]).unwrap(), [0.54, -0.05, 0.0]);
        for mixed in [["$1", "€1"], ["5%", "5"]] {
            assert_eq!(read(&mixed).unwrap_err().0, 1);
        }
    }
}
