//! Text cells as dates and times, in days since the start of 1970.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime};
use sinew_storage::Remedy;
use sinew_storage::internal::error;

use crate::numbers::BadCell;
use crate::texts::Texts;
use crate::words::{excerpt, is_blank};

const NAMED_MONTHS: [&str; 5] = ["%d %B %Y", "%d-%B-%Y", "%d. %B %Y", "%B %d, %Y", "%B %d %Y"];
/// The longer forms come first, since each may leave the rest of the text unread.
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
pub const SECONDS_PER_DAY: f64 = 86_400.0;

/// Which part comes first in a date such as `01/02/03`.
#[derive(Clone, Copy, PartialEq)]
enum First {
    Day,
    Month,
    Year,
}

/// Whether `cell` is a date, in any order of day and month.
pub fn is_date(cell: &str) -> bool {
    [First::Day, First::Month]
        .into_iter()
        .any(|first| parse(cell, first).is_some())
}

/// Every cell as days, NaN where blank. Unless `day_first` gives the order of day and month, the cells must show it.
pub fn parse_dates(cells: &Texts, day_first: Option<bool>) -> Result<Vec<f64>, BadCell> {
    let filled = || cells.iter().filter(|cell| !is_blank(cell));
    let has_points = |cell: &str| {
        cell.trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with('.')
    };
    let orders: &[First] = match day_first {
        Some(true) => &[First::Day],
        Some(false) => &[First::Month],
        // One reading is enough where the year comes first, which saves time in long columns.
        None if filled().all(starts_with_year) => &[First::Year],
        // Wherever dates are written with points, the day comes first.
        None if filled().all(has_points) => &[First::Day],
        None => &[First::Day, First::Month, First::Year],
    };
    let read = |&first: &First| -> Result<Vec<f64>, usize> {
        let days = |(row, cell)| {
            parse(cell, first)
                .or(is_blank(cell).then_some(f64::NAN))
                .ok_or(row)
        };
        cells.iter().enumerate().map(days).collect()
    };
    let readings: Vec<_> = orders.iter().map(read).collect();
    let mut whole = readings.iter().flatten();
    let Some(days) = whole.next() else {
        // The order that gets furthest is likely the right one, so its failure is the one to show.
        let row = readings
            .iter()
            .filter_map(|reading| reading.as_ref().err())
            .max();
        let row = row.copied().unwrap_or(0);
        let cell = excerpt(cells.get(row));
        return Err((
            row,
            error!(Format, "{cell:?} is not a date like those above it"),
        ));
    };
    let first_difference = |other: &Vec<f64>| {
        days.iter()
            .zip(other)
            .position(|(a, b)| a.total_cmp(b).is_ne())
    };
    let Some(row) = whole.find_map(first_difference) else {
        return Ok(days.clone());
    };
    let error = error!(
        Format,
        "no date shows the order of day and month in {:?}",
        excerpt(cells.get(row))
    )
    .with_remedy(
        Remedy::set("day_first")
            .to(true)
            .purpose("if the day comes first"),
    )
    .with_remedy(
        Remedy::set("day_first")
            .to(false)
            .purpose("if the month does"),
    );
    Err((row, error))
}

/// Days as seconds. A fraction of a day is inexact, so they are rounded to milliseconds, which makes a date equal to its
/// Unix seconds again.
pub fn seconds_of_days(days: f64) -> f64 {
    (days * SECONDS_PER_DAY * 1000.0).round() / 1000.0
}

/// Whether `cell` starts with four digits, so that the order of its parts is not in doubt.
pub fn starts_with_year(cell: &str) -> bool {
    let start = cell.as_bytes().first_chunk::<4>();
    start.is_some_and(|start| start.iter().all(u8::is_ascii_digit))
}

/// A date, perhaps with a time and an offset. A time without an offset is taken as UTC.
fn parse(cell: &str, first: First) -> Option<f64> {
    let cell = cell.trim();
    let (date, rest) = numeric_date(cell, first).or_else(|| named_date(cell))?;
    let midnight = date.and_time(NaiveTime::MIN).and_utc().timestamp();
    let seconds = match rest.strip_prefix(['T', ' ', ',']) {
        Some(time) => seconds_of_day(time.trim_start())?,
        None => rest.is_empty().then_some(0.0)?,
    };
    Some((midnight as f64 + seconds) / SECONDS_PER_DAY)
}

