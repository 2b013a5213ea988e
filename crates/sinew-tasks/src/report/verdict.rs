//! Whether the graph helped: the model's gain over its opponent, with an interval that covers the test rows and the seed.

use std::collections::{HashMap, HashSet};

use sinew_storage::internal::{Stream, map_pieces};
use sinew_storage::{Result, Rng};

use crate::examples::Examples;
use crate::names::Metric;
use crate::objective::{ExampleOutcome, measure};

/// Past this many test rows in all, fewer resamples are drawn, since each costs a sort of the rows.
const MANY_ROWS: usize = 20_000;
/// The standard deviations on each side of a normal 95% interval.
const Z: f64 = 1.96;

/// One run's test rows.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub examples: &'a Examples,
    /// The model's outcomes and its opponent's, with the rarer of two classes second.
    pub outcomes: [&'a [ExampleOutcome]; 2],
}

/// The outcomes of one predictor from each seed that it was trained with.
pub type Seeds = Vec<Vec<ExampleOutcome>>;

/// How much better the model's metric is, with the ends of a 95% interval.
#[derive(Debug)]
pub struct Gain {
    pub value: f64,
    pub interval: (f64, f64),
    /// Whether the interval holds 0 only because its variance rests on few seeds.
    pub needs_more_seeds: bool,
}

/// One source of doubt about the gain.
#[derive(Clone, Copy)]
struct Spread {
    variance: f64,
    degrees_of_freedom: f64,
}

/// `None` if the metric does not apply.
///
/// Several runs show what the seed does. For a single one, `reseeded` has the outcomes of each side from other
/// seeds too.
pub fn gain(
    metric: Metric,
    runs: &[Trial],
    reseeded: &[Seeds],
    rng: &mut Rng,
) -> Result<Option<Gain>> {
    let mut gains = Vec::new();
    for run in runs {
        gains.extend(gain_of(metric, run.outcomes)?);
    }
    let Some(value) = mean(&gains) else {
        return Ok(None);
    };
    let (distinct, rows_of_runs) = number_rows(runs);
    let resampled = resampled_gains(metric, runs, distinct, &rows_of_runs, rng)?;
    // A 95% interval leaves out a fortieth at each end.
    let tail = resampled.len() / 40;
    let Some((low, high)) = resampled.get(tail).zip(resampled.iter().nth_back(tail)) else {
        return Ok(None);
    };

    let rows = telling_rows(metric, runs, &rows_of_runs).unwrap_or(distinct) as f64;
    // If all of a few rows agree, resampling them shows no doubt at all. Yet one more row could have gone the other way.
    let one_row = if metric.higher_is_better() {
        1.0 / rows
    } else {
        measure(metric, runs[0].outcomes[1])?.unwrap_or(0.0) / rows
    };
    let mut of_seeds = Vec::from_iter(spread_of_runs(&gains));
    for seeds in reseeded {
        of_seeds.extend(spread_of_seeds(metric, runs[0].examples, seeds, rng)?);
    }
    let margin = |resampled_margin: f64, of_seeds: &[Spread]| {
        let degrees_of_freedom = (rows - 1.0).max(1.0);
        let of_rows = Spread {
            // A bootstrap of n rows finds only (n - 1) / n of the variance.
            variance: (resampled_margin / Z).powi(2) * rows / degrees_of_freedom,
            degrees_of_freedom,
        };
        combined_margin(&[of_seeds, &[of_rows]].concat()).max(one_row)
    };
    let ends = |of_seeds: &[Spread]| {
        (
            value - margin(value - low, of_seeds),
            value + margin(high - value, of_seeds),
        )
    };
    let is_open = |(low, high): (f64, f64)| low <= 0.0 && high >= 0.0;
    let as_if_known = Vec::from_iter(of_seeds.iter().map(|spread| Spread {
        degrees_of_freedom: f64::INFINITY,
        ..*spread
    }));
    let mut interval = ends(&of_seeds);
    let needs_more_seeds = is_open(interval) && !is_open(ends(&as_if_known));
    if metric.higher_is_better() {
        // These metrics lie between 0 and 1.
        interval = (interval.0.max(-1.0), interval.1.min(1.0));
    }
    Ok(Some(Gain {
        value,
        interval,
        needs_more_seeds,
    }))
}

