//! Whether the graph helped, by a paired bootstrap.

use std::collections::HashMap;

use sinew_storage::internal::{Stream, map_pieces};
use sinew_storage::{Result, Rng};

use super::Comparison;
use crate::names::{Metric, Verdict};
use crate::objective::{ExampleOutcome, Examples, measure};

/// Past this many test rows in all, fewer resamples are drawn, since each costs a sort of the rows.
const MANY_ROWS: usize = 20_000;

/// One run's test rows.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub examples: &'a Examples,
    /// The model's outcomes, and its rival's.
    pub outcomes: [&'a [ExampleOutcome]; 2],
}

/// `None` if the metric does not apply.
pub fn compare(metric: Metric, runs: &[Trial], rng: &mut Rng) -> Result<Option<Comparison>> {
    let outcomes = runs
        .iter()
        .map(|run| run.outcomes.map(<[ExampleOutcome]>::to_vec));
    let Some(gain) = mean_gain(metric, outcomes)? else {
        return Ok(None);
    };
    let gains = resampled_gains(metric, runs, rng)?;
    // A 95% interval leaves out a fortieth at each end.
    let tail = gains.len() / 40;
    let Some((&low, &high)) = gains.get(tail).zip(gains.iter().nth_back(tail)) else {
        return Ok(None);
    };
    let verdict = if low > 0.0 {
        Verdict::Helped
    } else if high < 0.0 {
        Verdict::Hurt
    } else {
        Verdict::Unclear
    };
    Ok(Some(Comparison {
        verdict,
        gain,
        interval: (low, high),
    }))
}

/// The gain on each resample of the runs and the rows, sorted.
fn resampled_gains(metric: Metric, runs: &[Trial], rng: &mut Rng) -> Result<Vec<f64>> {
    let (distinct, rows_of_runs) = number_rows(runs);
    let rows: usize = runs.iter().map(|run| run.outcomes[0].len()).sum();
    let resamples = if rows > MANY_ROWS { 200 } else { 1000 };
    let runs_key = rng.next_u64();
    let rows_key = rng.next_u64();
    let gains = map_pieces(rows * resamples, 0..resamples, |resample| {
        // A row is drawn for all runs at once: testing it again is no independent evidence.
        let mut of_rows = Stream::new(rows_key, resample as u64);
        let mut draws = vec![0; distinct];
        (0..distinct).for_each(|_| draws[of_rows.below(distinct)] += 1);
        let mut of_runs = Stream::new(runs_key, resample as u64);
        let resampled = (0..runs.len()).map(|_| {
            let run = of_runs.below(runs.len());
            runs[run]
                .outcomes
                .map(|outcomes| repeat_drawn(outcomes, &rows_of_runs[run], &draws))
        });
        mean_gain(metric, resampled)
    });
    // A resample that lost a class has no ROC-AUC, and is left out.
    let mut gains = gains
        .into_iter()
        .filter_map(Result::transpose)
        .collect::<Result<Vec<f64>>>()?;
    gains.sort_by(f64::total_cmp);
    Ok(gains)
}

/// Each outcome as often as its row was drawn.
fn repeat_drawn(
    outcomes: &[ExampleOutcome],
    rows: &[usize],
    draws: &[usize],
) -> Vec<ExampleOutcome> {
    // A row has an outcome for each label, and they are drawn together.
    let of_rows = outcomes.chunks(outcomes.len() / rows.len()).zip(rows);
    let repeated = of_rows.flat_map(|(own, &row)| std::iter::repeat_n(own, draws[row]));
    repeated.flatten().copied().collect()
}

/// How many different rows were tested, and which of them each run has.
fn number_rows(runs: &[Trial]) -> (usize, Vec<Vec<usize>>) {
    let mut numbers = HashMap::new();
    let mut number = |examples: &Examples, at: usize| {
        let row = examples.rows[at];
        let next = numbers.len();
        let partner = examples.partners.get(at).copied().unwrap_or(row);
        *numbers.entry((row, partner)).or_insert(next)
    };
    let places = runs
        .iter()
        .map(|run| {
            (0..run.examples.len())
                .map(|at| number(run.examples, at))
                .collect()
        })
        .collect();
    (numbers.len(), places)
}

