//! How many listed rows each edge of an undirected graph stands for: ten payments between two accounts are one edge.

use std::collections::BTreeMap;

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_tensor::Tensor;

/// The columns that [`node_features`] gives.
pub const NODE_FEATURES: usize = 2;

/// Repeats that add less than this share to the rows are slips in a list of links, not a record of events.
const MIN_REPEATED_SHARE: f64 = 0.05;

/// Whether the counts say something about the edges, and not just how the file was written.
///
/// Many files list every edge in both directions, and a self-loop once. Citation graphs also have a few pairs that
/// cite each other, which doubles their count.
pub fn are_informative(data: &GraphData) -> Result<bool> {
    let Some(counts) = data.edge_counts() else {
        return Ok(false);
    };
    let owners = data.edge_owners();
    // How many edges between two nodes have each count. The owner of an edge's target counts it.
    let mut own = BTreeMap::<u64, u64>::new();
    for ((a, b), &count) in data.index().edges().zip(counts) {
        if a != b && owners.owns(b) {
            *own.entry(count.into()).or_default() += 1;
        }
    }
    let all = Vec::from_iter(owners.ranks().all_gather(own)?.into_iter().flatten());
    let Some(min) = all.iter().map(|&(count, _)| count).min() else {
        return Ok(false);
    };
    let repeats: u64 = all.iter().map(|(count, edges)| (count - min) * edges).sum();
    let rows: u64 = all.iter().map(|(count, edges)| count * edges).sum();
    Ok(all.iter().any(|&(count, _)| count > 2 * min)
        || repeats as f64 >= MIN_REPEATED_SHARE * rows as f64)
}

/// The count of each edge.
pub fn counts(data: &GraphData) -> Vec<f32> {
    match data.edge_counts() {
        Some(counts) => counts.iter().map(|&count| count as f32).collect(),
        None => vec![1.0; data.num_edges()],
    }
}

/// For each node, the logarithms of its events and of its events for each edge. A mean over neighbours hides both.
///
/// Only the edges `visible` count, so that a held-out edge leaves no trace. `None` is all edges.
pub fn node_features(data: &GraphData, visible: Option<&[u32]>) -> Result<Tensor> {
    let mut is_visible = vec![visible.is_none(); data.num_edges()];
    for &edge in visible.unwrap_or_default() {
        is_visible[edge as usize] = true;
    }
    // Both start at 1, which keeps the logarithms of a node without edges at 0.
    let mut events = vec![1.0f64; data.num_nodes()];
    let mut edges = vec![1.0f64; data.num_nodes()];
    let counted = data.index().edges().zip(counts(data)).zip(is_visible);
    for (((a, b), count), _) in counted.filter(|&(_, is_visible)| is_visible) {
        for node in [a, b] {
            events[node] += f64::from(count);
            edges[node] += 1.0;
        }
    }
    let rows = events.iter().zip(&edges);
    let mut values: Vec<f32> = rows
        .flat_map(|(&events, &edges)| [events as f32, (events / edges) as f32])
        .collect();
    data.edge_owners().complete(&mut values, NODE_FEATURES)?;
    Tensor::from_slice(&values, [data.num_nodes(), NODE_FEATURES])?
        .log()?
        .store()
}