fn spread_of_runs(gains: &[f64]) -> Option<Spread> {
    let runs = gains.len() as f64;
    (gains.len() > 1).then(|| Spread {
        variance: variance(gains) / runs,
        degrees_of_freedom: runs - 1.0,
    })
}

/// Equally good predictors differ on few rows by luck, and that luck is counted already. So only the rest of their
/// differences is put down to the seed.
fn spread_of_seeds(
    metric: Metric,
    examples: &Examples,
    seeds: &Seeds,
    rng: &mut Rng,
) -> Result<Option<Spread>> {
    let mut changes = Vec::new();
    for outcomes in seeds {
        changes.extend(gain_of(metric, [outcomes, &seeds[0]])?);
    }
    if changes.len() < 2 {
        return Ok(None);
    }
    let pair = [Trial {
        examples,
        outcomes: [&seeds[1], &seeds[0]],
    }];
    let (distinct, rows) = number_rows(&pair);
    let of_rows = variance(&resampled_gains(metric, &pair, distinct, &rows, rng)?) / 2.0;
    Ok(Some(Spread {
        variance: (variance(&changes) - of_rows).max(0.0),
        degrees_of_freedom: changes.len() as f64 - 1.0,
    }))
}

/// Half the 95% interval of a sum of independent errors, by Welch and Satterthwaite: a variance that rests on few
/// draws widens it the more, the larger its share is.
fn combined_margin(spreads: &[Spread]) -> f64 {
    let variance: f64 = spreads.iter().map(|it| it.variance).sum();
    if variance == 0.0 {
        return 0.0;
    }
    let doubt = |it: &Spread| (it.variance / variance).powi(2) / it.degrees_of_freedom;
    let degrees_of_freedom = 1.0 / spreads.iter().map(doubt).sum::<f64>();
    student_t(degrees_of_freedom) * variance.sqrt()
}

/// The 97.5th percentile of Student's t, by Fisher's series. Its last term is set to be right at 1 degree of freedom.
fn student_t(degrees_of_freedom: f64) -> f64 {
    let terms = [Z, 2.372, 2.823, 2.556, 1.590, 1.405];
    let horner = |sum: f64, term: &f64| sum / degrees_of_freedom + term;
    terms.iter().rev().fold(0.0, horner)
}

/// For a metric that weighs classes alike, the number of different test rows outside the commonest class. However many
/// the others are, it knows no more than these few tell.
fn telling_rows(metric: Metric, runs: &[Trial], rows_of_runs: &[Vec<usize>]) -> Option<usize> {
    use Metric::{AveragePrecision, MacroF1, RocAuc};
    if !matches!(metric, RocAuc | AveragePrecision | MacroF1) {
        return None;
    }
    let mut rows_of_classes: HashMap<usize, HashMap<u64, HashSet<usize>>> = HashMap::new();
    for (run, rows) in runs.iter().zip(rows_of_runs) {
        for (outcomes, &row) in of_rows(run.outcomes[0], rows) {
            for outcome in outcomes.iter().filter(|it| !it.truth.is_nan()) {
                let classes = rows_of_classes.entry(outcome.label).or_default();
                classes.entry(outcome.truth as u64).or_default().insert(row);
            }
        }
    }
    let mut telling = HashSet::new();
    for classes in rows_of_classes.into_values() {
        let mut classes = Vec::from_iter(classes);
        classes.sort_by_key(|(class, rows)| (rows.len(), *class));
        classes.pop();
        telling.extend(classes.into_iter().flat_map(|(_, rows)| rows));
    }
    Some(telling.len().max(1))
}

