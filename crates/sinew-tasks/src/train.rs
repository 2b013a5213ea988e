//! Training from start to end: runs, baselines and the report.

mod checkpoint;
mod plan;
mod problem;
mod recipes;
mod sampling;
mod search;
mod trainer;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sinew_formats::GraphData;
use sinew_storage::Result;

use self::checkpoint::{Journal, Resumed};
use self::plan::Plan;
use self::problem::RunData;
pub use self::problem::{Generators, Problem};
use self::search::{Found, search};
use self::trainer::{Callback, Trainer};
use crate::models::Network;
use crate::names::{Baseline, Part};
use crate::objective::ExampleOutcome;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Preparation, Roles};
use crate::report::{ChosenRun, Progress, Report, Run, RunResult, baselines, map};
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

impl Training<'_> {
    fn run(mut self, plan: &Plan) -> Result<(Model, Report)> {
        let settings = plan.settings();
        let mut results = Vec::new();
        let mut chosen: Option<(Model, ChosenRun)> = None;
        for position in 0..settings.runs {
            let run = position + 1;
            let data = RunData::new(plan, settings.seed.wrapping_add(position as u64))?;
            let visible = data.split.visible_edges.as_deref();
            let (problem, found) = self.search(&data, &plan.recipes, visible, run, None)?;
            let baselines = self.baselines(&data, &problem, run)?;
            results.push(score(&problem, &found, baselines)?);
            let fitted = found.fitted;

            let is_best = chosen
                .as_ref()
                .is_none_or(|(_, earlier)| fitted.best.beats(&earlier.best, settings.metric));
            if is_best {
                let rng = &mut Generators::new(problem.seed).report;
                let predictor = problem.predictor(&fitted.network, &problem.inputs);
                let run = ChosenRun {
                    position,
                    best: fitted.best,
                    map: map::map(predictor, problem.truth_of_only_label(), rng)?,
                    warnings: problem.warnings.clone(),
                };
                chosen = Some((Model::new(&problem, &plan.columns, fitted.network)?, run));
            }
        }
        self.journal.finish()?;
        let (model, chosen) = chosen.expect("there is at least one run");
        let rng = &mut Generators::new(settings.seed).report;
        let report = Report::new(model.settings(), &plan.target, &results, chosen, rng)?;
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
            let progress = Progress {
                run,
                settings: Arc::new(problem.settings.clone()),
                baseline,
                recipe: position + 1,
                num_recipes: problems.len(),
                epoch: 0,
                batch: 0,
                num_batches: 0,
                finished: None,
                best: None,
                warnings: problem.warnings[..].into(),
            };
            let trainer = Trainer {
                progress,
                journal: &mut self.journal,
                callback: self.callback,
            };
            // Every recipe starts from the same generator, so naming the winner's options gives the same model.
            trainer.fit(problem, Generators::new(problem.seed).training, until)
        })?;
        self.journal.end_search();
        Ok((problems.swap_remove(found.position), found))
    }

    /// The outcomes of each baseline on the test examples.
    fn baselines(
        &mut self,
        data: &RunData,
        problem: &Problem,
        run: usize,
    ) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
        let Problem {
            settings,
            target,
            split,
            inputs,
            ..
        } = problem;
        if !settings.baselines || split.test().len() == 0 {
            return Ok(Vec::new());
        }
        let recipes = recipes::without_edges(&data.plan.recipes, problem.schema.nodes.width() > 0);
        let (edgeless, found) =
            self.search(data, &recipes, Some(&[]), run, Some(Baseline::NoEdges))?;
        let without_edges = edgeless
            .predictor(&found.fitted.network, &edgeless.inputs)
            .outcomes(target, split.test())?;
        let constant = split.by_label(target, Part::Test, |target, split| {
            Ok(baselines::constant(target, split))
        })?;
        let mut outcomes = vec![
            (Baseline::Constant, constant),
            (Baseline::NoEdges, without_edges),
        ];
        outcomes.extend(
            settings
                .level
                .objective()
                .structural_baseline(inputs, target, split)?,
        );
        Ok(outcomes)
    }
}

/// Scores a run's model on each part of its split.
fn score(
    problem: &Problem,
    found: &Found<Network>,
    baselines: Vec<(Baseline, Vec<ExampleOutcome>)>,
) -> Result<RunResult> {
    let Problem {
        target,
        split,
        inputs,
        ..
    } = problem;
    let fitted = &found.fitted;
    let predictor = problem.predictor(&fitted.network, inputs);
    let test_outcomes = predictor.outcomes(target, split.test())?;
    let test = target.scores(&test_outcomes)?;
    let train = target.scores(&predictor.outcomes(target, split.train())?)?;
    let valid = target.scores(&predictor.outcomes(target, split.valid())?)?;
    Ok(RunResult {
        run: Run {
            seed: problem.seed,
            best_epoch: fitted.best.number,
            curve: fitted.curve.clone(),
            recipes: found.recipes.clone(),
            test: test.clone(),
        },
        scores: [train, valid, test],
        test_examples: split.test().clone(),
        test_outcomes,
        baselines,
    })
}
