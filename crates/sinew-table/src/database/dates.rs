//! The ways in which databases write dates, all read as Unix seconds.

use chrono::{DateTime, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};
use sinew_options::internal::named;
use sinew_storage::Result;
use sinew_storage::internal::error;

use super::naming::Words;
use crate::column::{ColumnExt, DataColumn, Values};
use crate::dates::{
    full_year, is_date, parse_dates, seconds_of_day, seconds_of_days, starts_with_year,
};
use crate::profile::sample_rows;
use crate::words::{excerpt, is_blank};

/// The time of a blank date. Since nothing is later, such a date has never passed.
pub const NEVER: i64 = i64::MAX;

/// The years 1 to 9999.
const VALID_SECONDS: std::ops::Range<f64> = -62_135_596_800.0..253_402_300_800.0;
/// From 1980 to 2100. Smaller numbers are more often durations or amounts than Unix times.
const USUAL_SECONDS: std::ops::Range<f64> = 315_532_800.0..4_102_444_800.0;
/// What databases write for "no date": the first days of 1, 1753 and 1900, 1899-12-30, and the last day of 9999.
const PLACEHOLDER_DAYS: [i64; 5] = [-719_162, -79_257, -25_567, -25_569, 2_932_896];
/// MySQL's placeholder, which is no date.
const ZERO_DATE: &str = "0000-00-00";
/// The days of [`USUAL_SECONDS`], as spreadsheets count them.
const USUAL_EXCEL_DAYS: std::ops::Range<f64> = 29_221.0..73_051.0;
const EXCEL_DAY_OF_1970: f64 = 25_569.0;
const JULIAN_DAY_OF_1970: f64 = 2_440_587.5;
const MAX_SAMPLED_CELLS: usize = 200;

named! {
    /// How a column writes its dates. It parses from its name, such as `day-first`.
    #[derive(Serialize, Deserialize)]
    pub enum DateFormat as "format of dates" {
        /// The column holds no dates.
        None = "none",
        /// Such as `2024-01-31 09:30`, or any spelling whose cells show the order of day and month.
        Text = "text",
        /// `31/01/2024`
        DayFirst = "day-first",
        /// `01/31/2024`
        MonthFirst = "month-first",
        /// `20240131` or `240131`, perhaps with a time after it.
        Digits = "digits",
        /// Seconds since 1970.
        Seconds = "seconds",
        /// Milliseconds since 1970.
        Milliseconds = "milliseconds",
        /// Microseconds since 1970.
        Microseconds = "microseconds",
        /// Nanoseconds since 1970.
        Nanoseconds = "nanoseconds",
        /// Days since 1970, or since any other day if all the tables count from it.
        Days = "days",
        /// Days as spreadsheets count them.
        Excel = "excel",
        /// Julian days, as SQLite counts them.
        Julian = "julian",
    }
}

impl DateFormat {
    /// A number of this format as Unix seconds.
    fn seconds(self, number: f64) -> f64 {
        match self {
            Self::Milliseconds => number / 1e3,
            Self::Microseconds => number / 1e6,
            Self::Nanoseconds => number / 1e9,
            Self::Days => seconds_of_days(number),
            Self::Excel => seconds_of_days(number - EXCEL_DAY_OF_1970),
            Self::Julian => seconds_of_days(number - JULIAN_DAY_OF_1970),
            _ => number,
        }
    }

    /// Each cell in whole seconds, or [`NEVER`] where it is blank.
    pub(crate) fn read(self, column: &DataColumn) -> Result<Vec<i64>> {
        self.read_all(column)
            .map(|times| self.without_placeholders(times))
    }

    fn read_all(self, column: &DataColumn) -> Result<Vec<i64>> {
        let day_first = match self {
            Self::DayFirst => Some(true),
            Self::MonthFirst => Some(false),
            _ => column.conventions().day_first,
        };
        let (numbers, format) = match (self, column.values()) {
            (Self::Text | Self::DayFirst | Self::MonthFirst, Values::Text(cells, _)) => {
                let is_zero = |cell: &&str| cell.starts_with(ZERO_DATE);
                let days = if cells.iter().any(|cell| is_zero(&cell)) {
                    let cells = cells
                        .iter()
                        .map(|cell| if is_zero(&cell) { "" } else { cell });
                    parse_dates(&cells.collect(), day_first)
                } else {
                    parse_dates(cells, day_first)
                };
                (
                    days.map_err(|(row, error)| column.locate(row, error))?,
                    Self::Days,
                )
            }
            (Self::None | Self::Text | Self::DayFirst | Self::MonthFirst, _) => {
                (read_cells(column, |_| None)?, Self::Seconds)
            }
            (Self::Digits, _) => (read_cells(column, from_digits)?, Self::Seconds),
            _ => (column.numbers()?, self),
        };
        let whole = |(row, number): (usize, f64)| match format.seconds(number) {
            seconds if seconds.is_nan() => Ok(NEVER),
            seconds if VALID_SECONDS.contains(&seconds) => Ok(seconds.floor() as i64),
            _ => Err(column.error_at(
                row,
                format_args!("as {self}, {number} is outside the years 1 to 9999"),
            )),
        };
        numbers.into_iter().enumerate().map(whole).collect()
    }

