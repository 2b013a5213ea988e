//! Dividing labelled nodes or graphs into training, validation and test rows.

use sinew_storage::internal::{ensure, error};
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;

use crate::names::Part::{self, Test, Train, Valid};
use crate::target::Target;

/// Some nodes, graphs or pairs of nodes, with what is true of each.
#[derive(Clone, Debug, Default)]
pub struct Examples {
    pub rows: Vec<u32>,
    /// For links, the second node of each pair.
    pub partners: Vec<u32>,
    pub truth: Vec<f64>,
}

impl Examples {
    pub fn of_rows(mut rows: Vec<u32>, truth: &[f64]) -> Self {
        rows.sort_unstable();
        Self {
            truth: rows.iter().map(|&row| truth[row as usize]).collect(),
            rows,
            partners: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn pick(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let mut picked = Self::default();
        for at in positions {
            picked.rows.push(self.rows[at]);
            picked.partners.extend(self.partners.get(at));
            picked.truth.push(self.truth[at]);
        }
        picked
    }
}

/// The examples of each [`Part`], in its order.
pub type Split = [Examples; 3];

/// The rows whose truth is known.
pub fn labelled(truth: &[f64]) -> Vec<u32> {
    (0..)
        .zip(truth)
        .filter(|(_, truth)| !truth.is_nan())
        .map(|(row, _)| row)
        .collect()
}

/// The parts that `column` names, or else 60/20/20.
pub fn split(
    truth: &[f64],
    target: &Target,
    column: Option<&DataColumn>,
    rng: &mut Rng,
    warnings: &mut Vec<String>,
) -> Result<Split> {
    let mut deal = |rows, turns| deal(rows, truth, target, turns, rng);
    let mut parts = match column {
        Some(column) => named_parts(column, truth)?,
        None => deal(labelled(truth), [Train, Valid, Train, Test, Train]),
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
    Ok(parts.map(|rows| Examples::of_rows(rows, truth)))
}

fn named_parts(column: &DataColumn, truth: &[f64]) -> Result<[Vec<u32>; 3]> {
    let mut parts: [Vec<u32>; 3] = Default::default();
    for (row, cell) in column.labels()?.enumerate() {
        let Some(cell) = cell else { continue };
        let part: Part = cell
            .parse()
            .map_err(|error: sinew_storage::Error| column.error_at(row, error))?;
        if !truth[row].is_nan() {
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
    rows.sort_by(|&a, &b| truth[a as usize].total_cmp(&truth[b as usize]));
    if let Target::Number(_) = target {
        // Distinct numbers sort one way only, whatever the seed.
        rows.chunks_mut(turns.len())
            .for_each(|round| rng.shuffle(round));
    }
    let mut parts: [Vec<u32>; 3] = Default::default();
    rows.into_iter()
        .zip(turns.into_iter().cycle())
        .for_each(|(row, part)| parts[part as usize].push(row));
    parts
}

/// Refuses a split that cannot be trained on, and warns of one whose scores mean little.
pub fn check(
    [train, valid, test]: &Split,
    target: &Target,
    warnings: &mut Vec<String>,
) -> Result<()> {
    ensure!(
        train.len() > 0,
        Input,
        "no labelled row is in the training part of the split"
    );
    if valid.len() == 0 {
        return Err(error!(
            Input,
            "there are too few labelled rows to set any aside for validation"
        ));
    }
    match test.len() {
        0 => {
            warnings.push("there are no test rows, so there is no test score and no verdict".into())
        }
        count @ 1..30 => warnings.push(format!(
            "the test set has only {}, so its scores are rough",
            rows(count)
        )),
        _ => {}
    }
    if let Target::Classes(classes) = target {
        let mut seen = vec![false; classes.len()];
        train
            .truth
            .iter()
            .for_each(|&class| seen[class as usize] = true);
        let unseen: Vec<_> = classes.iter().zip(seen).filter(|(_, seen)| !seen).collect();
        if let Some((first, _)) = unseen.first() {
            let count = unseen.len();
            let all = classes.len();
            warnings.push(format!(
                "no training row has {count} of the {all} classes, such as {first:?}"
            ));
        }
    }
    Ok(())
}

/// `1 row`, `2 rows`.
pub fn rows(count: usize) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}
