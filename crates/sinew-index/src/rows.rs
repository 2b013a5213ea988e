//! The edges at each node of a graph that may still be growing.
//!
//! Edges added after a sort wait in a hash table beside it, so a query sees them without a new sort. Once
//! they rival the sorted part in number both are dropped, and the sort that follows has been paid for.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use sinew_storage::Result;

use crate::adjacency::Adjacency;
use crate::cache::lock;
use crate::index::{End, GraphIndex, ends};

/// The edges of every node at one end.
#[derive(Clone)]
pub(crate) struct Rows {
    sorted: Arc<Adjacency>,
    recent: Option<Arc<HashMap<u32, Vec<u32>>>>,
}

#[derive(Default)]
pub(crate) struct RowsCell(Mutex<Option<Rows>>);

impl RowsCell {
    /// Records that the edges from id `first` on have these `nodes` at this end.
    pub(crate) fn note_edges(&mut self, first: usize, nodes: &[u32]) {
        let cell = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(rows) = cell else { return };
        let sorted_edges = rows.sorted.edges().len();
        if first + nodes.len() - sorted_edges > (sorted_edges + rows.sorted.offsets().len()) / 4 {
            *cell = None;
            return;
        }
        let recent = Arc::make_mut(rows.recent.get_or_insert_default());
        for (&node, edge) in nodes.iter().zip(first..) {
            recent.entry(node).or_default().push(edge as u32);
        }
    }

    fn complete(rows: &Option<Rows>, count: usize) -> Option<Arc<Adjacency>> {
        let rows = rows.as_ref()?;
        (rows.recent.is_none() && rows.sorted.offsets().len() == count + 1).then(|| rows.sorted.clone())
    }
}

impl Clone for RowsCell {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

/// All edges sorted by one end. It is built on first use, outside any lock, and kept.
pub fn adjacency(index: &GraphIndex, by: End) -> Result<Arc<Adjacency>> {
    let (cell, count) = (&index.0.rows[by as usize].0, index.nodes().count(by));
    if let Some(sorted) = RowsCell::complete(&lock(cell), count) {
        return Ok(sorted);
    }
    let sorted = Arc::new(Adjacency::sort(count, ends(index, by), ends(index, by.other()))?);
    let mut rows = lock(cell);
    Ok(RowsCell::complete(&rows, count).unwrap_or_else(|| {
        *rows = Some(Rows { sorted: sorted.clone(), recent: None });
        sorted
    }))
}

impl GraphIndex {
    /// Sorts the edges by source and by destination now, rather than in the first call that needs it.
    ///
    /// Costs O(nodes + edges), on all threads.
    pub fn prepare(&self) -> Result<()> {
        End::BOTH.into_iter().try_for_each(|end| adjacency(self, end).map(drop))
    }
}
