//! What the tests share.

mod docs;
pub mod oracle;

use std::path::PathBuf;

/// The folder of public data sets, for tests that are ignored without it.
pub fn data() -> PathBuf {
    std::env::var_os("SINEW_DATA")
        .expect("SINEW_DATA names the folder of data sets")
        .into()
}

/// Runs `work` on a pool of exactly `threads` threads.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}
