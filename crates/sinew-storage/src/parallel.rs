//! The one way that work is spread over threads.
//!
//! Callers cut their work into pieces by its size alone, never by the number of threads, and each piece
//! writes its own output. Which thread takes which piece therefore cannot change a result.

mod workers;

use std::sync::{Mutex, PoisonError};

use self::workers::run_on;

/// The work, in elements touched, that repays waking one more thread.
const WORK_PER_THREAD: usize = 1 << 15;
/// A thread takes at most one part in this many of its fair share of the remaining pieces, which keeps the load even.
const TURNS: usize = 8;
const MAX_AT_ONCE: usize = 16;

/// Calls `task` on every piece, on the caller's rayon pool if `work` (elements touched) is large enough.
pub fn for_each<P: Send>(
    work: usize,
    pieces: impl Iterator<Item = P> + Send,
    task: impl Fn(P) + Sync,
) {
    for_each_with(work, pieces, || (), |(), piece| task(piece));
}

/// As [`for_each`], with scratch space that each thread makes once.
pub fn for_each_with<P: Send, S>(
    work: usize,
    pieces: impl Iterator<Item = P> + Send,
    scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, P) + Sync,
) {
    let threads = (work / WORK_PER_THREAD).min(pieces.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        let mut state = None;
        return pieces.for_each(|piece| task(state.get_or_insert_with(&scratch), piece));
    }
    let threads = threads.min(rayon::current_num_threads());
    let queue = Mutex::new(pieces);
    run_on(threads, &|| {
        let mut state = None;
        let mut taken = Vec::new();
        loop {
            // A thread takes several pieces at once while many are left, or dozens of threads would queue for the lock.
            let mut pieces = queue.lock().unwrap_or_else(PoisonError::into_inner);
            let count = (pieces.size_hint().0 / (TURNS * threads)).clamp(1, MAX_AT_ONCE);
            taken.extend(pieces.by_ref().take(count));
            drop(pieces);
            if taken.is_empty() {
                break;
            }
            taken
                .drain(..)
                .for_each(|piece| task(state.get_or_insert_with(&scratch), piece));
        }
    });
}

/// As [`for_each`], returning each piece's result in the order of the pieces.
pub fn map_pieces<P: Send, R: Send>(
    work: usize,
    pieces: impl ExactSizeIterator<Item = P> + Send,
    task: impl Fn(P) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = (0..pieces.len()).map(|_| None).collect();
    for_each(work, pieces.zip(&mut results), |(piece, result)| {
        *result = Some(task(piece))
    });
    results.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_work_stays_on_the_calling_thread() {
        let threads = map_pieces(100, 0..100, |_| std::thread::current().id());
        assert_eq!(threads, [std::thread::current().id(); 100]);
    }

    #[test]
    fn large_work_runs_on_the_callers_pool() {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .thread_name(|i| format!("mine {i}"));
        let all_arrive = std::sync::Barrier::new(3);
        let mut names = pool.build().unwrap().install(|| {
            map_pieces(usize::MAX, 0..3, |_| {
                all_arrive.wait();
                std::thread::current().name().map(str::to_owned)
            })
        });
        names.sort();
        assert_eq!(
            names,
            ["mine 0", "mine 1", "mine 2"].map(|name| Some(name.to_owned()))
        );
    }
}
