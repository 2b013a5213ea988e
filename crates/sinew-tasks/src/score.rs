//! From a network's outputs to losses and metrics.

use std::collections::BTreeMap;

use sinew_nn::loss;
use sinew_nn::metrics::{BinaryScores, Confusion, Residuals};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use crate::names::Metric;
use crate::report::{Evaluation, Scores};
use crate::target::Target;

/// What was predicted of one row, and what is true.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub truth: f64,
    /// The class or the number.
    pub guess: f64,
    /// Higher for the second of two classes, or for a link.
    pub rank: f64,
}

/// The first of the largest.
pub fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(
        0,
        |best, at| if values[at] > values[best] { at } else { best },
    )
}

/// The values of a network's output, which huge inputs may have overflowed.
pub fn finite_values(output: &Tensor) -> Result<Vec<f32>> {
    let values = output.to_vec::<f32>()?;
    let finite = values.iter().all(|value| value.is_finite());
    ensure!(
        finite,
        Input,
        "the network's output overflowed; some features are far beyond those it was trained on"
    );
    Ok(values)
}

impl Target {
    pub fn loss(&self, output: &Tensor, truth: &[f64]) -> Result<Tensor> {
        let column = |values: Vec<f32>| Tensor::from_slice(&values, [truth.len(), 1]);
        match self {
            Self::Classes(_) => loss::cross_entropy(
                output,
                &Tensor::new(truth.iter().map(|&class| class as i64).collect::<Vec<_>>())?,
            ),
            Self::Number(scale) => loss::mse(
                output,
                &column(truth.iter().map(|&value| scale.apply(value)).collect())?,
            ),
            Self::Links => loss::binary_cross_entropy(
                output,
                &column(truth.iter().map(|&is| is as f32).collect())?,
            ),
        }
    }

    pub fn outcomes(&self, output: &Tensor, truth: &[f64]) -> Result<Vec<Outcome>> {
        let outcome = |(row, &truth): (&[f32], &f64)| match self {
            // Logits rank rows whose probabilities would both round to 1.
            Self::Classes(_) => Outcome {
                truth,
                guess: argmax(row) as f64,
                rank: f64::from(row[1]) - f64::from(row[0]),
            },
            Self::Number(scale) => Outcome {
                truth,
                guess: scale.undo(row[0]),
                rank: 0.0,
            },
            Self::Links => Outcome {
                truth,
                guess: f64::from(row[0] > 0.0),
                rank: row[0].into(),
            },
        };
        Ok(finite_values(output)?
            .chunks(output.size(1)?)
            .zip(truth)
            .map(outcome)
            .collect())
    }

    pub fn scores(&self, outcomes: &[Outcome]) -> Result<Scores> {
        let mut values = Vec::new();
        for &metric in Metric::ALL
            .iter()
            .filter(|metric| self.metrics().contains(metric))
        {
            values.extend(measure(metric, outcomes)?.map(|value| (metric, value, None)));
        }
        let counts = |outcome: &&Outcome| !matches!(self, Self::Links) || outcome.truth == 1.0;
        Ok(Scores {
            count: outcomes.iter().filter(counts).count(),
            values,
        })
    }

    pub fn evaluation(&self, outcomes: &[Outcome], warnings: Vec<String>) -> Result<Evaluation> {
        let mut confusion = BTreeMap::new();
        let mut residuals = Vec::new();
        for &Outcome { truth, guess, .. } in outcomes {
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
        Ok(Evaluation {
            scores: self.scores(outcomes)?,
            confusion,
            residuals,
            warnings,
        })
    }
}

/// The metric, unless there are no rows, or ROC-AUC lacks a class.
pub fn measure(metric: Metric, outcomes: &[Outcome]) -> Result<Option<f64>> {
    let numbers =
        |of: fn(&Outcome) -> f64| Tensor::new(outcomes.iter().map(of).collect::<Vec<_>>());
    let classes =
        |of: fn(&Outcome) -> i64| Tensor::new(outcomes.iter().map(of).collect::<Vec<_>>());
    let has = |truth| outcomes.iter().any(|outcome| outcome.truth == truth);
    let value = match metric {
        _ if outcomes.is_empty() => return Ok(None),
        Metric::RocAuc if !(has(0.0) && has(1.0)) => return Ok(None),
        Metric::RocAuc => {
            let mut scores = BinaryScores::new();
            let known = |o: &Outcome| {
                if o.truth > 1.0 { f64::NAN } else { o.truth }
            };
            scores.add(&numbers(|outcome| outcome.rank)?, &numbers(known)?)?;
            scores.roc_auc()
        }
        Metric::Accuracy | Metric::MacroF1 => {
            let mut confusion = Confusion::new();
            confusion.add_classes(
                &classes(|outcome| outcome.guess as i64)?,
                &classes(|outcome| outcome.truth as i64)?,
            )?;
            if metric == Metric::Accuracy {
                confusion.accuracy()
            } else {
                confusion.macro_f1()
            }
        }
        Metric::Rmse | Metric::Mae => {
            let mut residuals = Residuals::new();
            residuals.add(
                &numbers(|outcome| outcome.guess)?,
                &numbers(|outcome| outcome.truth)?,
            )?;
            if metric == Metric::Rmse {
                residuals.rmse()
            } else {
                residuals.mae()
            }
        }
    };
    value.map(Some)
}

/// The mean and the deviation of each metric that all of one or more runs have.
pub fn mean(runs: &[&Scores]) -> Scores {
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
    Scores {
        count: runs[0].count,
        values: Metric::ALL.iter().filter_map(summary).collect(),
    }
}
