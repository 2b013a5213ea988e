//! From outcomes to metrics.

use sinew_nn::metrics::{BinaryScores, Confusion, Residuals};
use sinew_storage::{Element, Result};
use sinew_tensor::Tensor;

use crate::names::Metric;
use crate::prepare::Target;

/// What was predicted of one row, and what is true.
///
/// Of a user's recommendations, `truth` is the number of held-out items, `guess` the recall and `rank` the nDCG.
#[derive(Clone, Copy, Debug)]
pub struct ExampleOutcome {
    pub truth: f64,
    /// The class or the number.
    pub guess: f64,
    /// Higher for the second of two classes, or for a link.
    pub rank: f64,
    /// Which of several labels it is about. Each row has an outcome for every label, in their order.
    pub label: usize,
}

impl ExampleOutcome {
    /// That of a row that lacks one of several labels. No metric counts it.
    pub const BLANK: Self = Self {
        truth: f64::NAN,
        guess: 0.0,
        rank: 0.0,
        label: 0,
    };
}

/// The outcomes of each label that are not blank.
pub fn by_label(outcomes: &[ExampleOutcome]) -> Vec<Vec<ExampleOutcome>> {
    let count = outcomes.iter().map(|it| it.label + 1).max().unwrap_or(0);
    let mut labels = vec![Vec::new(); count];
    for outcome in outcomes.iter().filter(|it| !it.truth.is_nan()) {
        labels[outcome.label].push(ExampleOutcome {
            label: 0,
            ..*outcome
        });
    }
    labels
}

impl Target {
    /// As [`measure`], for outcomes in the order of its own classes.
    pub fn measure(&self, metric: Metric, outcomes: &[ExampleOutcome]) -> Result<Option<f64>> {
        measure(metric, &self.oriented(outcomes))
    }
}

/// The metric; of several labels, its mean over those that have it. Precision and recall are those of class 1.
pub fn measure(metric: Metric, outcomes: &[ExampleOutcome]) -> Result<Option<f64>> {
    if outcomes.iter().all(|outcome| outcome.label == 0) {
        return measure_one(metric, outcomes);
    }
    let mut values = Vec::new();
    for own in by_label(outcomes) {
        values.extend(measure_one(metric, &own)?);
    }
    Ok((!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64))
}

/// The metric of one label, unless there are no rows, or it needs a class that they lack.
fn measure_one(metric: Metric, outcomes: &[ExampleOutcome]) -> Result<Option<f64>> {
    let has = |truth| outcomes.iter().any(|outcome| outcome.truth == truth);
    let value = match metric {
        _ if outcomes.is_empty() => return Ok(None),
        Metric::RocAuc if !(has(0.0) && has(1.0)) => return Ok(None),
        Metric::RocAuc => binary_scores(outcomes)?.roc_auc(),
        Metric::AveragePrecision | Metric::Recall if !has(1.0) => return Ok(None),
        Metric::AveragePrecision => binary_scores(outcomes)?.average_precision(),
        Metric::Precision => Ok(confusion(outcomes)?.precision(1)),
        Metric::Recall => Ok(confusion(outcomes)?.recall(1)),
        // It belongs to the predictor, and outcomes do not show it.
        Metric::Threshold => return Ok(None),
        Metric::Accuracy => confusion(outcomes)?.accuracy(),
        Metric::MacroF1 => confusion(outcomes)?.macro_f1(),
        Metric::Rmse => residuals(outcomes)?.rmse(),
        Metric::Mae => residuals(outcomes)?.mae(),
        Metric::RecallAtK => {
            Ok(outcomes.iter().map(|it| it.guess).sum::<f64>() / outcomes.len() as f64)
        }
        Metric::NdcgAtK => {
            Ok(outcomes.iter().map(|it| it.rank).sum::<f64>() / outcomes.len() as f64)
        }
    };
    value.map(Some)
}

fn field<T: Element>(outcomes: &[ExampleOutcome], of: fn(&ExampleOutcome) -> T) -> Result<Tensor> {
    let values: Vec<T> = outcomes.iter().map(of).collect();
    Tensor::from_slice(&values, [values.len()])
}

fn binary_scores(outcomes: &[ExampleOutcome]) -> Result<BinaryScores> {
    // A class that the model does not know is neither of the two, and NaN leaves its rows out.
    let truth = field(
        outcomes,
        |it| if it.truth > 1.0 { f64::NAN } else { it.truth },
    )?;
    let mut scores = BinaryScores::new();
    scores.add(&field(outcomes, |it| it.rank)?, &truth)?;
    Ok(scores)
}

fn confusion(outcomes: &[ExampleOutcome]) -> Result<Confusion> {
    let guesses = field(outcomes, |it| it.guess as i64)?;
    let mut confusion = Confusion::new();
    confusion.add_classes(&guesses, &field(outcomes, |it| it.truth as i64)?)?;
    Ok(confusion)
}

fn residuals(outcomes: &[ExampleOutcome]) -> Result<Residuals> {
    let guesses = field(outcomes, |it| it.guess)?;
    let mut residuals = Residuals::new();
    residuals.add(&guesses, &field(outcomes, |it| it.truth)?)?;
    Ok(residuals)
}