/// The mean gain of the runs on each resample of the rows, sorted.
fn resampled_gains(
    metric: Metric,
    runs: &[Trial],
    distinct: usize,
    rows_of_runs: &[Vec<usize>],
    rng: &mut Rng,
) -> Result<Vec<f64>> {
    let size: usize = runs.iter().map(|run| run.outcomes[0].len()).sum();
    let resamples = if size > MANY_ROWS { 200 } else { 1000 };
    let key = rng.next_u64();
    let gains = map_pieces(size * resamples, 0..resamples, |resample| {
        // A row is drawn for all runs at once: testing it again is no independent evidence.
        let mut stream = Stream::new(key, resample as u64);
        let mut draws = vec![0; distinct];
        (0..distinct).for_each(|_| draws[stream.below(distinct)] += 1);
        let mut gains = Vec::new();
        for (run, rows) in runs.iter().zip(rows_of_runs) {
            let [model, opponent] = run.outcomes.map(|it| repeat_drawn(it, rows, &draws));
            gains.extend(gain_of(metric, [&model, &opponent])?);
        }
        Ok(mean(&gains))
    });
    // A resample that lost a class has no ROC-AUC, and is left out.
    let mut gains = gains
        .into_iter()
        .filter_map(Result::transpose)
        .collect::<Result<Vec<f64>>>()?;
    gains.sort_by(f64::total_cmp);
    Ok(gains)
}

/// The outcomes of each row, one for each label, with its number.
fn of_rows<'a>(
    outcomes: &'a [ExampleOutcome],
    rows: &'a [usize],
) -> impl Iterator<Item = (&'a [ExampleOutcome], &'a usize)> {
    outcomes.chunks(outcomes.len() / rows.len()).zip(rows)
}

