//! The flags that say how to train. The library holds their defaults.

use std::path::PathBuf;

use clap::Args;
use sinew::tasks::{Architecture, Metric, Task, TrainOptions};

use super::values::{count, count_up_to, not_negative, one_of, rate, seed, share};

#[derive(Debug, Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingFlags {
    /// What to learn [default: regress if any label is a fraction, else classify]
    #[arg(long, value_parser = one_of(Task::ALL, Task::name))]
    task: Option<Task>,
    /// The kind of layer [default: sage; gcn for links; gin for graphs; tree for trees]
    #[arg(long, value_parser = one_of(Architecture::ALL, Architecture::name))]
    model: Option<Architecture>,
    /// The number of layers [default: 2; 3 for graphs]
    #[arg(long, value_name = "N", value_parser = count_up_to(256))]
    layers: Option<usize>,
    /// The width of the hidden layers [default: 64]
    #[arg(long, value_name = "N", value_parser = count_up_to(8192))]
    hidden: Option<usize>,
    /// The learning rate [default: 0.01; 0.001 for graphs]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    lr: Option<f64>,
    /// The share of values dropped in training [default: 0.5; 0.2 for graphs]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    dropout: Option<f64>,
    /// The penalty on large weights [default: 0.0005; 0 for links and graphs]
    #[arg(long, value_name = "RATE", value_parser = not_negative)]
    weight_decay: Option<f64>,
    /// Rows in a step; for nodes and links it turns sampling on [default: the whole graph; 32 graphs]
    #[arg(long, value_name = "N", value_parser = count)]
    batch_size: Option<usize>,
    /// Neighbours to sample for each layer, from the batch outward, such as 15,10
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = count)]
    fanout: Option<Vec<usize>>,
    /// The most epochs to run [default: 200]
    #[arg(long, value_name = "N", value_parser = count)]
    epochs: Option<usize>,
    /// Stop after this many epochs without a better validation score [default: 30]
    #[arg(long, value_name = "N", value_parser = count)]
    patience: Option<usize>,
    /// The seed of the split, the weights and the batches [default: 0]
    #[arg(long, value_name = "N", value_parser = seed)]
    seed: Option<u64>,
    /// Train from this many seeds, and report the means [default: 1]
    #[arg(long, value_name = "N", value_parser = count)]
    runs: Option<usize>,
    /// What picks the epoch [default: roc_auc for two classes and links; accuracy for more; rmse]
    #[arg(long, value_parser = one_of(Metric::ALL, Metric::name))]
    metric: Option<Metric>,
    /// Skip the baselines, and so the verdict
    #[arg(long)]
    no_baselines: bool,
    /// Save the state of training here as it goes, and on Ctrl-C
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Continue from the checkpoint, to the same result as an unbroken run
    #[arg(long, requires = "checkpoint")]
    resume: bool,
}

impl TrainingFlags {
    pub fn options(&self) -> TrainOptions {
        let mut options = TrainOptions::new()
            .baselines(!self.no_baselines)
            .resume(self.resume);
        options = self.task.into_iter().fold(options, TrainOptions::task);
        options = self
            .model
            .into_iter()
            .fold(options, TrainOptions::architecture);
        options = self.layers.into_iter().fold(options, TrainOptions::layers);
        options = self.hidden.into_iter().fold(options, TrainOptions::hidden);
        options = self
            .lr
            .into_iter()
            .fold(options, TrainOptions::learning_rate);
        options = self
            .dropout
            .into_iter()
            .fold(options, TrainOptions::dropout);
        options = self
            .weight_decay
            .into_iter()
            .fold(options, TrainOptions::weight_decay);
        options = self
            .batch_size
            .into_iter()
            .fold(options, TrainOptions::batch_size);
        options = self
            .fanout
            .iter()
            .cloned()
            .fold(options, TrainOptions::fanouts);
        options = self.epochs.into_iter().fold(options, TrainOptions::epochs);
        options = self
            .patience
            .into_iter()
            .fold(options, TrainOptions::patience);
        options = self.seed.into_iter().fold(options, TrainOptions::seed);
        options = self.runs.into_iter().fold(options, TrainOptions::runs);
        options = self.metric.into_iter().fold(options, TrainOptions::metric);
        self.checkpoint
            .iter()
            .fold(options, TrainOptions::checkpoint)
    }
}
