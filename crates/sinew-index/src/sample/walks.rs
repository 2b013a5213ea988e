//! Random walks.

use sinew_storage::internal::{Stream, error};
use sinew_storage::{Result, Rng};

use crate::adjacency::Adjacency;
use crate::ids::{Ids, IntoIds};
use crate::incidence::adjacency;
use crate::index::{End, GraphIndex, check_limit};
use crate::pieces::map_pieces;

/// Walks that take their steps in turn, so that their cache misses overlap.
const SIDE_BY_SIDE: usize = 32;

impl GraphIndex {
    /// One walk from each of `starts`: that node, and then up to `steps` more. Each step takes one of the node's
    /// out-edges evenly, and a walk ends early at a node that has none.
    ///
    /// # Errors
    /// If a start is no node, or the graph is bipartite.
    ///
    /// ```
    /// # use sinew_index::GraphIndex;
    /// # use sinew_storage::Rng;
    /// let path = GraphIndex::from_edges(4, 0..3, 1..4)?;
    /// let walks = path.random_walks([0, 2], 2, &mut Rng::new(0))?;
    /// assert!(walks[0] == [0, 1, 2] && walks[1] == [2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn random_walks(
        &self,
        starts: impl IntoIds,
        steps: usize,
        rng: &mut Rng,
    ) -> Result<Vec<Ids>> {
        self.walk_from(&starts.into_ids()?, steps, rng)
    }

    fn walk_from(&self, starts: &Ids, steps: usize, rng: &mut Rng) -> Result<Vec<Ids>> {
        let count = self.ordinary_count("a random walk")?;
        let starts = self.checked_nodes(starts, End::Src)?;
        let outgoing = adjacency(self, End::Src)?;
        let total = starts.len().saturating_mul(steps);
        check_limit("edges", total)
            .map_err(|_| error!(Limit, "one call cannot take {total} steps in all"))?;
        let key = rng.next_u64();

        // A step is a cache miss, which costs about as much as eight elements of a plain loop.
        let work = total.saturating_mul(8);
        let groups = map_pieces(
            work,
            starts.chunks(SIDE_BY_SIDE).enumerate(),
            |(group, starts)| {
                walk_side_by_side(&outgoing, starts, steps, Stream::new(key, group as u64))
            },
        );
        let groups = groups.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(groups
            .into_iter()
            .flatten()
            .map(|walk| Ids::below(count, walk))
            .collect())
    }
}

fn walk_side_by_side(
    outgoing: &Adjacency,
    starts: &[u32],
    steps: usize,
    mut random: Stream,
) -> Result<Vec<Vec<u32>>> {
    let offsets = outgoing.offsets();
    let mut walks: Vec<Vec<u32>> = starts.iter().map(|&start| vec![start]).collect();
    for step in 0..steps {
        let mut moved = false;
        for walk in &mut walks {
            let Some(&node) = walk.get(step) else {
                continue;
            };
            let row = &outgoing.neighbours()[offsets[node as usize]..offsets[node as usize + 1]];
            if let Some(&next) = row.get(random.below(row.len())) {
                walk.try_reserve(1)
                    .map_err(|_| error!(OutOfMemory, "cannot allocate the walks"))?;
                walk.push(next);
                moved = true;
            }
        }
        if !moved {
            break;
        }
    }
    Ok(walks)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sinew_storage::Rng;

    use crate::testing::{config, from_pairs, graphs, node_lists};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn a_walk_follows_edges_until_its_length_or_a_dead_end(graph in graphs(), starts in node_lists(), steps in 0..6usize) {
            let walks: Vec<_> = graph.random_walks(&starts, steps, &mut Rng::new(0))?.iter().map(Vec::from_iter).collect();
            prop_assert!(walks.iter().map(|walk| walk[0]).eq(starts));
            for walk in walks {
                prop_assert!(walk.windows(2).all(|step| graph.has_edge(step[0], step[1]).unwrap()));
                let is_stuck = graph.successors(walk[walk.len() - 1])?.is_empty();
                prop_assert!(walk.len() == steps + 1 || (walk.len() <= steps && is_stuck));
            }
        }
    }

    #[test]
    fn each_out_edge_is_equally_likely() {
        let graph = from_pairs(3, &[(0, 1), (0, 2), (0, 2)]);
        let walks = graph.random_walks([0; 6000], 1, &mut Rng::new(0)).unwrap();
        assert!((1850..2150).contains(&walks.iter().filter(|walk| **walk == [0, 1]).count()));
    }
}
