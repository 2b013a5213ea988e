//! When two cells name the same class or category.

use std::borrow::Cow;

use sinew_table::internal::{fold, parse_boolean};

/// One text for all that differ only in letter case, spacing or Unicode form, and for `2` and `2.0`: a column of whole
/// numbers with a blank is saved as floats. Leading zeros stay, since codes differ by them.
///
/// Models store these keys, so the rule can change only with a new [`Coding`](super::coding::Coding).
pub fn spelling_key(cell: &str) -> Cow<'_, str> {
    let folded = fold(cell);
    match folded.strip_suffix(".0") {
        Some(whole) if whole.parse::<i64>().is_ok() => whole.to_owned().into(),
        _ => folded,
    }
}

/// What a class says, if it is a way to write yes or no.
pub fn truth_value(class: &str) -> Option<bool> {
    match &*spelling_key(class) {
        "y" | "t" | "1" => Some(true),
        "n" | "f" | "0" => Some(false),
        word => parse_boolean(word),
    }
}
