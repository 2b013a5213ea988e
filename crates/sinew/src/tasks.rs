//! From tables to a trained model.
//!
//! [`DataSets`] opens files and named data sets, [`describe`] says what they hold, and [`train`] gives a [`Model`]
//! with a [`Report`] on how good it is. [`train_on_database`] does so for a question about a database.

pub use sinew_formats::{DataSets, Download};
pub use sinew_tasks::{
    Architecture, Baseline, CalibrationBin, ColumnSummary, Comparison, CurvePoint, DegreeSummary,
    Description, DeviceKind, Effort, Embeddings, Epoch, Evaluation, Feature, Importance, InputKind,
    Level, Link, Links, MapPoint, Metric, Model, Norm, OutOfRange, Part, Pooling, Predictions,
    Progress, Query, QuestionOptions, Recipe, Recommendations, Report, Roles, Run, Scores,
    Settings, Task, TrainOptions, Verdict, describe, train, train_on_database,
};
