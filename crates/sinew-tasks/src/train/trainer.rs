//! The training loop of one network, with early stopping. It knows nothing of graphs, layers or losses.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use sinew_collective::Ranks;
use sinew_nn::internal::{ForwardPass, GradientSum};
use sinew_nn::{Checkpoint, Context, Module, Optimizer};
use sinew_storage::internal::error;
use sinew_storage::{Remedy, Result, Rng};
use sinew_tensor::{Device, Tensor};

use super::checkpoint::Journal;
use super::steps::{self, StepSize, Turn};
use crate::examples::Examples;
use crate::report::{Epoch, Progress};
use crate::turns::prefetched;

/// Reading a loss waits for a GPU. While this many steps go unread, the CPU prepares each batch during the one before.
const MAX_UNREAD_STEPS: usize = 32;

pub type Callback<'a> = dyn FnMut(&Progress) -> ControlFlow<()> + 'a;

/// The examples of each batch of one epoch.
pub type Batches<'a> = Box<dyn ExactSizeIterator<Item = Examples> + Send + 'a>;

/// Something to learn, as the trainer sees it.
pub trait Trainable: Sync {
    type Network: Module;
    /// All that the loss of some examples reads.
    type Batch: Send;

    /// An untrained network.
    fn build(&self, rng: &mut Rng) -> Result<Self::Network>;

    /// Deals the examples of one epoch.
    fn epoch(&self, rng: &mut Rng) -> Result<Batches<'_>>;

    /// Whatever needs no network. It may run while the batch before is trained on, and all ranks call it together.
    fn prepare(&self, examples: Examples, cx: &mut Context) -> Result<Self::Batch>;

    /// The mean loss of one batch.
    fn loss(&self, network: &Self::Network, batch: Self::Batch, cx: &mut Context)
    -> Result<Tensor>;

    /// The loss and the metric on the validation examples. `check` refuses a loss that is not finite.
    fn validate(
        &self,
        network: &Self::Network,
        check: impl Fn(&Tensor) -> Result<f64>,
    ) -> Result<(f64, f64)>;
}

/// A network's training, as it stood at the end of an epoch.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrainerState {
    latest: Checkpoint,
    best_weights: BTreeMap<String, Tensor>,
    /// The training loss, validation loss and validation metric of each epoch.
    curve: Vec<[f64; 3]>,
    /// The moving average of the weights, if the settings ask for one.
    #[serde(default)]
    average: BTreeMap<String, Tensor>,
}

impl TrainerState {
    /// Small batches leave the weights jittering around a minimum, and their average lies nearer to it.
    fn update_average(&mut self, weights: &BTreeMap<String, Tensor>, averaging: f64) -> Result<()> {
        // The first epochs are far from any minimum, so they are forgotten sooner.
        let earlier = self.curve.len() as f64;
        let kept = averaging.min(earlier / (earlier + 4.0));
        for (name, weight) in weights {
            let average = match self.average.get(name) {
                Some(average) if weight.dtype().is_float() => {
                    ((average * kept)? + (weight * (1.0 - kept))?)?.store()?
                }
                _ => weight.clone(),
            };
            self.average.insert(name.clone(), average);
        }
        Ok(())
    }

    fn curve(&self) -> Vec<Epoch> {
        let numbered = self.curve.iter().zip(1..);
        numbered
            .map(|(&[train_loss, valid_loss, valid_metric], number)| Epoch {
                number,
                train_loss,
                valid_loss,
                valid_metric,
            })
            .collect()
    }
}

pub struct Fitted<Network> {
    /// With the weights of the best epoch.
    pub network: Network,
    pub curve: Vec<Epoch>,
    pub best: Epoch,
}

pub struct Trainer<'a, 'b> {
    /// Says which network of which run this is, and holds the settings.
    pub progress: Progress,
    pub journal: &'a mut Journal<'b>,
    pub callback: &'a mut Callback<'b>,
    pub device: Device,
    pub ranks: &'a Ranks,
}

impl Trainer<'_, '_> {
    /// Trains a network, from wherever the journal left it, and pauses at the epoch `until`.
    pub fn fit<T: Trainable>(
        mut self,
        task: &T,
        mut rng: Rng,
        until: usize,
    ) -> Result<Fitted<T::Network>> {
        let mut network = task.build(&mut rng)?;
        network.to_device(self.device)?;
        let mut state = self.starting_state(&network, &rng)?;
        let (mut optimizer, mut rng) = state.latest.restore(&mut network)?;
        for epoch in state.curve() {
            self.record(epoch);
        }

        while self.progress.epoch < until && self.goes_on() {
            let train_loss = self.run_epoch(task, &mut network, &mut optimizer, &mut rng)?;
            let number = self.progress.epoch;
            let trained = network.weights();
            let averaging = self.progress.settings.averaging;
            if averaging > 0.0 {
                state.update_average(&trained, averaging)?;
                network.load_weights(&state.average)?;
            }
            let scores = task.validate(&network, |loss| finite(loss, number))?;
            // Another type of CPU may round them otherwise, and the ranks must stop at the same epoch.
            let (valid_loss, valid_metric) = self.ranks.broadcast(|| Ok(scores))?;
            let epoch = Epoch {
                number,
                train_loss,
                valid_loss,
                valid_metric,
            };
            if self.record(epoch) {
                state.best_weights = network.weights();
            }
            if averaging > 0.0 {
                network.load_weights(&trained)?;
            }
            state
                .curve
                .push([epoch.train_loss, epoch.valid_loss, epoch.valid_metric]);
            state.latest = Checkpoint::new(&network, &optimizer, &rng);
            self.journal.note(&self.progress, &state)?;
            self.progress.finished = Some(epoch);
            self.report()?;
        }
        self.journal.save()?;
        network.load_weights(&state.best_weights)?;
        Ok(Fitted {
            network,
            curve: state.curve(),
            best: self.progress.best.expect("there is at least one epoch"),
        })
    }

