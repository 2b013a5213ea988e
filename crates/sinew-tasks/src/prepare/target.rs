//! What is predicted, and labels as numbers.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::DataColumn;

use super::Scale;
use crate::names::{Metric, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Classes(Vec<String>),
    /// The network learns the scaled number.
    Number(Scale),
    Links,
}

impl Target {
    /// The target of a label column. A number is not scaled yet, since that depends on the split.
    pub fn of(label: &DataColumn, task: Option<Task>, warnings: &mut Vec<String>) -> Result<Self> {
        let name = label.name();
        let labelled = label.labels()?.flatten().count();
        ensure!(
            labelled > 0,
            Input,
            "the label {name:?} is blank in every row"
        );
        if task.map_or_else(|| has_fraction(label), |task| task == Task::Regress) {
            return Ok(Self::Number(Scale::NONE));
        }
        let classes = classes(label)?;
        let count = classes.len();
        if let (None, Err(error)) = (task, label.numbers())
            && are_mostly_quantities(&classes)
        {
            let remedy = Remedy::set("task")
                .to(Task::Classify)
                .purpose("if they are classes");
            return Err(error
                .context("the labels look like numbers to regress")
                .with_remedy(remedy));
        }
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
            let remedy = Remedy::set("task")
                .to(Task::Regress)
                .purpose("if it is a quantity");
            return Err(error.with_remedy(remedy));
        }
        if task.is_none() && count > 20 && label.numbers().is_ok() {
            warnings.push(format!(
                "the {count} numbers of {name:?} are taken as classes; if they are a quantity, the task is regress"
            ));
        }
        warnings.extend(two_spellings(name, &classes));
        Ok(Self::Classes(classes))
    }

    pub fn task(&self) -> Task {
        match self {
            Self::Classes(_) => Task::Classify,
            Self::Number(_) => Task::Regress,
            Self::Links => Task::Link,
        }
    }

    pub fn classes(&self) -> &[String] {
        if let Self::Classes(classes) = self {
            classes
        } else {
            &[]
        }
    }

    /// How many numbers the network gives for a node or a graph.
    pub fn output_width(&self, hidden: usize, directed: bool) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Number(_) => 1,
            // With directions, a node has one vector as a source and another as a target.
            Self::Links => hidden * (1 + usize::from(directed)),
        }
    }

    /// The metrics that apply. The first is the default.
    pub fn metrics(&self) -> &'static [Metric] {
        match self {
            Self::Classes(classes) if classes.len() == 2 => {
                &[Metric::RocAuc, Metric::Accuracy, Metric::MacroF1]
            }
            Self::Classes(_) => &[Metric::Accuracy, Metric::MacroF1],
            Self::Number(_) => &[Metric::Rmse, Metric::Mae],
            Self::Links => &[Metric::RocAuc],
        }
    }

    /// Each row's number or the position of its class, NaN if it is blank. An unknown class is one past the last.
    pub fn truth(&self, label: &DataColumn) -> Result<Vec<f64>> {
        let Self::Classes(classes) = self else {
            return label.numbers();
        };
        let positions: HashMap<&str, usize> = classes.iter().map(String::as_str).zip(0..).collect();
        let position = |class: &str| positions.get(class).copied().unwrap_or(classes.len()) as f64;
        Ok(label
            .labels()?
            .map(|class| class.map_or(f64::NAN, |class| position(&class)))
            .collect())
    }
}

pub fn has_fraction(label: &DataColumn) -> bool {
    label
        .numbers()
        .is_ok_and(|numbers| numbers.iter().any(|number| number.fract().abs() > 0.0))
}

/// Whether these are the values of a regression, but for a few slips such as `?`.
fn are_mostly_quantities(values: &[String]) -> bool {
    let numbers: Vec<f64> = values
        .iter()
        .filter_map(|value| value.replace(',', ".").parse().ok())
        .collect();
    numbers.len() * 2 > values.len() && numbers.iter().any(|number| number.fract().abs() > 0.0)
}

pub fn nearly_all_different(values: usize, rows: usize) -> bool {
    values > 4 && values * 2 > rows
}

/// The classes as written: in numeric order if they are all numbers, else in that of their bytes.
pub fn classes(label: &DataColumn) -> Result<Vec<String>> {
    let distinct: BTreeSet<_> = label.labels()?.flatten().collect();
    let mut classes: Vec<String> = distinct.into_iter().map(Into::into).collect();
    if let Ok(numbers) = DataColumn::from_texts("", &classes).numbers() {
        let mut numbered: Vec<_> = numbers.into_iter().zip(classes).collect();
        numbered.sort_by(|a, b| a.0.total_cmp(&b.0));
        classes = numbered.into_iter().map(|(_, class)| class).collect();
    }
    Ok(classes)
}

/// A warning if two of a column's distinct values differ only in letter case, outer spaces or how a number is written.
pub fn two_spellings(column: &str, values: &[String]) -> Option<String> {
    let plain = |value: &str| {
        value
            .parse()
            .map_or_else(|_| value.to_lowercase(), |number: f64| number.to_string())
    };
    let mut seen = HashMap::new();
    let (a, b) = values
        .iter()
        .find_map(|value| seen.insert(plain(value.trim()), value).zip(Some(value)))?;
    Some(format!(
        "column {column:?}: {a:?} and {b:?} count as different; if they are the same, write them alike"
    ))
}
