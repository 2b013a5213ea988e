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
mod progress;
mod rows;
mod stored;
mod text;

use std::process::ExitCode;
use std::sync::Arc;

use sinew::{Error, ErrorKind, Result};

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
    if let Some(threads) = arguments.threads {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global();
        pool.map_err(|cause| Error::new(ErrorKind::Io, cause).context("--threads"))?;
    }
    commands::run(&arguments.command, console)
}
