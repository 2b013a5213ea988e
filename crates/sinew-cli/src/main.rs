//! The `sinew` program.

#![forbid(unsafe_code)]

use std::process::ExitCode;

use sinew::memory::ReportingAllocator;

#[global_allocator]
static ALLOCATOR: ReportingAllocator = ReportingAllocator::new(sinew_cli::report_lack_of_memory);

fn main() -> ExitCode {
    ExitCode::from(sinew_cli::main(&Vec::from_iter(std::env::args_os())))
}
