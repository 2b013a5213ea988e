//! From outcomes to the scores that are reported.

use std::collections::BTreeMap;

use sinew_storage::Result;

use super::curves::{self, CalibrationBin, CurvePoint};
use crate::names::Metric;
use crate::objective::{ExampleOutcome, by_label, measure};
use crate::prepare::Target;

/// The metrics that apply to some rows: means, if there were several runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    pub(crate) count: usize,
    /// The mean and the standard deviation of each.
    pub(crate) values: Vec<(Metric, f64, Option<f64>)>,
    pub(crate) labels: Vec<(String, Scores)>,
}

impl Scores {
    /// The number of rows. For links it counts the true edges, each of which is scored beside one non-edge.
    pub fn count(&self) -> usize {
        self.count
    }

    /// One metric, if it applies. ROC-AUC needs rows of both classes.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.values
            .iter()
            .find(|entry| entry.0 == metric)
            .map(|entry| entry.1)
    }

    /// The sample standard deviation of a metric between runs, if there were several.
    pub fn deviation(&self, metric: Metric) -> Option<f64> {
        self.values.iter().find(|entry| entry.0 == metric)?.2
    }

    /// Every metric that applies.
    pub fn metrics(&self) -> impl ExactSizeIterator<Item = (Metric, f64)> {
        self.values.iter().map(|&(metric, mean, _)| (metric, mean))
    }

    /// The name and the scores of each label, if there are several. These scores are then the means of those.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = (&str, &Self)> {
        self.labels.iter().map(|(name, scores)| (&**name, scores))
    }
}

/// Scores on labelled rows, and the detail behind them.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub(crate) scores: Scores,
    pub(crate) confusion: BTreeMap<(usize, usize), usize>,
    pub(crate) residuals: Vec<(f64, f64)>,
    pub(crate) precision_recall: Vec<CurvePoint>,
    pub(crate) calibration: Vec<CalibrationBin>,
    pub(crate) warnings: Vec<String>,
}

impl Evaluation {
    /// The count and the metrics.
    pub fn scores(&self) -> &Scores {
        &self.scores
    }

    /// For classes: `((label, prediction), rows)` of each cell of the confusion matrix that is not 0, in order.
    /// Classes are positions in [`Model::classes`](crate::Model::classes).
    pub fn confusion(&self) -> impl Iterator<Item = ((usize, usize), usize)> {
        self.confusion.iter().map(|(&cell, &rows)| (cell, rows))
    }

    /// For a regression: `(label, prediction)` of each row.
    pub fn residuals(&self) -> impl ExactSizeIterator<Item = (f64, f64)> {
        self.residuals.iter().copied()
    }

    /// For two classes: at most 200 points of the [rarer class's](crate::Model::rarer_class) precision-recall curve,
    /// from the highest threshold down.
    pub fn precision_recall(&self) -> &[CurvePoint] {
        &self.precision_recall
    }

    /// For two classes: how often the rarer class occurs among rows of about the same probability, from the lowest up.
    pub fn calibration(&self) -> &[CalibrationBin] {
        &self.calibration
    }

    /// What the user should know, as sentences.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Target {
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
