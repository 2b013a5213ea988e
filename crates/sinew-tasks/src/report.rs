//! What training tells its caller, as it goes and at the end.

pub mod baselines;
mod curves;
mod held_out;
pub mod importance;
pub mod map;
mod scores;
mod summary;
pub mod trees;
pub mod verdict;

use sinew_tensor::Device;

pub use self::curves::{CalibrationBin, CurvePoint};
pub use self::held_out::{Baselines, HeldOut};
pub use self::importance::Importance;
pub use self::scores::{Evaluation, Scores};
pub use self::summary::{ChosenRun, RunResult};
use crate::names::{Baseline, Metric, Part, Verdict};
use crate::options::Settings;
use crate::record::record;

record! {
    /// Where [`train`](crate::train) stands. It is given after every batch and every epoch.
    pub struct Progress {
        /// The run, from 1.
        run: usize,
        /// The options of this recipe, with the numbers of runs and epochs.
        settings: std::sync::Arc<Settings> => &Settings,
        /// The baseline that is being trained, or `None` for the model itself.
        baseline: Option<Baseline>,
        /// The recipe that is being trained, from 1. Recipes take turns until one is left.
        recipe: usize,
        /// The recipes that this search began with.
        num_recipes: usize,
        /// 0 in the search. From 1 on, the best recipe is being trained again from another seed, for the verdict.
        retraining: usize,
        /// The epoch, from 1.
        epoch: usize,
        /// The batches of this epoch that are done.
        batch: usize,
        /// The batches in an epoch.
        num_batches: usize,
        /// The epoch's scores, if it has just ended.
        finished: Option<Epoch> => Option<&Epoch>,
        /// The best epoch so far.
        best: Option<Epoch> => Option<&Epoch>,
        /// What this run found doubtful in the data before it began, so that a long training can be stopped early.
        warnings: std::sync::Arc<[String]> => &[String],
    }
}

impl Progress {
    /// That of a model with one recipe, before its first batch.
    pub(crate) fn at_start(settings: &Settings, warnings: &[String], run: usize) -> Self {
        Self {
            run,
            settings: settings.clone().into(),
            baseline: None,
            recipe: 1,
            num_recipes: 1,
            retraining: 0,
            epoch: 0,
            batch: 0,
            num_batches: 0,
            finished: None,
            best: None,
            warnings: warnings.into(),
        }
    }
}

record! {
    /// One point of a learning curve.
    #[derive(Copy, PartialEq)]
    pub struct Epoch {
        /// The epoch, from 1.
        number: usize,
        /// The mean loss of its batches, with dropout. A regression's is in units of the label's variance.
        train_loss: f64,
        /// The loss on the validation rows.
        valid_loss: f64,
        /// The metric that picks the epoch, on the validation rows.
        valid_metric: f64,
    }
}

impl Epoch {
    /// A tie on the metric, or a metric that cannot be computed, goes to the lower loss.
    pub(crate) fn beats(&self, other: &Self, metric: Metric) -> bool {
        let merit = metric.merit(self.valid_metric);
        match merit.partial_cmp(&metric.merit(other.valid_metric)) {
            Some(order) if order.is_ne() => order.is_gt(),
            _ => self.valid_loss < other.valid_loss,
        }
    }
}

record! {
    /// One set of options that the search tried.
    pub struct Recipe {
        /// The options, the user's among them.
        settings: Settings => &Settings,
        /// Every epoch that ran, until it stopped or was dropped.
        curve: Vec<Epoch> => &[Epoch],
        /// The best of those on the validation rows.
        best: Epoch => &Epoch,
        /// Whether it gave the run's model.
        is_chosen: bool,
    }
}

record! {
    /// One training from one seed.
    pub struct Run {
        /// The seed of its weights, its batches and, unless the data has its own, its split.
        seed: u64,
        /// The epoch whose weights were kept, from 1.
        best_epoch: usize,
        /// Every epoch that ran.
        curve: Vec<Epoch> => &[Epoch],
        /// The recipes that it tried.
        recipes: Vec<Recipe> => &[Recipe],
        /// Its scores on the test rows.
        test: Scores => &Scores,
    }
}

