//! The `sinew` command, which the package installs.

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use pyo3::prelude::*;
use sinew::memory::ReportingAllocator;

static IS_RUNNING: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: ReportingAllocator = ReportingAllocator::new(report_lack_of_memory);

/// Only the program may end the process with a report of its own.
extern "C" fn report_lack_of_memory() {
    if IS_RUNNING.load(SeqCst) {
        sinew_cli::report_lack_of_memory();
    }
}

/// Runs the program, which takes over the signals and threads of the process, and returns its exit status.
#[pyfunction]
pub fn run_program(py: Python<'_>, words: Vec<OsString>) -> u8 {
    IS_RUNNING.store(true, SeqCst);
    py.detach(|| sinew_cli::main(&words))
}
