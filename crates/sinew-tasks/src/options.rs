//! Training options as given, and their defaults.

use std::path::PathBuf;

use sinew_formats::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::names::{Architecture, Level, Metric, Task};
use crate::settings::{MAX_LAYERS, Settings};
use crate::target::Target;

/// How [`train`](crate::train) trains. Each option is a flag of the `sinew` program, and errors name it by that flag.
///
/// Where two defaults are given, the second is for whole graphs.
///
/// ```
/// # use sinew_tasks::{Architecture, TrainOptions};
/// let options = TrainOptions::new().architecture(Architecture::Gat).fanouts([15, 10]).runs(5);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TrainOptions {
    pub(crate) task: Option<Task>,
    architecture: Option<Architecture>,
    layers: Option<usize>,
    hidden: Option<usize>,
    learning_rate: Option<f64>,
    dropout: Option<f64>,
    weight_decay: Option<f64>,
    batch_size: Option<usize>,
    fanouts: Vec<usize>,
    epochs: Option<usize>,
    patience: Option<usize>,
    seed: Option<u64>,
    runs: Option<usize>,
    metric: Option<Metric>,
    baselines: Option<bool>,
    pub(crate) checkpoint: Option<PathBuf>,
    pub(crate) resume: bool,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)+) => {
        $(
            $(#[$doc])*
            pub fn $name(self, $name: $type) -> Self {
                Self { $name: Some($name), ..self }
            }
        )+
    };
}

impl TrainOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The task (`--task`): regression if any label is a fraction, else classification.
        task: Task,
        /// The kind of layer (`--model`): GraphSAGE for nodes, GCN for links, GIN for graphs, and tree convolution
        /// for trees.
        architecture: Architecture,
        /// The number of layers (`--layers`), at most 256: 2 or 3, or one for each fan-out.
        layers: usize,
        /// The width of hidden layers (`--hidden`), at most 8,192: 64.
        hidden: usize,
        /// Adam's learning rate (`--lr`): 0.01 or 0.001.
        learning_rate: f64,
        /// The rate of dropout after each hidden layer (`--dropout`): 0.5 or 0.2.
        dropout: f64,
        /// Adam's weight decay (`--weight-decay`): 0.0005 for nodes, else 0.
        weight_decay: f64,
        /// The rows of one step (`--batch-size`): all, or 32. For nodes and links it turns sampling on.
        batch_size: usize,
        /// The most epochs (`--epochs`): 200.
        epochs: usize,
        /// How many epochs without a better one end a run (`--patience`): 30.
        patience: usize,
        /// The seed of the first run (`--seed`): 0.
        seed: u64,
        /// How many times to train, from consecutive seeds (`--runs`): 1.
        runs: usize,
        /// What picks the epoch (`--metric`): ROC-AUC for two classes and for links, accuracy for more, else RMSE.
        metric: Metric,
        /// Whether to score baselines and give a verdict (`--no-baselines`): true. It costs a second training.
        baselines: bool,
    }

    /// Trains on sampled neighbours (`--fanout`): so many for each layer, from the batch outward. One number serves
    /// all layers. With only a batch size it is 15, then 10; with only a fan-out, batches have 512 rows.
    pub fn fanouts(self, fanouts: impl IntoIterator<Item = usize>) -> Self {
        Self {
            fanouts: fanouts.into_iter().collect(),
            ..self
        }
    }

    /// Saves the state of training to this file as it goes, and when it is stopped (`--checkpoint`). The file is
    /// replaced, unless it holds this very training unfinished, which is an error without [`resume`](Self::resume).
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self {
            checkpoint: Some(path.into()),
            ..self
        }
    }

    /// Continues from the checkpoint (`--resume`), to the same bits as an unbroken run. The data and the options must
    /// be the same, except for the epochs, the runs and the baselines.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    pub(crate) fn resolve(
        &self,
        data: &GraphData,
        level: Level,
        target: &Target,
    ) -> Result<Settings> {
        let whole = level == Level::Graph;
        let model = self.architecture.unwrap_or(match level {
            _ if data.is_trees() && level != Level::Link => Architecture::Tree,
            Level::Node => Architecture::Sage,
            Level::Graph => Architecture::Gin,
            Level::Link => Architecture::Gcn,
        });
        let has_parents = model != Architecture::Tree || data.is_directed();
        ensure!(
            has_parents,
            Input,
            "--model tree needs edges that lead from parent to child; if they do, pass --directed"
        );
        let of_fanout = Some(self.fanouts.len()).filter(|&layers| layers > 1);
        let layers = self
            .layers
            .or(of_fanout)
            .unwrap_or(if whole { 3 } else { 2 });
        let hops = 0..layers.min(MAX_LAYERS);
        let fanout = match self.fanouts[..] {
            [] if !whole && self.batch_size.is_some() => {
                hops.map(|hop| if hop == 0 { 15 } else { 10 }).collect()
            }
            [each] => hops.map(|_| each).collect(),
            _ => self.fanouts.clone(),
        };
        let settings = Settings {
            task: target.task(),
            level,
            architecture: model,
            layers,
            hidden: self.hidden.unwrap_or(64),
            learning_rate: self
                .learning_rate
                .unwrap_or(if whole { 0.001 } else { 0.01 }),
            dropout: self.dropout.unwrap_or(if whole { 0.2 } else { 0.5 }),
            weight_decay: self.weight_decay.unwrap_or(if level == Level::Node {
                0.0005
            } else {
                0.0
            }),
            batch_size: self
                .batch_size
                .or(whole.then_some(32))
                .or((!fanout.is_empty()).then_some(512)),
            fanouts: fanout,
            epochs: self.epochs.unwrap_or(200),
            patience: self.patience.unwrap_or(30),
            seed: self.seed.unwrap_or(0),
            runs: self.runs.unwrap_or(1),
            metric: self.metric.unwrap_or(target.metrics()[0]),
            baselines: self.baselines.unwrap_or(true),
        };
        settings.check(target)?;
        Ok(settings)
    }
}
