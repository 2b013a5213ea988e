//! Training and trained models for Sinew.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod baselines;
mod checkpoint;
mod declare;
mod describe;
mod digest;
mod encode;
mod fit;
mod inputs;
mod links;
mod map;
mod model;
mod names;
mod network;
mod options;
mod predictions;
mod problem;
mod report;
mod roles;
mod score;
mod settings;
mod split;
mod target;
mod train;
mod verdict;

pub use describe::{ColumnSummary, DegreeSummary, Description, describe};
pub use encode::Feature;
pub use model::Model;
pub use names::{Architecture, Baseline, Level, Metric, Part, Task, Verdict};
pub use options::TrainOptions;
pub use predictions::{Embeddings, Link, Links, Predictions};
pub use report::{Comparison, Epoch, Evaluation, MapPoint, Progress, Report, Run, Scores};
pub use roles::Roles;
pub use settings::Settings;
pub use train::train;
