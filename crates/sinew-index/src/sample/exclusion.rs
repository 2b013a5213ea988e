//! Hides the links to predict from the blocks around them.

use foldhash::HashMap;
use sinew_storage::Result;

use super::picker::Excluded;
use super::timeline::Past;
use crate::adjacency::Adjacency;
use crate::index::GraphIndex;

/// A pair (source, destination) whose edges are hidden, and the place of the seed that is its destination.
pub(super) type HiddenPair = ((u32, u32), u32);

/// For each seed, up to the last that has any, the edges of the `hidden` pairs in its row of `incoming`.
///
/// A timed relation comes with what the seeds see of it and with its sources' times. Its edges have none of their own.
pub(super) fn excluded_edges(
    graph: &GraphIndex,
    incoming: &Adjacency,
    timed: Option<(Past<'_>, &[i64])>,
    hidden: &[HiddenPair],
) -> Result<Vec<Excluded>> {
    let pairs = Vec::from_iter(hidden.iter().map(|&(pair, _)| pair));
    let mut edges_of: HashMap<_, Vec<u32>> = HashMap::default();
    for (first, edge) in graph.match_pairs(&pairs)?.edges {
        edges_of.entry(pairs[first]).or_default().push(edge);
    }
    let mut linked = Vec::from_iter(
        hidden
            .iter()
            .filter(|(pair, _)| edges_of.contains_key(pair)),
    );
    linked.sort_unstable();
    linked.dedup();

    let mut positions = Vec::new();
    for &((src, dst), seed) in linked {
        let start = incoming.offsets()[dst as usize];
        // Narrow the search to a run that is sorted by id: the whole row or, with times, the visible edges that have
        // the source's time.
        let mut candidates = 0..incoming.offsets()[dst as usize + 1] - start;
        if let Some((past, src_times)) = timed {
            let visible = past.count(seed as usize, start as u32, candidates.end as u32);
            let times = &past.times.expect("the sources have times")[start..][..visible as usize];
            let own = src_times[src as usize];
            candidates = times.partition_point(|&time| time < own)
                ..times.partition_point(|&time| time <= own);
        }
        let ids = &incoming.edges()[start..][candidates.clone()];
        let found = edges_of[&(src, dst)]
            .iter()
            .filter_map(|edge| ids.binary_search(edge).ok());
        positions.extend(found.map(|offset| (seed as usize, candidates.start + offset)));
    }
    positions.sort_unstable();

    let mut excluded = vec![Excluded::default(); positions.last().map_or(0, |&(seed, _)| seed + 1)];
    for (seed, position) in positions {
        excluded[seed].push(position);
    }
    Ok(excluded)
}
