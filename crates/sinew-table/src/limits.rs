//! Limits on counts, which keep a small input from costing much memory.

#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

use sinew_storage::Result;
use sinew_storage::internal::ensure;

/// The count that any file may imply. It is lower under a fuzzer, which would spend its time on inputs near it.
const MIN_IMPLIED: usize = if cfg!(fuzzing) { 1 << 12 } else { 1 << 24 };
const MAX_IMPLIED_PER_VALUE: usize = 64;

/// Refuses a count of things that take memory but no room in the file, if it is out of all proportion to the
/// number of values that the file does hold.
pub fn check_implied(what: &str, count: usize, values: usize) -> Result<()> {
    let limit = values
        .saturating_mul(MAX_IMPLIED_PER_VALUE)
        .clamp(MIN_IMPLIED, u32::MAX as usize - 1);
    ensure!(
        count <= limit,
        Limit,
        "{count} {what} are past the limit of {limit} for a file of {values} values"
    );
    Ok(())
}

/// The 32-bit number of the next node, edge or row, given how many there are.
#[inline]
pub fn next_number(count: usize) -> Result<u32> {
    ensure!(
        count < u32::MAX as usize,
        Limit,
        "there are more than {} nodes, edges or rows",
        u32::MAX - 1
    );
    Ok(count as u32)
}
