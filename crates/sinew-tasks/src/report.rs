//! What training tells its caller, as it goes and at the end.

use crate::declare::record;
use crate::names::{Baseline, Level, Metric, Part, Task, Verdict};
use crate::options::Settings;

record! {
    /// Where [`train`](crate::train) stands. It is given after every batch and every epoch.
    pub struct Progress {
        /// The run, from 1.
        run: usize,
        /// The options in force, with the numbers of runs and epochs.
        settings: std::sync::Arc<Settings> => &Settings,
        /// The baseline that is being trained, or `None` for the model itself.
        baseline: Option<Baseline>,
        /// The epoch, from 1.
        epoch: usize,
        /// The batches of this epoch that are done.
        batch: usize,
        /// The batches in an epoch.
        batches: usize,
        /// The epoch's scores, if it has just ended.
        finished: Option<Epoch> => Option<&Epoch>,
        /// The best epoch so far.
        best: Option<Epoch> => Option<&Epoch>,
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

/// The metrics that apply to some rows: means, if there were several runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    pub(crate) count: usize,
    /// The mean and the standard deviation of each.
    pub(crate) values: Vec<(Metric, f64, Option<f64>)>,
}

impl Scores {
    /// The number of rows. For links it counts the true edges, each of which is scored beside one non-edge.
    pub fn count(&self) -> usize {
        self.count
    }

    /// One metric, if it applies. ROC-AUC needs rows of both classes.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.values.iter().find(|entry| entry.0 == metric).map(|entry| entry.1)
    }

    /// The sample standard deviation of a metric between runs, if there were several.
    pub fn deviation(&self, metric: Metric) -> Option<f64> {
        self.values.iter().find(|entry| entry.0 == metric)?.2
    }

    /// Every metric that applies.
    pub fn metrics(&self) -> impl ExactSizeIterator<Item = (Metric, f64)> {
        self.values.iter().map(|&(metric, mean, _)| (metric, mean))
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
        /// Its scores on the test rows.
        test: Scores => &Scores,
    }
}

record! {
    /// The model against the same network without edges, by a paired bootstrap of the test rows.
    pub struct Comparison {
        /// Whether the interval lies above 0, below 0, or around it.
        verdict: Verdict,
        /// How much better the model's metric is. It is positive if the model is better, for errors too.
        gain: f64,
        /// The ends of the gain's 95% interval.
        interval: (f64, f64),
    }
}

record! {
    /// Scores on labelled rows, and the detail behind them.
    pub struct Evaluation {
        /// The count and the metrics.
        scores: Scores => &Scores,
        /// For classes: `(label, prediction, rows)` of each cell of the confusion matrix that is not 0, in order.
        /// Classes are positions in [`Model::classes`](crate::Model::classes).
        confusion: Vec<(usize, usize, usize)> => &[(usize, usize, usize)],
        /// For a regression: `(label, prediction)` of each row.
        residuals: Vec<(f64, f64)> => &[(f64, f64)],
        /// What the user should know, as sentences.
        warnings: Vec<String> => &[String],
    }
}

record! {
    /// A node or graph on the map of embeddings.
    pub struct MapPoint {
        /// Its row in the table of nodes or of graphs.
        row: usize,
        /// Its place along the first two principal components.
        position: (f32, f32),
        /// Its true class, as a position in [`Model::classes`](crate::Model::classes).
        class: Option<usize>,
        /// Its true value, in a regression.
        value: Option<f64>,
    }
}

record! {
    /// How training went. Of several runs, the one with the best validation score gives the model.
    pub struct Report {
        /// The options in force, defaults filled in.
        settings: Settings => &Settings,
        /// The scores on the training rows.
        train: Scores => &Scores,
        /// The scores on the validation rows.
        valid: Scores => &Scores,
        /// The scores on the test rows.
        test: Scores => &Scores,
        /// Every run.
        runs: Vec<Run> => &[Run],
        /// The run that gave the model.
        chosen: Run => &Run,
        /// Each baseline's scores on the test rows; none if baselines were turned off.
        baselines: Vec<(Baseline, Scores)> => &[(Baseline, Scores)],
        /// Whether the graph helped; `None` without baselines or test rows.
        comparison: Option<Comparison> => Option<&Comparison>,
        /// The chosen run on its test rows: the confusion matrix, or the residuals.
        evaluation: Evaluation => &Evaluation,
        /// The chosen run's embeddings in two dimensions: at most 2,000 rows, evenly drawn.
        map: Vec<MapPoint> => &[MapPoint],
        /// What the user should know, as sentences. Those of the data's reader are not repeated.
        warnings: Vec<String> => &[String],
        /// How long this call took.
        seconds: f64,
    }
}

impl Report {
    /// The task.
    pub fn task(&self) -> Task {
        self.settings.task
    }

    /// What each prediction is about.
    pub fn level(&self) -> Level {
        self.settings.level
    }

    /// The metric that picked the epoch.
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// The epoch that gave the model, from 1.
    pub fn best_epoch(&self) -> usize {
        self.chosen.best_epoch
    }

    /// The scores on one part of the split.
    pub fn scores(&self, part: Part) -> &Scores {
        match part {
            Part::Train => &self.train,
            Part::Valid => &self.valid,
            Part::Test => &self.test,
        }
    }
}
