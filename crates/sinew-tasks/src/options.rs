//! Training options as given, and with their defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use sinew_io::GraphData;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::declare::record;
use crate::names::{Architecture, Level, Metric, Task};
use crate::target::Target;

const MOST_LAYERS: usize = 256;
const MOST_HIDDEN: usize = 8192;

/// How [`train`](crate::train) trains. Each option is a flag of the `sinew` program, and errors name it by that flag.
///
/// Where two defaults are given, the second is for whole graphs.
///
/// ```
/// # use sinew_tasks::{Architecture, TrainOptions};
/// let options = TrainOptions::new().model(Architecture::Gat).fanout([15, 10]).runs(5);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TrainOptions {
    pub(crate) task: Option<Task>,
    model: Option<Architecture>,
    layers: Option<usize>,
    hidden: Option<usize>,
    learning_rate: Option<f64>,
    dropout: Option<f64>,
    weight_decay: Option<f64>,
    batch_size: Option<usize>,
    fanout: Vec<usize>,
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
        model: Architecture,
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
    pub fn fanout(self, fanout: impl IntoIterator<Item = usize>) -> Self {
        Self { fanout: fanout.into_iter().collect(), ..self }
    }

    /// Saves the state of training to this file as it goes, and when it is stopped (`--checkpoint`).
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Continues from the checkpoint (`--resume`), to the same bits as an unbroken run. The data and the options must
    /// be the same, except for the epochs, the runs and the baselines.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    pub(crate) fn resolve(&self, data: &GraphData, level: Level, target: &Target) -> Result<Settings> {
        let whole = level == Level::Graph;
        let model = self.model.unwrap_or(match level {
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
        let of_fanout = Some(self.fanout.len()).filter(|&layers| layers > 1);
        let layers = self.layers.or(of_fanout).unwrap_or(if whole { 3 } else { 2 });
        let hops = 0..layers.min(MOST_LAYERS);
        let fanout = match self.fanout[..] {
            [] if !whole && self.batch_size.is_some() => {
                hops.map(|hop| if hop == 0 { 15 } else { 10 }).collect()
            }
            [each] => hops.map(|_| each).collect(),
            _ => self.fanout.clone(),
        };
        let settings = Settings {
            task: target.task(),
            level,
            model,
            layers,
            hidden: self.hidden.unwrap_or(64),
            learning_rate: self.learning_rate.unwrap_or(if whole { 0.001 } else { 0.01 }),
            dropout: self.dropout.unwrap_or(if whole { 0.2 } else { 0.5 }),
            weight_decay: self.weight_decay.unwrap_or(if level == Level::Node { 0.0005 } else { 0.0 }),
            batch_size: self.batch_size.or(whole.then_some(32)).or((!fanout.is_empty()).then_some(512)),
            fanout,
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

record! {
    /// The options that a training ran with, defaults filled in. [`TrainOptions`] describes each.
    #[derive(PartialEq)]
    pub struct Settings {
        /// The task.
        task: Task,
        /// What each prediction is about.
        level: Level,
        /// The kind of layer.
        model: Architecture,
        /// The number of layers.
        layers: usize,
        /// The width of hidden layers.
        hidden: usize,
        /// The learning rate.
        learning_rate: f64,
        /// The rate of dropout.
        dropout: f64,
        /// The weight decay.
        weight_decay: f64,
        /// The rows of one step; `None` for all.
        batch_size: Option<usize>,
        /// The neighbours sampled for each layer; empty without sampling.
        fanout: Vec<usize> => &[usize],
        /// The most epochs.
        epochs: usize,
        /// How many epochs without a better one end a run.
        patience: usize,
        /// The seed of the first run.
        seed: u64,
        /// The number of runs.
        runs: usize,
        /// What picks the epoch.
        metric: Metric,
        /// Whether baselines are scored.
        baselines: bool,
    }
}

/// Settings as they are stored: by flag, so that a later option needs no new format.
pub type Flags = BTreeMap<String, String>;

impl Settings {
    pub(crate) fn samples(&self) -> bool {
        !self.fanout.is_empty()
    }

    pub(crate) fn check(&self, target: &Target) -> Result<()> {
        let &Self { model, layers, hidden, learning_rate, dropout, weight_decay, metric, .. } = self;
        ensure!(
            (1..=MOST_LAYERS).contains(&layers),
            Input,
            "--layers is from 1 to {MOST_LAYERS}, not {layers}"
        );
        ensure!(
            (1..=MOST_HIDDEN).contains(&hidden),
            Input,
            "--hidden is from 1 to {MOST_HIDDEN}, not {hidden}"
        );
        let counts = [("epochs", self.epochs), ("patience", self.patience), ("runs", self.runs)];
        let sizes = self.batch_size.map(|size| ("batch-size", size));
        for (flag, count) in counts.into_iter().chain(sizes).chain(self.fanout.iter().map(|&n| ("fanout", n)))
        {
            ensure!(count > 0, Input, "--{flag} must be at least 1");
        }
        ensure!(
            learning_rate > 0.0 && learning_rate.is_finite(),
            Input,
            "--lr must be above 0, not {learning_rate}"
        );
        ensure!((0.0..1.0).contains(&dropout), Input, "--dropout is at least 0 and below 1, not {dropout}");
        let decays = (0.0..f64::INFINITY).contains(&weight_decay);
        ensure!(decays, Input, "--weight-decay must be 0 or more, not {weight_decay}");
        let names: Vec<_> = target.metrics().iter().map(|metric| metric.name()).collect();
        let applies = target.metrics().contains(&metric);
        ensure!(applies, Input, "--metric {metric} does not apply here; use {}", names.join(" or "));
        let normalises_one_row = model == Architecture::Gin && self.batch_size == Some(1);
        ensure!(
            !normalises_one_row,
            Input,
            "--model gin normalises each batch, so --batch-size must be at least 2"
        );
        let links_by_tree = model == Architecture::Tree && self.level == Level::Link;
        ensure!(!links_by_tree, Input, "--model tree cannot predict links");
        if self.samples() {
            let hops = self.fanout.len();
            ensure!(
                self.level != Level::Graph,
                Input,
                "--fanout is for nodes and links; whole graphs are not sampled"
            );
            ensure!(hops == layers, Input, "--fanout has {hops} numbers, but --layers is {layers}");
            let can_sample = !matches!(model, Architecture::Appnp | Architecture::Tree);
            ensure!(
                can_sample,
                Input,
                "--model {model} needs the whole graph; leave out --batch-size and --fanout"
            );
        }
        Ok(())
    }

    pub(crate) fn to_flags(&self) -> Flags {
        let list = |numbers: &[usize]| numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let flags = [
            ("task", self.task.to_string()),
            ("level", self.level.to_string()),
            ("model", self.model.to_string()),
            ("layers", self.layers.to_string()),
            ("hidden", self.hidden.to_string()),
            ("lr", self.learning_rate.to_string()),
            ("dropout", self.dropout.to_string()),
            ("weight-decay", self.weight_decay.to_string()),
            ("batch-size", list(self.batch_size.as_slice())),
            ("fanout", list(&self.fanout)),
            ("epochs", self.epochs.to_string()),
            ("patience", self.patience.to_string()),
            ("seed", self.seed.to_string()),
            ("runs", self.runs.to_string()),
            ("metric", self.metric.to_string()),
            ("baselines", self.baselines.to_string()),
        ];
        flags.into_iter().map(|(flag, value)| (flag.to_owned(), value)).collect()
    }

    pub(crate) fn from_flags(flags: &Flags) -> Result<Self> {
        fn list<T: FromStr>(flags: &Flags, flag: &str) -> Result<Vec<T>> {
            let parse = |text: &String| text.split_terminator(',').map(|item| item.parse().ok()).collect();
            flags
                .get(flag)
                .and_then(parse)
                .ok_or_else(|| error!(Format, "the option {flag} is missing or unknown"))
        }
        fn one<T: FromStr>(flags: &Flags, flag: &str) -> Result<T> {
            list(flags, flag)?.pop().ok_or_else(|| error!(Format, "the option {flag} is empty"))
        }
        Ok(Self {
            task: one(flags, "task")?,
            level: one(flags, "level")?,
            model: one(flags, "model")?,
            layers: one(flags, "layers")?,
            hidden: one(flags, "hidden")?,
            learning_rate: one(flags, "lr")?,
            dropout: one(flags, "dropout")?,
            weight_decay: one(flags, "weight-decay")?,
            batch_size: list(flags, "batch-size")?.pop(),
            fanout: list(flags, "fanout")?,
            epochs: one(flags, "epochs")?,
            patience: one(flags, "patience")?,
            seed: one(flags, "seed")?,
            runs: one(flags, "runs")?,
            metric: one(flags, "metric")?,
            baselines: one(flags, "baselines")?,
        })
    }
}
