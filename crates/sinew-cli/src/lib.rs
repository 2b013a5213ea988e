//! The `sinew` program: arguments in, a report out. All learning happens in the library.
//!
//! This is a library for the sake of the Python package, which brings the program too, and shares its reports. Nothing
//! here is stable.

#![forbid(unsafe_code)]
#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "no user sees these items"
)]

mod args;
pub mod columns;
mod commands;
mod compare;
mod console;
pub mod database;
pub mod files;
pub mod html;
mod interrupt;
pub mod json;
mod out_of_memory;
pub mod overview;
mod progress;
pub mod rows;
mod status;
mod stored;
pub mod text;

use std::ffi::OsString;
use std::sync::Arc;

use sinew::distributed::Ranks;
use sinew::{Error, ErrorKind, Remedy, Result};

use crate::args::Arguments;
pub use crate::args::Flags;
use crate::console::Console;
pub use crate::out_of_memory::report_lack_of_memory;
use crate::status::Status;

/// Runs the program on a command line, and returns its exit status. It takes over the signals of the process.
pub fn main(words: &[OsString]) -> u8 {
    let status = match Arguments::from_command_line(words) {
        Ok(arguments) => run_job(&arguments),
        Err(usage) => {
            let explain = || console::explain_usage(&usage, words);
            // Every copy that a launcher started has the same words, and one explanation is enough.
            let once = Ranks::launched(|ranks| Ok(ranks.is_first().then(explain)));
            once.map_or_else(|_| explain(), |it| it.unwrap_or(Status::Success))
        }
    };
    status as u8
}

/// Runs the command alone, or as one rank of the job that a launcher has started.
fn run_job(arguments: &Arguments) -> Status {
    let console = Arc::new(Console::new(arguments));
    let run = |ranks: &Ranks| {
        if !ranks.is_first() {
            console.silence();
        }
        interrupt::listen(Arc::clone(&console))?;
        start_threads(arguments.threads)?;
        commands::run(&arguments.command, &console, ranks)
    };
    match Ranks::launched_reporting(run, |error| console.fail(error) as u8) {
        Ok(outcome) => console.finish(outcome),
        Err(error) => console.fail(&error),
    }
}

/// Left to its first use, the pool would panic if the system refused its threads.
fn start_threads(count: Option<usize>) -> Result<()> {
    // To rayon, 0 is one thread for each core.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.unwrap_or(0));
    pool.build_global().map_err(|cause| {
        Error::caused_by(ErrorKind::OutOfMemory, cause)
            .context("cannot start the threads")
            .with_remedy(Remedy::set("threads").purpose("with a lower number"))
    })
}
