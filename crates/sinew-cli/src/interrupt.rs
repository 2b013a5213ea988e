//! Ctrl-C. It ends the program at once, except in work that must first save or remove a file.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use sinew::{Error, ErrorKind, Result};

use crate::console::Console;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn listen(console: Arc<Console>) -> Result<()> {
    let handler = move || {
        let is_repeated = REQUESTED.swap(true, SeqCst);
        if is_repeated || !DEFERRED.load(SeqCst) {
            std::process::exit(console.fail(&interrupted()) as i32);
        }
    };
    ctrlc::set_handler(handler).map_err(|cause| Error::new(ErrorKind::Io, cause))
}

/// Runs work that calls [`check`] or [`flow`] often, and tidies up when they say to stop. A second Ctrl-C does not
/// wait for it.
pub fn deferred<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    DEFERRED.store(true, SeqCst);
    let result = work();
    DEFERRED.store(false, SeqCst);
    result.and_then(|value| check().map(|()| value))
}

pub fn check() -> Result<()> {
    if REQUESTED.load(SeqCst) {
        Err(interrupted())
    } else {
        Ok(())
    }
}

/// [`check`], as the library's callbacks answer.
pub fn flow() -> ControlFlow<()> {
    if REQUESTED.load(SeqCst) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted")
}
