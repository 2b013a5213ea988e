//! The values of a label that may stand for "no label", such as `unknown` or -999.

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result};
use sinew_table::internal::{ColumnExt, excerpt};
use sinew_table::{DataColumn, Role};

use super::spelling::{spelling_key, truth_value};

/// What people write for "no label", as [`spelling_key`] gives it. `other` is too often a real class.
const PLACEHOLDERS: &[&str] = &[
    "none",
    "unknown",
    "unk",
    "unlabelled",
    "unlabeled",
    "not labelled",
    "not labeled",
    "no label",
    "(blank)",
    "<na>",
    "#value!",
    "#div/0!",
    "#ref!",
    "missing",
    "undefined",
    "not available",
    "n.a.",
    "tbd",
    "?",
    "-",
    "--",
];

/// Fewer different numbers are a scale, such as -1, 0 and 1, whose ends say nothing.
const MIN_MEASURED_VALUES: usize = 10;
/// Prices and counts have long tails, so 999 is suspect only this many times their range above the others.
const FAR_ABOVE: f64 = 5.0;

/// Takes out the class that stands for "no label", or asks if it may be a class.
///
/// Arrays have no blank, so by convention their nodes without a label get -1. Anywhere else, -1 may be a class, as in
/// -1, 0 and 1 for bad, neutral and good.
pub fn remove_placeholder(label: &DataColumn, classes: &mut Vec<String>) -> Result<()> {
    let Some(position) = find_placeholder(classes).filter(|_| !label.unlabelled_is_declared())
    else {
        return Ok(());
    };
    let placeholder = classes.remove(position);
    let is_array =
        label.role() == Some(Role::Label) && label.kind() == sinew_table::ColumnKind::Number;
    if is_array {
        return Ok(());
    }
    Err(ambiguous_placeholder(label, &placeholder, "a class"))
}

/// `otherwise` is what the value is if it is no placeholder.
fn ambiguous_placeholder(label: &DataColumn, value: &str, otherwise: &str) -> Error {
    let name = label.name();
    // In lower case it would be the keyword.
    let named = if value == "none" { "None" } else { value };
    error!(
        Input,
        "{:?} in the label {name:?} may be {otherwise}, or stand for no label",
        excerpt(value)
    )
    .with_remedy(
        Remedy::set("unlabelled")
            .to(named)
            .purpose("if it is no label"),
    )
    .with_remedy(
        Remedy::set("unlabelled")
            .to("none")
            .purpose(format_args!("if it is {otherwise}")),
    )
}

/// Of two classes neither is a placeholder, or there would be nothing to learn.
fn find_placeholder(classes: &[String]) -> Option<usize> {
    if classes.len() <= 2 {
        return None;
    }
    // Several negative numbers are a scale, and a dash beside a plus is a sign.
    let is_scale = classes.iter().filter(|class| is_negative(class)).count() > 1;
    let has_plus = classes.iter().any(|class| class == "+");
    // Beside `mild` and `severe`, `none` is a class. Beside `yes` and `no`, or numbers, it is Python's blank.
    let is_answer = |class: &String| truth_value(class).is_some() || class.parse::<f64>().is_ok();
    let are_answers = classes
        .iter()
        .all(|class| is_none(class) || is_answer(class));
    classes.iter().position(|class| {
        let has_meaning = (is_scale && is_negative(class))
            || (has_plus && class.starts_with('-'))
            || (!are_answers && is_none(class));
        is_placeholder(class) && !has_meaning
    })
}

fn is_none(value: &str) -> bool {
    spelling_key(value) == "none"
}

pub fn is_placeholder(value: &str) -> bool {
    is_negative(value) || PLACEHOLDERS.contains(&&*spelling_key(value))
}

fn is_negative(value: &str) -> bool {
    spelling_key(value)
        .parse::<i64>()
        .is_ok_and(|number| number < 0)
}

/// Refuses to regress on a number such as -999, unless the user has said which labels are blank.
pub fn check_for_numeric_placeholder(label: &DataColumn) -> Result<()> {
    if label.unlabelled_is_declared() {
        return Ok(());
    }
    let mut numbers = label.as_label()?.quantities()?;
    numbers.retain(|number| !number.is_nan());
    numbers.sort_unstable_by(f64::total_cmp);
    match find_numeric_placeholder(&numbers) {
        Some(value) => Err(ambiguous_placeholder(
            label,
            &value.to_string(),
            "a real value",
        )),
        None => Ok(()),
    }
}

/// The lowest or the highest of the `sorted` numbers, if it is a usual code and stands apart from the others.
fn find_numeric_placeholder(sorted: &[f64]) -> Option<f64> {
    let runs = Vec::from_iter(sorted.chunk_by(|a, b| a == b));
    let [lowest, second, .., last_but_one, highest] = runs[..] else {
        return None;
    };
    let [low, high] = [lowest[0], highest[0]];
    let is_only_negative = low < 0.0 && second[0] >= 0.0;
    let is_far_below = second[0] - low > high - second[0];
    // A real -1 is rarer than the next value, as the ends of a distribution are.
    let is_spike = runs.len() > MIN_MEASURED_VALUES && lowest.len() > second.len();
    if (is_nines(-low) && (is_only_negative || is_far_below))
        || ([-1.0, -9.0].contains(&low) && is_only_negative && is_spike)
    {
        return Some(low);
    }
    let is_far_above = high - last_but_one[0] > FAR_ABOVE * (last_but_one[0] - low);
    (is_nines(high) && is_far_above).then_some(high)
}

/// Whether the whole part is two nines or more, as in 99, 999.9 and 999.25.
fn is_nines(number: f64) -> bool {
    number >= 99.0
        && number
            .trunc()
            .to_string()
            .bytes()
            .all(|digit| digit == b'9')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_placeholder_if_it_is_a_usual_code_that_stands_apart() {
        let among = |others: std::ops::Range<i32>, extra: &[f64]| {
            let mut numbers = Vec::from_iter(others.map(f64::from).chain(extra.iter().copied()));
            numbers.sort_by(f64::total_cmp);
            find_numeric_placeholder(&numbers)
        };
        assert_eq!(among(0..5000, &[-999.0]), Some(-999.0));
        assert_eq!(among(-20..40, &[-999.25]), Some(-999.25));
        assert_eq!(among(18..90, &[999.0]), Some(999.0));
        assert_eq!(among(0..30, &[-1.0, -1.0]), Some(-1.0));

        assert_eq!(among(-900..900, &[-999.0]), None);
        assert_eq!(among(1..400, &[999.0]), None);
        assert_eq!(among(0..30, &[-1.0]), None);
        assert_eq!(among(0..5, &[-1.0, -1.0]), None);
        assert_eq!(among(0..30, &[-873.0]), None);
    }
}
