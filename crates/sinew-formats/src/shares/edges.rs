//! The edges of a share. An edge is in the shares of both its ends, so a node's owner knows all about it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_table::internal::{Graphs, Owners, TableExt, seconds, stable_order};
use sinew_table::{Role, Table};

/// Some edges of a graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edges {
    /// The number of each in the whole graph.
    pub ids: Vec<u32>,
    pub src: Vec<u32>,
    pub dst: Vec<u32>,
    pub table: Table,
    /// How many events each stands for.
    pub counts: Option<Vec<u32>>,
    /// The times as numbers. Only the whole column shows how its dates are written.
    pub seconds: Option<Vec<f64>>,
}

/// All edges of a graph, ready to be cut.
pub struct EdgesByShare<'a> {
    graph: &'a Graphs,
    seconds: Option<Vec<f64>>,
    ids: Vec<Vec<u32>>,
}

impl<'a> EdgesByShare<'a> {
    pub fn new(graph: &'a Graphs, share_size: usize) -> Result<Self> {
        let mut ids = vec![Vec::new(); graph.nodes.num_rows().div_ceil(share_size)];
        for (edge, (src, dst)) in (0..).zip(graph.index.edges()) {
            ids[dst / share_size].push(edge);
            if src / share_size != dst / share_size {
                ids[src / share_size].push(edge);
            }
        }
        let times = graph.edges.by_role(Role::Time).next();
        Ok(Self {
            graph,
            seconds: times.map(seconds).transpose()?,
            ids,
        })
    }

    pub fn of_share(&self, share: usize) -> Result<Edges> {
        self.take(&self.ids[share])
    }

    /// No edges, with all of the columns.
    pub fn none(&self) -> Result<Edges> {
        self.take(&[])
    }

    fn take(&self, ids: &[u32]) -> Result<Edges> {
        let [src, dst] = self.graph.ends();
        Ok(Edges {
            ids: ids.to_vec(),
            src: take(src, ids),
            dst: take(dst, ids),
            table: self.graph.edges.take(ids)?,
            counts: self.graph.counts.as_ref().map(|counts| take(counts, ids)),
            seconds: self.seconds.as_ref().map(|seconds| take(seconds, ids)),
        })
    }
}

impl Edges {
    /// Adds the edges of the share with the nodes `nodes`, but for those that another share of this rank adds.
    pub fn add_share(&mut self, share: &Self, nodes: &Range<usize>, owners: &Owners) -> Result<()> {
        share.check_is_like(self)?;
        let is_first_copy = |&edge: &u32| {
            let dst = share.dst[edge as usize] as usize;
            nodes.contains(&dst) || !owners.owns(dst)
        };
        let kept = Vec::from_iter((0..share.ids.len() as u32).filter(is_first_copy));
        let more = share.take(&kept)?;
        self.ids.extend(more.ids);
        self.src.extend(more.src);
        self.dst.extend(more.dst);
        if let Some((counts, more)) = self.counts.as_mut().zip(more.counts) {
            counts.extend(more);
        }
        if let Some((seconds, more)) = self.seconds.as_mut().zip(more.seconds) {
            seconds.extend(more);
        }
        self.table.append(&more.table)
    }

    /// In the order of the whole graph.
    pub fn sorted(self) -> Result<Self> {
        match stable_order(self.ids.len(), |edge| self.ids[edge]) {
            Some(order) => self.take(&order),
            None => Ok(self),
        }
    }

    /// Fails unless its lists are equally long, and are those that `other` has.
    pub fn check_is_like(&self, other: &Self) -> Result<()> {
        let len = self.ids.len();
        let fits = [self.src.len(), self.dst.len(), self.table.num_rows()] == [len; 3]
            && self.counts.as_ref().map(Vec::len) == other.counts.as_ref().map(|_| len)
            && self.seconds.as_ref().map(Vec::len) == other.seconds.as_ref().map(|_| len);
        ensure!(
            fits,
            Format,
            "the edges of a share do not fit the partition"
        );
        Ok(())
    }

    fn take(&self, edges: &[u32]) -> Result<Self> {
        Ok(Self {
            ids: take(&self.ids, edges),
            src: take(&self.src, edges),
            dst: take(&self.dst, edges),
            table: self.table.take(edges)?,
            counts: self.counts.as_ref().map(|counts| take(counts, edges)),
            seconds: self.seconds.as_ref().map(|seconds| take(seconds, edges)),
        })
    }
}

fn take<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&at| values[at as usize]).collect()
}
