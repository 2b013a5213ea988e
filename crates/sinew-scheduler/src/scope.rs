//! The part of a graph that one call works on.

use std::sync::Arc;

use sinew_frame::internal::RowSelection;
use sinew_index::GraphIndex;
use sinew_index::internal::{
    CacheKey, End, Numbering, adjacency, cached, checked_ids, ends, from_parts,
};
use sinew_storage::Result;
use sinew_tensor::Topology;

/// Some edges as a topology of their own, and the graph's row for each of its sources, targets and edges.
/// Its edge order is the order of the mailboxes.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) topology: Topology,
    pub(crate) sources: RowSelection,
    pub(crate) targets: RowSelection,
    pub(crate) edges: RowSelection,
}

/// Which of a scope's targets have in-edges and which have none, by their places among the targets.
#[derive(Debug)]
pub(crate) struct Coverage {
    pub(crate) reached: RowSelection,
    pub(crate) missed: RowSelection,
}

#[derive(PartialEq, Eq)]
struct CoverageKey;

impl CacheKey for CoverageKey {
    type Value = Option<Arc<Coverage>>;

    fn bytes(coverage: &Self::Value) -> usize {
        coverage.as_ref().map_or(0, |coverage| {
            (coverage.reached.count() + coverage.missed.count()) * size_of::<u32>()
        })
    }
}

impl Scope {
    pub(crate) fn whole(index: &GraphIndex) -> Self {
        let nodes = RowSelection::all(index.num_nodes());
        let edges = RowSelection::all(index.num_edges());
        Self {
            topology: index.into(),
            sources: nodes.clone(),
            targets: nodes,
            edges,
        }
    }

    /// Distinct `edges`, for a call that makes one row per edge.
    pub(crate) fn of_edges(index: &GraphIndex, edges: RowSelection) -> Result<Self> {
        if edges.is_all() {
            Ok(Self::whole(index))
        } else {
            Self::compact(index, edges, None)
        }
    }

    /// Distinct `targets` and all their in-edges.
    pub(crate) fn into_nodes(index: &GraphIndex, targets: RowSelection) -> Result<Self> {
        if targets.is_all() {
            return Ok(Self::whole(index));
        }
        let edges =
            RowSelection::listed(index.in_edges(targets.ids())?, "edge", index.num_edges())?;
        Self::compact(index, edges, Some(targets))
    }

    /// Distinct `edges` that point to distinct `targets`; without those, the targets are the edges' destinations.
    pub(crate) fn compact(
        index: &GraphIndex,
        edges: RowSelection,
        targets: Option<RowSelection>,
    ) -> Result<Self> {
        let count = index.num_nodes();
        let listed = targets
            .as_ref()
            .map(|rows| checked_ids(rows.ids(), "node", count))
            .transpose()?;
        let mut sources = Numbering::new(count, &[])?;
        let mut destinations = Numbering::new(count, &listed.unwrap_or_default())?;
        let renumbered = |end, nodes: &mut Numbering| {
            let ends = ends(index, end);
            edges
                .ids()
                .iter()
                .map(|edge| nodes.number(ends[edge]))
                .collect()
        };
        let src = renumbered(End::Src, &mut sources);
        let dst = renumbered(End::Dst, &mut destinations);
        let rows = |nodes: Numbering| RowSelection::listed(nodes.into_ids(), "node", count);
        let sources = rows(sources)?;
        let targets = targets.map_or_else(|| rows(destinations), Ok)?;
        let topology = from_parts(sources.count(), targets.count(), true, src, dst)?.into();
        Ok(Self {
            topology,
            sources,
            targets,
            edges,
        })
    }

    /// `None` if every target has an in-edge.
    pub(crate) fn coverage(&self) -> Result<Option<Arc<Coverage>>> {
        let index = self.topology.index()?;
        let count = self.targets.count();
        let find = || {
            // The reduction needs this sorted form anyway.
            let sorted = adjacency(&index, End::Dst)?;
            let is_reached = |place: usize| sorted.offsets()[place] < sorted.offsets()[place + 1];
            if (0..count).all(is_reached) {
                return Ok(None);
            }
            let rows = |wanted| {
                let places =
                    (0..count as u32).filter(|&place| is_reached(place as usize) == wanted);
                RowSelection::listed(places.collect::<Vec<_>>().into(), "node", count)
            };
            Ok(Some(Arc::new(Coverage {
                reached: rows(true)?,
                missed: rows(false)?,
            })))
        };
        // Only the whole graph outlives this call, so a compact scope is not worth caching.
        if index.is_bipartite() {
            find()
        } else {
            cached(&index, CoverageKey, find)
        }
    }
}
