//! The rows, graphs or pairs that a network is trained or scored on.

use std::sync::Arc;

use sinew_index::GraphIndex;

use crate::prepare::Sides;

/// Some nodes, graphs or pairs of nodes, with what is true of each.
#[derive(Clone, Debug, Default)]
pub struct Examples {
    pub rows: Vec<u32>,
    /// For links, the second node of each pair.
    pub partners: Vec<u32>,
    /// Row after row, a number for each label. It is NaN where one of several labels is blank.
    pub truth: Vec<f64>,
    /// For the ends of edges that have times, the time of each one's edge.
    pub times: Vec<f64>,
    /// For links, the edges that carry messages, if not those of the split.
    pub visible: Option<Arc<[u32]>>,
    /// For recommendations, what the users in `rows` should get.
    pub ranking: Option<Arc<Ranking>>,
}

impl Examples {
    pub fn of_rows(mut rows: Vec<u32>, truth: &[f64], num_labels: usize) -> Self {
        rows.sort_unstable();
        Self {
            truth: rows
                .iter()
                .flat_map(|&row| truth_of(truth, row as usize, num_labels))
                .copied()
                .collect(),
            rows,
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// How many numbers the truth of each has.
    pub fn num_labels(&self) -> usize {
        self.truth.len().checked_div(self.len()).unwrap_or(1)
    }

    pub fn are_pairs(&self) -> bool {
        !self.partners.is_empty()
    }

    pub fn pick(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let mut picked = Self {
            visible: self.visible.clone(),
            ranking: self.ranking.clone(),
            ..Self::default()
        };
        let num_labels = self.num_labels();
        for at in positions {
            picked.rows.push(self.rows[at]);
            picked.partners.extend(self.partners.get(at));
            picked.times.extend(self.times.get(at));
            picked.truth.extend(truth_of(&self.truth, at, num_labels));
        }
        picked
    }

    /// At most `count` of them, evenly spread.
    pub fn evenly(&self, count: usize) -> Self {
        let count = count.min(self.len());
        self.pick((0..count).map(|at| at * self.len() / count))
    }

    /// All of them in their order, `size` at a time.
    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        let starts = (0..self.len()).step_by(size);
        starts.map(move |start| self.pick((start..self.len()).take(size)))
    }
}

/// What some users should be recommended. Both graphs run from nodes to positions among the items.
#[derive(Debug)]
pub struct Ranking {
    pub sides: Arc<Sides>,
    pub relevant: GraphIndex,
    /// The items that a user has already, which are never recommended.
    pub known: GraphIndex,
}

/// The truth of one row.
pub fn truth_of(truth: &[f64], row: usize, num_labels: usize) -> &[f64] {
    &truth[row * num_labels..][..num_labels]
}

pub fn is_labelled(truth_of_row: &[f64]) -> bool {
    truth_of_row.iter().any(|truth| !truth.is_nan())
}

/// The rows that have any label.
pub fn labelled(truth: &[f64], num_labels: usize) -> Vec<u32> {
    (0..)
        .zip(truth.chunks(num_labels))
        .filter(|(_, truth)| is_labelled(truth))
        .map(|(row, _)| row)
        .collect()
}
