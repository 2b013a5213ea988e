//! Joining the other copies that a launcher has started.

use std::env;

use sinew_storage::{Error, Result};

use crate::Ranks;

/// The variables in which launchers say how many copies they started: Open MPI's, that of MPICH and Intel MPI,
/// MVAPICH's and that of Slurm's `srun`. Slurm's comes last, since it counts machines when `mpirun` runs under it.
const COUNTS: [&str; 4] = [
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
];

/// How many copies of this program were started together, and the variable that says so.
fn copies_launched() -> Option<(usize, &'static str)> {
    let said = |variable| Some((env::var(variable).ok()?.trim().parse().ok()?, variable));
    COUNTS.into_iter().find_map(said)
}

impl Ranks {
    /// Runs `work` as one rank of the job that `mpirun` or `srun` started, or alone if there is no launcher.
    ///
    /// A job of several ranks needs the cargo feature `mpi`. If `work` fails or panics on any of them, one rank
    /// prints its error and all processes end, since the others would wait for it forever.
    ///
    /// # Errors
    /// That of `work`, if this rank is alone. Also if several copies were started and cannot reach each other: the
    /// feature is missing, or the launcher belongs to another MPI library.
    ///
    /// ```
    /// # use sinew_collective::Ranks;
    /// let total: usize = Ranks::launched(|ranks| Ok(ranks.all_gather(1)?.iter().sum()))?;
    /// println!("the job has {total} ranks");
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn launched<T>(work: impl FnOnce(&Ranks) -> Result<T>) -> Result<T> {
        Self::launched_reporting(work, |error| {
            eprintln!("error: {error}");
            1
        })
    }

    /// As [`launched`](Self::launched). `report` tells the user of the error that ends a job of several ranks, and
    /// gives the exit status.
    #[doc(hidden)]
    pub fn launched_reporting<T>(
        work: impl FnOnce(&Ranks) -> Result<T>,
        report: impl FnOnce(&Error) -> u8,
    ) -> Result<T> {
        match copies_launched() {
            Some((copies @ 2.., variable)) => join(copies, variable, work, report),
            _ => work(&Self::alone()),
        }
    }
}

#[cfg(feature = "mpi")]
use crate::mpi::join;

#[cfg(not(feature = "mpi"))]
fn join<T>(
    copies: usize,
    variable: &str,
    _: impl FnOnce(&Ranks) -> Result<T>,
    _: impl FnOnce(&Error) -> u8,
) -> Result<T> {
    Err(sinew_storage::internal::error!(
        Unsupported,
        "{copies} copies of this program were started together, but it was built without MPI, so each would do all \
         the work and write the same files; build it with the cargo feature `mpi`, or unset {variable} if the copies \
         are separate jobs"
    ))
}
