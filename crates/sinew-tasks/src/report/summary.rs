//! From the results of all runs to one report.

use sinew_storage::{Result, Rng};

use super::verdict::{self, Trial};
use super::{Comparison, Epoch, MapPoint, Report, Run, Scores};
use crate::names::{Baseline, Metric};
use crate::objective::{ExampleOutcome, Examples, mean};
use crate::options::Settings;
use crate::prepare::Target;

/// What is kept of every run.
pub struct RunResult {
    pub run: Run,
    /// Of each part of the split.
    pub scores: [Scores; 3],
    pub test_examples: Examples,
    pub test_outcomes: Vec<ExampleOutcome>,
    /// The same baselines in every run, in the same order.
    pub baselines: Vec<(Baseline, Vec<ExampleOutcome>)>,
}

/// What is kept of the best run alone.
pub struct ChosenRun {
    pub position: usize,
    pub best: Epoch,
    pub map: Vec<MapPoint>,
    pub warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(
        settings: &Settings,
        target: &Target,
        runs: &[RunResult],
        chosen: ChosenRun,
        rng: &mut Rng,
    ) -> Result<Self> {
        let metric = settings.metric;
        let mut warnings = chosen.warnings;
        if chosen.best.valid_metric.is_nan() {
            warnings.push(format!(
                "the validation rows are of one class, so the loss picked the epoch instead of {metric}"
            ));
        }
        let baselines = baseline_scores(target, runs)?;
        let comparison = comparison(metric, runs, rng)?;
        if comparison.is_none() && !baselines.is_empty() {
            warnings.push(format!(
                "the test rows are of one class, so there is no {metric} and no verdict"
            ));
        }
        let mean_of_part = |part: usize| {
            let scores: Vec<_> = runs.iter().map(|run| run.scores[part].clone()).collect();
            mean(&scores)
        };
        Ok(Self {
            settings: settings.clone(),
            scores: [0, 1, 2].map(mean_of_part),
            runs: runs.iter().map(|result| result.run.clone()).collect(),
            chosen: chosen.position,
            baselines,
            comparison,
            evaluation: target.evaluation(&runs[chosen.position].test_outcomes, Vec::new())?,
            map: chosen.map,
            warnings,
            seconds: 0.0,
        })
    }
}

/// Each baseline's mean over the runs.
fn baseline_scores(target: &Target, runs: &[RunResult]) -> Result<Vec<(Baseline, Scores)>> {
    let mut means = Vec::new();
    for (position, &(baseline, _)) in runs[0].baselines.iter().enumerate() {
        let scores = runs
            .iter()
            .map(|run| target.scores(&run.baselines[position].1))
            .collect::<Result<Vec<_>>>()?;
        means.push((baseline, mean(&scores)));
    }
    Ok(means)
}

/// The model against the same network without edges, if that was trained.
fn comparison(metric: Metric, runs: &[RunResult], rng: &mut Rng) -> Result<Option<Comparison>> {
    let trials = runs.iter().map(|run| {
        let mut baselines = run.baselines.iter();
        let (_, rival) = baselines.find(|(baseline, _)| *baseline == Baseline::NoEdges)?;
        Some(Trial {
            examples: &run.test_examples,
            outcomes: [&run.test_outcomes, rival],
        })
    });
    match trials.collect::<Option<Vec<_>>>() {
        Some(trials) => verdict::compare(metric, &trials, rng),
        None => Ok(None),
    }
}
