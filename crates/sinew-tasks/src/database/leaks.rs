//! Finding columns that give the label away.

use std::collections::BTreeMap;

use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::layout::{Reader, positions};
use crate::examples::Examples;
use crate::matrix::{Matrix, gather};
use crate::names::{Metric, Part};
use crate::objective::{ExampleOutcome, Split};
use crate::prepare::Target;
use crate::report::baselines;
use crate::report::trees::{TreeInputs, Trees, View};

/// The most examples that a suspect's trees are fitted on, and that they are scored on.
const MAX_EXAMPLES: usize = 2000;
/// The columns that go most closely with the label are each given to trees of their own.
const SUSPECTS: usize = 3;
/// One class of many goes only so closely with a column that gives all away.
const MIN_SUSPECT_CORRELATION: f64 = 0.15;
/// A column predicts almost perfectly if it leaves no more than this share of the errors that knowing nothing makes.
const ALMOST_NO_ERROR: f64 = 0.05;
/// A column can be right by luck about fewer validation examples than this.
const MIN_EVIDENCE: usize = 20;

/// Some columns of a table that has a row for each example.
struct OneColumn(Tensor);

impl TreeInputs for OneColumn {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        gather(&self.0, &examples.rows[..])
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        self.own(examples)?.slice(1, ..0)
    }
}

/// A warning for each column that alone predicts the validation examples almost perfectly.
///
/// `correlations` says for each summary how closely it goes with the label.
pub fn warnings(
    reader: &Reader,
    correlations: &[f64],
    target: &Target,
    split: &Split,
) -> Result<Vec<String>> {
    let provenances = reader.layout.provenances(reader.data.coding);
    let inputs = &reader.layout.input_provenances(&provenances)[0];
    let mut closest = BTreeMap::new();
    for (input, &correlation) in inputs.iter().zip(correlations) {
        if let Some(column) = input
            .column
            .as_ref()
            .filter(|_| correlation > MIN_SUSPECT_CORRELATION)
        {
            let most: &mut f64 = closest.entry(column).or_default();
            *most = most.max(correlation);
        }
    }
    let mut suspects = Vec::from_iter(closest);
    suspects.sort_by(|a, b| b.1.total_cmp(&a.1));
    if suspects.is_empty() || split.valid().len() < MIN_EVIDENCE {
        return Ok(Vec::new());
    }

    // The summaries are read once, and the examples become rows of that table.
    let mut sample = Split::default();
    let mut tables = Vec::new();
    for part in [Part::Train, Part::Valid] {
        let mut examples = split.part(part).evenly(MAX_EXAMPLES);
        tables.push(reader.read(&examples).rows[0].to_tensor()?);
        let first = sample.train().len() as u32;
        examples.rows = (first..first + examples.len() as u32).collect();
        sample.parts[part as usize] = examples;
    }
    let table = Matrix::Dense(Tensor::concat(&tables, 0)?.store()?);
    let of_nothing = errors(target, &baselines::constant(target, &sample, Part::Valid)?)?;

    let mut warnings = Vec::new();
    let mut suspects = suspects.into_iter();
    // Columns that give the label away often come together, so each that is found earns another try.
    let mut tries = SUSPECTS;
    while let Some((column, _)) = suspects.next().filter(|_| tries > 0) {
        let columns = positions(inputs, |it| it.column.as_ref() == Some(column));
        let view = View {
            inputs: &OneColumn(table.dense_columns(&columns)?),
            sees_neighbours: false,
        };
        let trees = Trees::fit(view, target, &sample, &mut Rng::new(0))?;
        let outcomes = trees.expect("it has a summary").outcomes(sample.valid())?;
        if errors(target, &outcomes)? < ALMOST_NO_ERROR * of_nothing {
            warnings.push(format!(
                "the column {column:?} alone predicts the label almost perfectly. If it is filled in or changed after its row's time, it leaks the answer and should be ignored"
            ));
        } else {
            tries -= 1;
        }
    }
    Ok(warnings)
}

/// The mean squared error of a number, the share of pairs in the wrong order for two classes, or else of wrong classes.
fn errors(target: &Target, outcomes: &[ExampleOutcome]) -> Result<f64> {
    let errors = match target.classes().len() {
        0 => target
            .measure(Metric::Rmse, outcomes)?
            .map(|rmse| rmse * rmse),
        2 => target
            .measure(Metric::RocAuc, outcomes)?
            .map(|auc| 1.0 - auc),
        _ => target
            .measure(Metric::Accuracy, outcomes)?
            .map(|share| 1.0 - share),
    };
    Ok(errors.unwrap_or(f64::NAN))
}
