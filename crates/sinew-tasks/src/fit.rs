//! The training loop of one network, with early stopping.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_nn::{Checkpoint, Module, Optimizer};
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};
use sinew_tensor::Tensor;

use crate::checkpoint::Journal;
use crate::inputs::Inputs;
use crate::names::{Baseline, Metric};
use crate::network::Network;
use crate::problem::{Problem, Seeds, outputs};
use crate::report::{Epoch, Progress};
use crate::score::measure;

pub type Callback<'a> = dyn FnMut(&Progress) -> ControlFlow<()> + 'a;

/// A network's training, as it stood at the end of an epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    latest: Checkpoint,
    best_weights: BTreeMap<String, Tensor>,
    /// The training loss, validation loss and validation metric of each epoch.
    curve: Vec<[f64; 3]>,
}

impl State {
    fn curve(&self) -> Vec<Epoch> {
        let epoch = |(&[train_loss, valid_loss, valid_metric], number): (&[f64; 3], usize)| Epoch {
            number,
            train_loss,
            valid_loss,
            valid_metric,
        };
        self.curve.iter().zip(1..).map(epoch).collect()
    }
}

pub struct Fitted {
    /// With the weights of the best epoch.
    pub network: Network,
    pub curve: Vec<Epoch>,
    pub best: Epoch,
}

/// A tie on the metric, or a metric that cannot be computed, goes to the lower loss.
pub fn beats(new: &Epoch, old: &Epoch, metric: Metric) -> bool {
    let order = metric
        .merit(new.valid_metric)
        .partial_cmp(&metric.merit(old.valid_metric));
    order
        .filter(|order| order.is_ne())
        .map_or(new.valid_loss < old.valid_loss, |order| order.is_gt())
}

/// Trains the network of run `run`, from wherever the journal left it.
pub fn fit(
    problem: &Problem,
    inputs: &Inputs,
    (run, baseline): (usize, Option<Baseline>),
    warnings: &[String],
    journal: &mut Journal,
    callback: &mut Callback,
) -> Result<Fitted> {
    let settings = problem.settings;
    let key = (run, baseline);
    let mut rng = Seeds::new(problem.seed).training;
    let mut network = problem.blueprint().build(&mut rng)?;
    let mut optimizer = Optimizer::adam(settings.learning_rate).weight_decay(settings.weight_decay);
    let mut state = journal.get(key).cloned().unwrap_or_else(|| State {
        latest: Checkpoint::new(&network, &optimizer, &rng),
        best_weights: BTreeMap::new(),
        curve: Vec::new(),
    });
    (optimizer, rng) = state.latest.restore(&mut network)?;
    let done = state.curve.len();
    ensure!(
        done <= settings.epochs,
        Input,
        "the checkpoint is at epoch {done}, past --epochs {}",
        settings.epochs
    );

    let better = |best: Epoch, next: Epoch| {
        if beats(&next, &best, settings.metric) {
            next
        } else {
            best
        }
    };
    let best = state.curve().into_iter().reduce(better);
    let mut progress = Progress {
        run,
        settings: Arc::new(settings.clone()),
        warnings: warnings.into(),
        baseline,
        epoch: done,
        batch: 0,
        num_batches: 0,
        finished: None,
        best,
    };
    let mut tell = |progress: &Progress, journal: &mut Journal| match callback(progress) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => journal
            .save()
            .and(Err(error!(Interrupted, "training was interrupted"))),
    };

    let is_patient = |at: &Progress| {
        at.best
            .is_none_or(|best| at.epoch - best.number < settings.patience)
    };
    while progress.epoch < settings.epochs && is_patient(&progress) {
        let batches = problem.batches(&mut rng)?;
        progress = Progress {
            epoch: progress.epoch + 1,
            batch: 0,
            num_batches: batches.len(),
            finished: None,
            ..progress
        };
        let mut total = 0.0;
        let mut rows = 0.0;
        for batch in batches {
            let size = batch.len() as f64;
            let loss = optimizer.minimize(&mut network, &mut rng, |network, cx| {
                problem.loss(network, inputs, batch, cx)
            })?;
            (total, rows) = (total + finite(&loss, progress.epoch)? * size, rows + size);
            progress.batch += 1;
            tell(&progress, journal)?;
        }

        let valid = &problem.parts[1];
        let output = outputs(&network, inputs, settings.level, valid)?;
        let valid_loss = finite(&problem.target.loss(&output, &valid.truth)?, progress.epoch)?;
        let valid_metric = measure(
            settings.metric,
            &problem.target.outcomes(&output, &valid.truth)?,
        )?
        .unwrap_or(f64::NAN);
        let epoch = Epoch {
            number: progress.epoch,
            train_loss: total / rows,
            valid_loss,
            valid_metric,
        };
        if progress
            .best
            .is_none_or(|best| beats(&epoch, &best, settings.metric))
        {
            (progress.best, state.best_weights) = (Some(epoch), network.weights());
        }
        state
            .curve
            .push([epoch.train_loss, valid_loss, valid_metric]);
        state.latest = Checkpoint::new(&network, &optimizer, &rng);
        journal.note(key, &state)?;
        progress.finished = Some(epoch);
        tell(&progress, journal)?;
    }
    journal.save()?;
    network.load_weights(&state.best_weights)?;
    Ok(Fitted {
        network,
        curve: state.curve(),
        best: progress.best.expect("there is at least one epoch"),
    })
}

fn finite(loss: &Tensor, epoch: usize) -> Result<f64> {
    let loss = loss.to_scalar::<f32>()?;
    ensure!(
        loss.is_finite(),
        Input,
        "the loss became {loss} in epoch {epoch}; try a lower --lr, and look for huge numbers in the data"
    );
    Ok(loss.into())
}
