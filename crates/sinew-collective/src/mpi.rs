//! Ranks as the processes of an MPI job.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::point_to_point::MatchedReceiveVec;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};

use crate::{Collective, Ranks};

/// Each channel has a tag from here on, which leaves the usual ones to the program. MPI allows at least 32,767.
const FIRST_TAG: i32 = 32_001;
/// Tells the other ranks that one has taken on the report of the job's failure.
const FAILURE_TAG: i32 = 32_000;
/// MPI counts in 32 bits, so a message goes in pieces. A piece shorter than this is its last.
const MAX_PIECE_BYTES: usize = 1 << 30;
/// MPI's own waits spin, and would take the core from the thread that computes meanwhile. So a wait polls for this
/// long, in which ranks that are in step arrive, and then sleeps between polls.
const EAGER_POLLING: Duration = Duration::from_micros(200);
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// Most errors strike all ranks at about the same time. The first rank gets this long to be the one that reports.
const FIRST_RANK_GRACE: Duration = Duration::from_secs(1);
/// The others then follow this far apart, so that each hears of those before it.
const RANK_STAGGER: Duration = Duration::from_millis(10);
/// How long a rank waits to be ended by the one that reports, before it ends the job itself.
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct MpiRank {
    rank: usize,
    size: usize,
}

impl Collective for MpiRank {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(&self, channel: u8, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        ensure!(
            !mpi::environment::is_finalized(),
            Input,
            "the job has ended, so its ranks can no longer exchange anything"
        );
        let world = SimpleCommunicator::world();
        let tag = FIRST_TAG + i32::from(channel);
        let mut incoming = vec![Vec::new(); self.size];
        incoming[self.rank] = outgoing[self.rank].to_vec();
        // Each starts with its neighbour, so that not all send to the same rank at once.
        let others = (1..self.size).map(|step| (self.rank + step) % self.size);
        let mut awaited = Vec::from_iter(others);

        mpi::request::scope(|scope| {
            let mut sends = Vec::new();
            for &to in &awaited {
                let process = world.process_at_rank(to as i32);
                for piece in pieces(outgoing[to], MAX_PIECE_BYTES) {
                    sends.push(process.immediate_send_with_tag(scope, piece, tag));
                }
            }
            let start = Instant::now();
            loop {
                awaited.retain(|&from| !self.receive(&world, from, tag, &mut incoming[from]));
                sends = Vec::from_iter(sends.into_iter().filter_map(|send| send.test().err()));
                if awaited.is_empty() && sends.is_empty() {
                    return;
                }
                if start.elapsed() < EAGER_POLLING {
                    thread::yield_now();
                } else {
                    thread::sleep(POLL_INTERVAL);
                }
            }
        });
        Ok(incoming)
    }
}

impl MpiRank {
    /// Adds the next piece from a rank to `message`, if one has arrived. Returns whether that was the last.
    fn receive(
        &self,
        world: &SimpleCommunicator,
        from: usize,
        tag: i32,
        message: &mut Vec<u8>,
    ) -> bool {
        let process = world.process_at_rank(from as i32);
        let Some(arrived) = process.immediate_matched_probe_with_tag(tag) else {
            return false;
        };
        let (mut piece, _) = arrived.matched_receive_vec::<u8>();
        let is_last = piece.len() < MAX_PIECE_BYTES;
        if message.is_empty() {
            *message = piece;
        } else {
            message.append(&mut piece);
        }
        is_last
    }
}

/// All are `size` long but the last, which is shorter and may be empty.
fn pieces(bytes: &[u8], size: usize) -> impl Iterator<Item = &[u8]> {
    let starts = (0..=bytes.len()).step_by(size);
    starts.map(move |start| &bytes[start..bytes.len().min(start + size)])
}

/// Left to unwind, a rank would wait in MPI's finalisation for the others, which wait for it.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            SimpleCommunicator::world().abort(101);
        }
    }
}

/// `variable` is the launcher's, and says that `copies` were started.
pub fn join<T>(
    copies: usize,
    variable: &str,
    work: impl FnOnce(&Ranks) -> Result<T>,
    report: impl FnOnce(&Error) -> u8,
) -> Result<T> {
    let (universe, threading) = mpi::initialize_with_threading(Threading::Multiple)
        .ok_or_else(|| error!(Input, "MPI has been started before in this process"))?;
    let world = universe.world();
    let size = world.size() as usize;
    ensure!(
        size == copies,
        Unsupported,
        "{variable} says that {copies} copies of this program were started, but its MPI library sees {size}; use \
         the launcher that belongs to the library it was built with"
    );
    let _guard = AbortOnPanic;
    let ranks = Ranks::new(Arc::new(MpiRank {
        rank: world.rank() as usize,
        size,
    }));
    let run = || {
        ensure!(
            threading == Threading::Multiple,
            Unsupported,
            "this MPI library lacks MPI_THREAD_MULTIPLE, by which exchanges overlap with work"
        );
        let value = work(&ranks)?;
        // An abort does not mix well with finalising, so no rank goes on to that while another can still fail.
        ranks.all_gather(())?;
        Ok(value)
    };
    run().map_err(|error| end_job(&world, error, report))
}

/// Reports `error` unless another rank reports its own, and ends all ranks.
fn end_job(world: &SimpleCommunicator, error: Error, report: impl FnOnce(&Error) -> u8) -> ! {
    let rank = world.rank();
    if rank > 0 {
        thread::sleep(FIRST_RANK_GRACE + RANK_STAGGER * rank as u32);
    }
    // A probe also moves MPI along, and it may take several for a message that has arrived to show.
    let anyone = world.any_process();
    if (0..100).any(|_| anyone.immediate_probe_with_tag(FAILURE_TAG).is_some()) {
        thread::sleep(ABORT_TIMEOUT);
        world.abort(1);
    }
    mpi::request::scope(|scope| {
        let others = (0..world.size()).filter(|&other| other != rank);
        let notify = |other| {
            let process = world.process_at_rank(other);
            process.immediate_send_with_tag(scope, &0u8, FAILURE_TAG)
        };
        let _notices = Vec::from_iter(others.map(notify));
        let status = match rank {
            0 => report(&error),
            _ => report(&error.context(format_args!("rank {rank}"))),
        };
        world.abort(status.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_piece_of_a_message_is_short() {
        let lengths = |len| Vec::from_iter(pieces(&vec![0; len], 4).map(<[u8]>::len));
        assert_eq!(lengths(0), [0]);
        assert_eq!(lengths(8), [4, 4, 0]);
        assert_eq!(lengths(9), [4, 4, 1]);
    }
}