/// The mean over the runs that the metric applies to.
fn mean_gain(
    metric: Metric,
    runs: impl Iterator<Item = [Vec<ExampleOutcome>; 2]>,
) -> Result<Option<f64>> {
    let mut count = 0.0;
    let mut sum = 0.0;
    for [model, rival] in runs {
        if let Some((model, rival)) = measure(metric, &model)?.zip(measure(metric, &rival)?) {
            count += 1.0;
            sum += metric.merit(model - rival);
        }
    }
    Ok((count > 0.0).then(|| sum / count))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 200 rows, of which those in `wrong` are missed by 1.
    fn missing(wrong: std::ops::Range<usize>) -> Vec<ExampleOutcome> {
        (0..200)
            .map(|row| ExampleOutcome {
                truth: 0.0,
                guess: f64::from(wrong.contains(&row)),
                rank: 0.0,
                label: 0,
            })
            .collect()
    }

    fn compared(
        metric: Metric,
        model: &[ExampleOutcome],
        rival: &[ExampleOutcome],
        runs: usize,
    ) -> Comparison {
        let examples = &Examples {
            rows: (0..model.len() as u32).collect(),
            ..Examples::default()
        };
        compare(
            metric,
            &vec![
                Trial {
                    examples,
                    outcomes: [model, rival]
                };
                runs
            ],
            &mut Rng::new(0),
        )
        .unwrap()
        .unwrap()
    }

    #[test]
    fn many_splits_of_the_same_rows_know_no_more_than_all_those_rows() {
        let all = [missing(110..200), missing(0..100)];
        let mut rng = Rng::new(0);
        let split = |_| {
            let mut rows: Vec<u32> = (0..200).collect();
            rng.shuffle(&mut rows);
            rows.truncate(40);
            let outcomes = all.each_ref().map(|all| {
                rows.iter()
                    .map(|&row| all[row as usize])
                    .collect::<Vec<_>>()
            });
            (
                Examples {
                    rows,
                    ..Examples::default()
                },
                outcomes,
            )
        };
        let splits: Vec<_> = (0..30).map(split).collect();
        let runs: Vec<_> = splits
            .iter()
            .map(|(examples, [a, b])| Trial {
                examples,
                outcomes: [a, b],
            })
            .collect();
        let width = |found: Comparison| found.interval.1 - found.interval.0;
        let of_splits = width(compare(Metric::Mae, &runs, &mut rng).unwrap().unwrap());
        let of_all = width(compared(Metric::Mae, &all[0], &all[1], 1));
        assert!(
            (of_all..1.5 * of_all).contains(&of_splits),
            "{of_splits} {of_all}"
        );
    }

    #[test]
    fn pairing_finds_a_small_gain_that_is_consistent() {
        for metric in [Metric::Accuracy, Metric::Mae] {
            let found = compared(metric, &missing(0..90), &missing(0..100), 1);
            assert_eq!(found.verdict, Verdict::Helped);
            assert!((found.gain - 0.05).abs() < 1e-12);
            // The normal approximation gives 0.05 ± 0.030.
            assert!(
                (found.interval.0 - 0.02).abs() < 0.011 && (found.interval.1 - 0.08).abs() < 0.011
            );
        }
        assert_eq!(
            compared(Metric::Rmse, &missing(0..100), &missing(0..90), 1).verdict,
            Verdict::Hurt
        );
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
            let outcome = |truth: f64| ExampleOutcome {
                truth,
                guess: 0.0,
                rank: sign * truth,
                label: 0,
            };
            (0..100)
                .map(|row| outcome(f64::from(row < 3)))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            compared(Metric::RocAuc, &ranked(1.0), &ranked(0.0), 1).interval,
            (0.5, 0.5)
        );
    }
}
