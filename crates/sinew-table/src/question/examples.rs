//! Entities at times, with their labels and their split.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};

use crate::column::{ColumnExt, DataColumn};
use crate::database::{NEVER, format_time};
use crate::words::{excerpt, fold};

/// Where validation and test start, as shares of the examples. The latest examples are the most like those to come, so
/// training reaches further than in a random split.
const BOUNDARIES: [f64; 2] = [0.7, 0.85];

/// Rows of the entity of a [`Question`](crate::Question), each at a time. An example may see only what is earlier.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Examples {
    /// The position of the entity's table.
    pub entity: usize,
    /// The row of each example.
    pub rows: Vec<u32>,
    /// The time of each example.
    pub times: Vec<i64>,
    /// The time from which each label is known, or `i64::MAX` if it may never be an input.
    pub known_at: Vec<i64>,
    /// The answers.
    pub labels: ExampleLabels,
    /// The positions of the examples for training, validation and test, unless there are no times to split by.
    pub split: Option<[Vec<u32>; 3]>,
    /// What was noticed and let pass, as sentences for the user.
    pub warnings: Vec<String>,
}

/// The answer to a question for each of its [`Examples`].
#[derive(Clone, Debug)]
pub enum ExampleLabels {
    /// They are yet to be predicted.
    None,
    /// `false` or `true`, for a comparison.
    Classes(DataColumn),
    /// An aggregate.
    Numbers(DataColumn),
    /// A column of classes or of numbers, without blanks.
    Column(DataColumn),
    /// The list of example `i` is `items[offsets[i]..offsets[i + 1]]`. It is sorted, and may be empty.
    Lists {
        /// The position of the table that the items are rows of.
        table: usize,
        /// Where each list starts, and the last one ends.
        offsets: Vec<usize>,
        /// All the lists.
        items: Vec<u32>,
    },
}

impl Examples {
    pub(super) fn new(entity: usize, rows: Vec<u32>, times: Vec<i64>) -> Self {
        Self {
            entity,
            known_at: vec![NEVER; rows.len()],
            rows,
            times,
            labels: ExampleLabels::None,
            split: None,
            warnings: Vec::new(),
        }
    }

    /// The number of examples.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Splits so that examples of one time stay together, and no window of `span` seconds reaches into the next part.
    pub(super) fn split_by_time(&mut self, span: i64) -> Result<()> {
        let mut sorted = self.times.clone();
        sorted.sort_unstable();
        // Each distinct time, with the number of examples before it.
        let mut starts = Vec::from_iter(sorted.iter().copied().enumerate());
        starts.dedup_by_key(|&mut (_, time)| time);
        ensure!(
            starts.len() >= 3,
            Input,
            "the examples have only {} different times, and training, validation and test need one each",
            starts.len()
        );
        let nearest = |share: f64, range: std::ops::Range<usize>| {
            let wanted = (share * self.len() as f64) as usize;
            let first = range.start;
            range
                .min_by_key(|&at| starts[at].0.abs_diff(wanted))
                .unwrap_or(first)
        };
        let test = nearest(BOUNDARIES[1], 2..starts.len());
        // Validation needs a time whose window closes before the test starts.
        let closed = starts[..test].partition_point(|&(_, time)| time + span <= starts[test].1);
        let valid = nearest(BOUNDARIES[0], 1..closed);
        let mut parts = [const { Vec::new() }; 3];
        for (at, &time) in (0..).zip(&self.times) {
            parts[usize::from(time >= starts[valid].1) + usize::from(time >= starts[test].1)]
                .push(at);
        }
        self.set_split(parts, span)
    }

    /// Takes these parts, without the examples whose window of `span` seconds reaches into a later one.
    pub(super) fn set_split(&mut self, mut parts: [Vec<u32>; 3], span: i64) -> Result<()> {
        let time = |&at: &u32| self.times[at as usize];
        let starts = parts
            .each_ref()
            .map(|part| part.iter().map(time).min().unwrap_or(NEVER));
        let ends = [starts[1].min(starts[2]), starts[2]];
        for ((part, end), name) in parts.iter_mut().zip(ends).zip(["training", "validation"]) {
            let count = part.len();
            part.retain(|at| time(at) + span <= end);
            let end = format_time(end);
            ensure!(
                !part.is_empty(),
                Input,
                "every {name} example reaches past {end}, where a later part starts; the split must be by time"
            );
            if let count @ 1.. = count - part.len() {
                self.warnings.push(format!(
                    "left out the {name} examples that reach past {end}, where a later part starts (rows like it: {count})"
                ));
            }
        }
        self.split = Some(parts);
        Ok(())
    }

    /// Takes these parts as they are, and warns if they do not follow each other in time.
    pub(super) fn keep_split(&mut self, parts: [Vec<u32>; 3]) {
        let times = |part: usize| parts[part].iter().map(|&at| self.times[at as usize]);
        if (0..2).any(|part| times(part).max() > times(part + 1).min()) {
            self.warnings.push(
                "the examples are not split by time, so the test may flatter the model".into(),
            );
        }
        self.split = Some(parts);
    }

    /// Fails if the training examples leave nothing to learn. `name` is that of the label.
    pub(super) fn check_labels_differ(&self, name: &str) -> Result<()> {
        let all = || Vec::from_iter(0..self.len() as u32);
        let train = self
            .split
            .as_ref()
            .map_or_else(all, |parts| parts[0].clone());
        let mut train = train.into_iter().map(|at| at as usize);
        let (column, kind) = match &self.labels {
            ExampleLabels::None => return Ok(()),
            ExampleLabels::Lists { offsets, .. } => {
                let has_items = train.any(|at| offsets[at] < offsets[at + 1]);
                ensure!(
                    has_items,
                    Input,
                    "{name} is empty in every training example"
                );
                return Ok(());
            }
            ExampleLabels::Numbers(column) => (column, "value"),
            ExampleLabels::Classes(column) | ExampleLabels::Column(column) => (column, "class"),
        };
        let Some(first) = train.next().map(|at| column.cell(at)) else {
            bail!(Input, "no example has a label in {name:?}");
        };
        ensure!(
            train.any(|at| fold(&column.cell(at)) != fold(&first)),
            Input,
            "{name:?} leaves only one {kind}: it is {:?} in every training example",
            excerpt(&first)
        );
        Ok(())
    }
}
