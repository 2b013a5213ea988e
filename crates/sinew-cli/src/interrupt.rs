//! Ctrl-C, and the signals that ask a program to end. Each ends the program at once, except in work that must first save or remove a file.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use sinew::{Error, ErrorKind, Result};

use crate::console::Console;
use crate::status::Status;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn listen(console: Arc<Console>) -> Result<()> {
    let handler = move || {
        let is_repeated = REQUESTED.swap(true, SeqCst);
        if is_repeated || !DEFERRED.load(SeqCst) {
            sinew::io::remove_unfinished_files();
            if !console.is_silent() {
                console.fail(&interrupted());
            }
            std::process::exit(Status::Interrupted as i32);
        }
    };
    on_signals(handler)
}

#[cfg(unix)]
fn on_signals(handler: impl Fn() + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    let hang_up = ends_the_program(SIGHUP).then_some(SIGHUP);
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))?;
    std::thread::Builder::new()
        .spawn(move || signals.forever().for_each(|_| handler()))
        .map_err(|cause| {
            Error::caused_by(ErrorKind::OutOfMemory, cause).context("cannot start a thread")
        })?;
    Ok(())
}

/// Whether a signal is known not to be ignored. `nohup` starts a program with SIGHUP ignored, and a handler would undo
/// that. Linux lists the ignored signals as a mask, from its lowest bit.
#[cfg(unix)]
fn ends_the_program(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & (1 << (signal - 1)) == 0)
}

#[cfg(not(unix))]
fn on_signals(handler: impl Fn() + Send + 'static) -> Result<()> {
    ctrlc::set_handler(handler).map_err(|cause| Error::caused_by(ErrorKind::Io, cause))
}

/// Runs work that calls [`check`] or [`flow`] often, and tidies up when they say to stop. A second Ctrl-C does not
/// wait for it.
pub fn deferred<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    defer();
    let result = work();
    DEFERRED.store(false, SeqCst);
    result.and_then(|value| check().map(|()| value))
}

/// As [`deferred`], for the rest of the program.
pub fn defer() {
    DEFERRED.store(true, SeqCst);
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
