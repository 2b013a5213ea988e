//! Training from start to end: runs, baselines and the report.

mod baselines;
mod checkpoint;
mod plan;
mod problem;
mod recipes;
mod sampling;
mod search;
mod trainer;

use std::ops::ControlFlow;
use std::time::Instant;

use sinew_formats::GraphData;
use sinew_storage::Result;

use self::checkpoint::{Journal, Resumed};
use self::plan::Plan;
use self::problem::RunData;
pub use self::problem::{Generators, Problem};
use self::search::{Found, search};
use self::trainer::{Callback, Fitted, Trainer};
use crate::models::Network;
use crate::names::Baseline;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Preparation, Roles};
use crate::report::{
    Baselines, ChosenRun, HeldOut, Progress, Report, Run, RunResult, importance, map,
};
use crate::trained::Model;

/// Splits the data, chooses among recipes, trains with early stopping, and sets the result beside baselines.
///
/// `progress` is called after every batch and epoch, and can stop the training. The same data, options and seed
/// give the same bits at any number of threads.
///
/// # Errors
/// Columns or options that do not fit the data, before any training. If `progress` breaks, the checkpoint is
/// written, if one was named, and the error's kind is `Interrupted`.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Metric, Roles, TrainOptions, train};
/// let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, report) = train(&club, &Roles::new(), &TrainOptions::new().epochs(20), |_| Continue(()))?;
/// assert!(report.test().get(Metric::Accuracy) > Some(0.8));
/// assert_eq!(model.predict(&club)?.class(0), Some("Mr. Hi"));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn train(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<(Model, Report)> {
    let start = Instant::now();
    let resumed = Resumed::load(options)?;
    let preparation = resumed
        .as_ref()
        .map_or(Preparation::CURRENT, Resumed::preparation);
    let plan = Plan::new(data, roles, options, preparation)?;
    let training = Training {
        journal: Journal::open(options, &plan, resumed)?,
        callback: &mut progress,
    };
    let (model, mut report) = training.run(&plan)?;
    report.seconds = start.elapsed().as_secs_f64();
    Ok((model, report))
}

/// What all networks of a training share: the checkpoint, and the caller's callback.
struct Training<'a> {
    journal: Journal<'a>,
    callback: &'a mut Callback<'a>,
}

impl<'j> Training<'j> {
    fn run(mut self, plan: &Plan) -> Result<(Model, Report)> {
        let settings = plan.settings();
        let mut results = Vec::new();
        let mut chosen: Option<(Model, ChosenRun)> = None;
        for position in 0..settings.runs {
            let run = position + 1;
            let data = RunData::new(plan, settings.seed.wrapping_add(position as u64))?;
            let visible = data.split.visible_edges.as_deref();
            let (problem, found) = self.search(&data, &plan.recipes, visible, run, None)?;
            let fitted = &found.fitted;
            let scored = problem.held_out(&fitted.network)?;
            let is_best = chosen
                .as_ref()
                .is_none_or(|(_, earlier)| fitted.best.beats(&earlier.best, settings.metric));
            let details = is_best.then(|| describe(&problem, fitted, position));
            let details = details.transpose()?;
            let baselines = self.baselines(&data, &problem, &found, &scored, run)?;
            let target = scored.target.clone();
            results.push(score(&problem, &found, scored, baselines)?);
            if let Some(details) = details {
                let model = Model::new(&problem, target, &plan.columns, found.fitted.network)?;
                chosen = Some((model, details));
            }
        }
        self.journal.finish()?;
        let (model, chosen) = chosen.expect("there is at least one run");
        let rng = &mut Generators::new(settings.seed).report;
        let report = Report::new(model.settings(), &results, chosen, rng)?;
        Ok((model, report))
    }

    /// Finds the best of `recipes` on the edges `visible`, in the run with this number: the model itself, or a baseline.
    fn search<'a>(
        &mut self,
        data: &'a RunData,
        recipes: &'a [Settings],
        visible: Option<&[u32]>,
        run: usize,
        baseline: Option<Baseline>,
    ) -> Result<(Problem<'a>, Found<Network>)> {
        // A recipe that cannot read this data, as GCN cannot read negative weights, is left out.
        let problems = recipes
            .iter()
            .map(|settings| Problem::new(data, settings, visible));
        let mut problems = recipes::successes(problems)?;
        let candidates: Vec<_> = problems.iter().map(|problem| problem.settings).collect();
        let found = search(&candidates, |position, until| {
            let problem = &problems[position];
            let trainer = self.trainer(Progress {
                baseline,
                recipe: position + 1,
                num_recipes: problems.len(),
                ..Progress::at_start(problem.settings, &problem.warnings, run)
            });
            // Every recipe starts from the same generator, so naming the winner's options gives the same model.
            trainer.fit(problem, Generators::new(problem.seed).training, until)
        })?;
        self.journal.end_search();
        Ok((problems.swap_remove(found.position), found))
    }

    fn trainer<'b>(&'b mut self, progress: Progress) -> Trainer<'b, 'j> {
        Trainer {
            progress,
            journal: &mut self.journal,
            callback: self.callback,
        }
    }
}

/// What the report shows of the best run alone.
fn describe(problem: &Problem, fitted: &Fitted<Network>, position: usize) -> Result<ChosenRun> {
    let rng = &mut Generators::new(problem.seed).report;
    let predictor = problem.predictor(&fitted.network, &problem.inputs);
    let map = map::map(predictor, problem.truth_of_only_label(), rng)?;
    let importances = if problem.settings.baselines {
        importance::importances(problem, &fitted.network, rng)?
    } else {
        Vec::new()
    };
    Ok(ChosenRun {
        position,
        best: fitted.best,
        map,
        importances,
        warnings: problem.warnings.clone(),
    })
}

/// Scores a run's model on its training examples too.
fn score(
    problem: &Problem,
    found: &Found<Network>,
    model: HeldOut,
    baselines: Baselines,
) -> Result<RunResult> {
    let fitted = &found.fitted;
    let predictor = problem.predictor(&fitted.network, &problem.inputs);
    let sample = problem.split.sample_of_training_pairs();
    let train = sample.as_ref().unwrap_or(problem.split.train());
    let mut train = model
        .target
        .scores(&predictor.outcomes(&model.target, train)?)?;
    if sample.is_some() {
        train.count = problem.split.examples_in_epoch();
    }
    Ok(RunResult {
        run: Run {
            seed: problem.seed,
            best_epoch: fitted.best.number,
            curve: fitted.curve.clone(),
            recipes: found.recipes.clone(),
            test: model.test.clone(),
        },
        train,
        test_examples: problem.split.test().clone(),
        model,
        baselines,
    })
}
