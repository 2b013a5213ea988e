//! Splitting labelled rows by their times.

use sinew_formats::GraphData;
use sinew_storage::internal::error;
use sinew_storage::{Error, Result};
use sinew_table::DataColumn;

use super::{Labels, Split, all_rows, named_parts};
use crate::examples::{Examples, labelled};
use crate::prepare::FittingRows;
use crate::prepare::times::{self, ALWAYS, Times};

/// The shares of the labelled rows that come before validation, and before the test.
const SHARES: [f64; 2] = [0.6, 0.8];
/// A split without validation rows keeps this share of its training rows, the earliest.
const KEPT_SHARE: f64 = 0.8;

/// The parts that the split column names, or else the earliest 60%, the next 20% and the latest 20%.
///
/// `rows` has the time of each row, and `locate` is a column of their table.
pub fn split_by_time(
    labels: &Labels,
    rows: &[f64],
    locate: &DataColumn,
    warnings: &mut Vec<String>,
) -> Result<Split> {
    let num_labels = labels.target.num_labels();
    let time = |row: &u32| rows[*row as usize];
    let all = labelled(labels.truth, num_labels);
    if let Some(&row) = all.iter().find(|row| time(row) == ALWAYS) {
        let error = locate.error_at(row as usize, "the row has a label but no time");
        return Err(error.in_option("time"));
    }
    let mut parts: [Vec<u32>; 3] = Default::default();
    let (undivided, shares) = match labels.split {
        None => (all, &SHARES[..]),
        Some(column) => {
            parts = named_parts(column, labels.truth, num_labels)?;
            if parts[1].is_empty() && !parts[0].is_empty() {
                warnings.push(format!(
                    "the split {:?} has no validation rows, so the latest fifth of the training rows serve",
                    column.name()
                ));
                (std::mem::take(&mut parts[0]), &[KEPT_SHARE][..])
            } else {
                (Vec::new(), &[][..])
            }
        }
    };
    let cuts = times::cuts(undivided.iter().map(time), shares);
    if cuts.len() < shares.len() {
        return Err(too_few_times("labelled rows"));
    }
    for row in undivided {
        parts[times::period(&cuts, time(&row))].push(row);
    }
    Ok(Split {
        parts: parts.map(|rows| Examples::of_rows(rows, labels.truth, num_labels)),
        ..Split::default()
    })
}

pub fn too_few_times(rows: &str) -> Error {
    error!(
        Input,
        "the {rows} have too few different times to train, validate and test on one after another"
    )
    .in_option("time")
}

/// The nodes and edges that are no later than the last of the `training` times.
pub fn rows_up_to(
    data: &GraphData,
    times: &Times,
    training: impl Iterator<Item = f64>,
) -> FittingRows {
    let last = training.fold(ALWAYS, f64::max);
    let mut nodes = all_rows(data.num_nodes());
    let mut edges = all_rows(data.num_edges());
    nodes.retain(|&node| times.nodes[node as usize] <= last);
    edges.retain(|&edge| times.edges[edge as usize] <= last);
    FittingRows {
        nodes,
        edges,
        graphs: all_rows(data.num_graphs()),
    }
}