    fn starting_state(&self, network: &impl Module, rng: &Rng) -> Result<TrainerState> {
        let settings = &self.progress.settings;
        let Some(state) = self.journal.get(&self.progress) else {
            let optimizer =
                Optimizer::adam(settings.learning_rate).weight_decay(settings.weight_decay);
            return Ok(TrainerState {
                latest: Checkpoint::new(network, &optimizer, rng),
                best_weights: BTreeMap::new(),
                curve: Vec::new(),
                average: BTreeMap::new(),
            });
        };
        let done = state.curve.len();
        if done > settings.epochs {
            let error = error!(
                Input,
                "the checkpoint is at epoch {done}, past {}", settings.epochs
            );
            return Err(error.in_option("epochs"));
        }
        Ok(state.clone())
    }

    /// Takes note of a finished epoch, and says whether it is the best so far.
    fn record(&mut self, epoch: Epoch) -> bool {
        let metric = self.progress.settings.metric;
        let is_best = self
            .progress
            .best
            .is_none_or(|best| epoch.beats(&best, metric));
        if is_best {
            self.progress.best = Some(epoch);
        }
        self.progress.epoch = epoch.number;
        is_best
    }

    fn goes_on(&self) -> bool {
        let Progress {
            epoch,
            best,
            settings,
            ..
        } = &self.progress;
        *epoch < settings.epochs && best.is_none_or(|best| epoch - best.number < settings.patience)
    }

    /// Returns the mean loss.
    fn run_epoch<T: Trainable>(
        &mut self,
        task: &T,
        network: &mut T::Network,
        optimizer: &mut Optimizer,
        rng: &mut Rng,
    ) -> Result<f64> {
        let batches = task.epoch(rng)?;
        let number = self.progress.epoch + 1;
        self.progress.epoch = number;
        self.progress.batch = 0;
        self.progress.num_batches = batches.len();
        self.progress.finished = None;

        let ranks = self.ranks;
        let turns = steps::turns(batches, self.progress.settings.accumulate, ranks, rng);
        let turns = turns.map(
            |Turn {
                 batch,
                 mut cx,
                 weight,
                 ends,
             }| {
                let batch = task.prepare(batch, &mut cx)?;
                Ok(Turn {
                    batch,
                    cx,
                    weight,
                    ends,
                })
            },
        );
        prefetched(ranks, turns, |turns| {
            let mut total_loss = 0.0;
            let mut total_examples = 0.0;
            let mut unread = Vec::new();
            while self.progress.batch < self.progress.num_batches {
                let (loss, size) = step(task, network, optimizer, ranks, turns)?;
                unread.push((loss, size.examples as f64));
                total_examples += size.examples as f64;
                self.progress.batch += size.batches;
                let is_last = self.progress.batch == self.progress.num_batches;
                if self.device.is_cpu() || is_last || unread.len() == MAX_UNREAD_STEPS {
                    for (loss, count) in unread.drain(..) {
                        total_loss += finite(&loss, number)? * count;
                    }
                }
                self.report()?;
            }
            Ok(total_loss / total_examples)
        })
    }

    /// Tells the caller where training stands, and stops if it says so on any rank.
    fn report(&mut self) -> Result<()> {
        let stops = (self.callback)(&self.progress).is_break();
        if self.ranks.all_gather(stops)?.contains(&true) {
            self.journal.save()?;
            // A rank that ended now could take the first with it, before that has saved.
            self.ranks.all_gather(())?;
            return Err(error!(Interrupted, "training was interrupted"));
        }
        Ok(())
    }
}

/// Takes one step of the optimiser, on as many of the `turns` as make it. Returns its loss.
fn step<T: Trainable>(
    task: &T,
    network: &mut T::Network,
    optimizer: &mut Optimizer,
    ranks: &Ranks,
    turns: &mut dyn Iterator<Item = Result<Turn<T::Batch>>>,
) -> Result<(Tensor, StepSize)> {
    let mut sum = GradientSum::new(ranks, optimizer, network)?;
    loop {
        let Turn {
            batch,
            mut cx,
            weight,
            ends,
        } = turns.next().expect("a step has its last turn")?;
        let pass = weight.map(|weight| -> Result<_> {
            let loss = task.loss(network, batch, &mut cx)?;
            Ok(ForwardPass { loss, cx, weight })
        });
        sum.add_turn(network, pass.transpose()?)?;
        if let Some(size) = ends {
            return Ok((sum.step(optimizer, network)?, size));
        }
    }
}

fn finite(loss: &Tensor, epoch: usize) -> Result<f64> {
    let loss = loss.to_scalar::<f32>()?;
    if loss.is_finite() {
        return Ok(loss.into());
    }
    let error = error!(Input, "the loss became {loss} in epoch {epoch}");
    let purpose = "with a lower rate, and look for huge numbers in the data";
    Err(error.with_remedy(Remedy::set("learning_rate").purpose(purpose)))
}
