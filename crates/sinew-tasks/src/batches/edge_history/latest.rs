//! The latest edges at each end of a timed edge, one by one.
//!
//! Counts and means hide what they show: that an account's last edges went unanswered, or led to the other end's circle.

use std::collections::HashMap;

use sinew_index::{GraphIndex, Ids};
use sinew_storage::Result;
use sinew_tensor::{Tensor, Topology};

use super::super::ledger::Ledger;
use super::{Edge, EdgeHistory, freshness, log_count};
use crate::prepare::HistoryCoding;

/// How many edges of each end are read.
const MAX_LATEST: usize = 8;
/// An edge's age, direction and answer; three things about its far node; and whether its label is known.
const FIXED_COLUMNS: usize = 7;
/// Brings the age to the size of the other columns.
const AGE_SCALE: f32 = 3.0;

/// What finds the latest edges of a node.
pub(super) struct Recency {
    /// Each edge under both of its ends: entry `2 × edge` under its source, and the next under its target.
    pub by_end: Ledger,
    /// The number of each ordered pair of nodes that has an edge.
    pub pairs: HashMap<(u32, u32), u32>,
    /// The coded labels of the edges that have known ones, and where those of each edge start.
    pub labels: Vec<f32>,
    pub label_starts: HashMap<u32, usize>,
}

/// The latest edges of some edges' sources, and then those of their targets.
pub struct LatestEdges {
    pub ids: Ids,
    pub features: Tensor,
    /// From each of them to the end that it belongs to.
    pub to_ends: Topology,
}

impl HistoryCoding {
    /// The number of inputs of each latest edge; `None` without times.
    pub fn latest_width(&self) -> Option<usize> {
        self.period.map(|_| FIXED_COLUMNS + self.columns.len())
    }
}

impl EdgeHistory {
    /// `None` without times. Each of `edges` sees the labels before its cutoff.
    pub fn latest(&self, edges: &[u32], cutoffs: &[f64]) -> Result<Option<LatestEdges>> {
        let Some((recency, width)) = self.recency.as_ref().zip(self.coding.latest_width()) else {
            return Ok(None);
        };
        let mut ids = Vec::new();
        let mut ends = Vec::new();
        let mut values = Vec::new();
        for end in 0..2 * edges.len() {
            let position = end % edges.len();
            let edge = self.edges[edges[position] as usize];
            let mut nodes = [edge.source, edge.target];
            nodes.rotate_left(end / edges.len());
            let earlier = recency.by_end.entries_before(nodes[0], edge.time);
            for entry in &earlier[earlier.len().saturating_sub(MAX_LATEST)..] {
                let id = entry / 2;
                ids.push(id);
                ends.push(end as u32);
                self.describe_latest(
                    recency,
                    id,
                    nodes,
                    edge.time,
                    cutoffs[position],
                    &mut values,
                );
            }
        }
        let count = ids.len();
        let to_ends = GraphIndex::bipartite(count, 2 * edges.len(), 0..count, ends)?;
        Ok(Some(LatestEdges {
            ids: ids.into(),
            features: Tensor::from_slice(&values, [count, width])?,
            to_ends: Topology::from(&to_ends),
        }))
    }

    /// The edge `id` of the node `own`, as seen at the time `now` by an edge between `own` and `partner`.
    fn describe_latest(
        &self,
        recency: &Recency,
        id: u32,
        [own, partner]: [u32; 2],
        now: f64,
        cutoff: f64,
        values: &mut Vec<f32>,
    ) {
        let Edge {
            source,
            target,
            reverse,
            time,
            ..
        } = self.edges[id as usize];
        let far = if source == own { target } else { source };
        let existed = |pair: u32| !self.all.by_pair.times_before(pair, now).is_empty();
        let are_joined = |ends| recency.pairs.get(&ends).is_some_and(|&pair| existed(pair));
        // The label of an edge between the two ends may be that of the reverse.
        let start = recency.label_starts.get(&id);
        let start = start.filter(|_| time < cutoff && far != partner);
        values.extend([
            AGE_SCALE * freshness(now - time, self.coding.period.unwrap_or(1.0)),
            f32::from(source == own),
            f32::from(existed(reverse)),
            f32::from(far == partner),
            f32::from(are_joined((far, partner)) || are_joined((partner, far))),
            log_count(recency.by_end.times_before(far, now).len()),
            f32::from(start.is_some()),
        ]);
        let columns = 0..self.coding.columns.len();
        values.extend(
            columns.map(|column| start.map_or(0.0, |start| recency.labels[start + column])),
        );
    }
}
