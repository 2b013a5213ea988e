//! Where the library's work runs: without the GIL, on threads that exist in this process.
//!
//! A child of `fork` inherits rayon's pools but not their threads, so work given to them would wait for ever. Each
//! process therefore starts pools of its own. Any call of the library that may use threads must go through here.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex, PoisonError};

use pyo3::Python;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sinew::{Error, ErrorKind, Remedy, Result};

/// rayon's own default, worked out here so that a call that names the same number shares the pool.
static DEFAULT_THREADS: LazyLock<usize> = LazyLock::new(|| {
    let named = std::env::var("RAYON_NUM_THREADS").ok();
    let count = named.and_then(|count| count.parse().ok());
    let count = count.or_else(|| std::thread::available_parallelism().ok());
    count.map_or(1, NonZero::get)
});

/// Runs `work` on `threads` threads, of which 0 means one for each core, and lets other Python threads run meanwhile.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool = Pool::get(py, threads)?;
    py.detach(|| pool.install(work))
}

#[derive(Clone, Copy)]
pub enum Pool {
    /// The first pool that is asked for. It is the fastest, since the calling thread takes part and need not wait for
    /// another to wake.
    Global,
    /// Never dropped, because in a child of `fork` that would signal threads that do not exist.
    Own(&'static ThreadPool),
}

struct Started {
    process: u32,
    threads: usize,
    pool: Pool,
}

impl Pool {
    /// This process's pool of that size. Holding the GIL keeps `os.fork` from copying the lock while it is taken.
    pub fn get(_gil: Python<'_>, threads: usize) -> Result<Self> {
        static STARTED: Mutex<Vec<Started>> = Mutex::new(Vec::new());
        let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
        let process = std::process::id();
        let threads = if threads == 0 {
            *DEFAULT_THREADS
        } else {
            threads
        };
        let known = started
            .iter()
            .find(|known| known.process == process && known.threads == threads);
        if let Some(known) = known {
            return Ok(known.pool);
        }
        let pool = Self::start(threads)?;
        started.push(Started {
            process,
            threads,
            pool,
        });
        Ok(pool)
    }

    fn start(threads: usize) -> Result<Self> {
        let builder = || ThreadPoolBuilder::new().num_threads(threads);
        if builder().build_global().is_ok() {
            return Ok(Self::Global);
        }
        let pool = builder().build().map_err(|cause| {
            Error::caused_by(ErrorKind::OutOfMemory, cause)
                .context("cannot start the threads")
                .with_remedy(Remedy::set("threads").purpose("with a lower number"))
        })?;
        Ok(Self::Own(Box::leak(Box::new(pool))))
    }

    pub fn install<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Global => work(),
            Self::Own(pool) => pool.install(work),
        }
    }
}
