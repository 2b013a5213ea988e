//! What the inputs are worth: to boosted trees, to the network, and each column alone.

use std::collections::BTreeMap;

use sinew_nn::Context;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use super::layout::{Provenance, Reader, Rows, Subgraphs};
use super::predictor::Predictor;
use crate::names::{InputKind, Metric, Part};
use crate::objective::{ExampleOutcome, Examples, Split};
use crate::prepare::{Matrix, Target, gather};
use crate::report::trees::{TreeInputs, Trees, View};
use crate::report::{Importance, baselines};

/// Each column or relation costs a pass over so many validation examples.
const MAX_EXAMPLES: usize = 2000;
const MAX_RANKED: usize = 300;
const MAX_COLUMNS: usize = 40;
const MAX_RELATIONS: usize = 16;
/// The columns that go most closely with the label are each given to trees of their own.
const SUSPECTS: usize = 3;
/// One class of many goes only so closely with a column that gives all away.
const MIN_SUSPECT_CORRELATION: f64 = 0.15;
/// A column predicts almost perfectly if it leaves no more than this share of the errors that knowing nothing makes.
const ALMOST_NO_ERROR: f64 = 0.05;
/// A column can be right by luck about fewer validation examples than this.
const MIN_EVIDENCE: usize = 20;

/// The trees' columns: the summaries of the network without edges, and the others.
pub struct SummaryColumns<'a> {
    own: Reader<'a>,
    all: Reader<'a>,
    /// The positions of the summaries that `own` lacks.
    related: Vec<u32>,
}

impl<'a> SummaryColumns<'a> {
    pub fn new(own: Reader<'a>, all: Reader<'a>) -> Self {
        let has_labels = own.layout.labels.is_some();
        let provenances = all.layout.provenances(all.data.coding);
        let is_related = |it: &Provenance| !it.keys.is_empty() || (it.is_label && !has_labels);
        let related = positions(&all.layout.input_provenances(&provenances)[0], is_related);
        Self { own, all, related }
    }
}

impl TreeInputs for SummaryColumns<'_> {
    fn own(&self, examples: &Examples) -> Result<Tensor> {
        self.own.read(examples).rows[0].to_tensor()
    }

    fn neighbours(&self, examples: &Examples) -> Result<Tensor> {
        Matrix::Dense(self.all.read(examples).rows[0].to_tensor()?).dense_columns(&self.related)
    }
}

fn positions(inputs: &[&Provenance], is_wanted: impl Fn(&Provenance) -> bool) -> Vec<u32> {
    let wanted = (0..).zip(inputs).filter(|(_, input)| is_wanted(input));
    wanted.map(|(position, _)| position).collect()
}

/// How much worse the metric gets when all inputs from one column, or through one key, are dealt among the rows at
/// random. The most important comes first.
pub fn importances(
    predictor: Predictor,
    target: &Target,
    valid: &Examples,
    rng: &mut Rng,
) -> Result<Vec<Importance>> {
    let Predictor {
        reader, settings, ..
    } = predictor;
    let examples = valid.evenly(if settings.top.is_some() {
        MAX_RANKED
    } else {
        MAX_EXAMPLES
    });
    let merit = |subgraphs: &Subgraphs| -> Result<Option<f64>> {
        let pass = predictor
            .network
            .entity
            .forward(subgraphs, &mut Context::inference())?;
        let outcomes = predictor.outcomes_of(&pass.output, target, &examples)?;
        target.tuned_merit(settings.metric, outcomes)
    };
    let subgraphs = reader.read(&examples);
    let Some(whole) = merit(&subgraphs)? else {
        return Ok(Vec::new());
    };

    let provenances = reader.layout.provenances(reader.data.coding);
    let inputs = reader.layout.input_provenances(&provenances);
    let mut importances = Vec::new();
    let mut measure =
        |kind, name: String, is_shuffled: &dyn Fn(&Provenance) -> bool| -> Result<()> {
            let mut changed = subgraphs.clone();
            for (rows, inputs) in changed.rows.iter_mut().zip(&inputs) {
                shuffle_columns(rows, &positions(inputs, is_shuffled), rng);
            }
            let value = whole - merit(&changed)?.unwrap_or(whole);
            importances.push(Importance { kind, name, value });
            Ok(())
        };
    // Inputs are in the order of how closely they go with the label, so a limit leaves out the least promising.
    let all = || inputs.iter().flatten();
    for column in first_different(all().filter_map(|it| it.column.as_ref()), MAX_COLUMNS) {
        measure(InputKind::NodeColumn, column.clone(), &|it| {
            it.column.as_ref() == Some(column)
        })?;
    }
    for key in first_different(all().flat_map(|it| &it.keys), MAX_RELATIONS) {
        let name = reader.data.coding.key_name(*key);
        measure(InputKind::Relation, name, &|it| it.keys.contains(key))?;
    }
    if all().any(|it| it.is_label) {
        measure(InputKind::NeighbourLabels, "earlier labels".into(), &|it| {
            it.is_label
        })?;
    }
    importances.sort_by(|a, b| b.value.total_cmp(&a.value));
    Ok(importances)
}

fn first_different<T: PartialEq>(values: impl Iterator<Item = T>, count: usize) -> Vec<T> {
    let mut different = Vec::new();
    for value in values {
        if different.len() < count && !different.contains(&value) {
            different.push(value);
        }
    }
    different
}

fn shuffle_columns(rows: &mut Rows, columns: &[u32], rng: &mut Rng) {
    if columns.is_empty() {
        return;
    }
    for row in (1..rows.count).rev() {
        let other = rng.below(row + 1);
        for &column in columns {
            let cell = |row: usize| row * rows.width + column as usize;
            rows.values.swap(cell(row), cell(other));
        }
    }
}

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
pub fn leaks(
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
    // Columns that give the label away often come together, so each that is found earns another look.
    let mut looks = SUSPECTS;
    while let Some((column, _)) = suspects.next().filter(|_| looks > 0) {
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
            looks -= 1;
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