    /// Makes placeholders blank. As a date in the past, one would be visible at once, and so tell an order that is
    /// never cancelled from one that will be.
    fn without_placeholders(self, mut times: Vec<i64>) -> Vec<i64> {
        // The times 0 and -1 are placeholders too, unless the column has other times before 1980.
        let is_near = |&time: &i64| (1..USUAL_SECONDS.start as i64).contains(&time);
        let zero_is_blank = self != Self::Days && !times.iter().any(is_near);
        for time in &mut times {
            let is_zero = zero_is_blank && matches!(*time, -1 | 0);
            if is_zero || PLACEHOLDER_DAYS.contains(&time.div_euclid(86_400)) {
                *time = NEVER;
            }
        }
        times
    }

    /// The format that reads `column` as `times` even where few cells are left to show the order of day and month.
    pub(super) fn settled(self, column: &DataColumn, times: &[i64]) -> Self {
        let Values::Text(cells, _) = column.values() else {
            return self;
        };
        if self != Self::Text
            || cells
                .iter()
                .all(|cell| starts_with_year(cell) || is_blank(cell))
        {
            return self;
        }
        let agrees = |order: Self| order.read(column).is_ok_and(|read| read == times);
        match (agrees(Self::DayFirst), agrees(Self::MonthFirst)) {
            (true, false) => Self::DayFirst,
            (false, true) => Self::MonthFirst,
            _ => self,
        }
    }
}

/// What the cells of a column show about it.
pub enum Detected {
    Dates(DateFormat),
    /// Its name promises dates, and its cells, such as this one, are none that can be read for sure.
    Unclear(String),
    Other,
}

/// Judges by most of a sample, so that a stray cell is reported when the column is read. Numbers need a name that
/// suggests a time.
pub fn detect(column: &DataColumn, suggests_time: bool) -> Detected {
    let words = Words::of_column(column.name());
    if column.is_block() || words.is_version() {
        return Detected::Other;
    }
    let sample = filled_cells(column);
    let most = |test: &dyn Fn(&str) -> bool| {
        2 * sample.iter().filter(|cell| test(cell)).count() > sample.len()
    };
    if most(&is_date) {
        return Detected::Dates(DateFormat::Text);
    }
    let may_be_time = suggests_time || words.suggests_time();
    if most(&|cell| from_digits(cell).is_some()) {
        let has_clock = most(&|cell| cell.contains(':'));
        // `010203` may start with the year, the day or the month, and may be no date at all.
        let is_sure = sample.iter().any(|cell| !may_end_with_year(cell));
        let has_century = most(&|cell| cell.len() == 8);
        if is_sure && (has_clock || words.promises_time() || (may_be_time && has_century)) {
            return Detected::Dates(DateFormat::Digits);
        }
    }
    let units = [
        DateFormat::Seconds,
        DateFormat::Milliseconds,
        DateFormat::Microseconds,
        DateFormat::Nanoseconds,
    ];
    let is_usual = |unit: &DateFormat| {
        most(&|cell| {
            cell.parse()
                .is_ok_and(|number| USUAL_SECONDS.contains(&unit.seconds(number)))
        })
    };
    match (
        units.into_iter().find(|unit| may_be_time && is_usual(unit)),
        sample.first(),
    ) {
        (Some(unit), _) => Detected::Dates(unit),
        (None, Some(cell)) if suggests_time || words.promises_time() => {
            Detected::Unclear(excerpt(cell))
        }
        _ => Detected::Other,
    }
}

