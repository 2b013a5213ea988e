//! How much of a partition each rank must hold for a job.

use std::borrow::Cow;

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;
use sinew_table::DataColumn;

use crate::names::Level;
use crate::options::Settings;
use crate::prepare::times;

/// From the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Footprint {
    /// Its own nodes' features and edges. It asks the owners for the rest, batch by batch.
    Shares,
    /// Its own nodes' features, and every edge.
    AllEdges,
    Everything,
}

impl Footprint {
    /// That of a network with these settings. `needs_all_edges` is set if it encodes columns of the edges, for one.
    pub fn of(settings: &Settings, data: &GraphData, needs_all_edges: bool) -> Self {
        let is_timed = settings.level != Level::Link && times::column(data).is_some();
        if !settings.sampling && !is_timed {
            Self::Everything
        } else if settings.level != Level::Node || needs_all_edges {
            // Splitting edges, drawing pairs that are none, and fitting a column's coding all look at every edge.
            Self::AllEdges
        } else {
            Self::Shares
        }
    }

    /// `data` with this much on each rank, and with the columns `labels` of its nodes whole. All ranks call it together.
    pub fn fetch<'a>(
        self,
        data: &'a GraphData,
        labels: &[&DataColumn],
    ) -> Result<Cow<'a, GraphData>> {
        if data.node_owners().is_alone() {
            return Ok(Cow::Borrowed(data));
        }
        Ok(Cow::Owned(match self {
            Self::Shares => data.with_whole_columns(labels)?,
            Self::AllEdges => data.with_whole_columns(labels)?.with_all_edges()?,
            Self::Everything => data.with_everything()?,
        }))
    }
}
