//! Training from start to end: runs, baselines and the report.

mod baselines;
mod checkpoint;
mod experiment;
mod plan;
mod problem;
pub mod recipes;
mod sampling;
mod search;
mod steps;
mod trainer;

use std::time::Instant;

use sinew_collective::Ranks;
use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_tensor::Device;

pub use self::checkpoint::{Fingerprint, Journal, Resumed};
pub use self::experiment::{Experiment, Learner};
use self::plan::Plan;
use self::problem::RunData;
use self::search::{Found, search};
pub use self::trainer::{Batches, Callback, Trainable};
use self::trainer::{Fitted, Trainer};
use crate::generators::Generators;
use crate::names::Baseline;
use crate::options::{Settings, TrainOptions};
use crate::prepare::{Preparation, Roles};
use crate::report::{Baselines, ChosenRun, HeldOut, Progress, Report, Run, RunResult};
use crate::trained::GraphModel;

/// The work of [`train`](crate::train()).
pub fn train(
    data: &GraphData,
    roles: &Roles,
    options: &TrainOptions,
    progress: &mut Callback,
) -> Result<(GraphModel, Report)> {
    let start = Instant::now();
    let device = options.open_device()?;
    let ranks = data.ranks();
    let resumed = Resumed::load(options, ranks)?;
    let options = &with_accumulate(options, resumed.as_ref(), ranks)?;
    let preparation = resumed
        .as_ref()
        .map_or(Preparation::CURRENT, Resumed::preparation);
    let data = &*plan::fetch(data, roles, options, preparation)?;
    let plan = Plan::new(data, roles, options, preparation)?;
    let fingerprint = Fingerprint::of(&plan);
    let training = Training {
        journal: Journal::open(options, &fingerprint, resumed, ranks)?,
        callback: progress,
        device,
        ranks,
    };
    let (model, mut report) = training.run(&plan.recipes, |seed| RunData::new(&plan, seed))?;
    report.seconds = start.elapsed().as_secs_f64();
    Ok((model, report))
}

/// The options with the batches in a step settled: by default those of the checkpoint, or else one for each rank.
pub fn with_accumulate(
    options: &TrainOptions,
    resumed: Option<&Resumed>,
    ranks: &Ranks,
) -> Result<TrainOptions> {
    let stored = resumed.map(Resumed::accumulate).transpose()?;
    let accumulate = options.accumulate.or(stored).unwrap_or(ranks.size());
    Ok(options.clone().accumulate(accumulate))
}

/// What all networks of a training share.
pub struct Training<'a> {
    pub journal: Journal<'a>,
    pub callback: &'a mut Callback<'a>,
    pub device: Device,
    pub ranks: &'a Ranks,
}

impl<'j> Training<'j> {
    /// `prepare` gives the data of the run with a seed.
    pub fn run<E: Experiment>(
        mut self,
        recipes: &[Settings],
        prepare: impl Fn(u64) -> Result<E>,
    ) -> Result<(E::Model, Report)> {
        let settings = &recipes[0];
        let earlier_fallbacks = self.device.host_fallbacks();
        let mut results = Vec::new();
        let mut chosen: Option<(E::Model, Settings, ChosenRun)> = None;
        for position in 0..settings.runs {
            let run = position + 1;
            let data = prepare(settings.seed.wrapping_add(position as u64))?;
            let (learner, found) = self.search(&data, recipes, run, None)?;
            let fitted = &found.fitted;
            let scored = learner.held_out(&fitted.network)?;
            let is_best = chosen
                .as_ref()
                .is_none_or(|(.., earlier)| fitted.best.beats(&earlier.best, settings.metric));
            let details = is_best.then(|| describe(&learner, fitted, position));
            let details = details.transpose()?;
            let baselines = self.baselines(&data, &learner, &found, &scored, run)?;
            let target = scored.target.clone();
            results.push(score(&learner, &found, scored, baselines)?);
            if let Some(details) = details {
                let model = data.model(&learner, target, found.fitted.network)?;
                chosen = Some((model, learner.settings().clone(), details));
            }
        }
        self.journal.finish()?;
        let (model, recipe, chosen) = chosen.expect("there is at least one run");
        let rng = &mut Generators::new(settings.seed).report;
        let mut report = Report::new(&recipe, &results, chosen, rng)?;
        report.device = self.device;
        report.host_fallbacks = self.device.host_fallbacks() - earlier_fallbacks;
        Ok((model, report))
    }

    /// Finds the best of `recipes` in the run with this number: for the model itself, or for the one without edges.
    fn search<'a, E: Experiment>(
        &mut self,
        data: &'a E,
        recipes: &'a [Settings],
        run: usize,
        baseline: Option<Baseline>,
    ) -> Result<(E::Learner<'a>, FoundFor<E::Learner<'a>>)> {
        // A recipe that cannot read this data, as GCN cannot read negative weights, is left out.
        let learners = recipes
            .iter()
            .map(|settings| data.learner(settings, baseline.is_none()));
        let mut learners = recipes::successes(learners)?;
        let candidates: Vec<_> = learners.iter().map(Learner::settings).collect();
        let found = search(&candidates, |position, until| {
            let learner = &learners[position];
            let trainer = self.trainer(Progress {
                baseline,
                recipe: position + 1,
                num_recipes: learners.len(),
                ..Progress::at_start(learner.settings(), learner.warnings(), run)
            });
            // Every recipe starts from the same generator, so naming the winner's options gives the same model.
            trainer.fit(learner, Generators::new(learner.seed()).training, until)
        })?;
        self.journal.end_search();
        Ok((learners.swap_remove(found.position), found))
    }

    fn trainer<'b>(&'b mut self, progress: Progress) -> Trainer<'b, 'j> {
        Trainer {
            progress,
            journal: &mut self.journal,
            callback: self.callback,
            device: self.device,
            ranks: self.ranks,
        }
    }
}

type FoundFor<L> = Found<<L as Trainable>::Network>;

/// What the report shows of the best run alone.
fn describe<L: Learner>(
    learner: &L,
    fitted: &Fitted<L::Network>,
    position: usize,
) -> Result<ChosenRun> {
    let rng = &mut Generators::new(learner.seed()).report;
    let map = learner.map(&fitted.network, rng)?;
    let importances = if learner.settings().baselines {
        learner.importances(&fitted.network, rng)?
    } else {
        Vec::new()
    };
    Ok(ChosenRun {
        position,
        best: fitted.best,
        map,
        importances,
        warnings: learner.warnings().to_vec(),
    })
}

/// Scores a run's model on its training examples too.
fn score<L: Learner>(
    learner: &L,
    found: &FoundFor<L>,
    model: HeldOut,
    baselines: Baselines,
) -> Result<RunResult> {
    let fitted = &found.fitted;
    Ok(RunResult {
        run: Run {
            seed: learner.seed(),
            best_epoch: fitted.best.number,
            curve: fitted.curve.clone(),
            recipes: found.recipes.clone(),
            test: model.test.clone(),
        },
        train: learner.training_scores(&fitted.network, &model.target)?,
        test_examples: learner.split().test().clone(),
        model,
        baselines,
    })
}
