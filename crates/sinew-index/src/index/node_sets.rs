//! The nodes that edges run between, and the two ends of an edge.

use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::id_buffer::NONE;
use crate::ids::{Ids, pair_count};

/// The node sets of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeSets {
    Ordinary(usize),
    Bipartite(usize, usize),
    /// As `Bipartite`, but the destinations are the first sources.
    Block(usize, usize),
}

/// One end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// Where it starts.
    Src,
    /// Where it points.
    Dst,
}

impl End {
    pub(crate) const BOTH: [Self; 2] = [Self::Src, Self::Dst];

    /// The opposite end.
    #[must_use]
    pub fn other(self) -> Self {
        match self {
            Self::Src => Self::Dst,
            Self::Dst => Self::Src,
        }
    }
}

impl NodeSets {
    pub(crate) fn count(self, end: End) -> usize {
        match (self, end) {
            (Self::Ordinary(count), _)
            | (Self::Bipartite(count, _) | Self::Block(count, _), End::Src)
            | (Self::Bipartite(_, count) | Self::Block(_, count), End::Dst) => count,
        }
    }

    /// What an error calls a node at this end.
    pub(crate) fn noun(self, end: End) -> &'static str {
        match (self, end) {
            (Self::Ordinary(_), _) => "node",
            (_, End::Src) => "source node",
            (_, End::Dst) => "destination node",
        }
    }

    pub(crate) fn check_limit(self) -> Result<()> {
        End::BOTH
            .into_iter()
            .try_for_each(|end| check_limit("nodes", self.count(end)))
    }

    /// The number of pairs that the lists make, once every id is known to be a node.
    pub(crate) fn check_pairs(self, src: &Ids, dst: &Ids) -> Result<usize> {
        src.check(self.noun(End::Src), self.count(End::Src))?;
        dst.check(self.noun(End::Dst), self.count(End::Dst))?;
        pair_count(src, dst)
    }
}

/// Fails if a graph cannot hold `count` of `what`: "nodes" or "edges".
pub fn check_limit(what: &str, count: usize) -> Result<()> {
    ensure!(
        count <= NONE as usize,
        Limit,
        "a graph holds at most {NONE} {what}, not {count}"
    );
    Ok(())
}
