//! Text cells as numbers, with either decimal mark.

use serde::{Deserialize, Serialize};

use crate::texts::Texts;

/// What is known about how a text column writes numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Notation {
    /// The cells must show whether a comma is a decimal mark.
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

pub fn is_blank(cell: &str) -> bool {
    let cell = cell.trim();
    ["", "NA", "NaN", "null", "N/A", "#N/A"]
        .iter()
        .any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// Whether `cell` is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// Whether `cell` has digits that a number would lose: leading zeros, or more than fit.
pub fn is_code(cell: &str) -> bool {
    let is_digits = cell.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && (cell.len() > 15 || (cell.len() > 1 && cell.starts_with('0')))
}

/// A finite number with the decimal `mark`. The other mark, or a no-break space, may group the whole part in threes.
fn parse(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.trim();
    let other = if mark == '.' { ',' } else { '.' };
    let group = cell
        .chars()
        .find(|c| matches!(c, '\u{a0}' | '\u{202f}'))
        .unwrap_or(other);
    if group != other && cell.contains(other) {
        return None;
    }
    let number: f64 = if mark == '.' && !cell.contains(group) {
        cell.parse().ok()?
    } else {
        let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
        if let Some((first, rest)) = whole.trim_start_matches(['+', '-']).split_once(group) {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (leads && rest.split(group).all(|digits| digits.len() == 3)).then_some(())?;
        }
        let point = if cell.contains(mark) { "." } else { "" };
        format!("{}{point}{fraction}", whole.replace(group, ""))
            .parse()
            .ok()?
    };
    number.is_finite().then_some(number)
}

/// Every cell as a number, NaN where blank; or the first bad row and what is wrong with it.
pub fn parse_all(cells: &Texts, notation: Notation) -> Result<Vec<f64>, (usize, String)> {
    let mark = decimal_mark(cells, notation)?;
    let read = |(row, cell): (usize, &str)| match (parse(cell, mark), cell) {
        (Some(number), _) => Ok(number),
        (None, "true" | "false") if notation == Notation::Boolean => Ok(f64::from(cell == "true")),
        _ if is_blank(cell) => Ok(f64::NAN),
        _ if is_number(cell) => Err((
            row,
            format!("{cell:?} is not a number with {mark:?} as the decimal mark"),
        )),
        _ => Err((row, format!("{cell:?} is not a number"))),
    };
    cells.iter().enumerate().map(read).collect()
}

fn decimal_mark(cells: &Texts, notation: Notation) -> Result<char, (usize, String)> {
    match notation {
        Notation::Point | Notation::Boolean => return Ok('.'),
        Notation::Comma => return Ok(','),
        Notation::Unknown | Notation::LikelyComma => {}
    }
    let Some(row) = cells
        .iter()
        .position(|cell| cell.contains(',') && is_number(cell))
    else {
        return Ok('.');
    };
    let needs = |mark, other| {
        cells
            .iter()
            .any(|cell| parse(cell, mark).is_some() && parse(cell, other).is_none())
    };
    let has_points = cells.iter().any(|cell| cell.contains('.'));
    match (needs('.', ','), needs(',', '.')) {
        (true, false) => Ok('.'),
        (false, true) => Ok(','),
        (false, false) if notation == Notation::LikelyComma && !has_points => Ok(','),
        (true, true) => {
            let cause = "the column has both decimal points and decimal commas; use one of them";
            Err((row, format!("{:?} is unclear: {cause}", cells.get(row))))
        }
        (false, false) => {
            let cause =
                "its comma may mark decimals or thousands; pass --decimal comma or --decimal point";
            Err((row, format!("{:?} is unclear: {cause}", cells.get(row))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], notation: Notation) -> Result<Vec<f64>, (usize, String)> {
        parse_all(&cells.iter().collect(), notation)
    }

    #[test]
    fn a_column_shows_its_decimal_mark() {
        assert_eq!(
            read(&["1,250", "0,5", "-1.000,5", "2,5e1"], Notation::Unknown).unwrap(),
            [1.25, 0.5, -1000.5, 25.0]
        );
        assert_eq!(
            read(&["1,250", "0.5", "1,000,000"], Notation::Unknown).unwrap(),
            [1250.0, 0.5, 1e6]
        );
        assert_eq!(read(&["1,250"], Notation::LikelyComma).unwrap(), [1.25]);
        assert_eq!(
            read(&["1\u{a0}200,500", "3\u{202f}000"], Notation::Unknown).unwrap(),
            [1200.5, 3000.0]
        );
        assert_eq!(read(&["1.250"], Notation::LikelyComma).unwrap(), [1.25]);
    }

    #[test]
    fn an_unclear_comma_names_the_flag_that_settles_it() {
        let (row, cause) = read(&["7", "1,250"], Notation::Unknown).unwrap_err();
        assert!(row == 1 && cause.contains("--decimal"), "{cause}");
        assert_eq!(read(&["1,250"], Notation::Point).unwrap(), [1250.0]);
        assert_eq!(
            read(&["1,250", "1.250"], Notation::Comma).unwrap(),
            [1.25, 1250.0]
        );
        assert!(
            read(&["1.5", "1,5"], Notation::LikelyComma)
                .unwrap_err()
                .1
                .contains("both")
        );
    }

    #[test]
    fn na_nan_and_null_are_blank_and_other_text_is_an_error() {
        assert!(
            read(&["", "NA", "NaN", "nan", "null"], Notation::Unknown)
                .unwrap()
                .iter()
                .all(|x| x.is_nan())
        );
        for bad in ["old", "inf", "1e999", "true", "1,2,3", ",", "1.2.3"] {
            assert_eq!(
                read(&["1", bad], Notation::Unknown).unwrap_err().0,
                1,
                "{bad}"
            );
        }
    }
}
