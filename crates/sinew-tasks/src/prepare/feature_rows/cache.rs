//! The rows of other ranks' nodes that this rank asks for most often.
//!
//! In a real graph a few hubs are in most samples, so a small cache saves many bytes.

/// It holds at most one row for so many of the rank's own.
const OWN_ROWS_PER_SLOT: usize = 8;
/// A node that was asked for once is probably one of the many that are rarely needed.
const MIN_REQUESTS: u16 = 2;

/// Each node has one slot that it can be in. Of the nodes that share a slot, the one with the most requests holds it.
#[derive(Debug)]
pub struct RowCache {
    slots: Vec<Option<(usize, Vec<u8>)>>,
    /// For each node.
    requests: Vec<u16>,
}

impl RowCache {
    pub fn new(num_nodes: usize, num_own: usize) -> Self {
        Self {
            slots: vec![None; num_own / OWN_ROWS_PER_SLOT + 1],
            requests: vec![0; num_nodes],
        }
    }

    /// Counts a request for a node, and gives its row if that is here.
    pub fn request(&mut self, node: usize) -> Option<&[u8]> {
        self.requests[node] = self.requests[node].saturating_add(1);
        let (held, row) = self.slots[node % self.slots.len()].as_ref()?;
        (*held == node).then_some(row)
    }

    /// Keeps a row that has just been fetched, if it is worth its slot.
    pub fn offer(&mut self, node: usize, row: &[u8]) {
        let position = node % self.slots.len();
        let slot = &mut self.slots[position];
        let held = slot.as_ref().map_or(0, |(held, _)| self.requests[*held]);
        if self.requests[node] >= MIN_REQUESTS && self.requests[node] > held {
            let (held, bytes) = slot.get_or_insert_default();
            *held = node;
            bytes.clear();
            bytes.extend_from_slice(row);
        }
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;

    #[test]
    fn it_stays_bounded_and_keeps_the_nodes_that_are_asked_for_most() {
        let mut cache = RowCache::new(10_000, 800);
        let rng = &mut Rng::new(0);
        for _ in 0..200_000 {
            // A tenth of the requests go to 50 hubs.
            let among = if rng.below(10) == 0 { 50 } else { 10_000 };
            let node = rng.below(among);
            match cache.request(node) {
                Some(row) => assert_eq!(row, node.to_le_bytes()),
                None => cache.offer(node, &node.to_le_bytes()),
            }
        }
        assert_eq!(cache.slots.iter().flatten().count(), 101);
        assert!((0..50).all(|hub| cache.request(hub).is_some()));
    }
}
