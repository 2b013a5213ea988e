//! The examples of a question with their labels, as the trainer and the metrics take them.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Result, Rng};
use sinew_table::internal::NEVER;
use sinew_table::{ExampleLabels, Examples as Asked};

use super::history::ClosedLabel;
use crate::examples::Examples;
use crate::names::Task;
use crate::objective::{Labels, Split, split_rows};
use crate::prepare::{Preparation, Scale, Target};

pub struct Labelled {
    /// The position of the entity's table.
    pub entity: usize,
    pub target: Target,
    /// The truth of a list is its length. It is NaN if there is nothing to score.
    pub all: Examples,
    known_at: Vec<i64>,
    /// The positions of each part, if the examples are split by time or came in parts.
    pub parts: Option<[Vec<u32>; 3]>,
}

/// What the labels ask for.
pub fn target_of(labels: &ExampleLabels, task: Option<Task>) -> Result<Target> {
    match labels {
        ExampleLabels::Classes(_) => {
            Ok(Target::Classes(vec!["false".into(), "true".into()].into()))
        }
        ExampleLabels::Numbers(_) => Ok(Target::Number(Scale::NONE)),
        ExampleLabels::Column(column) => Target::of(column, task, Preparation::CURRENT),
        ExampleLabels::Lists { .. } => Ok(Target::Items),
        ExampleLabels::None => bail!(Input, "the examples have no labels"),
    }
}

/// The entities and the times alone.
pub fn unlabelled(rows: Vec<u32>, times: &[i64]) -> Examples {
    Examples {
        rows,
        times: times.iter().map(|&time| time as f64).collect(),
        ..Examples::default()
    }
}

impl Labelled {
    pub fn new(asked: Asked, target: Target) -> Result<Self> {
        let truth = match &asked.labels {
            ExampleLabels::Classes(column)
            | ExampleLabels::Numbers(column)
            | ExampleLabels::Column(column) => target.truth(&[column])?,
            ExampleLabels::Lists { offsets, .. } => {
                let lengths = offsets.windows(2).map(|ends| (ends[1] - ends[0]) as f64);
                lengths
                    .map(|it| if it > 0.0 { it } else { f64::NAN })
                    .collect()
            }
            ExampleLabels::None => bail!(Input, "the examples have no labels"),
        };
        Ok(Self {
            entity: asked.entity,
            target,
            all: Examples {
                truth,
                ..unlabelled(asked.rows, &asked.times)
            },
            known_at: asked.known_at,
            parts: asked.split,
        })
    }

    /// The examples at these positions that have a label, in the order of time.
    pub fn pick(&self, positions: impl IntoIterator<Item = u32>) -> Examples {
        let positions = positions.into_iter().map(|at| at as usize);
        let mut positions = Vec::from_iter(positions.filter(|&at| !self.all.truth[at].is_nan()));
        positions.sort_by_key(|&at| self.all.times[at] as i64);
        self.all.pick(positions)
    }

    pub fn split(&self, rng: &mut Rng, warnings: &mut Vec<String>) -> Result<Split> {
        let mut split = Split::default();
        split.parts = match &self.parts {
            Some(parts) => parts.each_ref().map(|part| self.pick(part.iter().copied())),
            None => {
                let labels = Labels {
                    target: &self.target,
                    truth: &self.all.truth,
                    split: None,
                    preparation: Preparation::CURRENT,
                };
                split_rows(&labels, rng, warnings)?
                    .parts
                    .map(|part| self.pick(part.rows))
            }
        };
        Ok(split)
    }

    /// The time of the latest example that may be trained on.
    pub fn end_of_training(&self) -> Result<i64> {
        let time = |at: &u32| self.all.times[*at as usize] as i64;
        let end = match &self.parts {
            Some([train, ..]) => train.iter().map(time).max(),
            None => self.all.times.iter().map(|&time| time as i64).max(),
        };
        ensure!(end.is_some(), Input, "there is no example to train on");
        Ok(end.unwrap_or_default())
    }

    pub fn num_training(&self) -> usize {
        self.parts
            .as_ref()
            .map_or(self.all.len(), |[train, ..]| train.len())
    }

    /// The labels whose windows close. `keys` has the digest of each entity's id.
    pub fn closed_labels(&self, keys: &[u64]) -> Vec<ClosedLabel> {
        let labels = (0..self.all.len()).map(|at| ClosedLabel {
            entity: keys[self.all.rows[at] as usize],
            known_at: self.known_at[at],
            truth: self.all.truth[at],
        });
        labels
            .filter(|it| it.known_at != NEVER && !it.truth.is_nan())
            .collect()
    }
}
