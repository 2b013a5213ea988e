//! Keeps freed blocks for reuse, because page faults on fresh memory can cost more than the arithmetic.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Result, error};

/// Smaller blocks are left to the allocator, which is quick at those sizes.
const SMALLEST: usize = 16 << 10;
/// Keeps the search short.
const MOST_BLOCKS: usize = 256;
/// A block that stayed idle while this many bytes were asked for is of a size that is no longer used.
const PATIENCE: u64 = 16 << 30;

struct Idle {
    block: Vec<u8>,
    since: u64,
}

struct Pool {
    /// Oldest first.
    idle: Vec<Idle>,
    bytes: usize,
    limit: usize,
    requested: u64,
}

static POOL: Mutex<Pool> = Mutex::new(Pool::new(1 << 30));

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    const fn new(limit: usize) -> Self {
        Self { idle: Vec::new(), bytes: 0, limit, requested: 0 }
    }

    /// The smallest idle block that wastes at most half as much again; of those the newest, which is warm.
    fn take(&mut self, bytes: usize) -> Option<Vec<u8>> {
        self.requested = self.requested.wrapping_add(bytes as u64);
        let fits =
            |(_, idle): &(usize, &Idle)| idle.block.len().checked_sub(bytes).is_some_and(|w| w <= bytes / 2);
        let (at, _) =
            self.idle.iter().enumerate().rev().filter(fits).min_by_key(|(_, idle)| idle.block.len())?;
        let block = self.idle.remove(at).block;
        self.bytes -= block.len();
        Some(block)
    }

    fn put(&mut self, block: Vec<u8>) {
        self.bytes += block.len();
        self.idle.push(Idle { block, since: self.requested });
    }

    /// Removes what is past the limits or older than `patience`, for the caller to free outside the lock.
    #[must_use]
    fn trim(&mut self, patience: u64) -> Vec<Idle> {
        let mut count = 0;
        while let Some(oldest) = self.idle.get(count)
            && (self.bytes > self.limit
                || self.idle.len() - count > MOST_BLOCKS
                || self.requested.wrapping_sub(oldest.since) >= patience)
        {
            self.bytes -= oldest.block.len();
            count += 1;
        }
        self.idle.drain(..count).collect()
    }
}

/// Sets how many bytes of freed tensors Sinew may keep for reuse. The default is 1 GiB.
pub fn set_pool_limit(bytes: usize) {
    let mut pool = pool();
    pool.limit = bytes;
    let freed = pool.trim(u64::MAX);
    drop((pool, freed));
}

/// Returns all memory that is kept for reuse to the system.
pub fn release_pool() {
    let freed = pool().trim(0);
    drop(freed);
}

/// A block of at least `bytes`, and whether it is known to hold zeros.
pub(crate) fn acquire(bytes: usize) -> Result<(Vec<u8>, bool)> {
    let mut size = bytes;
    if bytes >= SMALLEST {
        let mut pool = pool();
        if let Some(block) = pool.take(bytes) {
            return Ok((block, false));
        }
        let freed = pool.trim(PATIENCE);
        drop((pool, freed));
        // Batches differ a little in size; rounding up lets them share blocks. Untouched pages cost nothing.
        size = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 3)).unwrap_or(bytes);
    }
    let mut block = bytemuck::try_zeroed_vec(size)
        .or_else(|()| {
            release_pool();
            bytemuck::try_zeroed_vec(bytes)
        })
        .map_err(|()| error!(OutOfMemory, "cannot allocate {bytes} bytes"))?;
    prefer_huge_pages(&mut block);
    Ok((block, true))
}

pub(crate) fn recycle(block: Vec<u8>) {
    if block.len() >= SMALLEST {
        let mut pool = pool();
        if block.len() <= pool.limit {
            pool.put(block);
        }
        let freed = pool.trim(u64::MAX);
        drop((pool, freed));
    }
}

/// Rows read in a graph's order land on a new page each, so small pages would miss the TLB every time.
#[cfg(all(target_os = "linux", not(miri)))]
#[allow(unsafe_code)]
fn prefer_huge_pages(block: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = block.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = block.get_mut(skipped..).filter(|pages| pages.len() >= HUGE_PAGE) {
        // SAFETY: the range lies within `block`, and this advice changes no contents. A refusal is harmless.
        unsafe {
            libc::madvise(pages.as_mut_ptr().cast(), pages.len() & !(HUGE_PAGE - 1), libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn prefer_huge_pages(_: &mut [u8]) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_block_that_fits_is_reused() {
        let mut pool = Pool::new(usize::MAX);
        [140, 110, 90, 400].into_iter().for_each(|size| pool.put(vec![0; size]));
        let taken: Vec<_> = (0..3).map(|_| pool.take(100).map(|block| block.len())).collect();
        assert_eq!(taken, [Some(110), Some(140), None]);
    }

    #[test]
    fn the_oldest_blocks_leave_when_the_cap_is_passed() {
        let mut pool = Pool::new(250);
        [100, 110, 120].into_iter().for_each(|size| pool.put(vec![0; size]));
        assert_eq!(pool.trim(u64::MAX).len(), 1);
        assert_eq!(pool.bytes, 230);
    }

    #[test]
    fn a_size_that_is_no_longer_used_leaves() {
        let mut pool = Pool::new(usize::MAX);
        pool.put(vec![0; 1000]);
        assert!(pool.trim(PATIENCE).is_empty());
        (0..PATIENCE >> 30).for_each(|_| assert!(pool.take(1 << 30).is_none()));
        assert_eq!(pool.trim(PATIENCE).len(), 1);
    }
}
