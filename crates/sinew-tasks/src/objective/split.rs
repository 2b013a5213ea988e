//! The division of examples into training, validation and test.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;

use super::Labels;
use super::link_split::Negatives;
use super::rounds::Rounds;
use crate::examples::{Examples, is_labelled, labelled, truth_of};
use crate::names::Part::{self, Test, Train, Valid};
use crate::prepare::Target;

/// With fewer test rows, an accuracy is uncertain by more than about 0.1.
const MIN_STEADY_TEST_ROWS: usize = 30;

#[derive(Default)]
pub struct Split {
    /// The examples of each [`Part`], in its order. Of links, the true edges come first.
    pub parts: [Examples; 3],
    /// The edges that carry messages, if some are held out.
    pub visible_edges: Option<Vec<u32>>,
    /// For links, what draws new pairs without an edge for every step of training.
    pub(super) negatives: Option<Negatives>,
    /// For recommendations and links with times, what deals the steps of training.
    pub rounds: Option<Rounds>,
}

impl Split {
    pub fn part(&self, part: Part) -> &Examples {
        &self.parts[part as usize]
    }

    pub fn train(&self) -> &Examples {
        self.part(Train)
    }

    pub fn valid(&self) -> &Examples {
        self.part(Valid)
    }

    pub fn test(&self) -> &Examples {
        self.part(Test)
    }

    /// How many of the first training examples an epoch goes through. Negatives that are drawn anew are not among them.
    pub fn examples_in_epoch(&self) -> usize {
        match self.negatives {
            Some(_) => self.train().truth.partition_point(|&truth| truth == 1.0),
            None => self.train().len(),
        }
    }

    /// Completes the examples of one step.
    pub fn add_negatives(&self, examples: &mut Examples, rng: &mut Rng) -> Result<()> {
        match &self.negatives {
            Some(negatives) => negatives.add_to(examples, rng),
            None => Ok(()),
        }
    }

    /// Refuses a split that cannot be trained on, and warns of one whose scores mean little.
    pub fn check(&self, target: &Target, warnings: &mut Vec<String>) -> Result<()> {
        ensure!(
            self.train().len() > 0,
            Input,
            "no labelled row is in the training part of the split"
        );
        ensure!(
            self.valid().len() > 0,
            Input,
            "there are too few labelled rows to set any aside for validation"
        );
        match self.test().len() {
            0 => warnings
                .push("there are no test rows, so there is no test score and no verdict".into()),
            count @ ..MIN_STEADY_TEST_ROWS => warnings.push(format!(
                "the test set has only {}, so its scores are rough",
                counted_rows(count)
            )),
            _ => {}
        }
        warnings.extend(self.untrained_classes(target.classes()));
        self.check_each_label(target, warnings)
    }

    pub(super) fn untrained_classes(&self, classes: &[String]) -> Option<String> {
        let seen: HashSet<usize> = self
            .train()
            .truth
            .iter()
            .map(|&class| class as usize)
            .collect();
        let mut unseen = (0..classes.len()).filter(|class| !seen.contains(class));
        let first = &classes[unseen.next()?];
        let count = 1 + unseen.count();
        let all = classes.len();
        Some(format!(
            "no training row has {count} of the {all} classes, such as {first:?}"
        ))
    }
}

/// The parts that the split column names, or else 60/20/20.
pub fn split_rows(labels: &Labels, rng: &mut Rng, warnings: &mut Vec<String>) -> Result<Split> {
    let Labels {
        target,
        truth,
        split: column,
        ..
    } = *labels;
    let num_labels = target.num_labels();
    let mut deal = |rows, turns| deal(rows, truth, target, turns, rng);
    let mut parts = match column {
        Some(column) => named_parts(column, truth, num_labels)?,
        None => deal(
            labelled(truth, num_labels),
            [Train, Valid, Train, Test, Train],
        ),
    };
    if let (Some(column), [train, valid, _]) = (column, &mut parts)
        && valid.is_empty()
        && !train.is_empty()
    {
        [*train, *valid, _] = deal(std::mem::take(train), [Train, Valid, Train, Train, Train]);
        let name = column.name();
        warnings.push(format!(
            "the split {name:?} has no validation rows, so a fifth of the training rows serve"
        ));
    }
    Ok(Split {
        parts: parts.map(|rows| Examples::of_rows(rows, truth, num_labels)),
        ..Split::default()
    })
}

/// As [`split_rows`], with all rows that have the same key in one part. `keys` has one for each row.
pub fn split_by_key<Key: Hash + Eq>(
    keys: &[Key],
    labels: &Labels,
    rng: &mut Rng,
    warnings: &mut Vec<String>,
) -> Result<Split> {
    let num_labels = labels.target.num_labels();
    let mut rows_of_key = HashMap::<_, Vec<u32>>::new();
    let mut truth_of_firsts = labels.truth.to_vec();
    for row in labelled(labels.truth, num_labels) {
        let rows = rows_of_key.entry(&keys[row as usize]).or_default();
        if !rows.is_empty() {
            truth_of_firsts[row as usize * num_labels..][..num_labels].fill(f64::NAN);
        }
        rows.push(row);
    }
    let firsts = Labels {
        truth: &truth_of_firsts,
        ..*labels
    };
    let mut split = split_rows(&firsts, rng, warnings)?;
    for part in &mut split.parts {
        let firsts = part.rows.iter();
        let rows = firsts.flat_map(|&first| &rows_of_key[&keys[first as usize]]);
        *part = Examples::of_rows(rows.copied().collect(), labels.truth, num_labels);
    }
    Ok(split)
}

/// The labelled rows of each part that `column` names.
pub fn named_parts(column: &DataColumn, truth: &[f64], num_labels: usize) -> Result<[Vec<u32>; 3]> {
    let mut parts: [Vec<u32>; 3] = Default::default();
    for (row, cell) in column.labels()?.enumerate() {
        let Some(cell) = cell else { continue };
        let part: Part = cell
            .parse()
            .map_err(|error: sinew_storage::Error| column.error_at(row, error))?;
        if is_labelled(truth_of(truth, row, num_labels)) {
            parts[part as usize].push(row as u32);
        }
    }
    Ok(parts)
}

/// Sorts the rows by label and deals them out in turn, which stratifies classes and numbers alike.
fn deal(
    mut rows: Vec<u32>,
    truth: &[f64],
    target: &Target,
    turns: [Part; 5],
    rng: &mut Rng,
) -> [Vec<u32>; 3] {
    rng.shuffle(&mut rows);
    let labels = |row: u32| truth_of(truth, row as usize, target.num_labels());
    rows.sort_by(|&a, &b| {
        let pairs = labels(a).iter().zip(labels(b));
        let mut orders = pairs.map(|(a, b)| a.total_cmp(b));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    });
    if let Target::Number(_) | Target::Several(_) = target {
        // Distinct labels have no ties to break at random, so without this every seed would give the same split.
        rows.chunks_mut(turns.len())
            .for_each(|round| rng.shuffle(round));
    }
    let mut parts: [Vec<u32>; 3] = Default::default();
    rows.into_iter()
        .zip(turns.into_iter().cycle())
        .for_each(|(row, part)| parts[part as usize].push(row));
    parts
}

/// `1 row`, `2 rows`.
pub fn counted_rows(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
