//! The options of training. Each is declared here and nowhere else.
//!
//! A declaration gives the builder method of [`TrainOptions`], the getter of [`Settings`], the stored form, and all
//! that a front end needs: the first paragraph of its documentation is its help. `in force` is its value once the
//! defaults are filled in, and can use the values above it. An option that is added after a release says with
//! `.earlier(value)` what older models and checkpoints were trained with.

mod settings;

use std::path::PathBuf;

use sinew_options::Declaration;

use self::settings::training_options;
use crate::architectures::Architecture;
use crate::device::DeviceKind;
use crate::names::{Effort, Level, Metric, Norm, Pooling, Task};

const MAX_LAYERS: usize = 256;
const MAX_HIDDEN: usize = 8192;
const MAX_ACCUMULATE: usize = 65_536;

/// What stands where neither the user nor a recipe sets an option. Older checkpoints resume with these values.
pub struct Defaults {
    pub task: Task,
    pub architecture: Architecture,
    pub layers: usize,
    pub learning_rate: f64,
    pub dropout: f64,
    pub weight_decay: f64,
    pub batch_size: Option<usize>,
    pub metric: Metric,
}

training_options! {
    |given, defaults|

    settings {
        /// What to learn [default: regress if any label is a fraction, else classify]
        task: Task => Declaration::choice(Task::ALL),
            in force: Task = defaults.task;

        /// How many recipes to try for the options that are not given [default: normal]
        effort: Effort => Declaration::choice(Effort::ALL).earlier(Effort::Quick),
            in force: Effort = given.effort.unwrap_or(Effort::Normal);

        /// The kind of layer [default: searched]
        architecture: Architecture => Declaration::choice(Architecture::ALL).key("model"),
            in force: Architecture = given.architecture.unwrap_or(defaults.architecture);

        /// The number of layers [default: searched]
        ///
        /// It is at most 256. Several fan-outs give it too.
        layers: usize => Declaration::count_up_to(MAX_LAYERS),
            in force: usize = given.layers.unwrap_or(defaults.layers);

        /// The width of the hidden layers [default: searched]
        ///
        /// It is at most 8,192.
        hidden: usize => Declaration::count_up_to(MAX_HIDDEN),
            in force: usize = given.hidden.unwrap_or(64);

        /// Add a learned linear map of each layer's input to its output [default: searched]
        residual: bool => Declaration::toggle().earlier(false),
            in force: bool = given.residual.unwrap_or(false);

        /// What normalises each hidden layer [default: searched]
        norm: Norm => Declaration::choice(Norm::ALL).earlier(Norm::None),
            in force: Norm = given.norm.unwrap_or(Norm::None);

        /// How the nodes of a whole graph become one row [default: searched]
        ///
        /// Without one it is their mean, or for trees their maximum.
        pooling: Pooling => Declaration::choice(Pooling::ALL).earlier(None::<Pooling>),
            in force: Option<Pooling> = given.pooling;

        /// Let the model read the known labels of a node's neighbours [default: searched]
        ///
        /// No label ever reaches its own row.
        neighbour_labels: bool => Declaration::toggle().earlier(false),
            in force: bool = given.neighbour_labels.unwrap_or(false);

        /// The learning rate [default: searched]
        learning_rate: f64 => above_zero().key("lr").placeholder("RATE"),
            in force: f64 = given.learning_rate.unwrap_or(defaults.learning_rate);

        /// The share of values dropped in training [default: searched]
        dropout: f64 => share().placeholder("SHARE"),
            in force: f64 = given.dropout.unwrap_or(defaults.dropout);

        /// The share of input features dropped in training [default: searched]
        input_dropout: f64 => share().placeholder("SHARE").earlier(0.0),
            in force: f64 = given.input_dropout.unwrap_or(0.0);

        /// The penalty on large weights [default: searched]
        weight_decay: f64 => not_negative().placeholder("RATE"),
            in force: f64 = given.weight_decay.unwrap_or(defaults.weight_decay);

        /// Score and keep a moving average of the weights, which keeps this share in each epoch [default: searched]
        averaging: f64 => share().placeholder("SHARE").earlier(0.0),
            in force: f64 = given.averaging.unwrap_or(0.0);

        /// Sample neighbours in training, validation and prediction [default: past 500,000 nodes or 10 million edges, and for a partition]
        ///
        /// Without it, a batch size or fan-outs sample in training alone.
        sampling: bool => Declaration::toggle().earlier(false),
            in force: bool = given.sampling.unwrap_or(false);

        /// Rows in a batch; for nodes and links it turns sampling on [default: by the task and the size of the data]
        ///
        /// With fan-outs alone it is 512.
        batch_size: usize => Declaration::count(),
            in force: Option<usize> = given.batch_size.or(defaults.batch_size).or(given.has_fanouts().then_some(512));

        /// Batches in one step, which the ranks of a job share; above 1 it turns sampling on [default: one for each rank]
        ///
        /// The same number gives the same model on any number of ranks. A checkpoint keeps it.
        accumulate: usize => Declaration::count_up_to(MAX_ACCUMULATE).placeholder("K").earlier(1usize),
            in force: usize = given.accumulate.unwrap_or(1);

        /// Neighbours to sample for each layer, from the batch outward, such as 15,10
        ///
        /// One number serves all layers. With a batch size alone it is 15, then 10. It is empty without sampling.
        fanouts: Vec<usize> = |fanouts: impl IntoIterator<Item = usize>| fanouts.into_iter().collect()
            => Declaration::count().list().key("fanout").placeholder("N,N"),
            in force: Vec<usize> as &[usize] = given.fanouts_for(layers, defaults);

        /// The most epochs to run [default: up to 300, by the task and the size of the data]
        epochs: usize => Declaration::count(),
            in force: usize = given.epochs.unwrap_or(200);

        /// Stop after this many epochs without a better validation score [default: up to 50, likewise]
        patience: usize => Declaration::count(),
            in force: usize = given.patience.unwrap_or(30);

        /// The seed of the split, the weights and the batches [default: 0]
        seed: u64 => Declaration::whole(0, u64::MAX),
            in force: u64 = given.seed.unwrap_or(0);

        /// Train from this many consecutive seeds, and report the means [default: 1]
        runs: usize => Declaration::count(),
            in force: usize = given.runs.unwrap_or(1);

        /// What picks the epoch [default: roc_auc for two classes and links; accuracy for more; rmse; ndcg_at_k]
        metric: Metric => Declaration::choice(&Metric::choices()),
            in force: Metric = given.metric.unwrap_or(defaults.metric);

        /// The length of the lists that recommendations are scored on [default: 20]
        top: usize => Declaration::count().placeholder("K").earlier(None::<usize>),
            in force: Option<usize> = given.top;

        /// Score the baselines, which give the verdict and cost more trainings
        baselines: bool => Declaration::switch(true),
            in force: bool = given.baselines.unwrap_or(true);
    }

    // These change the result by rounding at most, so no model stores them.
    others {
        /// Where the network runs: cpu, gpu, or software for a driver that imitates a GPU [default: cpu]
        ///
        /// The model stays there. Its file is the same kind wherever it was trained.
        device: DeviceKind => Declaration::choice(DeviceKind::ALL),

        /// Save the state of training here as it goes, and when it is interrupted
        ///
        /// Without [`resume`](Self::resume), an existing file must be the checkpoint of a finished training.
        checkpoint: PathBuf = |path: impl Into<PathBuf>| path.into() => Declaration::path(),

        /// Continue from the checkpoint, to the same result as an unbroken run
        ///
        /// The data and the options must be the same, except for the epochs, the runs and the baselines.
        resume: bool => Declaration::switch(false).requires("checkpoint"),
    }
}

