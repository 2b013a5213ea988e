//! What a label column asks for: classes or a number.

use std::collections::{HashMap, HashSet};

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::internal::{ColumnExt, parse_boolean};
use sinew_table::{DataColumn, Role};

use super::placeholders::{check_for_numeric_placeholder, is_placeholder, remove_placeholder};
use super::spelling::{spelling_key, truth_value};
use super::{Preparation, Scale, Target};
use crate::names::Task;

/// More different whole numbers than this may as well be counts or prices as classes. Digits and grades are no more.
const MAX_NUMBERED_CLASSES: usize = 10;

impl Target {
    /// The target of one or more label columns.
    pub fn of_all(
        labels: &[&DataColumn],
        task: Option<Task>,
        preparation: Preparation,
    ) -> Result<Self> {
        if let [only] = labels {
            return Self::of(only, task, preparation);
        }
        let task = match labels.iter().find(|label| has_fraction(label)) {
            Some(quantity) if task.is_none() => {
                check_are_no_classes(labels, quantity)?;
                Some(Task::Regress)
            }
            _ => task,
        };
        let mut names = HashSet::new();
        let named = labels.iter().map(|label| {
            let name = label.name();
            ensure!(
                names.insert(name),
                Input,
                "a model finds columns by name, and two labels are called {name:?}"
            );
            Ok((name.to_owned(), Self::of(label, task, preparation)?))
        });
        named.collect::<Result<_>>().map(Self::Several)
    }

    /// Row after row, a number for each of `labels`, which are as many as its own.
    pub fn truth(&self, labels: &[&DataColumn]) -> Result<Vec<f64>> {
        let mut columns = self
            .each()
            .zip(labels)
            .map(|(target, label)| target.truth_of_one(label))
            .collect::<Result<Vec<_>>>()?;
        if columns.len() <= 1 {
            return Ok(columns.pop().unwrap_or_default());
        }
        let rows = 0..columns[0].len();
        Ok(rows
            .flat_map(|row| columns.iter().map(move |column| column[row]))
            .collect())
    }

    /// The target of a label column. A number is not scaled yet, since that depends on the split.
    pub fn of(label: &DataColumn, task: Option<Task>, preparation: Preparation) -> Result<Self> {
        let name = label.name();
        let labelled = label.labels()?.flatten().count();
        ensure!(
            labelled > 0,
            Input,
            "the label {name:?} is blank in every row"
        );
        if task.map_or_else(|| has_fraction(label), |task| task == Task::Regress) {
            if preparation != Preparation::V1 {
                check_for_numeric_placeholder(label)?;
            }
            return Ok(Self::Number(Scale::NONE));
        }
        if preparation == Preparation::V1 {
            return Ok(Self::Classes(exact_classes(label)?.into()));
        }

        let mut classes = classes(label)?;
        if task.is_none() {
            check_are_no_quantities(label, &classes)?;
        }
        remove_placeholder(label, &mut classes)?;
        let count = classes.len();
        ensure!(
            count > 1,
            Input,
            "the label {name:?} has one class, {:?}, so there is nothing to learn",
            classes[0]
        );
        if nearly_all_different(count, labelled) {
            let error = error!(
                Input,
                "the label {name:?} has {count} classes in {labelled} rows"
            );
            return Err(error.with_remedy(regress()));
        }
        Ok(Self::Classes(classes.into()))
    }

    /// Refuses labels to be scored on if they hold a number such as -999, as training does.
    pub fn check_placeholders(&self, labels: &[&DataColumn]) -> Result<()> {
        let mut pairs = self.each().zip(labels);
        pairs.try_for_each(|(target, label)| match target {
            Self::Number(_) => check_for_numeric_placeholder(label),
            _ => Ok(()),
        })
    }

    /// Each row's number or the position of its class, NaN if it has no label. An unknown class is one past the last.
    fn truth_of_one(&self, label: &DataColumn) -> Result<Vec<f64>> {
        let Self::Classes(classes) = self else {
            return label.as_label()?.quantities();
        };
        // The exact spelling comes first, since a model of the first release may have two spellings as two classes.
        let exact: HashMap<_, _> = classes.iter().map(String::as_str).zip(0u32..).collect();
        let folded: HashMap<_, _> = classes
            .iter()
            .map(|class| spelling_key(class))
            .zip(0u32..)
            .collect();
        let answers = [false, true].map(|answer| {
            let position = classes
                .iter()
                .position(|it| truth_value(it) == Some(answer));
            position.filter(|_| are_yes_and_no(classes.iter().map(String::as_str)))
        });
        let position = |cell: &str| {
            let by_spelling = exact.get(cell).or_else(|| folded.get(&*spelling_key(cell)));
            let by_meaning = || answers[usize::from(truth_value(cell)?)].map(|at| at as u32);
            match by_spelling.copied().or_else(by_meaning) {
                Some(position) => f64::from(position),
                None if is_placeholder(cell) && !label.unlabelled_is_declared() => f64::NAN,
                None => classes.len() as f64,
            }
        };
        Ok(label
            .labels()?
            .map(|cell| cell.map_or(f64::NAN, |cell| position(&cell)))
            .collect())
    }
}

