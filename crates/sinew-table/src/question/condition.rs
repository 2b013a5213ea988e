//! Which rows count: `TABLE.COL OP VALUE`.

use std::fmt;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use super::parse::{Operator, check_length};
use crate::column::{ColumnExt, DataColumn};
use crate::database::naming::unquoted;
use crate::database::{Cells, NEVER, parse_time};
use crate::dates::is_date;
use crate::times::seconds;
use crate::words::{excerpt, fold, is_blank, parse_boolean};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub path: String,
    operator: Operator,
    /// As it was typed, with any quotes.
    value: String,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        check_length(text)?;
        let parts = split_at_operator(text)
            .filter(|(path, _, value)| !path.is_empty() && !value.is_empty());
        let Some((path, operator, value)) = parts else {
            let text = excerpt(text);
            return Err(error!(
                Input,
                "{text:?} is no condition; write one such as orders.status = paid or orders.amount >= 10"
            ));
        };
        ensure!(
            split_at_operator(value).is_none(),
            Input,
            "{:?} has more than one comparison; give each condition on its own, or quote the value",
            excerpt(text)
        );
        Ok(Self {
            path: path.to_owned(),
            operator,
            value: value.to_owned(),
        })
    }

    /// Whether each cell meets the condition.
    pub fn test(&self, cells: Cells<'_>) -> Result<Vec<bool>> {
        let value = unquoted(&self.value);
        let is_equality = matches!(self.operator, Operator::Equal | Operator::NotEqual);
        let asks_blank =
            is_equality && (value.is_empty() || self.value.eq_ignore_ascii_case("null"));
        let wants_blank = self.operator == Operator::Equal;
        let column = match cells {
            Cells::Dates(times) if asks_blank => {
                return Ok(times
                    .iter()
                    .map(|&time| (time == NEVER) == wants_blank)
                    .collect());
            }
            Cells::Dates(times) => {
                let value = parse_time(value)?;
                let test = |&time: &i64| {
                    self.operator
                        .holds((time != NEVER).then(|| time.cmp(&value)))
                };
                return Ok(times.iter().map(test).collect());
            }
            Cells::Plain(column) => column,
        };
        if asks_blank {
            return Ok(column
                .texts()?
                .map(|cell| is_blank(&cell) == wants_blank)
                .collect());
        }
        // Keys can be longer than a float is exact.
        if let Ok(value) = value.parse::<i64>()
            && let Some(tested) = self.test_whole(column, value)
        {
            return Ok(tested);
        }
        let number = value.parse().ok().filter(|number: &f64| number.is_finite());
        let numbers = match number.or(parse_boolean(value).map(f64::from)) {
            Some(number) => Some((column.quantities(), number)),
            // An ignored column of dates has not been read as such.
            None if is_date(value) => Some((seconds(column), parse_time(value)? as f64)),
            None => None,
        };
        match numbers {
            Some((Ok(cells), number)) => Ok(cells
                .iter()
                .map(|cell| self.operator.holds(cell.partial_cmp(&number)))
                .collect()),
            Some((Err(error), _)) if !is_equality => Err(error),
            None if column.plain_numbers().is_some() => Err(error!(
                Input,
                "the column {:?} holds numbers, and {:?} is none",
                column.name(),
                excerpt(value)
            )),
            _ => self.test_texts(column, value),
        }
    }

    fn test_whole(&self, column: &DataColumn, value: i64) -> Option<Vec<bool>> {
        let test = |cell: &str| match cell.parse::<i64>() {
            Ok(cell) => Some(self.operator.holds(Some(cell.cmp(&value)))),
            Err(_) => is_blank(cell).then_some(false),
        };
        column.check_single().ok()?;
        (0..column.num_rows())
            .map(|row| test(&column.cell(row)))
            .collect()
    }

    /// Letter case and spacing do not count, as they do not among categories.
    fn test_texts(&self, column: &DataColumn, value: &str) -> Result<Vec<bool>> {
        let value = fold(value);
        let test = |cell: &str| {
            let order = fold(cell).cmp(&value);
            // `NA` is blank, unless it is what is asked for.
            self.operator
                .holds((order.is_eq() || !is_blank(cell)).then_some(order))
        };
        Ok(column.texts()?.map(|cell| test(&cell)).collect())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.path, self.operator, self.value)
    }
}

/// The text before and after the first operator that is not in quotes.
fn split_at_operator(text: &str) -> Option<(&str, Operator, &str)> {
    let mut quote = None;
    let mut previous = ' ';
    for (at, character) in text.char_indices() {
        if quote.is_some() {
            quote.take_if(|quote| *quote == character);
        } else if matches!(character, '"' | '\'' | '`') && matches!(previous, ' ' | '.') {
            quote = Some(character);
        } else if let Some((operator, rest)) = Operator::strip(&text[at..]) {
            return Some((text[..at].trim(), operator, rest));
        }
        previous = character;
    }
    None
}