/// The outcomes of each row as often as it was drawn.
fn repeat_drawn(
    outcomes: &[ExampleOutcome],
    rows: &[usize],
    draws: &[usize],
) -> Vec<ExampleOutcome> {
    let mut drawn = Vec::with_capacity(outcomes.len());
    for (own, &row) in of_rows(outcomes, rows) {
        (0..draws[row]).for_each(|_| drawn.extend_from_slice(own));
    }
    drawn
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

/// How much better the first outcomes are than the second, if the metric applies.
fn gain_of(metric: Metric, [model, opponent]: [&[ExampleOutcome]; 2]) -> Result<Option<f64>> {
    let scores = measure(metric, model)?.zip(measure(metric, opponent)?);
    Ok(scores.map(|(model, opponent)| metric.merit(model - opponent)))
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The sample variance, or 0 for fewer than two values.
fn variance(values: &[f64]) -> f64 {
    let mean = mean(values).unwrap_or(0.0);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    squares / (values.len().max(2) - 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(truth: f64, guess: f64) -> ExampleOutcome {
        ExampleOutcome {
            truth,
            guess,
            rank: guess,
            label: 0,
        }
    }

    /// 200 rows, of which those in `wrong` are missed by 1.
    fn missing(wrong: std::ops::Range<usize>) -> Vec<ExampleOutcome> {
        let outcome = |row| outcome(0.0, f64::from(wrong.contains(&row)));
        (0..200).map(outcome).collect()
    }

    fn first_rows(count: usize) -> Examples {
        Examples {
            rows: (0..count as u32).collect(),
            ..Examples::default()
        }
    }

    fn compared(metric: Metric, outcomes: [&[ExampleOutcome]; 2], reseeded: &[Seeds]) -> Gain {
        let examples = &first_rows(outcomes[0].len());
        let runs = [Trial { examples, outcomes }];
        let gain = gain(metric, &runs, reseeded, &mut Rng::new(0));
        gain.unwrap().unwrap()
    }

    #[test]
    fn the_percentiles_of_t_are_those_of_the_tables() {
        for (degrees, wanted) in [(1.0, 12.706), (2.0, 4.303), (5.0, 2.571), (100.0, 1.984)] {
            assert!((student_t(degrees) / wanted - 1.0).abs() < 0.005);
        }
    }

    #[test]
    fn many_splits_of_the_same_rows_know_no_more_than_all_those_rows() {
        let all = [missing(110..200), missing(0..100)];
        let mut rng = Rng::new(0);
        let split = |_| {
            let mut examples = first_rows(200);
            rng.shuffle(&mut examples.rows);
            examples.rows.truncate(40);
            let tested =
                |all: &Vec<_>| Vec::from_iter(examples.rows.iter().map(|&row| all[row as usize]));
            let outcomes = all.each_ref().map(tested);
            (examples, outcomes)
        };
        let splits: Vec<_> = (0..30).map(split).collect();
        let runs: Vec<_> = splits
            .iter()
            .map(|(examples, [a, b])| Trial {
                examples,
                outcomes: [a, b],
            })
            .collect();
        let width = |found: Gain| found.interval.1 - found.interval.0;
        let of_splits = width(gain(Metric::Mae, &runs, &[], &mut rng).unwrap().unwrap());
        let of_all = width(compared(Metric::Mae, [&all[0], &all[1]], &[]));
        assert!(
            (of_all..1.5 * of_all).contains(&of_splits),
            "{of_splits} {of_all}"
        );
    }

    #[test]
    fn pairing_finds_a_small_gain_that_is_consistent() {
        for metric in [Metric::Accuracy, Metric::Mae] {
            let found = compared(metric, [&missing(0..90), &missing(0..100)], &[]);
            assert!((found.value - 0.05).abs() < 1e-12);
            // The normal approximation gives 0.05 ± 0.030.
            let (low, high) = found.interval;
            assert!((low - 0.02).abs() < 0.011 && (high - 0.08).abs() < 0.011);
        }
        let worse = compared(Metric::Rmse, [&missing(0..100), &missing(0..90)], &[]);
        assert!(worse.interval.1 < 0.0);
    }

    #[test]
    fn a_gain_that_another_seed_could_give_is_in_doubt() {
        let outcomes = [&missing(0..90)[..], &missing(0..100)];
        let low = |again| {
            let reseeded = [vec![missing(0..90), missing(again)]];
            compared(Metric::Accuracy, outcomes, &reseeded).interval.0
        };
        assert!(low(0..91) > 0.0);
        assert!(low(0..100) < 0.0);
        // As large a change on many other rows is within the luck of the rows.
        assert!(low(100..200) > 0.0);
    }

    #[test]
    fn more_seeds_are_asked_for_only_if_they_can_settle_the_verdict() {
        let with_seeds = |opponent: usize, errors: &[usize]| {
            let seeds = Vec::from_iter(errors.iter().map(|&count| missing(0..count)));
            let outcomes = [&missing(0..errors[0])[..], &missing(0..opponent)];
            let gain = compared(Metric::Accuracy, outcomes, &[seeds]);
            (gain.interval.0 > 0.0, gain.needs_more_seeds)
        };
        assert_eq!(with_seeds(110, &[50, 51]), (true, false));
        assert_eq!(with_seeds(110, &[50, 70]), (false, true));
        assert_eq!(with_seeds(110, &[50, 70, 60]), (true, false));
        assert_eq!(with_seeds(55, &[50, 70]), (false, false));
    }

    #[test]
    fn the_same_gain_on_other_rows_is_in_doubt_however_often_it_is_repeated() {
        let trial = Trial {
            examples: &first_rows(200),
            outcomes: [&missing(110..200), &missing(0..100)],
        };
        let [once, thrice] = [1, 3].map(|runs| {
            let gain = gain(Metric::Mae, &vec![trial; runs], &[], &mut Rng::new(0));
            gain.unwrap().unwrap().interval.0
        });
        assert!(once < 0.0 && (once - thrice).abs() < 1e-9);
    }

    #[test]
    fn a_rare_class_does_not_hide_a_gain_but_one_or_two_rows_show_none() {
        let low = |positives: usize| {
            let truths = (0..100).map(|row| f64::from(row < positives));
            let [perfect, constant] = [1.0, 0.0]
                .map(|sign| Vec::from_iter(truths.clone().map(|it| outcome(it, sign * it))));
            compared(Metric::RocAuc, [&perfect, &constant], &[])
                .interval
                .0
        };
        assert!(low(3) > 0.0 && low(2) <= 0.0 && low(1) <= 0.0);
    }

    #[test]
    fn equal_predictors_of_a_rare_class_seldom_seem_to_differ() {
        let mut rng = Rng::new(0);
        let mut seems_better = || {
            let [a, b] = [(); 2].map(|()| {
                let truths = (0..60).map(|row| f64::from(row < 4));
                Vec::from_iter(truths.map(|truth| outcome(truth, truth + rng.normal())))
            });
            compared(Metric::RocAuc, [&a, &b], &[]).interval.0 > 0.0
        };
        assert!((0..40).filter(|_| seems_better()).count() <= 2);
    }
}
