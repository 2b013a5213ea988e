//! Running one closure on several threads at once, with as little delay as can be.
//!
//! A training step on a small graph is hundreds of short loops, and waking a thread takes as long as one of them. So
//! after a loop, the threads of the global pool linger for a moment, and take the next one without being woken.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// How long the caller polls for the last pieces before it sleeps; waking costs more than a piece often does.
const SPINS: usize = 4096;
/// How long a thread lingers without work.
const MAX_IDLE: Duration = Duration::from_micros(300);
/// The longest that it lingers, busy or not. rayon may have started it on a thread that is waiting in a `join`, and
/// that `join` cannot return until it leaves.
const MAX_STAY: Duration = Duration::from_millis(10);

type Worker<'a> = &'a (dyn Fn() + Sync);

/// The closure that lingering threads may run. Each holds the read lock while it does.
static OFFERED: RwLock<Option<Worker<'static>>> = RwLock::new(None);
/// How many more threads may run it.
static SEATS: AtomicUsize = AtomicUsize::new(0);
/// The threads that linger, or have been asked to.
static LINGERING: AtomicUsize = AtomicUsize::new(0);
/// A panic on one of them, for the caller to go on with.
static PANIC: Mutex<Option<Box<dyn Any + Send>>> = Mutex::new(None);

/// Runs `worker` on up to `threads` threads, of which the calling one is the first, so that it starts at once.
/// A single call of `worker` must be enough to do all the work.
pub(super) fn run_on(threads: usize, worker: Worker) {
    static TURN: Mutex<()> = Mutex::new(());
    let others = threads - 1;
    if others == 0 {
        return worker();
    }
    // A caller inside a pool must stay on that pool, and only one caller at a time can make an offer.
    let turn = rayon::current_thread_index()
        .is_none()
        .then(|| TURN.try_lock().ok());
    let Some(turn) = turn.flatten() else {
        return run_in_scope(others, worker);
    };
    let offer = Offer::new(turn, others, worker);
    let own_panic = catch_unwind(AssertUnwindSafe(worker)).err();
    if let Some(panic) = own_panic.or(offer.withdraw()) {
        resume_unwind(panic);
    }
}

fn run_in_scope(others: usize, worker: Worker) {
    let finished = AtomicUsize::new(0);
    rayon::in_place_scope(|scope| {
        for _ in 0..others {
            scope.spawn(|_| {
                worker();
                finished.fetch_add(1, Ordering::Relaxed);
            });
        }
        worker();
        for _ in (0..SPINS).take_while(|_| finished.load(Ordering::Relaxed) < others) {
            std::hint::spin_loop();
        }
    });
}

/// While this lives, lingering threads may run a borrowed closure.
struct Offer<'a> {
    _turn: MutexGuard<'a, ()>,
}

impl<'a> Offer<'a> {
    #[allow(unsafe_code)]
    fn new(turn: MutexGuard<'a, ()>, seats: usize, worker: Worker<'a>) -> Self {
        let offer = Self { _turn: turn };
        // SAFETY: the reference is used only under the read lock of `OFFERED`, and never copied out. Dropping the
        // offer, which cannot outlive `worker` and which `run_on` never leaks, removes it under the write lock.
        set_offered(Some(unsafe {
            std::mem::transmute::<Worker<'a>, Worker<'static>>(worker)
        }));
        SEATS.store(seats, Ordering::Release);
        let one_more = |lingering| (lingering < seats).then_some(lingering + 1);
        while LINGERING
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .is_ok()
        {
            rayon::spawn(linger);
        }
        offer
    }

    /// Waits for the threads that took the offer, and returns the panic of one, if any.
    fn withdraw(self) -> Option<Box<dyn Any + Send>> {
        close();
        PANIC.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        close();
    }
}

fn close() {
    SEATS.store(0, Ordering::Relaxed);
    set_offered(None);
}

fn set_offered(worker: Option<Worker<'static>>) {
    let polled = (0..SPINS).find_map(|_| {
        OFFERED
            .try_write()
            .inspect_err(|_| std::hint::spin_loop())
            .ok()
    });
    *polled.unwrap_or_else(|| OFFERED.write().unwrap_or_else(PoisonError::into_inner)) = worker;
}

fn linger() {
    let arrived = Instant::now();
    let mut last_work = arrived;
    loop {
        let has_seat = SEATS
            .fetch_update(Ordering::Acquire, Ordering::Relaxed, |seats| {
                seats.checked_sub(1)
            })
            .is_ok();
        if has_seat {
            take_offer();
            last_work = Instant::now();
        } else if last_work.elapsed() > MAX_IDLE || arrived.elapsed() > MAX_STAY {
            break;
        } else {
            // Where threads outnumber cores, those that have work go first.
            std::thread::yield_now();
        }
    }
    LINGERING.fetch_sub(1, Ordering::Relaxed);
}

fn take_offer() {
    // Never wait for the lock: a writer is withdrawing the offer, and may be waiting for this very thread.
    if let Ok(offered) = OFFERED.try_read()
        && let Some(worker) = &*offered
        && let Err(panic) = catch_unwind(AssertUnwindSafe(worker))
    {
        *PANIC.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::{for_each, map_pieces};

    #[test]
    fn loops_from_several_threads_and_nested_ones_all_finish_with_their_own_data() {
        std::thread::scope(|scope| {
            for caller in 0..3 {
                scope.spawn(move || {
                    for round in 0..300 {
                        let own = Vec::from([caller + round; 8]);
                        let inner = |_| {
                            map_pieces(usize::MAX, own.iter(), |&value| value)
                                .iter()
                                .sum()
                        };
                        let sums: Vec<usize> = map_pieces(usize::MAX, 0..4, inner);
                        assert_eq!(sums, [8 * (caller + round); 4]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller_and_later_loops_still_run() {
        for failing in 0..16 {
            let fail = |piece| {
                std::thread::sleep(Duration::from_micros(100));
                assert_ne!(piece, failing);
            };
            assert!(catch_unwind(|| for_each(usize::MAX, 0..16, fail)).is_err());
            assert_eq!(map_pieces(usize::MAX, 0..3, |piece| piece), [0, 1, 2]);
        }
    }
}
