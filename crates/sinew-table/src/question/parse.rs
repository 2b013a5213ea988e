//! The words of a question: aggregates, comparisons and spans of time.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::words::excerpt;

/// Finding the table in `TABLE.COL` tries each point, so the length is bounded.
const MAX_TEXT_BYTES: usize = 4096;
const DAY: i64 = 86_400;
/// Far enough from the ends of `i64` that adding it to a date cannot overflow.
const MAX_SPAN: i64 = 10_000 * 365 * DAY;
/// From the longest. The first spelling is the one that is shown.
const UNITS: [(i64, &str); 7] = [
    (365 * DAY, "y yr year"),
    (30 * DAY, "mo month"),
    (7 * DAY, "w wk week"),
    (DAY, "d day"),
    (3600, "h hr hour"),
    (60, "min minute"),
    (1, "s sec second"),
];

pub fn check_length(text: &str) -> Result<()> {
    ensure!(
        text.len() <= MAX_TEXT_BYTES,
        Limit,
        "it is longer than {MAX_TEXT_BYTES} bytes"
    );
    Ok(())
}

/// A length of time in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub struct Span(pub i64);

impl Span {
    pub fn parse(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
        let is_unit =
            |name: &str| name == unit || (name.len() > 1 && unit.strip_suffix('s') == Some(name));
        let unit = UNITS
            .iter()
            .find(|(_, names)| names.split(' ').any(is_unit));
        let seconds = unit.zip(number.trim().parse::<f64>().ok());
        let span = seconds
            .and_then(|(unit, count)| Self::try_from((unit.0 as f64 * count).round() as i64).ok());
        span.ok_or_else(|| {
            error!(
                Input,
                "{:?} is no span of time; write a positive number and s, min, h, d, w, mo or y, as in 30d",
                excerpt(text)
            )
            .in_option("within")
        })
    }

    pub fn is_whole_days(self) -> bool {
        self.0 % DAY == 0
    }
}

impl TryFrom<i64> for Span {
    type Error = &'static str;

    fn try_from(seconds: i64) -> Result<Self, Self::Error> {
        let span = (1..=MAX_SPAN).contains(&seconds).then_some(Self(seconds));
        span.ok_or("the span of time is out of range")
    }
}

impl From<Span> for i64 {
    fn from(span: Span) -> Self {
        span.0
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = UNITS.into_iter().filter(|&(seconds, _)| seconds <= DAY);
        let (seconds, names) = units
            .find(|(seconds, _)| self.0 % seconds == 0)
            .unwrap_or((1, "s"));
        write!(
            f,
            "{}{}",
            self.0 / seconds,
            names.split(' ').next().unwrap_or(names)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    /// Each comes before any other that it starts with.
    const SIGNS: [(&str, Self); 8] = [
        ("!=", Self::NotEqual),
        ("<>", Self::NotEqual),
        ("<=", Self::LessOrEqual),
        (">=", Self::GreaterOrEqual),
        ("==", Self::Equal),
        ("=", Self::Equal),
        ("<", Self::Less),
        (">", Self::Greater),
    ];

    /// The operator that `text` starts with, and the text after it.
    pub fn strip(text: &str) -> Option<(Self, &str)> {
        let strip = |(sign, operator)| Some((operator, text.strip_prefix(sign)?.trim()));
        Self::SIGNS.into_iter().find_map(strip)
    }

    /// As in SQL, nothing holds of a blank, which has no order.
    pub fn holds(self, order: Option<Ordering>) -> bool {
        order.is_some_and(match self {
            Self::Equal => Ordering::is_eq,
            Self::NotEqual => Ordering::is_ne,
            Self::Less => Ordering::is_lt,
            Self::LessOrEqual => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::GreaterOrEqual => Ordering::is_ge,
        })
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Aggregate {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    List,
}

impl Aggregate {
    const NAMES: [(&str, Self); 7] = [
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("mean", Self::Mean),
        ("avg", Self::Mean),
        ("min", Self::Min),
        ("max", Self::Max),
        ("list", Self::List),
    ];

    /// Whether an empty window has no answer.
    pub fn needs_a_row(self) -> bool {
        matches!(self, Self::Mean | Self::Min | Self::Max)
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMES.iter().find(|(_, aggregate)| aggregate == self);
        f.write_str(named.map_or("", |&(name, _)| name))
    }
}

/// Such as `sum(orders.amount) > 100`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expression {
    pub aggregate: Aggregate,
    /// `TABLE` or `TABLE.COL`. Names may have points, so only a database can tell the two apart.
    pub path: String,
    pub comparison: Option<(Operator, f64)>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        check_length(text)?;
        let shown = excerpt(text);
        let parts = text
            .split_once('(')
            .and_then(|(name, rest)| Some((name.trim(), rest.rsplit_once(')')?)));
        let Some((name, (path, rest))) = parts else {
            return Err(error!(
                Input,
                "{shown:?} is no question; write one such as count(orders) = 0, sum(orders.amount) or list(orders.product_id)"
            ));
        };
        let named = Aggregate::NAMES
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let Some((_, aggregate)) = named else {
            let name = excerpt(name);
            return Err(error!(
                Input,
                "{name:?} is not one of count, sum, mean, min, max and list"
            ));
        };
        let rest = rest.trim();
        let comparison = Operator::strip(rest).and_then(|(operator, number)| {
            Some((
                operator,
                number.parse().ok().filter(|it: &f64| it.is_finite())?,
            ))
        });
        ensure!(
            rest.is_empty() || comparison.is_some(),
            Input,
            "{:?} is no comparison with a number, such as = 0 or >= 2.5",
            excerpt(rest)
        );
        ensure!(
            aggregate != Aggregate::List || comparison.is_none(),
            Input,
            "a list cannot be compared with a number"
        );
        let path = path.trim().to_owned();
        Ok(Self {
            aggregate,
            path,
            comparison,
        })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.aggregate, self.path)?;
        self.comparison.map_or(Ok(()), |(operator, number)| {
            write!(f, " {operator} {number}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_a_number_and_a_unit() {
        for text in ["14d", "14 days", "2W", "336h", "20160 mins"] {
            assert_eq!(Span::parse(text).unwrap().to_string(), "14d", "{text}");
        }
        // `m` may be minutes or months.
        for text in ["30", "1m", "5ms", "0d", "-1d", "d", "1e30y", "99999y", ""] {
            assert_eq!(
                Span::parse(text).unwrap_err().option(),
                Some("within"),
                "{text}"
            );
        }
    }

    #[test]
    fn an_expression_is_an_aggregate_and_perhaps_a_comparison() {
        let shown = |text| Expression::parse(text).map(|it| it.to_string());
        assert_eq!(shown(" COUNT( orders )==0").unwrap(), "count(orders) = 0");
        assert_eq!(
            shown("avg(a.price (net))<>-1.5").unwrap(),
            "mean(a.price (net)) != -1.5"
        );
        for text in [
            "orders",
            "median(a.b)",
            "count(a) = b",
            "count(a) 3",
            "list(a.b) > 1",
            "sum(a.b) > nan",
        ] {
            assert!(shown(text).is_err(), "{text}");
        }
    }
}
