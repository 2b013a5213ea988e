//! From outcomes to metrics.

use std::collections::BTreeMap;

use sinew_nn::metrics::{BinaryScores, Confusion, Residuals};
use sinew_storage::{Element, Result};
use sinew_tensor::Tensor;

use crate::names::Metric;
use crate::prepare::Target;
use crate::report::{Evaluation, Scores, curves};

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
fn by_label(outcomes: &[ExampleOutcome]) -> Vec<Vec<ExampleOutcome>> {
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

    pub fn scores(&self, outcomes: &[ExampleOutcome]) -> Result<Scores> {
        let mut labels = Vec::new();
        if let Self::Several(several) = self {
            let mut of_labels = by_label(outcomes).into_iter();
            for (name, target) in several {
                let own = of_labels.next().unwrap_or_default();
                labels.push((name.clone(), target.scores(&own)?));
            }
        }
        let has_threshold = self.metrics().contains(&Metric::AveragePrecision);
        let oriented = self.oriented(outcomes);
        let mut values = Vec::new();
        for &metric in Metric::ALL {
            let value = match metric {
                Metric::Threshold if outcomes.is_empty() => None,
                Metric::Threshold => self.decision().map(|decision| decision.threshold()),
                Metric::Precision | Metric::Recall if has_threshold => measure(metric, &oriented)?,
                _ if self.metrics().contains(&metric) => measure(metric, &oriented)?,
                _ => None,
            };
            values.extend(value.map(|value| (metric, value, None)));
        }
        let counts =
            |outcome: &&ExampleOutcome| !matches!(self, Self::Links) || outcome.truth == 1.0;
        let count = match self {
            Self::Items => outcomes.iter().map(|user| user.truth as usize).sum(),
            _ => outcomes.iter().filter(counts).count() / self.num_labels(),
        };
        Ok(Scores {
            count,
            values,
            labels,
        })
    }

    pub fn evaluation(
        &self,
        outcomes: &[ExampleOutcome],
        warnings: Vec<String>,
    ) -> Result<Evaluation> {
        let mut confusion = BTreeMap::new();
        let mut residuals = Vec::new();
        for &ExampleOutcome { truth, guess, .. } in outcomes {
            match self {
                Self::Classes(classes) if truth < classes.len() as f64 => {
                    *confusion
                        .entry((truth as usize, guess as usize))
                        .or_insert(0) += 1;
                }
                Self::Number(_) => residuals.push((truth, guess)),
                _ => {}
            }
        }
        let mut ranked = match self.decision() {
            Some(_) => self.oriented(outcomes),
            None => Vec::new(),
        };
        ranked.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        Ok(Evaluation {
            precision_recall: curves::precision_recall(&ranked),
            calibration: curves::calibration(&ranked),
            scores: self.scores(outcomes)?,
            confusion,
            residuals,
            warnings,
        })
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

/// The mean and the deviation of each metric that all of one or more runs have.
pub fn mean(runs: &[Scores]) -> Scores {
    let count = runs.len() as f64;
    let summary = |&metric| {
        let values = runs
            .iter()
            .map(|run| run.get(metric))
            .collect::<Option<Vec<f64>>>()?;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some((
            metric,
            mean,
            (runs.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
        ))
    };
    let of_label = |(label, (name, _)): (usize, &(String, Scores))| {
        let own: Vec<_> = runs.iter().map(|run| run.labels[label].1.clone()).collect();
        (name.clone(), mean(&own))
    };
    Scores {
        count: runs[0].count,
        labels: runs[0].labels.iter().enumerate().map(of_label).collect(),
        values: Metric::ALL.iter().filter_map(summary).collect(),
    }
}
