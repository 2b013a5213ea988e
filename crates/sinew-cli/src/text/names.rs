//! What the program calls the library's choices.

use sinew::io::{ColumnKind, Role};
use sinew::tasks::{Baseline, ColumnSummary, Level, Metric};

pub fn metric(metric: Metric) -> &'static str {
    match metric {
        Metric::MacroF1 => "macro F1",
        Metric::RocAuc => "ROC-AUC",
        Metric::AveragePrecision => "AP",
        Metric::Rmse => "RMSE",
        Metric::Mae => "MAE",
        Metric::RecallAtK => "recall@K",
        Metric::NdcgAtK => "nDCG@K",
        other => other.name(),
    }
}

pub fn baseline(baseline: Baseline) -> &'static str {
    match baseline {
        Baseline::NoEdges => "without edges",
        Baseline::NeighbourVote => "neighbours' vote",
        Baseline::TreesWithNeighbours => "trees with neighbours",
        Baseline::CommonNeighbours => "common neighbours",
        other => other.name(),
    }
}

/// The table that has a row for each thing of this level.
pub fn table(level: Level) -> &'static str {
    match level {
        Level::Link | Level::Edge => "edges",
        Level::Graph => "graphs",
        _ => "nodes",
    }
}

/// The name of the flag that gives the role.
pub fn role(role: Role) -> &'static str {
    match role {
        Role::Id => "id",
        Role::Label => "label",
        Role::Numeric => "numeric",
        Role::Categorical => "categorical",
        Role::Split => "split",
        Role::Weight => "weight",
        Role::Relation => "relation",
        Role::NodeType => "node_type",
        Role::Time => "time",
        _ => "other",
    }
}

pub fn content(column: &ColumnSummary) -> &'static str {
    match column.kind() {
        ColumnKind::Dense => "dense",
        ColumnKind::Sparse => "sparse",
        _ if column.range().is_some() => "number",
        _ => "text",
    }
}
