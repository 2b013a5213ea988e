//! Adding and removing self-loops.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::id_buffer::IdBuffer;
use crate::ids::Ids;
use crate::index::{End, GraphIndex, ends};
use crate::lists::{all_but, counting, gather, ids_where};
use crate::transform::Transformed;

/// What `with_self_loops` does to a graph. Edges that stay keep their order, and new loops follow them.
// Stored functions hold these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SelfLoops {
    /// Adds a loop to every node.
    Add,
    /// Adds a loop to each node that has none.
    AddMissing,
    /// Removes all loops, then adds one to every node.
    Replace,
    /// Removes all loops.
    Remove,
}

impl GraphIndex {
    /// The graph with its self-loops changed. A [block](Self::block) has them at its destinations, and a
    /// sampled one still remembers its parent. O(nodes + edges).
    ///
    /// # Errors
    /// If loops are to be added to any other bipartite graph.
    ///
    /// ```
    /// # use sinew_index::{GraphIndex, SelfLoops};
    /// let graph = GraphIndex::from_edges(2, [1, 0], [1, 1])?;
    /// let filled = graph.with_self_loops(SelfLoops::AddMissing)?;
    /// assert!(filled.index().edges().eq([(1, 1), (0, 1), (0, 0)]));
    /// assert_eq!(*graph.with_self_loops(SelfLoops::Remove)?.edge_ids(), [1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn with_self_loops(&self, change: SelfLoops) -> Result<Transformed> {
        let unchanged = Transformed::with_same_nodes(self.clone(), (0..self.num_edges()).into());
        if self.is_bipartite() && !self.is_block() {
            ensure!(
                change == SelfLoops::Remove,
                Input,
                "a bipartite graph cannot have self-loops, unless it is a block"
            );
            return Ok(unchanged);
        }
        let kept = match change {
            SelfLoops::Replace | SelfLoops::Remove => Some(self.edges_between_different_nodes()?),
            SelfLoops::Add | SelfLoops::AddMissing => None,
        };
        let kept = kept.filter(|kept| kept.len() < self.num_edges());
        let added = match change {
            SelfLoops::Add | SelfLoops::Replace => counting(0, self.num_dst())?,
            SelfLoops::AddMissing => self.nodes_without_loop()?,
            SelfLoops::Remove => counting(0, 0)?,
        };
        let (index, edge_ids) = match kept {
            None if added.is_empty() => return Ok(unchanged),
            None => (self.clone(), unchanged.edge_ids().clone()),
            Some(kept) => (self.of_edges(&kept)?, Ids::shared(self.num_edges(), kept)),
        };
        let index = if added.is_empty() {
            index
        } else {
            index.followed_by(&added, &added)?
        };
        Ok(Transformed::with_same_nodes(
            index.with_parent_of(self),
            edge_ids,
        ))
    }

    pub(crate) fn edges_between_different_nodes(&self) -> Result<Arc<IdBuffer>> {
        let src = ends(self, End::Src);
        let dst = ends(self, End::Dst);
        ids_where(src.len(), |edge| src[edge] != dst[edge])
    }

    pub(crate) fn nodes_without_loop(&self) -> Result<Arc<IdBuffer>> {
        let src = ends(self, End::Src);
        let dst = ends(self, End::Dst);
        let loops = ids_where(src.len(), |edge| src[edge] == dst[edge])?;
        all_but(self.num_dst(), &gather(dst, &loops)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sinew_storage::Rng;

    use super::*;
    use crate::NeighbourSampler;
    use crate::index::{parent, same_index};
    use crate::testing::{NODES, config, edges_where, from_pairs, graphs, pairs};

    proptest! {
        #![proptest_config(config())]
        #[test]
        fn self_loops_are_added_everywhere_or_where_missing_and_removed(graph in graphs()) {
            let all = pairs(&graph);
            let loops = Vec::from_iter((0..NODES).map(|node| (node, node)));
            let every = Vec::from_iter(0..all.len());
            let others = edges_where(&graph, |src, dst| src != dst);
            let missing = Vec::from_iter(loops.iter().copied().filter(|pair| !all.contains(pair)));
            for (change, kept, added) in [
                (SelfLoops::Add, &every, &loops[..]),
                (SelfLoops::AddMissing, &every, &missing),
                (SelfLoops::Replace, &others, &loops),
                (SelfLoops::Remove, &others, &[]),
            ] {
                let changed = graph.with_self_loops(change)?;
                prop_assert!(changed.index().edges().eq(kept.iter().map(|&id| all[id]).chain(added.iter().copied())));
                prop_assert_eq!(&Vec::from_iter(changed.edge_ids()), kept);
            }
        }
    }

    #[test]
    fn a_block_has_loops_at_its_destinations_and_other_bipartite_graphs_have_none() {
        let graph = from_pairs(3, &[(0, 2), (2, 2), (0, 1)]);
        let sample = NeighbourSampler::new([5])
            .sample(&graph, [2, 1], &mut Rng::new(0))
            .unwrap();
        let filled = sample.blocks()[0]
            .index()
            .with_self_loops(SelfLoops::AddMissing)
            .unwrap();
        assert_eq!(pairs(filled.index()), [(2, 0), (0, 0), (2, 1), (1, 1)]);
        assert!(
            parent(filled.index())
                .is_some_and(|(whole, ids)| same_index(whole, &graph) && ids == [2, 1, 0])
        );

        let graph = GraphIndex::bipartite(4, 5, [3], [3]).unwrap();
        assert!(same_index(
            graph.with_self_loops(SelfLoops::Remove).unwrap().index(),
            &graph
        ));
        assert!(
            graph
                .with_self_loops(SelfLoops::Add)
                .unwrap_err()
                .to_string()
                .contains("bipartite")
        );
    }
}
