//! When each node and edge came about, and where to cut time into parts.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_table::DataColumn;
use sinew_table::internal::seconds;

/// The time of what has always existed.
pub const ALWAYS: f64 = f64::NEG_INFINITY;

/// The column of the edges' times, or else of the nodes'.
pub fn column(data: &GraphData) -> Option<&DataColumn> {
    data.edge_times().or(data.node_times())
}

pub struct Times {
    pub nodes: Vec<f64>,
    /// An edge is never older than its ends.
    pub edges: Vec<f64>,
}

impl Times {
    /// `None` if the data has no times.
    pub fn of(data: &GraphData) -> Result<Option<Self>> {
        if column(data).is_none() {
            return Ok(None);
        }
        let tidy = |times: Option<Vec<f64>>, rows: usize| match times {
            // `max` passes over the NaN of a blank, and adding 0 makes -0 equal to 0.
            Some(times) => times
                .into_iter()
                .map(|time| time.max(ALWAYS) + 0.0)
                .collect(),
            None => vec![ALWAYS; rows],
        };
        let nodes = tidy(
            data.node_times().map(seconds).transpose()?,
            data.num_nodes(),
        );
        let mut edges = tidy(data.edge_seconds()?, data.num_edges());
        for (time, (a, b)) in edges.iter_mut().zip(data.index().edges()) {
            *time = time.max(nodes[a]).max(nodes[b]);
        }
        Ok(Some(Self { nodes, edges }))
    }
}

/// For each of the rising `shares`, the time before which about that share of `times` lies. Equal times stay together,
/// and no stretch is empty, so there are fewer cuts than shares if few times differ.
pub fn cuts(times: impl IntoIterator<Item = f64>, shares: &[f64]) -> Vec<f64> {
    let mut sorted = Vec::from_iter(times);
    sorted.sort_unstable_by(f64::total_cmp);
    let steps = Vec::from_iter((1..sorted.len()).filter(|&at| sorted[at - 1] < sorted[at]));
    if steps.len() <= shares.len() {
        return steps.into_iter().map(|at| sorted[at]).collect();
    }
    let mut rest = &steps[..];
    let mut cuts = Vec::new();
    for (done, share) in shares.iter().enumerate() {
        let allowed = &rest[..=rest.len() - (shares.len() - done)];
        let wanted = (share * sorted.len() as f64).round() as usize;
        let after = allowed.partition_point(|&at| at < wanted);
        let around = after.saturating_sub(1)..allowed.len().min(after + 1);
        let nearest = around.min_by_key(|&step| allowed[step].abs_diff(wanted));
        let nearest = nearest.expect("a step is left for each share");
        cuts.push(sorted[allowed[nearest]]);
        rest = &rest[nearest + 1..];
    }
    cuts
}

/// How many of the `cuts` lie at or before `time`.
pub fn period(cuts: &[f64], time: f64) -> usize {
    cuts.partition_point(|&cut| cut <= time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_keep_equal_times_together_and_leave_no_stretch_empty() {
        let shares = [0.6, 0.8];
        assert_eq!(cuts((0..10).rev().map(f64::from), &shares), [6.0, 8.0]);
        let mostly_last = [1.0, 2.0, 3.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0];
        assert_eq!(cuts(mostly_last, &shares), [3.0, 4.0]);
        assert_eq!(cuts(mostly_last.map(|time| -time), &shares), [-3.0, -2.0]);
        assert_eq!(cuts([5.0, 5.0, 7.0], &shares), [7.0]);
    }
}
