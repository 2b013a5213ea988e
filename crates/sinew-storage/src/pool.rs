//! Keeps freed blocks for reuse, because page faults on fresh memory can cost more than the arithmetic.

mod small;

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::{Bytes, BytesMut};

use crate::{Result, error};

/// Smaller blocks are not worth a lock, and each thread keeps a few of its own.
const MIN_POOLED_BYTES: usize = 16 << 10;
/// A deep model's step holds a thousand or so. The bound keeps insertion quick.
const MAX_BLOCKS: usize = 4096;
/// A block that stayed idle while this many bytes were asked for is of a size that is no longer used.
const MAX_IDLE_AGE: u64 = 16 << 30;

/// From this size on, a block may be cut from a larger one. Otherwise the pool would hold, for every size,
/// as many blocks as were ever in use at once.
const MIN_PART_BYTES: usize = 1 << 20;
/// A part keeps its whole allocation alive, so that may be only this many times its size.
const MAX_PARTS: usize = 8;
/// malloc may keep a smaller block when it is freed, so giving one up would not lower the resident memory.
const MIN_RETURNED_BYTES: usize = 32 << 20;

/// An allocation, or a part of one.
#[derive(Default)]
pub(crate) struct Block {
    pub(crate) bytes: BytesMut,
    /// The size of the allocation.
    whole: usize,
}

impl Block {
    fn new(bytes: Vec<u8>) -> Self {
        Self {
            whole: bytes.len(),
            bytes: Bytes::from(bytes).into(),
        }
    }

    fn is_part(&self) -> bool {
        self.bytes.len() < self.whole
    }

    /// The largest allocation that may serve a request for `bytes`.
    fn largest_for(bytes: usize) -> usize {
        if bytes < MIN_PART_BYTES {
            bytes + bytes / 2
        } else {
            bytes.saturating_mul(MAX_PARTS)
        }
    }
}

struct Idle {
    block: Block,
    since: u64,
}

