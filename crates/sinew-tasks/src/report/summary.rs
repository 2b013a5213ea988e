//! From the results of all runs to one report.

use sinew_storage::{Result, Rng};

use super::held_out::OPPONENTS;
use super::scores::mean;
use super::verdict::{self, Trial};
use super::{Baselines, Comparison, Epoch, HeldOut, Importance, MapPoint, Report, Run, Scores};
use crate::examples::Examples;
use crate::names::{Baseline, Verdict};
use crate::options::Settings;

/// What is kept of every run.
pub struct RunResult {
    pub run: Run,
    pub train: Scores,
    pub test_examples: Examples,
    pub model: HeldOut,
    pub baselines: Baselines,
}

/// What is kept of the best run alone.
pub struct ChosenRun {
    pub position: usize,
    pub best: Epoch,
    pub map: Vec<MapPoint>,
    pub importances: Vec<Importance>,
    pub warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(
        settings: &Settings,
        runs: &[RunResult],
        chosen: ChosenRun,
        rng: &mut Rng,
    ) -> Result<Self> {
        let metric = settings.metric;
        let mean_of = |scores: fn(&RunResult) -> &Scores| {
            mean(&Vec::from_iter(runs.iter().map(scores).cloned()))
        };
        let model = &runs[chosen.position].model;
        let mut report = Self {
            settings: settings.clone(),
            scores: [
                mean_of(|run| &run.train),
                mean_of(|run| &run.model.valid),
                mean_of(|run| &run.model.test),
            ],
            runs: runs.iter().map(|result| result.run.clone()).collect(),
            chosen: chosen.position,
            baselines: baseline_scores(runs),
            comparison: None,
            evaluation: model.target.evaluation(&model.test_outcomes, Vec::new())?,
            map: chosen.map,
            importances: chosen.importances,
            warnings: chosen.warnings,
            seconds: 0.0,
            device: Default::default(),
            host_fallbacks: 0,
        };
        report.comparison = report.compare(runs, rng)?;
        if chosen.best.valid_metric.is_nan() {
            report.warnings.push(format!(
                "the validation rows are of one class, so the loss picked the epoch instead of {metric}"
            ));
        }
        if report.comparison.is_none() && !report.baselines.is_empty() {
            report.warnings.push(format!(
                "the test rows are of one class, so there is no {metric} and no verdict"
            ));
        }
        Ok(report)
    }

    /// The model against its opponent, if there are baselines.
    fn compare(&self, runs: &[RunResult], rng: &mut Rng) -> Result<Option<Comparison>> {
        let metric = self.settings.metric;
        let baselines = Vec::from_iter(runs.iter().map(|run| &run.baselines));
        let Some(opponent) = Baselines::opponent(&baselines, metric) else {
            return Ok(None);
        };
        let outcomes = runs.iter().filter_map(|run| {
            let sides = [&run.model, run.baselines.get(opponent)?];
            Some((&run.test_examples, sides.map(HeldOut::oriented)))
        });
        let outcomes = Vec::from_iter(outcomes);
        let trials = outcomes.iter().map(|(examples, [model, opponent])| Trial {
            examples,
            outcomes: [model, opponent],
        });
        let reseeded = &runs[0].baselines.reseeded;
        let Some(gain) = verdict::gain(metric, &Vec::from_iter(trials), reseeded, rng)? else {
            return Ok(None);
        };
        // A few validation rows can pick a weak opponent, and beating that alone proves nothing.
        let is_beaten = self.better_baselines().any(|it| OPPONENTS.contains(&it));
        let verdict = match gain.interval {
            (low, _) if low > 0.0 && !is_beaten => Verdict::Helped,
            (_, high) if high < 0.0 => Verdict::Hurt,
            _ => Verdict::Unclear,
        };
        Ok(Some(Comparison {
            opponent,
            verdict,
            gain: gain.value,
            interval: gain.interval,
        }))
    }
}

/// The mean test scores of each baseline that all runs have.
fn baseline_scores(runs: &[RunResult]) -> Vec<(Baseline, Scores)> {
    let of_baseline = |&baseline| {
        let test = |run: &RunResult| Some(run.baselines.get(baseline)?.test.clone());
        let scores: Vec<_> = runs.iter().map(test).collect::<Option<_>>()?;
        Some((baseline, mean(&scores)))
    };
    Baseline::ALL.iter().filter_map(of_baseline).collect()
}
