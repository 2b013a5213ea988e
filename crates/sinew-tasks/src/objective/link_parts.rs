//! The part of the split that each edge is in: as a column says, by time, or at random.

use sinew_formats::GraphData;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result, Rng};
use sinew_table::DataColumn;

use super::link_split::{SortedEdges, cut};
use super::time_split::too_few_times;
use crate::names::Part::{self, Test, Train, Valid};
use crate::prepare::times::{self, Times};

/// The shares of the edges that come before validation, and before the test.
const SHARES: [f64; 2] = [0.85, 0.9];
/// A split without validation edges gives up one in so many of its training edges.
const TRAINING_EDGES_PER_VALID: usize = 20;

/// The part of each edge. One that has none only carries messages.
pub type EdgeParts = Vec<Option<Part>>;

/// The parts that a column names. It must agree with any times.
pub fn named(data: &GraphData, column: &DataColumn) -> Result<EdgeParts> {
    let parse = |(row, cell): (usize, Option<std::borrow::Cow<str>>)| {
        let part = cell.map(|cell| cell.parse::<Part>()).transpose();
        part.map_err(|error| column.error_at(row, error))
    };
    let parts: EdgeParts = column
        .labels()?
        .enumerate()
        .map(parse)
        .collect::<Result<_>>()?;
    if let Some(times) = Times::of(data)? {
        check_follow_in_time(&parts, &times.edges, column)?;
    }
    Ok(parts)
}

/// All links of a part are scored on one graph, which must be earlier than each of them.
fn check_follow_in_time(parts: &EdgeParts, times: &[f64], column: &DataColumn) -> Result<()> {
    let of_part = |part| (0..parts.len()).filter(move |&edge| parts[edge] == Some(part));
    for (earlier, later) in [(Train, Valid), (Train, Test), (Valid, Test)] {
        let latest = of_part(earlier).map(|edge| times[edge]).reduce(f64::max);
        if let Some(edge) = of_part(later).find(|&edge| Some(times[edge]) < latest) {
            let cause = format!("this {later} edge is earlier than some {earlier} edge");
            let remedy = Remedy::set("time").purpose("or the split, but not both");
            return Err(column.error_at(edge, cause).with_remedy(remedy));
        }
    }
    Ok(())
}

/// Moves a twentieth of the training edges to validation: the latest, or else random ones.
pub fn spare_for_validation(data: &GraphData, parts: &mut EdgeParts, rng: &mut Rng) -> Result<()> {
    if let Some(times) = Times::of(data)? {
        let training = || (0..parts.len()).filter(|&edge| parts[edge] == Some(Train));
        let share = 1.0 - 1.0 / TRAINING_EDGES_PER_VALID as f64;
        let cuts = times::cuts(training().map(|edge| times.edges[edge]), &[share]);
        let latest = training().filter(|&edge| times::period(&cuts, times.edges[edge]) > 0);
        for edge in Vec::from_iter(latest) {
            parts[edge] = Some(Valid);
        }
        return Ok(());
    }
    let edges = SortedEdges::of(data)?;
    let mut groups = edges.groups();
    groups.retain(|group| {
        group
            .iter()
            .any(|edge| parts[edge.id as usize] == Some(Train))
    });
    rng.shuffle(&mut groups);
    let spared = &groups[..groups.len().div_ceil(TRAINING_EDGES_PER_VALID)];
    for edge in spared.iter().copied().flatten() {
        let part = &mut parts[edge.id as usize];
        *part = (*part).max(Some(Valid));
    }
    Ok(())
}

/// The times at which validation and the test begin.
pub fn cuts_in_time(times: &Times) -> Result<Vec<f64>> {
    let cuts = times::cuts(times.edges.iter().copied(), &SHARES);
    if cuts.len() < SHARES.len() {
        return Err(too_few_times("edges"));
    }
    Ok(cuts)
}

/// The earliest edges train, and the latest test.
pub fn by_time(times: &Times, cuts: &[f64]) -> EdgeParts {
    let part = |&time: &f64| Some(Part::ALL[times::period(cuts, time).min(Test as usize)]);
    times.edges.iter().map(part).collect()
}

/// Splits the pairs of nodes 85/5/10. Those for which `must_train` holds are put in training first.
pub fn at_random(
    data: &GraphData,
    must_train: impl Fn(u32, u32) -> bool,
    rng: &mut Rng,
) -> Result<EdgeParts> {
    let edges = SortedEdges::of(data)?;
    let mut groups = edges.groups();
    let all = groups.len();
    ensure!(
        all >= 3,
        Input,
        "link prediction needs at least 3 pairs of nodes with an edge, not {all}"
    );
    groups.retain(|group| !must_train(group[0].ends.0, group[0].ends.1));
    if groups.len() < 3 {
        let trained = all - groups.len();
        return Err(error!(
            Input,
            "the model was trained on {trained} of these {all} edges, which leaves too few to score"
        ));
    }
    rng.shuffle(&mut groups);
    let mut parts = vec![Some(Train); data.num_edges()];
    for (groups, &part) in cut(&groups).into_iter().zip(Part::ALL) {
        for edge in groups.iter().copied().flatten() {
            parts[edge.id as usize] = Some(part);
        }
    }
    Ok(parts)
}
