//! Running out of memory ends the program like any other error, not with an abort.
//!
//! Nothing can be allocated at that point, so the report is written out beforehand.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use sinew::{Error, ErrorKind};

use crate::status::Status;

const MESSAGE: &str = "there is not enough memory for this data with these options";

/// What goes to standard output: the JSON object, if one was asked for.
static DOCUMENT: Mutex<String> = Mutex::new(String::new());

pub fn error() -> Error {
    Error::new(ErrorKind::OutOfMemory, MESSAGE)
}

/// Keeps the JSON object to print if memory runs out.
pub fn prepare(document: String) {
    // Standard output allocates its buffer when it is first used.
    _ = io::stdout();
    *DOCUMENT.lock().unwrap_or_else(PoisonError::into_inner) = document;
}

/// Ends the program. It is for a `ReportingAllocator` to call.
pub extern "C" fn report_lack_of_memory() {
    // The lock is never released, so other threads that run out wait here and the report is printed once.
    let document = DOCUMENT.lock().unwrap_or_else(PoisonError::into_inner);
    sinew::io::remove_unfinished_files();
    _ = writeln!(io::stderr(), "error: {MESSAGE}");
    if !document.is_empty() {
        _ = io::stdout().write_all(document.as_bytes());
    }
    std::process::exit(Status::Failure as i32);
}
