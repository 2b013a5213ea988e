//! Preparing the next batch while the caller trains on this one.

use std::iter::Fuse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::cache::lock;

/// The same items in the same order, each computed on the caller's rayon pool while the caller works on the one
/// before. It holds one item more in memory, and does nothing on a pool of one thread.
///
/// Give it a loader's epoch, with any gathering of features in a `map`. Consume it in a plain loop, not from a parallel
/// iterator such as rayon's `par_bridge`, whose tasks could end up waiting for themselves.
///
/// ```
/// # use sinew_index::{Loader, NeighbourSampler, NodeLoader, generate, prefetch};
/// # use sinew_storage::Rng;
/// let (club, _) = generate::karate_club();
/// let loader = NodeLoader::new(&club, NeighbourSampler::new([5, 5]), Loader::new(0..32, 8)?)?;
/// for sample in prefetch(loader.epoch(&mut Rng::new(0))?) {
///     assert_eq!(sample?.seed_ids().len(), 8);
/// }
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn prefetch<I>(items: I) -> impl Iterator<Item = I::Item> + Send
where
    I: Iterator<Item: Send> + Send + 'static,
{
    let shared = Arc::new(Mutex::new(Lookahead {
        items: items.fuse(),
        ready: None,
    }));
    std::iter::from_fn(move || {
        // If the pool has not begun the item, the caller computes it, and so never waits for a free thread.
        let item = lock(&shared)
            .take()
            .unwrap_or_else(|panic| resume_unwind(panic))?;
        if rayon::current_num_threads() > 1 {
            let shared = Arc::downgrade(&shared);
            rayon::spawn(move || {
                // Whoever holds the lock is computing the item already.
                if let Some(shared) = shared.upgrade()
                    && let Ok(mut lookahead) = shared.try_lock()
                {
                    lookahead.ready = Some(lookahead.take());
                }
            });
        }
        Some(item)
    })
}

/// An iterator, and its next item if that has been computed.
struct Lookahead<I: Iterator> {
    items: Fuse<I>,
    /// A panic is kept for the caller, since one on the pool would abort the process.
    ready: Option<thread::Result<Option<I::Item>>>,
}

impl<I: Iterator> Lookahead<I> {
    fn take(&mut self) -> thread::Result<Option<I::Item>> {
        let ready = self.ready.take();
        ready.unwrap_or_else(|| catch_unwind(AssertUnwindSafe(|| self.items.next())))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use rayon::ThreadPoolBuilder;
    use sinew_storage::{Result, Rng};

    use super::*;
    use crate::{Loader, NeighbourSampler, NodeLoader, generate};

    fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(work)
    }

    #[test]
    fn the_blocks_are_the_same_on_any_number_of_threads() -> Result<()> {
        let graph = generate::power_law(5000, 50_000, &mut Rng::new(0))?;
        let seeds = Loader::new(0..5000, 1200)?.shuffle(true);
        let loader = NodeLoader::new(&graph, NeighbourSampler::new([10, 10]), seeds)?;
        let plain: Vec<_> = loader.epoch(&mut Rng::new(1))?.collect::<Result<_>>()?;
        for threads in [1, 2, 5] {
            let epoch = loader.epoch(&mut Rng::new(1))?;
            assert!(on_threads(threads, || prefetch(epoch).collect::<Result<Vec<_>>>())? == plain);
        }
        Ok(())
    }

    #[test]
    fn the_next_item_is_computed_before_it_is_asked_for() {
        let (computed, log) = mpsc::channel();
        on_threads(2, move || {
            let mut items = prefetch((0..9).inspect(move |&item| computed.send(item).unwrap()));
            assert_eq!(items.next(), Some(0));
            assert!(log.iter().take(2).eq([0, 1]));
            assert!(items.eq(1..9));
        });
    }

    #[test]
    #[should_panic = "item 1"]
    fn a_panic_reaches_the_caller() {
        on_threads(2, || {
            prefetch((0..3).inspect(|&item| assert!(item != 1, "item 1"))).count()
        });
    }
}
