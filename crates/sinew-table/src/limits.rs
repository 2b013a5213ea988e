//! Limits on counts, which keep a small input from costing much memory.

#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

use sinew_storage::Result;
use sinew_storage::internal::ensure;

/// A fuzzer would spend its time on inputs that come near it.
const FREE_ITEMS: usize = if cfg!(fuzzing) { 1 << 12 } else { 1 << 24 };
const ITEMS_PER_VALUE: usize = 64;

/// Refuses a count of things that take memory but no room in the file, if it is out of all proportion to the
/// number of values that the file does hold.
pub fn check_implied(what: &str, count: usize, values: usize) -> Result<()> {
    let most = values
        .saturating_mul(ITEMS_PER_VALUE)
        .clamp(FREE_ITEMS, u32::MAX as usize - 1);
    ensure!(
        count <= most,
        Limit,
        "{count} {what} are past the limit of {most} for a file of {values} values"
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