/// Three numbers between equal separators, and the text after them.
fn numeric_date(cell: &str, first: First) -> Option<(NaiveDate, &str)> {
    let (date, rest) = cell.split_at(cell.find(['T', ' ', ',']).unwrap_or(cell.len()));
    let separator = date.chars().find(|c| matches!(c, '-' | '/' | '.'))?;
    let (a, others) = date.split_once(separator)?;
    let (b, c) = others.split_once(separator)?;
    let [year, month, day] = match first {
        _ if a.len() == 4 => [a, b, c],
        First::Year => [a, b, c],
        First::Day => [c, b, a],
        First::Month => [c, a, b],
    };
    let year = match year.len() {
        2 => full_year(year.parse().ok()?),
        4 => year.parse().ok()?,
        _ => return None,
    };
    Some((
        NaiveDate::from_ymd_opt(year, month.parse().ok()?, day.parse().ok()?)?,
        rest,
    ))
}

fn named_date(cell: &str) -> Option<(NaiveDate, &str)> {
    let read = |format| NaiveDate::parse_and_remainder(cell, format).ok();
    let (date, rest) = NAMED_MONTHS.into_iter().find_map(read)?;
    Some((date.with_year(full_year(date.year()))?, rest))
}

/// Two digits stand for 1969 to 2068, as in POSIX.
pub fn full_year(year: i32) -> i32 {
    match year {
        0..69 => year + 2000,
        69..100 => year + 1900,
        _ => year,
    }
}

/// The seconds from midnight in UTC.
pub fn seconds_of_day(text: &str) -> Option<f64> {
    // Databases hold millions of times in this one form, and trying the others takes ten times as long.
    if let &[a, b, b':', c, d, b':', e, f] = text.as_bytes()
        && [a, b, c, d, e, f].iter().all(u8::is_ascii_digit)
    {
        let number = |tens: u8, ones: u8| u32::from((tens - b'0') * 10 + (ones - b'0'));
        if let Some(time) = NaiveTime::from_hms_opt(number(a, b), number(c, d), number(e, f)) {
            return Some((time - NaiveTime::MIN).as_seconds_f64());
        }
    }
    let read = |format| NaiveTime::parse_and_remainder(text, format).ok();
    let (time, zone) = TIMES.into_iter().find_map(read)?;
    let offset = match zone.trim() {
        "" | "Z" | "UTC" | "GMT" | "+00" => 0,
        zone => zone.parse::<FixedOffset>().ok()?.local_minus_utc(),
    };
    Some((time - NaiveTime::MIN).as_seconds_f64() - f64::from(offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], day_first: Option<bool>) -> Result<Vec<f64>, BadCell> {
        parse_dates(&cells.iter().collect(), day_first)
    }

    #[test]
    fn every_spelling_of_a_date_gives_the_same_day() {
        let spellings = [
            "2022-02-14",
            "2022/2/14",
            "14.02.2022",
            "14.2.22",
            "14/02/2022",
            "2/14/2022",
            "2/14/22",
            "14 Feb 2022",
            "14-FEB-22",
            "February 14, 2022",
            "2022-02-14T00:00:00Z",
            "2022-02-14 01:30:00.000+01:30",
            "2/14/2022 12:00 AM",
        ];
        for cell in spellings {
            assert_eq!(read(&[cell], None).unwrap(), [19_037.0], "{cell}");
        }
        assert_eq!(read(&["1969-12-31 18:00"], None).unwrap(), [-0.25]);
    }

    #[test]
    fn the_column_or_the_option_gives_the_order_of_day_and_month() {
        assert_eq!(
            read(&["01/02/1970", "13/01/1970"], None).unwrap(),
            [31.0, 12.0]
        );
        assert_eq!(
            read(&["01/02/1970", "01/13/1970"], None).unwrap(),
            [1.0, 12.0]
        );
        assert_eq!(read(&["01/02/1970"], Some(false)).unwrap(), [1.0]);
        for unclear in ["01/02/1970", "22/02/14"] {
            assert_eq!(read(&[unclear], None).unwrap_err().1.remedies().len(), 2);
        }
        assert_eq!(
            read(&["13/01/1970", "NA", "01/13/1970"], None)
                .unwrap_err()
                .0,
            2
        );
    }
}
