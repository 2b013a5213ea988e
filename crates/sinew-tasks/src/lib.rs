//! Training and trained models for Sinew.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod architectures;
mod batches;
mod database;
mod device;
mod examples;
mod footprint;
mod generators;
mod listed;
mod matrix;
mod model;
mod models;
mod names;
mod objective;
mod options;
mod prepare;
mod record;
mod report;
mod train;
mod trained;
mod turns;

pub use architectures::Architecture;
pub use database::{Query, QuestionOptions, Recommendations};
pub use device::DeviceKind;
pub use model::{Model, train, train_on_database};
pub use names::{Baseline, Effort, InputKind, Level, Metric, Norm, Part, Pooling, Task, Verdict};
pub use options::{Settings, TrainOptions};
pub use prepare::{
    ColumnSummary, DegreeSummary, Description, Feature, OutOfRange, Roles, describe,
};
pub use report::{
    CalibrationBin, Comparison, CurvePoint, Epoch, Evaluation, Importance, MapPoint, Progress,
    Recipe, Report, Run, Scores,
};
pub use trained::{Embeddings, Link, Links, Predictions};
