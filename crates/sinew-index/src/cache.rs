//! Values derived from an index, kept until it changes or they outgrow their bound.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinew_storage::Result;

use crate::GraphIndex;

/// The device number of the CPU's memory.
const HOST: usize = 0;

/// The bound for each node and edge, on each device. A training step on a weighted graph with self-loops keeps
/// about half of this, so the bound only stops a loop that derives something new at every step.
const MAX_BYTES_PER_ELEMENT: usize = 256;

/// No bound is lower than this, since little is gained by evicting from a small graph.
const MIN_BOUND: usize = 16 << 20;

/// Names one value that can be derived from an index. Keys of different types never collide.
pub trait CacheKey: Eq + Send + Sync + 'static {
    /// What is kept. It must not hold the index itself, or neither would ever be freed.
    type Value: Clone + Send + Sync + 'static;

    /// The memory that `value` keeps alive.
    fn bytes(value: &Self::Value) -> usize;

    /// The number of the device that holds the value. Each device has a bound of its own.
    fn device(&self) -> usize {
        HOST
    }
}

/// A key of any type with its value.
trait CacheEntry: Any + Send + Sync {
    fn bytes(&self) -> usize;
    fn device(&self) -> usize;
}

impl<K: CacheKey> CacheEntry for (K, K::Value) {
    fn bytes(&self) -> usize {
        K::bytes(&self.1)
    }

    fn device(&self) -> usize {
        self.0.device()
    }
}

/// The least recently used entry comes first.
type CacheEntries = Vec<Arc<dyn CacheEntry>>;

#[derive(Default)]
pub(crate) struct Cache(Mutex<CacheEntries>);

/// Nothing that could panic runs under these locks, so a poisoned one still holds good data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value under `key`, which becomes the most recently used.
fn touch<K: CacheKey>(entries: &mut CacheEntries, key: &K) -> Option<K::Value> {
    let (position, value) = entries.iter().enumerate().find_map(|(position, entry)| {
        let entry: &dyn Any = &**entry;
        let (own_key, value) = entry.downcast_ref::<(K, K::Value)>()?;
        (own_key == key).then(|| (position, value.clone()))
    })?;
    entries[position..].rotate_left(1);
    Some(value)
}

/// Takes out the least recently used entries of `device` until the rest hold at most `room` bytes.
fn evict(entries: &mut CacheEntries, device: usize, room: usize) -> CacheEntries {
    let on_device = entries.iter().filter(|entry| entry.device() == device);
    let mut held: usize = on_device.map(|entry| entry.bytes()).sum();
    entries
        .extract_if(.., |entry| {
            let leaves = held > room && entry.device() == device;
            if leaves {
                held = held.saturating_sub(entry.bytes());
            }
            leaves
        })
        .collect()
}

impl Cache {
    /// Keeps `value`, even if it is over `bound` on its own, unless `key` has a value already. Returns the one kept.
    fn insert<K: CacheKey>(&self, key: K, value: K::Value, bound: usize) -> K::Value {
        let mut entries = lock(&self.0);
        if let Some(earlier) = touch(&mut entries, &key) {
            return earlier;
        }
        let room = bound.saturating_sub(K::bytes(&value));
        let evicted = evict(&mut entries, key.device(), room);
        entries.push(Arc::new((key, value.clone())));
        // Freeing large buffers takes time, so the lock goes first.
        drop(entries);
        drop(evicted);
        value
    }
}

impl Clone for Cache {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

/// The value under `key`, built if it is missing. `build` runs outside the lock, and the first writer wins.
pub fn cached<K: CacheKey>(
    index: &GraphIndex,
    key: K,
    build: impl FnOnce() -> Result<K::Value>,
) -> Result<K::Value> {
    let cache = &index.0.cache;
    let found = touch(&mut lock(&cache.0), &key);
    if let Some(value) = found {
        return Ok(value);
    }
    let elements = index.num_nodes() + index.num_edges();
    let bound = MIN_BOUND.max(elements.saturating_mul(MAX_BYTES_PER_ELEMENT));
    Ok(cache.insert(key, build()?, bound))
}

/// The memory of `index` once its edges are sorted by both ends, for the [`CacheKey::bytes`] of a derived graph.
pub fn index_bytes(index: &GraphIndex) -> usize {
    // An edge has two ends, and a neighbour and an id in each sorted form.
    let per_edge = 6 * size_of::<u32>();
    index.num_edges() * per_edge + (index.num_src() + index.num_dst()) * size_of::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its value is a number that claims a third of the bound.
    #[derive(PartialEq, Eq)]
    struct Large {
        id: usize,
        device: usize,
    }

    impl CacheKey for Large {
        type Value = usize;

        fn bytes(_: &usize) -> usize {
            MIN_BOUND / 3
        }

        fn device(&self) -> usize {
            self.device
        }
    }

    /// Its value is its own size.
    #[derive(PartialEq, Eq)]
    struct OfSize;

    impl CacheKey for OfSize {
        type Value = usize;

        fn bytes(value: &usize) -> usize {
            *value
        }
    }

    fn get(graph: &GraphIndex, id: usize, device: usize, value: usize) -> usize {
        cached(graph, Large { id, device }, || Ok(value)).unwrap()
    }

    #[test]
    fn the_first_writer_wins_and_a_change_empties_the_cache() {
        let mut graph = GraphIndex::new();
        let outer = cached(&graph, OfSize, || {
            cached(&graph, OfSize, || Ok(1)).map(|_| 2)
        });
        assert_eq!(outer.unwrap(), 1);
        graph.add_nodes(1).unwrap();
        assert_eq!(cached(&graph, OfSize, || Ok(3)).unwrap(), 3);
        graph.add_edges(0, 0).unwrap();
        assert_eq!(cached(&graph, OfSize, || Ok(4)).unwrap(), 4);
    }

    #[test]
    fn the_least_recently_used_values_of_a_full_device_leave() {
        let graph = GraphIndex::new();
        get(&graph, 0, 1, 7);
        for step in 1..100 {
            assert_eq!(get(&graph, 0, HOST, step), 1);
            assert_eq!(get(&graph, step, HOST, step), step);
        }
        assert_eq!(get(&graph, 98, HOST, 0), 98);
        assert_eq!(get(&graph, 97, HOST, 0), 0);
        assert_eq!(get(&graph, 0, 1, 0), 7);
    }

    #[test]
    fn a_value_over_the_bound_is_kept_alone() {
        let graph = GraphIndex::new();
        get(&graph, 0, HOST, 1);
        cached(&graph, OfSize, || Ok(2 * MIN_BOUND)).unwrap();
        assert_eq!(cached(&graph, OfSize, || Ok(0)).unwrap(), 2 * MIN_BOUND);
        assert_eq!(get(&graph, 0, HOST, 2), 2);
    }
}
