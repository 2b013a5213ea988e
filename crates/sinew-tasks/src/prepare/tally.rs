//! How a column of new data differs from the one that a model was trained on.

use serde::{Deserialize, Serialize};
use sinew_table::internal::excerpt;

use crate::record::record;

/// Fewer strange cells than this are no pattern.
const MIN_STRANGE_CELLS: usize = 5;
/// A value this many widths of the range beyond it is no longer the tail of the same distribution.
const FAR_WIDTHS: f64 = 10.0;

record! {
    /// A column whose values are unlike those that the model was trained on, so that predictions cannot be trusted.
    pub struct OutOfRange {
        /// The column's name.
        column: String => &str,
        /// What is wrong with it, as a sentence. It is among the warnings too.
        warning: String => &str,
    }
}

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ValueRange {
    pub min: f64,
    pub max: f64,
}

impl Default for ValueRange {
    /// The range of no numbers.
    fn default() -> Self {
        Self {
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
        }
    }
}

impl ValueRange {
    pub fn add(&mut self, value: f64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
    }

    fn is_empty(&self) -> bool {
        self.min > self.max
    }

    /// How far a value lies outside, in widths of the range. A range of one value counts as 1 wide.
    fn excess(&self, value: f64) -> f64 {
        let width = if self.max > self.min {
            self.max - self.min
        } else {
            1.0
        };
        (self.min - value).max(value - self.max).max(0.0) / width
    }
}

/// What encoding one column has met.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    /// The cells that are not blank; for a block or a bag, the entries.
    filled: usize,
    blank: usize,
    /// The blanks of features that had values in training.
    lost: usize,
    unseen: usize,
    first_unseen: Option<String>,
    outside: usize,
    farthest: Option<Outlier>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Outlier {
    value: f64,
    range: ValueRange,
    excess: f64,
}

impl Tally {
    /// That of a column, from those of its parts.
    pub fn total(parts: Vec<Self>) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.filled += part.filled;
            total.blank += part.blank;
            total.lost += part.lost;
            total.unseen += part.unseen;
            total.outside += part.outside;
            total.first_unseen = total.first_unseen.or(part.first_unseen);
            let excess = |outlier: Option<Outlier>| outlier.map_or(0.0, |it| it.excess);
            if excess(part.farthest) > excess(total.farthest) {
                total.farthest = part.farthest;
            }
        }
        total
    }

    /// `range` is that of the feature in training, if it is known.
    pub fn number(&mut self, value: f64, range: Option<&ValueRange>) {
        if value.is_nan() {
            self.blank += 1;
            self.lost += usize::from(range.is_some_and(|range| !range.is_empty()));
            return;
        }
        self.filled += 1;
        let Some(&range) = range else { return };
        let excess = range.excess(value);
        self.outside += usize::from(excess > 0.0);
        if excess > self.farthest.map_or(0.0, |farthest| farthest.excess) {
            self.farthest = Some(Outlier {
                value,
                range,
                excess,
            });
        }
    }

    pub fn known_name(&mut self) {
        self.filled += 1;
    }

    pub fn unseen_name(&mut self, name: &str) {
        self.filled += 1;
        self.unseen += 1;
        self.first_unseen
            .get_or_insert_with(|| excerpt(name).to_string());
    }

    pub fn knows_no_name(&self) -> bool {
        self.unseen == self.filled
    }

    /// The blank numbers and unseen names.
    pub fn gaps(&self) -> usize {
        self.blank + self.unseen
    }

    /// Says what became of the gaps. `is_bag` is whether a cell holds many names.
    pub fn gap_warning(&self, column: &str, is_bag: bool) -> String {
        let count = self.gaps();
        let cells = if count == 1 { "cell" } else { "cells" };
        let entries = if count == 1 { "entry" } else { "entries" };
        match &self.first_unseen {
            None => format!("column {column:?}: {count} blank {cells} took the training mean"),
            Some(name) if is_bag => format!(
                "column {column:?}: {count} {entries} of a feature unseen in training, such as {name:?}, became zero"
            ),
            Some(name) => format!(
                "column {column:?}: {count} {cells} of a category unseen in training, such as {name:?}, became all zeros"
            ),
        }
    }

    pub fn out_of_range(&self, column: &str) -> Option<OutOfRange> {
        let cause = self.cause_of_distrust()?;
        Some(OutOfRange {
            column: column.to_owned(),
            warning: format!(
                "column {column:?} has left its training range, so do not trust these results: {cause}"
            ),
        })
    }

    /// New data always has a few values beyond the old extremes, and a few new names. A quarter of the numbers, or half
    /// of the names, is another unit or another coding.
    fn cause_of_distrust(&self) -> Option<String> {
        let Self {
            filled,
            outside,
            unseen,
            lost,
            ..
        } = *self;
        let is_common =
            |count: usize, one_in: usize| count >= MIN_STRANGE_CELLS && count * one_in > filled;
        if filled == 0 && lost >= MIN_STRANGE_CELLS {
            return Some("every cell is blank".into());
        }
        if is_common(unseen, 2) {
            return Some(format!(
                "{unseen} of its {filled} values were not seen in training"
            ));
        }
        let Outlier {
            value,
            range,
            excess,
        } = self.farthest?;
        if range.is_empty() {
            return Some("it was blank in training".into());
        }
        (excess > FAR_WIDTHS || is_common(outside, 4)).then(|| {
            let [value, min, max] = [value, range.min, range.max].map(|number| number as f32);
            format!("{outside} of its {filled} values lie outside, as far as {value} against {min} to {max}")
        })
    }
}
