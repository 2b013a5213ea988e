//! What is predicted.

use serde::{Deserialize, Serialize};

use super::Scale;
use crate::names::{Metric, Task};

/// The rule for one label of two classes. All log-odds are those of the second class.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub first_is_rarer: bool,
    pub is_rare: bool,
    /// The calibrated log-odds are `slope * score + shift`.
    pub slope: f64,
    pub shift: f64,
    /// The calibrated log-odds above which the second class is predicted.
    pub cut: f64,
}

impl Decision {
    /// Whether its numbers are those that a training can give.
    pub fn is_sound(&self) -> bool {
        self.slope > 0.0 && (self.slope + self.shift + self.cut).is_finite()
    }
}

/// The names of a label's classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Classes {
    names: Vec<String>,
    /// For two classes. A model stores it apart, since the first release stored the names alone.
    #[serde(skip)]
    pub decision: Option<Decision>,
}

impl From<Vec<String>> for Classes {
    fn from(names: Vec<String>) -> Self {
        Self {
            names,
            decision: None,
        }
    }
}

impl std::ops::Deref for Classes {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Classes(Classes),
    /// The network learns the scaled number.
    Number(Scale),
    Links,
    /// Two or more labels with their names: all of classes, or all of numbers.
    Several(Vec<(String, Target)>),
    /// The items to recommend to each user.
    Items,
}

impl Target {
    /// The target of each label: itself, unless it has several.
    pub fn each(&self) -> impl ExactSizeIterator<Item = &Self> {
        (0..self.num_labels()).map(move |label| match self {
            Self::Several(labels) => &labels[label].1,
            only => only,
        })
    }

    /// How many numbers a row's truth has.
    pub fn num_labels(&self) -> usize {
        match self {
            Self::Several(labels) => labels.len(),
            _ => 1,
        }
    }

    /// The labels with their names, if there are several.
    pub fn several(&self) -> &[(String, Self)] {
        match self {
            Self::Several(labels) => labels,
            _ => &[],
        }
    }

    /// Whether training could have made it. A damaged file may hold any other.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Classes(classes) => {
                classes.len() > 1 && classes.decision.is_none_or(|it| it.is_sound())
            }
            Self::Number(_) | Self::Links | Self::Items => true,
            Self::Several(labels) => {
                let fits = |target: &Self| {
                    matches!(target, Self::Classes(_) | Self::Number(_))
                        && target.is_sound()
                        && target.task() == self.task()
                };
                labels.len() > 1 && self.each().all(fits)
            }
        }
    }

    /// Scales each number by the truth of the training rows.
    pub fn fit_scales(&mut self, truth: &[f64]) {
        match self {
            Self::Number(scale) => *scale = Scale::standard(truth.iter().copied()),
            Self::Several(labels) => {
                let count = labels.len();
                for (label, (_, target)) in labels.iter_mut().enumerate() {
                    let own: Vec<_> = truth.iter().skip(label).step_by(count).copied().collect();
                    target.fit_scales(&own);
                }
            }
            Self::Classes(_) | Self::Links | Self::Items => {}
        }
    }

    pub fn task(&self) -> Task {
        match self {
            Self::Classes(_) => Task::Classify,
            Self::Number(_) => Task::Regress,
            Self::Links | Self::Items => Task::Link,
            Self::Several(labels) => labels[0].1.task(),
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
            Self::Items => hidden,
            // Every label gets as many as the widest needs, so that one operation gives the loss of all.
            Self::Several(labels) => {
                let widths = self.each().map(|it| it.output_width(hidden, directed));
                labels.len() * widths.max().unwrap_or(0)
            }
        }
    }

    /// The metrics that apply. The first is the default.
    pub fn metrics(&self) -> &'static [Metric] {
        match self {
            Self::Classes(classes) if classes.len() == 2 => &[
                Metric::RocAuc,
                Metric::Accuracy,
                Metric::MacroF1,
                Metric::AveragePrecision,
            ],
            Self::Classes(_) => &[Metric::Accuracy, Metric::MacroF1],
            Self::Number(_) => &[Metric::Rmse, Metric::Mae],
            Self::Links => &[Metric::RocAuc],
            Self::Items => &[Metric::NdcgAtK, Metric::RecallAtK],
            // The metrics for many classes also suit two, so the label with the most classes decides.
            Self::Several(labels) => {
                let widest = self.each().max_by_key(|target| target.classes().len());
                widest.unwrap_or(&labels[0].1).metrics()
            }
        }
    }
}
