//! What is predicted.

use serde::{Deserialize, Serialize};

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
}
