//! The edges that a sampled model keeps of a large graph.
//!
//! Both directions of every edge, sorted for sampling, take four times the memory of the data's own list. A node
//! gives a sample only a few neighbours at a time, so a few times as many, drawn once, serve as well as all.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_index::GraphIndex;
use sinew_storage::internal::Stream;
use sinew_storage::{Result, Rng};

use crate::prepare::Thinning;

/// A node keeps about this many times the largest fan-out of its incoming edges.
const FANOUTS_KEPT: usize = 3;

pub struct Thinned {
    pub index: GraphIndex,
    /// The edge of the data that each one is. It is empty unless it was asked for.
    pub edge_ids: Vec<u32>,
    /// The incoming and the outgoing edges that each node had before.
    pub degrees: [Vec<u32>; 2],
}

impl Thinned {
    /// Of the edges `visible`, or of all. The draw is fixed, so the same data always keeps the same edges.
    pub fn new(
        data: &GraphData,
        both_ways: bool,
        visible: Option<&[u32]>,
        fanouts: &[usize],
        needs_ids: bool,
        thinning: Thinning,
    ) -> Result<Self> {
        let mut degrees = [(); 2].map(|()| vec![0u32; data.num_nodes()]);
        for_each_message(data, both_ways, visible, |source, target, _| {
            degrees[0][target] += 1;
            degrees[1][source] += 1;
        })?;
        for degrees in &mut degrees {
            data.edge_owners().complete(degrees, 1)?;
        }
        let largest = fanouts.iter().copied().max().unwrap_or(0);
        let kept = largest.saturating_mul(FANOUTS_KEPT);
        let whole_graph_ids = data.edge_ids();
        let mut rng = Rng::new(0);
        let mut draw = |target: usize, edge: u32, degree: usize| match thinning {
            Thinning::InOrder => rng.below(degree),
            Thinning::ByEdge => {
                let id = whole_graph_ids.map_or(edge, |ids| ids[edge as usize]);
                Stream::new(target as u64, id.into()).below(degree)
            }
        };
        let mut sources = Vec::new();
        let mut targets = Vec::new();
        let mut edge_ids = Vec::new();
        for_each_message(data, both_ways, visible, |source, target, edge| {
            let degree = degrees[0][target] as usize;
            if degree <= kept || draw(target, edge, degree) < kept {
                sources.push(source as u32);
                targets.push(target as u32);
                edge_ids.extend(needs_ids.then_some(edge));
            }
        })?;
        Ok(Self {
            index: GraphIndex::from_edges(data.num_nodes(), sources, targets)?,
            edge_ids,
            degrees,
        })
    }
}

/// Gives `visit` the source, the target and the id of each edge; with `both_ways`, once in each direction.
fn for_each_message(
    data: &GraphData,
    both_ways: bool,
    visible: Option<&[u32]>,
    mut visit: impl FnMut(usize, usize, u32),
) -> Result<()> {
    let messages = |((source, target), edge): ((usize, usize), u32)| {
        visit(source, target, edge);
        if both_ways && source != target {
            visit(target, source, edge);
        }
    };
    match visible {
        None => data.index().edges().zip(0..).for_each(messages),
        Some(edges) => {
            let (sources, targets) = data.index().edge_ends(edges)?;
            let ends = sources.iter().zip(targets.iter());
            ends.zip(edges.iter().copied()).for_each(messages);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sinew_formats::ReadOptions;
    use sinew_table::{DataColumn, Table};

    use super::*;

    #[test]
    fn a_hub_keeps_a_few_fanouts_of_its_edges_and_its_true_degree() -> Result<()> {
        let star = Table::new([
            DataColumn::from_numbers("from", [0; 1000]),
            DataColumn::from_numbers("to", 1..=1000),
        ])?;
        let data = GraphData::from_tables(&star, None, &ReadOptions::new().node_types(["node"]))?;
        let thinned = Thinned::new(&data, true, None, &[20, 5], true, Thinning::ByEdge)?;
        let to_hub = thinned
            .index
            .edges()
            .filter(|&(_, target)| target == 0)
            .count();
        assert!((40..80).contains(&to_hub), "{to_hub}");
        assert_eq!(thinned.index.num_edges(), 1000 + to_hub);
        assert_eq!(thinned.degrees[0][..2], [1000, 1]);
        for ((source, target), &edge) in thinned.index.edges().zip(&thinned.edge_ids) {
            assert_eq!(source.max(target), edge as usize + 1);
        }
        Ok(())
    }
}