record! {
    /// The model against the best baseline that ignores the structure.
    pub struct Comparison {
        /// That baseline, as chosen on validation.
        opponent: Baseline,
        /// Whether the interval lies above 0, below 0, or around it. It is not `Helped` either if another such baseline
        /// beat the model on the test rows.
        verdict: Verdict,
        /// How much better the model's metric is. It is positive if the model is better, for errors too.
        gain: f64,
        /// The ends of the gain's 95% interval, which covers the luck of the test rows and of the seed.
        interval: (f64, f64),
    }
}

record! {
    /// A node or graph on the map of embeddings.
    pub struct MapPoint {
        /// Its row in the table of nodes, of graphs, or of a database's entity.
        row: usize,
        /// Its place along the first two principal components.
        position: (f32, f32),
        /// Its true class, as a position in [`Model::classes`](crate::Model::classes).
        class: Option<usize>,
        /// Its true value, in a regression.
        value: Option<f64>,
    }
}

/// How training went. Of several runs, the one with the best validation score gives the model.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Baseline, Metric, Part, Roles, TrainOptions, train};
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (_, report) = train(&club, &Roles::new(), &TrainOptions::new().epochs(5), |_| Continue(()))?;
/// assert_eq!((report.scores(Part::Train).count(), report.test().count()), (20, 7));
/// assert_eq!(report.baseline(Baseline::Constant).unwrap().get(Metric::RocAuc), Some(0.5));
/// assert_eq!(report.chosen().curve().len(), 5);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) settings: Settings,
    /// Of each part.
    pub(crate) scores: [Scores; 3],
    pub(crate) runs: Vec<Run>,
    pub(crate) chosen: usize,
    pub(crate) baselines: Vec<(Baseline, Scores)>,
    pub(crate) comparison: Option<Comparison>,
    pub(crate) evaluation: Evaluation,
    pub(crate) map: Vec<MapPoint>,
    pub(crate) importances: Vec<Importance>,
    pub(crate) warnings: Vec<String>,
    pub(crate) seconds: f64,
    pub(crate) device: Device,
    pub(crate) host_fallbacks: u64,
}

impl Report {
    /// The options of the model: those that were given, and those of the recipe that won.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The scores on one part of the split.
    pub fn scores(&self, part: Part) -> &Scores {
        &self.scores[part as usize]
    }

    /// The scores on the test rows.
    pub fn test(&self) -> &Scores {
        self.scores(Part::Test)
    }

    /// Every run.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The run that gave the model.
    pub fn chosen(&self) -> &Run {
        &self.runs[self.chosen]
    }

    /// The recipes that the chosen run tried.
    pub fn recipes(&self) -> &[Recipe] {
        self.chosen().recipes()
    }

    /// Each baseline's scores on the test rows; none if baselines were turned off.
    pub fn baselines(&self) -> impl ExactSizeIterator<Item = (Baseline, &Scores)> {
        self.baselines
            .iter()
            .map(|(baseline, scores)| (*baseline, scores))
    }

    /// One baseline's scores on the test rows, if it was scored.
    pub fn baseline(&self, baseline: Baseline) -> Option<&Scores> {
        self.baselines()
            .find(|entry| entry.0 == baseline)
            .map(|entry| entry.1)
    }

    /// The baselines whose test metric is better than the model's, by however little.
    pub fn better_baselines(&self) -> impl Iterator<Item = Baseline> {
        let metric = self.settings.metric;
        let merit = move |scores: &Scores| scores.get(metric).map(|value| metric.merit(value));
        let better = self
            .baselines()
            .filter(move |it| merit(it.1) > merit(self.test()));
        better.map(|(baseline, _)| baseline)
    }

    /// What the chosen run relies on, the most important first; nothing if baselines were turned off.
    pub fn importances(&self) -> &[Importance] {
        &self.importances
    }

    /// Whether the graph helped; `None` without baselines or test rows.
    pub fn comparison(&self) -> Option<&Comparison> {
        self.comparison.as_ref()
    }

    /// The chosen run on its test rows: the confusion matrix, or the residuals.
    pub fn evaluation(&self) -> &Evaluation {
        &self.evaluation
    }

    /// The chosen run's embeddings in two dimensions: at most 2,000 rows, evenly drawn.
    pub fn map(&self) -> &[MapPoint] {
        &self.map
    }

    /// What the user should know, as sentences. Those of the data's reader are not repeated.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where the networks ran.
    pub fn device(&self) -> Device {
        self.device
    }

    /// How many operations that device lacked during this call, so that the CPU computed them.
    pub fn host_fallbacks(&self) -> u64 {
        self.host_fallbacks
    }

    /// How long this call took.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }
}
