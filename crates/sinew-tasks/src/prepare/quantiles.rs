//! Replacing the numbers of a skewed column by their ranks, spread like a bell curve.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Scale;
use super::scale::Moments;

/// Quantiles are read from at most this many rows, evenly drawn.
const MAX_SAMPLED_ROWS: usize = 20_000;
/// The same for all columns of a block together.
const MAX_SAMPLED_CELLS: usize = 1 << 24;
const NUM_KNOTS: usize = 33;
/// The middle half of a normal column spans 1.35 standard deviations, and of an exponential one 1.1. Where it spans
/// less than this, a tail or some outliers set the unit, and most rows would look alike.
const MIN_MIDDLE_SPAN: f64 = 1.0;
/// The logit of a rank, divided by this, is close to the standard normal number of that rank.
const LOGITS_PER_DEVIATION: f64 = 1.7;

/// How a number becomes a feature. It is stored, so a new variant goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NumberCoding {
    Scaled(Scale),
    /// Rising values, each with its feature. Between two it is linear, and beyond the ends constant.
    Ranked(Vec<(f64, f32)>),
}

impl NumberCoding {
    /// `moments` are of the whole column, and `sample` is some of its values.
    pub fn fit(moments: &Moments, mut sample: Vec<f64>) -> Self {
        let scale = moments.scale();
        sample.retain(|value| !value.is_nan());
        if sample.is_empty() || moments.is_binary() || moments.range().min == moments.range().max {
            return Self::Scaled(scale);
        }
        sample.sort_unstable_by(f64::total_cmp);
        let quantile = |share: f64| sample[(share * (sample.len() - 1) as f64).round() as usize];
        if quantile(0.75) - quantile(0.25) >= MIN_MIDDLE_SPAN * scale.unit {
            return Self::Scaled(scale);
        }

        // Evenly spaced logits put knots far into both tails.
        let reach = (sample.len() as f64).ln();
        let logits =
            (0..NUM_KNOTS).map(|at| reach * (2.0 * at as f64 / (NUM_KNOTS - 1) as f64 - 1.0));
        let inner = logits.map(|logit| quantile(1.0 / (1.0 + (-logit).exp())));
        let range = moments.range();
        let mut values: Vec<f64> = [range.min]
            .into_iter()
            .chain(inner)
            .chain([range.max])
            .collect();
        // The feature jumps beside a value that many rows share, such as 0, so its neighbours are knots too.
        for value in values.clone() {
            let equal = equal_range(&sample, value);
            if equal.len() > 1 {
                values.extend(sample[..equal.start].last());
                values.extend(sample.get(equal.end));
            }
        }
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let knot = |value: f64| (value, normal_score(&sample, value));
        Self::Ranked(values.into_iter().map(knot).collect())
    }

    /// A blank stands for the mean, or for the median if the column is ranked.
    pub fn apply(&self, value: f64) -> f32 {
        let knots = match self {
            Self::Scaled(scale) => return scale.apply(value),
            Self::Ranked(_) if value.is_nan() => return 0.0,
            Self::Ranked(knots) => knots,
        };
        let above = knots.partition_point(|&(knot, _)| knot <= value);
        match (knots[..above].last(), knots.get(above)) {
            (Some(&(low, from)), Some(&(high, to))) => {
                from + (to - from) * ((value - low) / (high - low)) as f32
            }
            (Some(&(_, end)), None) | (None, Some(&(_, end))) => end,
            (None, None) => 0.0,
        }
    }

    pub fn is_ranked(&self) -> bool {
        matches!(self, Self::Ranked(_))
    }
}

/// The rows whose values stand for all `rows` of a column, or of a block this wide.
pub fn sampled_rows(rows: &[u32], width: usize) -> impl Iterator<Item = usize> {
    let count = (MAX_SAMPLED_CELLS / width.max(1))
        .min(MAX_SAMPLED_ROWS)
        .min(rows.len());
    (0..count).map(move |at| rows[at * rows.len() / count] as usize)
}

fn equal_range(sorted: &[f64], value: f64) -> Range<usize> {
    sorted.partition_point(|&other| other < value)..sorted.partition_point(|&other| other <= value)
}

/// Equal values share the middle of their ranks.
fn normal_score(sorted: &[f64], value: f64) -> f32 {
    let equal = equal_range(sorted, value);
    let share = (equal.start + equal.end + 1) as f64 / (2 * sorted.len() + 2) as f64;
    ((share / (1.0 - share)).ln() / LOGITS_PER_DEVIATION) as f32
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;

    fn fit(values: &[f64]) -> NumberCoding {
        let mut moments = Moments::default();
        values.iter().for_each(|&value| moments.add(value));
        NumberCoding::fit(&moments, values.to_vec())
    }

    fn normal() -> Vec<f64> {
        let mut rng = Rng::new(0);
        (0..2000).map(|_| rng.normal()).collect()
    }

    #[test]
    fn a_well_behaved_column_is_only_scaled() {
        let flags = Vec::from_iter((0..100).map(|at| f64::from(at == 0)));
        let even = Vec::from_iter((0..100).map(f64::from));
        for values in [normal(), flags, even, vec![7.0; 9], vec![f64::NAN; 3]] {
            assert!(!fit(&values).is_ranked());
        }
    }

    #[test]
    fn neither_skew_nor_an_outlier_hides_the_differences_among_the_other_rows() {
        let skewed = |z: f64| (3.0 * z).exp();
        let with_skew = fit(&Vec::from_iter(normal().into_iter().map(skewed)));
        let with_outliers = fit(&[normal(), vec![1e12, -1e9]].concat());
        for z in [-2.0, -1.0, 0.0, 0.5, 2.0] {
            for feature in [with_skew.apply(skewed(z)), with_outliers.apply(z)] {
                assert!((f64::from(feature) - z).abs() < 0.3, "{z}: {feature}");
            }
        }
        assert!(with_outliers.apply(1e300) < 5.0 && with_outliers.apply(-1e300) > -5.0);
        assert_eq!(with_skew.apply(f64::NAN), 0.0);
    }

    #[test]
    fn a_column_of_mostly_zeros_keeps_its_order() {
        let values = Vec::from_iter((0..1000).map(|at| f64::from((at - 900).max(0))));
        let features = [0.0, 1.0, 50.0, 99.0].map(|value| fit(&values).apply(value));
        assert!(features.is_sorted_by(|a, b| a + 0.2 < *b), "{features:?}");
    }
}