fn above_zero() -> Declaration {
    let accepts = |value: f64| value > 0.0 && value.is_finite();
    Declaration::number(accepts, "a number above 0, such as 0.001 or 1e-3")
}

fn not_negative() -> Declaration {
    let accepts = |value: f64| value >= 0.0 && value.is_finite();
    Declaration::number(accepts, "a number from 0 up, such as 0.0005 or 5e-4")
}

fn share() -> Declaration {
    let accepts = |value: f64| (0.0..1.0).contains(&value);
    Declaration::number(accepts, "a number from 0 to below 1, such as 0.5")
}

impl TrainOptions {
    /// These options, and those of a recipe where these say nothing.
    pub(crate) fn over(&self, recipe: &Self) -> Self {
        let mut options = self.clone();
        options.layers = self.layers.or(self.layers_of_fanouts());
        options.fill_from(recipe);
        options
    }

    pub(crate) fn open_device(&self) -> sinew_storage::Result<sinew_tensor::Device> {
        self.device.unwrap_or(DeviceKind::Cpu).open()
    }

    fn given_fanouts(&self) -> &[usize] {
        self.fanouts.as_deref().unwrap_or_default()
    }

    fn has_fanouts(&self) -> bool {
        !self.given_fanouts().is_empty()
    }

    fn layers_of_fanouts(&self) -> Option<usize> {
        Some(self.given_fanouts().len()).filter(|&count| count > 1)
    }

    fn fanouts_for(&self, layers: usize, defaults: &Defaults) -> Vec<usize> {
        // The number of layers has not been checked yet, and must not size an allocation.
        let hops = 0..layers.min(MAX_LAYERS);
        // Where batches are the default, they are of whole graphs and need no sampling.
        let needs_sampling = self.batch_size.is_some() && defaults.batch_size.is_none();
        match self.given_fanouts() {
            [] if needs_sampling => hops.map(|hop| if hop == 0 { 15 } else { 10 }).collect(),
            &[each] => hops.map(|_| each).collect(),
            fanouts => fanouts.to_vec(),
        }
    }
}
