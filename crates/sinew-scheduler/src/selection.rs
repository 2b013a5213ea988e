//! How a call names its nodes or edges.

use sinew_frame::internal::RowSelection;
use sinew_index::internal::{Numbering, checked_ids};
use sinew_index::{GraphIndex, Ids, IntoIds};
use sinew_storage::Result;

/// Selects every node, or every edge.
#[derive(Clone, Copy, Debug)]
pub struct All;

/// Selects the edges from each of the first list's nodes to the node beside it in the second: pair by pair, and
/// parallel edges by id. A list of one id repeats against the other. A pair that is no edge is an error.
#[derive(Clone, Copy, Debug)]
pub struct Pairs<S, D>(pub S, pub D);

mod sealed {
    use super::{GraphIndex, Ids, Result};

    pub trait Sealed {
        /// The ids as listed, or `None` for all.
        fn ids(self, index: &GraphIndex) -> Result<Option<Ids>>;
    }
}

/// Some nodes: [`All`], or a list of ids.
pub trait NodeSelection: sealed::Sealed {}

/// Some edges: [`All`], a list of ids, or [`Pairs`].
pub trait EdgeSelection: sealed::Sealed {}

impl NodeSelection for All {}
impl<T: IntoIds> NodeSelection for T {}
impl EdgeSelection for All {}
impl<T: IntoIds> EdgeSelection for T {}
impl<S: IntoIds, D: IntoIds> EdgeSelection for Pairs<S, D> {}

impl sealed::Sealed for All {
    fn ids(self, _: &GraphIndex) -> Result<Option<Ids>> {
        Ok(None)
    }
}

impl<T: IntoIds> sealed::Sealed for T {
    fn ids(self, _: &GraphIndex) -> Result<Option<Ids>> {
        self.into_ids().map(Some)
    }
}

impl<S: IntoIds, D: IntoIds> sealed::Sealed for Pairs<S, D> {
    fn ids(self, index: &GraphIndex) -> Result<Option<Ids>> {
        index.edge_ids(self.0, self.1).map(Some)
    }
}

/// A selection that has not been checked against its bound yet.
pub(crate) struct UncheckedSelection {
    ids: Option<Ids>,
    what: &'static str,
    bound: usize,
}

impl UncheckedSelection {
    pub(crate) fn nodes(index: &GraphIndex, nodes: impl NodeSelection) -> Result<Self> {
        Ok(Self {
            ids: nodes.ids(index)?,
            what: "node",
            bound: index.num_nodes(),
        })
    }

    pub(crate) fn edges(index: &GraphIndex, edges: impl EdgeSelection) -> Result<Self> {
        Ok(Self {
            ids: edges.ids(index)?,
            what: "edge",
            bound: index.num_edges(),
        })
    }

    pub(crate) fn with_repeats(self) -> Result<RowSelection> {
        self.ids.map_or(Ok(RowSelection::all(self.bound)), |ids| {
            RowSelection::listed(ids, self.what, self.bound)
        })
    }

    /// Each id where it is first listed.
    pub(crate) fn distinct(mut self) -> Result<RowSelection> {
        if let Some(ids) = &self.ids {
            let listed = checked_ids(ids, self.what, self.bound)?;
            if !listed.is_sorted_by(|a, b| a < b) {
                self.ids = Some(Numbering::new(self.bound, &listed)?.into_ids());
            }
        }
        self.with_repeats()
    }
}
