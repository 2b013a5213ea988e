//! Whether the graph helped, by a paired bootstrap.

use sinew_storage::internal::{Stream, map_pieces};
use sinew_storage::{Result, Rng};

use crate::names::{Metric, Verdict};
use crate::report::Comparison;
use crate::score::{Outcome, measure};

/// Past this many test rows in all, fewer resamples are drawn.
const MANY_ROWS: usize = 20_000;

/// `runs` holds the model's outcomes and its rival's, on the same test rows. `None` if the metric does not apply.
pub fn compare(metric: Metric, runs: &[[&[Outcome]; 2]], rng: &mut Rng) -> Result<Option<Comparison>> {
    let Some(gain) = mean_gain(metric, runs.iter().map(|pair| pair.map(<[Outcome]>::to_vec)))? else {
        return Ok(None);
    };
    let rows: usize = runs.iter().map(|[model, _]| model.len()).sum();
    let resamples = if rows > MANY_ROWS { 200 } else { 1000 };
    let (runs_key, rows_key) = (rng.next_u64(), rng.next_u64());
    let gains = map_pieces(rows * resamples, 0..resamples, |resample| {
        let mut of_runs = Stream::new(runs_key, resample as u64);
        let resampled = (0..runs.len()).map(|_| {
            runs[of_runs.below(runs.len())].map(|outcomes| {
                // All draw the same rows: runs that share a test set are no independent evidence about it.
                let mut of_rows = Stream::new(rows_key, resample as u64);
                (0..outcomes.len()).map(|_| outcomes[of_rows.below(outcomes.len())]).collect()
            })
        });
        mean_gain(metric, resampled)
    });
    // A resample that lost a class has no ROC-AUC, and is left out.
    let mut gains = gains.into_iter().filter_map(Result::transpose).collect::<Result<Vec<f64>>>()?;
    gains.sort_by(f64::total_cmp);
    let tail = gains.len() / 40;
    let Some((&low, &high)) = gains.get(tail).zip(gains.iter().nth_back(tail)) else { return Ok(None) };
    let interval = (low, high);
    let verdict = match interval {
        (low, _) if low > 0.0 => Verdict::Helped,
        (_, high) if high < 0.0 => Verdict::Hurt,
        _ => Verdict::Unclear,
    };
    Ok(Some(Comparison { verdict, gain, interval }))
}

fn mean_gain(metric: Metric, runs: impl ExactSizeIterator<Item = [Vec<Outcome>; 2]>) -> Result<Option<f64>> {
    let (count, mut sum) = (runs.len() as f64, 0.0);
    for [model, rival] in runs {
        let Some((model, rival)) = measure(metric, &model)?.zip(measure(metric, &rival)?) else {
            return Ok(None);
        };
        sum += metric.merit(model - rival);
    }
    Ok(Some(sum / count))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 200 rows, of which those in `wrong` are missed by 1.
    fn missing(wrong: std::ops::Range<usize>) -> Vec<Outcome> {
        (0..200)
            .map(|row| Outcome { truth: 0.0, guess: f64::from(wrong.contains(&row)), rank: 0.0 })
            .collect()
    }

    fn compared(metric: Metric, model: &[Outcome], rival: &[Outcome], runs: usize) -> Comparison {
        compare(metric, &vec![[model, rival]; runs], &mut Rng::new(0)).unwrap().unwrap()
    }

    #[test]
    fn pairing_finds_a_small_gain_that_is_consistent() {
        for metric in [Metric::Accuracy, Metric::Mae] {
            let found = compared(metric, &missing(0..90), &missing(0..100), 1);
            assert_eq!(found.verdict, Verdict::Helped);
            assert!((found.gain - 0.05).abs() < 1e-12);
            // The normal approximation gives 0.05 ± 0.030.
            assert!((found.interval.0 - 0.02).abs() < 0.011 && (found.interval.1 - 0.08).abs() < 0.011);
        }
        assert_eq!(compared(Metric::Rmse, &missing(0..100), &missing(0..90), 1).verdict, Verdict::Hurt);
    }

    #[test]
    fn the_same_gain_on_other_rows_is_unclear_however_often_it_is_repeated() {
        let [once, thrice] =
            [1, 3].map(|runs| compared(Metric::Mae, &missing(110..200), &missing(0..100), runs));
        assert_eq!([once.verdict, thrice.verdict], [Verdict::Unclear; 2]);
        assert!((once.interval.0 - thrice.interval.0).abs() < 1e-12);
    }

    #[test]
    fn a_rare_class_does_not_hide_a_gain() {
        let ranked = |sign: f64| {
            let outcome = |truth: f64| Outcome { truth, guess: 0.0, rank: sign * truth };
            (0..100).map(|row| outcome(f64::from(row < 3))).collect::<Vec<_>>()
        };
        assert_eq!(compared(Metric::RocAuc, &ranked(1.0), &ranked(0.0), 1).interval, (0.5, 0.5));
    }
}
