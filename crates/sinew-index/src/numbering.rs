//! New ids for some of a graph's nodes or edges.

use sinew_storage::Result;
use sinew_storage::internal::Pooled;

use crate::ids::Ids;

/// Numbers old ids in the order in which they arrive.
///
/// This is Briggs and Torczon's sparse set. The table is never cleared, so the cost follows the ids that arrive
/// and not their bound. An entry of the table is valid only if `old_ids` points back to it.
#[derive(Debug)]
pub struct Numbering {
    table: Pooled<u32>,
    old_ids: Vec<u32>,
}

impl Numbering {
    /// Starts with `ids`, each once. They and all later ids must be below `bound`.
    pub fn new(bound: usize, ids: &[u32]) -> Result<Self> {
        let mut numbering = Self {
            table: Pooled::dirty(bound)?,
            old_ids: Vec::with_capacity(ids.len()),
        };
        for &id in ids {
            numbering.insert(id);
        }
        Ok(numbering)
    }

    #[inline]
    pub(crate) fn get(&self, old: u32) -> Option<u32> {
        let new = self.table[old as usize];
        (self.old_ids.get(new as usize) == Some(&old)).then_some(new)
    }

    /// Whether `old` is here for the first time.
    #[inline]
    pub(crate) fn insert(&mut self, old: u32) -> bool {
        let is_new = self.get(old).is_none();
        if is_new {
            self.table[old as usize] = self.old_ids.len() as u32;
            self.old_ids.push(old);
        }
        is_new
    }

    /// The new id of `old`, which gets the next one if it has none.
    #[inline]
    pub fn number(&mut self, old: u32) -> u32 {
        self.insert(old);
        self.table[old as usize]
    }

    pub(crate) fn old_ids(&self) -> &[u32] {
        &self.old_ids
    }

    /// The old ids, in the order of the new ones.
    pub fn into_ids(self) -> Ids {
        Ids::below(self.table.len(), self.old_ids)
    }
}