/// Refuses to regress, unasked, a label of a few values because another one is a `quantity`.
fn check_are_no_classes(labels: &[&DataColumn], quantity: &DataColumn) -> Result<()> {
    for label in labels.iter().filter(|label| !has_fraction(label)) {
        if (1..=MAX_NUMBERED_CLASSES).contains(&classes(label)?.len()) {
            let error = error!(
                Input,
                "the label {:?} holds quantities and {:?} looks like classes; one model learns one kind",
                quantity.name(),
                label.name()
            );
            return Err(error.in_option("label").with_remedy(regress()));
        }
    }
    Ok(())
}

pub fn has_fraction(label: &DataColumn) -> bool {
    let numbers = label.as_label().and_then(|label| label.quantities());
    numbers.is_ok_and(|numbers| numbers.iter().any(|number| number.fract().abs() > 0.0))
}

/// Whether most rows have a value of their own, as names and measurements do. A few classes never count as that.
pub fn nearly_all_different(values: usize, rows: usize) -> bool {
    values > 4 && values * 2 > rows
}

/// One class for all the spellings of a value, named by the commonest of them.
pub fn classes(label: &DataColumn) -> Result<Vec<String>> {
    let label = label.as_label()?;
    let mut rows = HashMap::<_, usize>::new();
    for cell in label.labels()?.flatten() {
        *rows.entry(cell).or_default() += 1;
    }
    // A lone letter may be a grade or a code, so `Y` joins other spellings only beside a whole word.
    let has_word = rows.keys().any(|cell| parse_boolean(cell).is_some());
    let joins_answers = has_word && are_yes_and_no(rows.keys().map(|cell| &**cell));
    let key = |cell| match truth_value(cell).filter(|_| joins_answers) {
        Some(answer) => answer.to_string().into(),
        None => spelling_key(cell),
    };
    let mut spellings: Vec<_> = rows
        .iter()
        .map(|(cell, &rows)| (key(cell), std::cmp::Reverse(rows), cell))
        .collect();
    spellings.sort_unstable();
    spellings.dedup_by(|later, first| later.0 == first.0);
    let mut classes: Vec<_> = spellings
        .iter()
        .map(|(.., cell)| cell.to_string())
        .collect();
    // Where spellings vary, a stray capital must not change the order, so that of the keys stays.
    if classes.len() == rows.len() {
        classes.sort_unstable();
    }
    Ok(in_numeric_order(classes))
}

/// Whether the values say yes and no, in any spellings, and nothing else but "no label".
fn are_yes_and_no<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let answers = values
        .filter(|value| !is_placeholder(value))
        .map(truth_value);
    HashSet::from_iter(answers) == HashSet::from([Some(false), Some(true)])
}

/// One class for each spelling.
fn exact_classes(label: &DataColumn) -> Result<Vec<String>> {
    let distinct: std::collections::BTreeSet<_> = label.labels()?.flatten().collect();
    Ok(in_numeric_order(
        distinct.into_iter().map(Into::into).collect(),
    ))
}

/// Sorts classes by value if they are all numbers.
fn in_numeric_order(classes: Vec<String>) -> Vec<String> {
    let Ok(numbers) = DataColumn::from_texts("", &classes).numbers() else {
        return classes;
    };
    let mut numbered: Vec<_> = numbers.into_iter().zip(classes).collect();
    numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
    numbered.into_iter().map(|(_, class)| class).collect()
}

/// Refuses to take for classes, unasked, what may be a quantity.
pub fn check_are_no_quantities(label: &DataColumn, classes: &[String]) -> Result<()> {
    let classify = Remedy::set("task")
        .to(Task::Classify)
        .purpose("if they are classes");
    let numbers = match label.as_label()?.quantities() {
        Ok(numbers) => numbers,
        Err(error) if are_mostly_quantities(classes) => {
            return Err(error
                .context("the labels look like numbers to regress")
                .with_remedy(classify));
        }
        Err(_) => return Ok(()),
    };
    // A format's own label numbers its classes from about 0, and leaves out few. Prices would be far larger.
    let count = classes.len();
    let is_numbering = label.role() == Some(Role::Label)
        && !numbers.iter().any(|&number| number > 2.0 * count as f64);
    if count <= MAX_NUMBERED_CLASSES || is_numbering {
        return Ok(());
    }
    let error = error!(
        Input,
        "the label {:?} holds {count} different whole numbers",
        label.name()
    );
    Err(error.with_remedy(regress()).with_remedy(classify))
}

fn regress() -> Remedy {
    Remedy::set("task")
        .to(Task::Regress)
        .purpose("if it is a quantity")
}

/// Whether these are the values of a regression, but for a few slips such as `?`.
fn are_mostly_quantities(values: &[String]) -> bool {
    let numbers: Vec<f64> = values
        .iter()
        .filter_map(|value| value.replace(',', ".").parse().ok())
        .collect();
    let are_measured = numbers.len() > MAX_NUMBERED_CLASSES
        || numbers.iter().any(|number| number.fract().abs() > 0.0);
    numbers.len() * 2 > values.len() && are_measured
}
