//! The `sinew` program: arguments in, a report out. All learning happens in the library.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod compare;
mod console;
mod files;
mod html;
mod interrupt;
mod json;
mod out_of_memory;
mod progress;
mod rows;
mod stored;
mod text;

use std::process::ExitCode;
use std::sync::Arc;

use sinew::{Error, ErrorKind, Remedy, Result};

use crate::args::Arguments;
use crate::console::{Console, Outcome};

fn main() -> ExitCode {
    let status = match Arguments::from_command_line() {
        Ok(arguments) => {
            let console = Arc::new(Console::new(&arguments));
            match run(&arguments, &console) {
                Ok(outcome) => console.finish(outcome),
                Err(error) => console.fail(&error),
            }
        }
        Err(usage) => console::explain_usage(&usage),
    };
    ExitCode::from(status as u8)
}

fn run(arguments: &Arguments, console: &Arc<Console>) -> Result<Outcome> {
    interrupt::listen(Arc::clone(console))?;
    start_threads(arguments.threads)?;
    commands::run(&arguments.command, console)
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
