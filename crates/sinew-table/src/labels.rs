//! Which cells of a label column mean "no label".

use std::borrow::Cow;

use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result};

use crate::column::{ColumnExt, DataColumn};
use crate::words::{Case, fold, is_blank, parse_boolean};

/// The longest class that still looks like an abbreviation, as `LATAM` does.
const MAX_CODE_CHARS: usize = 5;

impl DataColumn {
    /// As [`texts`](Self::texts), with `None` for a blank: an empty cell, `NA`, `N/A`, `#N/A`, `NaN`, `null`, `\N`, or
    /// what the option `unlabelled` names.
    pub fn labels(&self) -> Result<impl ExactSizeIterator<Item = Option<Cow<'_, str>>>> {
        let is_unlabelled = self.unlabelled_test();
        Ok(self
            .texts()?
            .map(move |cell| Some(cell).filter(|cell| !is_unlabelled(cell))))
    }

    /// The column with every cell emptied that [`labels`](Self::labels) takes for a blank, so that its numbers leave
    /// them out too.
    ///
    /// # Errors
    /// If `NA` may be a class, as beside `EU` and `APAC`, and the option `unlabelled` does not say. Or if it is a block.
    #[doc(hidden)]
    pub fn as_label(&self) -> Result<Self> {
        if !self.unlabelled_is_declared()
            && let Some(row) = self.na_among_codes()
        {
            let cell = self.cell(row);
            let error = error!(
                Format,
                "{cell:?} may be a class like the others, or stand for no label"
            )
            .with_remedy(
                Remedy::set("unlabelled")
                    .to("none")
                    .purpose("if it is a class"),
            )
            .with_remedy(
                Remedy::set("unlabelled")
                    .to(&cell)
                    .purpose("if it is no label"),
            );
            return Err(self.locate(row, error));
        }
        let labelled = (0..)
            .zip(self.labels()?)
            .map(|(row, label)| label.map_or(u32::MAX, |_| row));
        Ok(self
            .take(&labelled.collect::<Vec<_>>())?
            .with_origin(self.origin.clone()))
    }

    fn unlabelled_test(&self) -> impl Fn(&str) -> bool + use<> {
        let declared = self.conventions().unlabelled.as_deref();
        let values: Vec<_> = declared
            .unwrap_or_default()
            .iter()
            .map(|value| fold(value).into_owned())
            .collect();
        // Only the keyword is in lower case, so that Python's `None` can be named as a value.
        let is_none = declared.is_some_and(|declared| declared == ["none"]);
        let na_is_class = declared.is_some() && self.na_among_codes().is_some();
        let numbers: Vec<f64> = values
            .iter()
            .filter_map(|value| value.parse().ok())
            .collect();
        move |cell| {
            if is_none {
                return cell.trim().is_empty();
            }
            let is_named = !values.is_empty()
                && (values.iter().any(|value| *value == fold(cell))
                    || cell
                        .trim()
                        .parse()
                        .is_ok_and(|number| numbers.contains(&number)));
            is_named || (is_blank(cell) && !(na_is_class && is_na(cell)))
        }
    }

    /// The first row with `NA`, if the classes are abbreviations that are written like it. R writes `NA` beside `TRUE`
    /// and beside grades of one letter, so those do not count.
    fn na_among_codes(&self) -> Option<usize> {
        let row = self.texts().ok()?.position(|cell| is_na(&cell))?;
        let case = Case::of(&self.cell(row));
        let declared = self.conventions().unlabelled.as_deref().unwrap_or_default();
        let is_declared = |cell: &str| declared.iter().any(|value| fold(value) == fold(cell));
        let mut has_code = false;
        for cell in self
            .texts()
            .ok()?
            .filter(|cell| !is_blank(cell) && !is_declared(cell))
        {
            let cell = cell.trim();
            let length = cell.chars().count();
            let is_alike = length == 1 || Case::of(cell) == case;
            if length > MAX_CODE_CHARS || !is_alike || !cell.starts_with(char::is_alphabetic) {
                return None;
            }
            has_code |= length > 1 && parse_boolean(cell).is_none();
        }
        has_code.then_some(row)
    }
}

fn is_na(cell: &str) -> bool {
    cell.trim().eq_ignore_ascii_case("NA")
}