struct Pool {
    /// Smallest first, and of equal ones the newest first.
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
        Self {
            idle: Vec::new(),
            bytes: 0,
            limit,
            requested: 0,
        }
    }

    fn first_of_at_least(&self, bytes: usize) -> usize {
        self.idle
            .partition_point(|idle| idle.block.bytes.len() < bytes)
    }

    fn insert(&mut self, idle: Idle) {
        self.idle
            .insert(self.first_of_at_least(idle.block.bytes.len()), idle);
    }

    /// A block of `bytes`, from the smallest idle one that serves; of those the newest, which is warm.
    fn take(&mut self, bytes: usize) -> Option<Block> {
        self.requested = self.requested.wrapping_add(bytes as u64);
        let first = self.first_of_at_least(bytes);
        let largest = Block::largest_for(bytes);
        let mut candidates = self.idle[first..]
            .iter()
            .take_while(|idle| idle.block.bytes.len() <= largest);
        let found = first + candidates.position(|idle| idle.block.whole <= largest)?;
        let Idle { mut block, since } = self.idle.remove(found);
        if bytes >= MIN_PART_BYTES && block.bytes.len() - bytes >= block.whole / MAX_PARTS {
            let rest = Block {
                bytes: block.bytes.split_off(bytes),
                whole: block.whole,
            };
            self.insert(Idle { block: rest, since });
        }
        self.bytes -= block.bytes.len();
        Some(block)
    }

    /// Keeps `block`, joined with the idle parts on either side of it.
    fn put(&mut self, mut block: Block) {
        self.bytes += block.bytes.len();
        // `requested` is the clock by which blocks age. It ticks here too, so that a block returned later is younger.
        self.requested = self.requested.wrapping_add(1);
        let mut at = 0;
        while block.is_part() && at < self.idle.len() {
            let own = &mut block.bytes;
            let other = &mut self.idle[at].block.bytes;
            let (first, second) = if own.as_ptr() < other.as_ptr() {
                (own, other)
            } else {
                (other, own)
            };
            if let Err(apart) = first.try_unsplit(std::mem::take(second)) {
                *second = apart;
                at += 1;
                continue;
            }
            let other = self.idle.remove(at).block;
            if block.bytes.is_empty() {
                block = other;
            }
        }
        self.insert(Idle {
            block,
            since: self.requested,
        });
    }

    /// Removes the oldest blocks until the limits hold, for the caller to free outside the lock.
    #[must_use]
    fn trim(&mut self) -> Vec<Idle> {
        let mut freed = Vec::new();
        while self.bytes > self.limit || self.idle.len() > MAX_BLOCKS {
            // Dropping a part would free nothing, and hide its memory from the count.
            let whole = (0..self.idle.len()).filter(|&at| !self.idle[at].block.is_part());
            let Some(oldest) =
                whole.max_by_key(|&at| self.requested.wrapping_sub(self.idle[at].since))
            else {
                break;
            };
            self.bytes -= self.idle[oldest].block.whole;
            freed.push(self.idle.remove(oldest));
        }
        freed
    }

    /// Gives up an idle block that is a little too small for `bytes`. The new block will serve both sizes.
    #[must_use]
    fn outgrown_by(&mut self, bytes: usize) -> Option<Idle> {
        let nearly = self.first_of_at_least(bytes - bytes / 8)..self.first_of_at_least(bytes);
        let found = nearly.rev().find(|&at| !self.idle[at].block.is_part())?;
        self.bytes -= self.idle[found].block.whole;
        Some(self.idle.remove(found))
    }

    /// As [`Pool::trim`], for the blocks that stayed idle while `age` bytes or more were asked for.
    #[must_use]
    fn expire(&mut self, age: u64) -> Vec<Idle> {
        let requested = self.requested;
        let is_old =
            |idle: &mut Idle| !idle.block.is_part() && requested.wrapping_sub(idle.since) >= age;
        let freed: Vec<Idle> = self.idle.extract_if(.., is_old).collect();
        self.bytes -= freed.iter().map(|idle| idle.block.whole).sum::<usize>();
        freed
    }
}

/// Sets how many bytes of freed tensors Sinew may keep for reuse. The default is 1 GiB.
pub fn set_pool_limit(bytes: usize) {
    let mut pool = pool();
    pool.limit = bytes;
    let freed = pool.trim();
    drop((pool, freed));
}

/// Returns all memory that is kept for reuse to the system.
pub fn release_pool() {
    let freed = pool().expire(0);
    drop(freed);
}

/// A block of at least `bytes`, and whether it is known to hold zeros.
pub(crate) fn acquire(bytes: usize) -> Result<(Block, bool)> {
    if bytes < MIN_POOLED_BYTES {
        return Ok(small::acquire(bytes));
    }
    let mut pool = pool();
    if let Some(block) = pool.take(bytes) {
        return Ok((block, false));
    }
    let outgrown = (bytes >= MIN_RETURNED_BYTES).then(|| pool.outgrown_by(bytes));
    let freed = (pool.expire(MAX_IDLE_AGE), outgrown);
    drop((pool, freed));
    // Batches differ a little in size; rounding up lets them share blocks. Untouched pages cost nothing.
    let size = bytes
        .checked_next_multiple_of(1 << (bytes.ilog2() - 3))
        .unwrap_or(bytes);
    let zeroed = |size| crate::allocator::checked(|| bytemuck::try_zeroed_vec(size));
    let mut block = zeroed(size)
        .or_else(|()| {
            release_pool();
            zeroed(bytes)
        })
        .map_err(|()| error!(OutOfMemory, "cannot allocate {bytes} bytes"))?;
    prefer_huge_pages(&mut block);
    Ok((Block::new(block), true))
}

pub(crate) fn recycle(block: Block) {
    if block.whole < MIN_POOLED_BYTES {
        small::recycle(block);
    } else {
        let mut pool = pool();
        if block.whole <= pool.limit || block.is_part() {
            pool.put(block);
        }
        let freed = pool.trim();
        drop((pool, freed));
    }
}

