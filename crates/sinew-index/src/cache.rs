//! Values derived from an index, kept until it changes.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinew_storage::Result;

use crate::GraphIndex;

/// A loop that makes new edge weights at every step must not fill the memory with what was derived from them.
const MAX_PER_NAME: usize = 8;

type Key = (&'static str, u64);
type Value = Arc<dyn Any + Send + Sync>;

/// The least recently used entry comes first.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Vec<(Key, Value)>>);

/// Nothing that could panic runs under these locks, so a poisoned one still holds good data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    /// The value under `key`, which becomes `offer` if there is none.
    fn get_or_insert(&self, key: Key, offer: Option<Value>) -> Option<Value> {
        let mut entries = lock(&self.0);
        let value = match entries.iter().position(|entry| entry.0 == key) {
            Some(position) => entries.remove(position).1,
            None => offer?,
        };
        entries.push((key, value.clone()));
        let mut namesakes = (0..entries.len())
            .rev()
            .filter(|&at| entries[at].0.0 == key.0);
        let evicted = namesakes
            .nth(MAX_PER_NAME)
            .map(|position| entries.remove(position));
        drop((entries, evicted));
        Some(value)
    }
}

impl Clone for Cache {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

/// The value under `key`, built if it is missing. `build` runs outside the lock, and the first writer wins.
///
/// Each name keeps its eight most recently used values. A value must not hold `index` itself, or neither
/// would ever be freed.
pub fn cached<T: Clone + Send + Sync + 'static>(
    index: &GraphIndex,
    key: (&'static str, u64),
    build: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let find = |offer| {
        index
            .0
            .cache
            .get_or_insert(key, offer)?
            .downcast_ref::<T>()
            .cloned()
    };
    if let Some(value) = find(None) {
        return Ok(value);
    }
    let built = build()?;
    Ok(find(Some(Arc::new(built.clone()))).unwrap_or(built))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_writer_wins_and_a_change_empties_the_cache() {
        let mut graph = GraphIndex::new();
        let outer = cached(&graph, ("a", 0), || {
            cached(&graph, ("a", 0), || Ok(1)).map(|_| 2)
        });
        assert_eq!(outer.unwrap(), 1);
        graph.add_nodes(1).unwrap();
        assert_eq!(cached(&graph, ("a", 0), || Ok(3)).unwrap(), 3);
        graph.add_edges(0, 0).unwrap();
        assert_eq!(cached(&graph, ("a", 0), || Ok(4)).unwrap(), 4);
    }

    #[test]
    fn the_least_recently_used_value_of_a_name_leaves() {
        let graph = GraphIndex::new();
        let get = |key, value: u64| cached(&graph, key, || Ok(value)).unwrap();
        get(("other", 0), 7);
        for step in 1..100 {
            assert_eq!(
                (get(("weights", 0), step), get(("weights", step), step)),
                (1, step)
            );
        }
        assert_eq!((get(("weights", 1), 0), get(("other", 0), 0)), (0, 7));
    }
}
