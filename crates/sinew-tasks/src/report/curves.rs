//! The precision-recall curve and the calibration of two classes.

use crate::objective::{ExampleOutcome, sigmoid};
use crate::record::record;

/// More points than this would not show in a chart.
const MAX_POINTS: usize = 200;
const BINS: f64 = 10.0;
/// The share among fewer rows is too rough to set beside a probability, so such a bin joins its neighbour.
const MIN_ROWS_IN_BIN: usize = 10;

record! {
    /// What one threshold would do for the rarer class.
    #[derive(Copy, PartialEq)]
    pub struct CurvePoint {
        /// The least probability of the rows that are predicted to have it.
        threshold: f64,
        /// The share of those rows that have it.
        precision: f64,
        /// The share of its rows that are among them.
        recall: f64,
    }
}

record! {
    /// Rows that were given about the same probability of the rarer class.
    #[derive(Copy, PartialEq)]
    pub struct CalibrationBin {
        /// Their mean probability.
        predicted: f64,
        /// The share of them that have it.
        observed: f64,
        /// How many they are.
        count: usize,
    }
}

/// `outcomes` have the rarer class second, and are sorted from the highest rank down.
pub fn precision_recall(outcomes: &[ExampleOutcome]) -> Vec<CurvePoint> {
    let all_positives = positives(outcomes);
    let mut points = Vec::new();
    let mut found = 0;
    let mut rows = 0;
    for tied in outcomes.chunk_by(|a, b| a.rank == b.rank) {
        rows += tied.len();
        // A threshold that finds no more than the one above it is only worse.
        if positives(tied) > 0 {
            found += positives(tied);
            points.push(CurvePoint {
                threshold: sigmoid(tied[0].rank),
                precision: found as f64 / rows as f64,
                recall: found as f64 / all_positives as f64,
            });
        }
    }
    let groups = points.chunks(points.len().div_ceil(MAX_POINTS).max(1));
    groups.map(|group| group[group.len() - 1]).collect()
}

/// Bins a tenth wide, from the lowest up. `outcomes` are as for [`precision_recall`].
pub fn calibration(outcomes: &[ExampleOutcome]) -> Vec<CalibrationBin> {
    let tenth = |outcome: &ExampleOutcome| (sigmoid(outcome.rank) * BINS).floor().min(BINS - 1.0);
    let mut bins = Vec::new();
    let mut rest = outcomes;
    let mut size = 0;
    for same_tenth in outcomes.chunk_by(|a, b| tenth(a) == tenth(b)) {
        size += same_tenth.len();
        let left = rest.len() - size;
        if left > 0 && size.min(left) < MIN_ROWS_IN_BIN {
            continue;
        }
        let (rows, later) = rest.split_at(size);
        bins.push(CalibrationBin {
            predicted: rows.iter().map(|it| sigmoid(it.rank)).sum::<f64>() / size as f64,
            observed: positives(rows) as f64 / size as f64,
            count: size,
        });
        rest = later;
        size = 0;
    }
    bins.reverse();
    bins
}

fn positives(outcomes: &[ExampleOutcome]) -> usize {
    outcomes.iter().filter(|it| it.truth == 1.0).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(probability: f64, is_positive: bool) -> ExampleOutcome {
        ExampleOutcome {
            truth: f64::from(is_positive),
            rank: (probability / (1.0 - probability)).ln(),
            ..ExampleOutcome::BLANK
        }
    }

    #[test]
    fn tied_rows_enter_the_curve_together() {
        let rows = [(0.9, true), (0.7, false), (0.5, true), (0.5, false)];
        let points = precision_recall(&rows.map(|(p, is)| outcome(p, is)));
        let points = Vec::from_iter(points.iter().map(|it| (it.precision, it.recall)));
        assert_eq!(points, [(1.0, 0.5), (0.5, 1.0)]);
    }

    #[test]
    fn small_bins_are_joined_and_no_row_is_lost() {
        let groups = [(0.95, 4), (0.85, 6), (0.25, 20), (0.05, 5)];
        let rows = groups.map(|(p, count)| vec![outcome(p, p > 0.9); count]);
        let bins = calibration(&rows.concat());
        let counts = Vec::from_iter(bins.iter().map(|bin| (bin.count, bin.observed)));
        assert_eq!(counts, [(25, 0.0), (10, 0.4)]);
        assert!((bins[1].predicted - 0.89).abs() < 1e-9);
    }
}
