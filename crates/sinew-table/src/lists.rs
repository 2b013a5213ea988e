//! Cells that hold lists, such as `Comedy|Drama` or `[0.5, 1]`.

use std::collections::HashSet;

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::blocks::Dense;
use crate::column::{ColumnExt, DataColumn, Values};
use crate::limits::check_implied;
use crate::profile::is_quantity;
use crate::words::{excerpt, is_blank};

/// In the order in which they are tried: an item between bars may have a comma in it.
const SEPARATORS: [char; 3] = ['|', ';', ','];

impl DataColumn {
    /// Whether the cells are lists: in brackets, or with `|`, `;` or `,` between their items.
    ///
    /// `Paris, France` and `1,5` are single values. So without brackets or bars, it takes items that recur in
    /// different lists, which makes them fewer than the lists; or numbers that are not one number.
    #[doc(hidden)]
    pub fn holds_lists(&self) -> bool {
        let Values::Text(cells, _) = self.values() else {
            return false;
        };
        let lists: HashSet<_> = cells.iter().filter(|cell| !is_blank(cell)).collect();
        if lists.iter().all(|cell| is_quantity(cell)) {
            return false;
        }
        if lists.iter().all(|cell| inside_brackets(cell).is_some()) {
            return true;
        }
        let Some(separator) = self.list_separator() else {
            return false;
        };
        let items: HashSet<_> = lists
            .iter()
            .flat_map(|cell| items(cell, Some(separator)))
            .collect();
        separator == '|'
            || items.len() < lists.len()
            || items.iter().all(|item| item.parse::<f64>().is_ok())
    }

    /// A sparse block with a feature for each different item in the cells' lists. An item that repeats adds up.
    ///
    /// # Errors
    /// If the column is a block already.
    pub fn list_items(&self) -> Result<Self> {
        let separator = self.list_separator();
        let cells: Vec<_> = self.texts()?.collect();
        let bags = cells
            .iter()
            .map(|cell| items(cell, separator).map(|item| (item, 1.0)));
        let mut block = self.clone();
        block.values = Self::from_bags(&self.name, bags)?.values;
        Ok(block)
    }

    /// A dense block of the numbers in the cells' lists. A blank cell gives a blank row.
    ///
    /// # Errors
    /// If an item is no number, the lists differ in length, or the column is a block already.
    pub fn list_numbers(&self) -> Result<Self> {
        let separator = self.list_separator();
        let cells: Vec<_> = self.texts()?.collect();
        let mut lengths = cells.iter().map(|cell| items(cell, separator).count());
        let width = lengths.find(|&length| length > 0).unwrap_or(1);
        check_implied(
            "cells",
            cells.len().saturating_mul(width),
            cells.iter().map(|cell| cell.len()).sum(),
        )?;
        let mut values = Vec::new();
        for (row, cell) in cells.iter().enumerate() {
            let number = |item: &str| {
                item.parse()
                    .ok()
                    .filter(|number: &f32| !number.is_infinite())
            };
            match items(cell, separator)
                .map(number)
                .collect::<Option<Vec<_>>>()
            {
                Some(numbers) if numbers.is_empty() => {
                    values.resize(values.len() + width, f32::NAN)
                }
                Some(numbers) if numbers.len() == width => values.extend(numbers),
                _ => {
                    let error = error!(
                        Format,
                        "{:?} is not a list of {width} numbers",
                        excerpt(cell)
                    );
                    let remedy = Remedy::set("categorical")
                        .to(&self.name)
                        .purpose("if the items are names or codes");
                    return Err(self.locate(row, error.with_remedy(remedy)));
                }
            }
        }
        Ok(self.with_values(Values::Dense(Dense { width, values })))
    }

    /// NumPy prints an array with spaces alone.
    fn list_separator(&self) -> Option<char> {
        let Values::Text(cells, _) = self.values() else {
            return None;
        };
        let are_numbers =
            |cell| is_blank(cell) || items(cell, Some(' ')).all(|item| item.parse::<f64>().is_ok());
        let found = SEPARATORS
            .into_iter()
            .find(|&separator| cells.contains(separator));
        found.or_else(|| (cells.contains(' ') && cells.iter().all(are_numbers)).then_some(' '))
    }
}

fn inside_brackets(cell: &str) -> Option<&str> {
    [('[', ']'), ('{', '}')]
        .into_iter()
        .find_map(|(open, close)| cell.trim().strip_prefix(open)?.strip_suffix(close))
}

/// The items of a list, without their quotes. A separator inside quotes is part of its item.
fn items(cell: &str, separator: Option<char>) -> impl Iterator<Item = &str> {
    let mut rest = if is_blank(cell) {
        ""
    } else {
        inside_brackets(cell).unwrap_or(cell)
    };
    let is_separator = move |character| Some(character) == separator;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| {
            character.is_whitespace() || is_separator(character)
        });
        let quoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (item, after) = quoted
            .or_else(|| rest.split_once(is_separator))
            .unwrap_or((rest, ""));
        let is_end = rest.is_empty();
        rest = after;
        (!is_end).then(|| item.trim())
    })
    .filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(cells: &[&str]) -> DataColumn {
        DataColumn::from_texts("c", cells)
    }

    #[test]
    fn a_list_gives_the_same_items_in_any_spelling() {
        for cells in [
            ["a|b, c", "b, c", ""],
            ["['a', 'b, c']", "[\"b, c\"]", "[]"],
        ] {
            let block = column(&cells).list_items().unwrap();
            assert!(column(&cells).holds_lists() && block.feature_names().eq(["a", "b, c"]));
            assert_eq!(
                block.to_tensor().unwrap().to_vec::<f32>().unwrap(),
                [1.0, 1.0, 0.0, 1.0, 0.0, 0.0]
            );
        }
    }

    #[test]
    fn a_comma_alone_does_not_make_a_list() {
        assert!(column(&["a,b", "b,c", "a,c", "a"]).holds_lists());
        assert!(column(&["2,3,4", "1,3,5"]).holds_lists());
        for single in [
            ["Paris, France", "Lyon, France"],
            ["1,5", "2,5"],
            ["May 1, 2020", "May 2, 2020"],
        ] {
            assert!(!column(&single).holds_lists(), "{single:?}");
        }
    }

    #[test]
    fn lists_of_numbers_must_be_equally_long() {
        let block = column(&["[0.5 1]", "[2  3]"]).list_numbers().unwrap();
        assert_eq!(
            block.to_tensor().unwrap().to_vec::<f32>().unwrap(),
            [0.5, 1.0, 2.0, 3.0]
        );
        let error = column(&["1,2,3", "1,2"]).list_numbers().unwrap_err();
        assert_eq!(error.remedies()[0].option(), "categorical");
    }
}