/// Rows read in a graph's order land on a new page each, so small pages would miss the TLB every time.
#[cfg(all(target_os = "linux", not(miri)))]
#[allow(unsafe_code)]
fn prefer_huge_pages(block: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = block.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = block
        .get_mut(skipped..)
        .filter(|pages| pages.len() >= HUGE_PAGE)
    {
        // SAFETY: the range lies within `block`, and this advice changes no contents. A refusal is harmless.
        unsafe {
            libc::madvise(
                pages.as_mut_ptr().cast(),
                pages.len() & !(HUGE_PAGE - 1),
                libc::MADV_HUGEPAGE,
            )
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
        [140, 110, 90, 400]
            .into_iter()
            .for_each(|size| pool.put(Block::new(vec![0; size])));
        let taken: Vec<_> = (0..3)
            .map(|_| pool.take(100).map(|block| block.bytes.len()))
            .collect();
        assert_eq!(taken, [Some(110), Some(140), None]);
    }

    #[test]
    fn a_block_that_is_a_little_too_small_makes_way_for_the_new_one() {
        let mut pool = Pool::new(usize::MAX);
        for size in [50, 90, 95] {
            pool.put(Block::new(vec![0; size]));
        }
        let given_up = [(); 3].map(|()| pool.outgrown_by(100).map(|idle| idle.block.whole));
        assert_eq!(given_up, [Some(95), Some(90), None]);
        assert_eq!(pool.bytes, 50);
    }

    #[test]
    fn a_large_block_is_cut_into_parts_that_join_again_in_any_order() {
        const PART: usize = MIN_PART_BYTES;
        for order in [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ] {
            let mut pool = Pool::new(usize::MAX);
            [4 * PART, 100]
                .into_iter()
                .for_each(|size| pool.put(Block::new(vec![0; size])));
            let mut parts = [(); 3].map(|()| pool.take(PART).unwrap());
            assert_eq!(pool.bytes, PART + 100);
            order
                .into_iter()
                .for_each(|part| pool.put(std::mem::take(&mut parts[part])));
            assert_eq!(pool.take(4 * PART).unwrap().bytes.len(), 4 * PART);
            assert_eq!((pool.bytes, pool.idle.len()), (100, 1));
        }
    }

    #[test]
    fn the_cap_holds_once_all_parts_are_back() {
        let mut pool = Pool::new(3 * MIN_PART_BYTES);
        pool.put(Block::new(vec![0; 6 * MIN_PART_BYTES]));
        let part = pool.take(MIN_PART_BYTES).unwrap();
        assert!(pool.expire(0).is_empty());
        pool.put(part);
        assert_eq!((pool.trim().len(), pool.bytes, pool.idle.len()), (1, 0, 0));
    }

    #[test]
    fn a_small_part_does_not_keep_a_huge_allocation_alive() {
        let mut pool = Pool::new(usize::MAX);
        pool.put(Block::new(vec![0; 20 * MIN_PART_BYTES]));
        assert!(pool.take(2 * MIN_PART_BYTES).is_none() && pool.take(3 * MIN_PART_BYTES).is_some());
    }

    #[test]
    fn the_oldest_blocks_leave_when_the_cap_is_passed() {
        let mut pool = Pool::new(250);
        [100, 110, 120]
            .into_iter()
            .for_each(|size| pool.put(Block::new(vec![0; size])));
        assert_eq!(pool.trim().len(), 1);
        assert_eq!(pool.bytes, 230);
    }

    #[test]
    fn a_size_that_is_no_longer_used_leaves() {
        let mut pool = Pool::new(usize::MAX);
        pool.put(Block::new(vec![0; 1000]));
        assert!(pool.expire(MAX_IDLE_AGE).is_empty());
        (0..MAX_IDLE_AGE >> 30).for_each(|_| assert!(pool.take(1 << 30).is_none()));
        assert_eq!(pool.expire(MAX_IDLE_AGE).len(), 1);
    }
}