/// The Unix seconds of a column of times that writes dates as numbers, such as `20240131` or milliseconds; NaN where blank.
///
/// `None` unless every cell is such a date. A spreadsheet's days need a name that promises dates, since they are small.
pub fn seconds_of_numbered_dates(column: &DataColumn) -> Option<Vec<f64>> {
    let format = match detect(column, true) {
        Detected::Dates(DateFormat::Digits) => return read_cells(column, from_digits).ok(),
        Detected::Dates(DateFormat::Text) | Detected::Other => return None,
        Detected::Dates(unit) => unit,
        Detected::Unclear(_) => DateFormat::Excel,
    };
    let numbers = column.numbers().ok()?;
    if format == DateFormat::Excel {
        let is_day = |day: &f64| day.is_nan() || USUAL_EXCEL_DAYS.contains(day);
        if !Words::of_column(column.name()).promises_time() || !numbers.iter().all(is_day) {
            return None;
        }
    }
    Some(numbers.into_iter().map(|it| format.seconds(it)).collect())
}

/// Some filled cells from all over a column. Where few are filled, the first ones.
fn filled_cells(column: &DataColumn) -> Vec<String> {
    let is_placeholder = |cell: &str| matches!(cell, "0" | "-1") || cell.starts_with(ZERO_DATE);
    let is_filled = |cell: &String| !is_blank(cell) && !is_placeholder(cell);
    let filled = |row| Some(column.cell(row).trim().to_owned()).filter(is_filled);
    let rows = Vec::from_iter(sample_rows(column.num_rows()));
    let step = rows.len().div_ceil(MAX_SAMPLED_CELLS).max(1);
    let sample = Vec::from_iter(rows.into_iter().step_by(step).filter_map(filled));
    if !sample.is_empty() {
        return sample;
    }
    (0..column.num_rows())
        .filter_map(filled)
        .take(MAX_SAMPLED_CELLS)
        .collect()
}

fn read_cells(column: &DataColumn, parse: fn(&str) -> Option<f64>) -> Result<Vec<f64>> {
    let read = |(row, cell): (usize, std::borrow::Cow<'_, str>)| {
        let seconds = parse(cell.trim()).or(is_blank(&cell).then_some(f64::NAN));
        seconds
            .ok_or_else(|| column.error_at(row, format_args!("{:?} is not a date", excerpt(&cell))))
    };
    column.texts()?.enumerate().map(read).collect()
}

/// The seconds of `20240131` or `240131`, with or without a time after a space.
fn from_digits(cell: &str) -> Option<f64> {
    let (date, clock) = cell.split_once([' ', 'T']).unwrap_or((cell, "00:00:00"));
    let number: u32 = date.parse().ok()?;
    let year = match date.len() {
        // A column of numbers has lost the zeros before the years 2000 to 2009.
        3..=6 => full_year((number / 10_000) as i32),
        8 => Some((number / 10_000) as i32).filter(|year| (1800..2200).contains(year))?,
        _ => return None,
    };
    let date = NaiveDate::from_ymd_opt(year, number / 100 % 100, number % 100)?;
    Some(date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64 + seconds_of_day(clock)?)
}

/// Whether six digits could as well be a day, a month and a year.
fn may_end_with_year(cell: &str) -> bool {
    let date = cell.split([' ', 'T']).next().unwrap_or(cell);
    date.len() < 8
        && date
            .parse::<u32>()
            .is_ok_and(|number| number / 10_000 <= 31)
}

/// The latest of the times that are known.
pub fn latest(times: &[i64]) -> Option<i64> {
    times.iter().copied().filter(|&time| time != NEVER).max()
}

/// A date such as `2024-01-31` or `2024-01-31 09:30`, or Unix seconds, as Unix seconds.
///
/// # Errors
/// If it is neither, or leaves the order of day and month open.
///
/// ```
/// # use sinew_table::{format_time, parse_time};
/// assert_eq!(parse_time("1970-01-02")?, 86_400);
/// assert_eq!(format_time(86_401), "1970-01-02T00:00:01");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn parse_time(text: &str) -> Result<i64> {
    let column = DataColumn::from_texts("", [text]);
    let time = match detect(&column, true) {
        Detected::Dates(format) => format.read_all(&column).ok(),
        _ => None,
    };
    time.map(|times| times[0]).ok_or_else(|| {
        let text = excerpt(text);
        error!(
            Input,
            "{text:?} is no clear date; write it as 2024-01-31, or 2024-01-31T09:30:00"
        )
    })
}

/// Unix seconds as an ISO date in UTC, with the time of day unless that is midnight.
pub fn format_time(time: i64) -> String {
    match DateTime::from_timestamp(time, 0) {
        Some(time) if time.time() == NaiveTime::MIN => time.date_naive().to_string(),
        Some(time) => format!("{}T{}", time.date_naive(), time.time()),
        None => String::new(),
    }
}
