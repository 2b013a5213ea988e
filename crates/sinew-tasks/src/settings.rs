//! The options in force: their limits, and their stored form.

use std::collections::BTreeMap;
use std::str::FromStr;

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure, error};

use crate::declare::record;
use crate::names::{Architecture, Level, Metric, Task};
use crate::target::Target;

pub const MAX_LAYERS: usize = 256;
const MAX_HIDDEN: usize = 8192;

record! {
    /// The options that a training ran with, defaults filled in. [`TrainOptions`](crate::TrainOptions) describes each.
    #[derive(PartialEq)]
    pub struct Settings {
        /// The task.
        task: Task,
        /// What each prediction is about.
        level: Level,
        /// The kind of layer.
        architecture: Architecture,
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
        fanouts: Vec<usize> => &[usize],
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

/// Settings as they are stored: by flag, so that a later option needs no new format. Such an option is left out at
/// the value that earlier releases had in effect, because a release refuses a flag that it does not know.
pub type Flags = BTreeMap<String, String>;

impl Settings {
    pub(crate) fn samples(&self) -> bool {
        !self.fanouts.is_empty()
    }

    pub(crate) fn check(&self, target: &Target) -> Result<()> {
        let &Self {
            architecture: model,
            layers,
            hidden,
            learning_rate,
            dropout,
            weight_decay,
            metric,
            ..
        } = self;
        ensure!(
            (1..=MAX_LAYERS).contains(&layers),
            Input,
            "--layers is from 1 to {MAX_LAYERS}, not {layers}"
        );
        ensure!(
            (1..=MAX_HIDDEN).contains(&hidden),
            Input,
            "--hidden is from 1 to {MAX_HIDDEN}, not {hidden}"
        );
        let counts = [
            ("epochs", self.epochs),
            ("patience", self.patience),
            ("runs", self.runs),
        ];
        let sizes = self.batch_size.map(|size| ("batch-size", size));
        for (flag, count) in counts
            .into_iter()
            .chain(sizes)
            .chain(self.fanouts.iter().map(|&n| ("fanout", n)))
        {
            ensure!(count > 0, Input, "--{flag} must be at least 1");
        }
        ensure!(
            learning_rate > 0.0 && learning_rate.is_finite(),
            Input,
            "--lr must be above 0, not {learning_rate}"
        );
        ensure!(
            (0.0..1.0).contains(&dropout),
            Input,
            "--dropout is at least 0 and below 1, not {dropout}"
        );
        let decays = (0.0..f64::INFINITY).contains(&weight_decay);
        ensure!(
            decays,
            Input,
            "--weight-decay must be 0 or more, not {weight_decay}"
        );
        let names: Vec<_> = target
            .metrics()
            .iter()
            .map(|metric| metric.name())
            .collect();
        let applies = target.metrics().contains(&metric);
        ensure!(
            applies,
            Input,
            "--metric {metric} does not apply here; use {}",
            names.join(" or ")
        );
        let normalises_one_row = model == Architecture::Gin && self.batch_size == Some(1);
        ensure!(
            !normalises_one_row,
            Input,
            "--model gin normalises each batch, so --batch-size must be at least 2"
        );
        let links_by_tree = model == Architecture::Tree && self.level == Level::Link;
        ensure!(!links_by_tree, Input, "--model tree cannot predict links");
        if self.samples() {
            let hops = self.fanouts.len();
            ensure!(
                self.level != Level::Graph,
                Input,
                "--fanout is for nodes and links; whole graphs are not sampled"
            );
            ensure!(
                hops == layers,
                Input,
                "--fanout has {hops} numbers, but --layers is {layers}"
            );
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
        let list = |numbers: &[usize]| {
            numbers
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        let flags = [
            ("task", self.task.to_string()),
            ("level", self.level.to_string()),
            ("model", self.architecture.to_string()),
            ("layers", self.layers.to_string()),
            ("hidden", self.hidden.to_string()),
            ("lr", self.learning_rate.to_string()),
            ("dropout", self.dropout.to_string()),
            ("weight-decay", self.weight_decay.to_string()),
            ("batch-size", list(self.batch_size.as_slice())),
            ("fanout", list(&self.fanouts)),
            ("epochs", self.epochs.to_string()),
            ("patience", self.patience.to_string()),
            ("seed", self.seed.to_string()),
            ("runs", self.runs.to_string()),
            ("metric", self.metric.to_string()),
            ("baselines", self.baselines.to_string()),
        ];
        flags
            .into_iter()
            .map(|(flag, value)| (flag.to_owned(), value))
            .collect()
    }

    pub(crate) fn from_flags(flags: &Flags) -> Result<Self> {
        fn list<T: FromStr>(flags: &Flags, flag: &str) -> Result<Vec<T>> {
            let parse = |text: &String| {
                text.split_terminator(',')
                    .map(|item| item.parse().ok())
                    .collect()
            };
            flags
                .get(flag)
                .and_then(parse)
                .ok_or_else(|| error!(Format, "the option {flag} is missing or unknown"))
        }
        fn one<T: FromStr>(flags: &Flags, flag: &str) -> Result<T> {
            list(flags, flag)?
                .pop()
                .ok_or_else(|| error!(Format, "the option {flag} is empty"))
        }
        let settings = Self {
            task: one(flags, "task")?,
            level: one(flags, "level")?,
            architecture: one(flags, "model")?,
            layers: one(flags, "layers")?,
            hidden: one(flags, "hidden")?,
            learning_rate: one(flags, "lr")?,
            dropout: one(flags, "dropout")?,
            weight_decay: one(flags, "weight-decay")?,
            batch_size: list(flags, "batch-size")?.pop(),
            fanouts: list(flags, "fanout")?,
            epochs: one(flags, "epochs")?,
            patience: one(flags, "patience")?,
            seed: one(flags, "seed")?,
            runs: one(flags, "runs")?,
            metric: one(flags, "metric")?,
            baselines: one(flags, "baselines")?,
        };
        let known = settings.to_flags();
        if let Some(flag) = flags.keys().find(|flag| !known.contains_key(*flag)) {
            bail!(
                Unsupported,
                "it was made with the option {flag:?}, which needs a newer release of Sinew"
            );
        }
        Ok(settings)
    }
}
