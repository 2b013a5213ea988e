//! Ranks as threads of one process, for tests and for trying a program without MPI.

use std::collections::{HashMap, VecDeque};
use std::panic::resume_unwind;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use sinew_storage::Result;
use sinew_storage::internal::{ensure, error};

use crate::{Collective, Ranks};

#[derive(Debug, Default)]
struct Mailboxes {
    state: Mutex<Mail>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Mail {
    /// By channel, sender and receiver.
    queues: HashMap<(u8, usize, usize), VecDeque<Vec<u8>>>,
    /// The ranks whose work has ended, in that order.
    ended: Vec<usize>,
}

impl Mailboxes {
    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
struct ThreadRank {
    rank: usize,
    size: usize,
    mailboxes: Arc<Mailboxes>,
}

impl Collective for ThreadRank {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(&self, channel: u8, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let mut mail = self.mailboxes.lock();
        for (to, bytes) in outgoing.iter().enumerate() {
            let queue = mail.queues.entry((channel, self.rank, to)).or_default();
            queue.push_back(bytes.to_vec());
        }
        self.mailboxes.changed.notify_all();

        let mut incoming = Vec::new();
        while incoming.len() < self.size {
            let from = incoming.len();
            let queue = mail.queues.entry((channel, from, self.rank)).or_default();
            if let Some(bytes) = queue.pop_front() {
                incoming.push(bytes);
            } else if mail.ended.contains(&from) {
                return Err(error!(Interrupted, "rank {from} has left the job"));
            } else {
                let woken = self.mailboxes.changed.wait(mail);
                mail = woken.unwrap_or_else(PoisonError::into_inner);
            }
        }
        Ok(incoming)
    }
}

/// Tells the others that a rank has ended, even if it panics.
struct Farewell(Arc<ThreadRank>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let mailboxes = &self.0.mailboxes;
        mailboxes.lock().ended.push(self.0.rank);
        mailboxes.changed.notify_all();
    }
}

impl Ranks {
    /// Runs `work` as each of `size` ranks, on threads of this process, and returns the results in their order.
    ///
    /// # Errors
    /// That of the rank that failed first. Those that wait for it then fail too, and so end.
    pub fn in_process<T: Send>(
        size: usize,
        work: impl Fn(&Ranks) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        ensure!(size > 0, Input, "a job needs at least one rank");
        let mailboxes = Arc::new(Mailboxes::default());
        let results: Vec<_> = std::thread::scope(|scope| {
            let start = |rank| {
                let mailboxes = mailboxes.clone();
                let farewell = Farewell(Arc::new(ThreadRank {
                    rank,
                    size,
                    mailboxes,
                }));
                let work = &work;
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    let farewell = farewell;
                    work(&Ranks::new(farewell.0.clone()))
                })
            };
            let threads = Vec::from_iter((0..size).map(start));
            let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| {
                thread?.join().unwrap_or_else(|panic| resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });
        let ended = &mailboxes.lock().ended;
        let first_failure = ended.iter().find(|&&rank| results[rank].is_err());
        let from = first_failure.copied().unwrap_or(0);
        results.into_iter().skip(from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_that_fails_ends_all_with_its_own_error() {
        let result = Ranks::in_process(4, |ranks| {
            ensure!(ranks.rank() != 2, Format, "the share is damaged");
            ranks.all_gather(())
        });
        assert_eq!(result.unwrap_err().to_string(), "the share is damaged");
    }

    #[test]
    #[should_panic = "a bug"]
    fn a_rank_that_panics_leaves_none_waiting() {
        _ = Ranks::in_process(3, |ranks| {
            assert!(ranks.rank() != 1, "a bug");
            ranks.all_gather(())
        });
    }
}
