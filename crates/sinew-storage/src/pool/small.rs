//! The last few small blocks that a thread freed. An operation on a small tensor would otherwise spend a third of its
//! time allocating and zeroing its result.

use std::cell::RefCell;

use bytes::BytesMut;

use super::Block;

/// Sizes are rounded up to a multiple of this, so that similar tensors share blocks.
const STEP: usize = 256;
const MAX_BLOCKS: usize = 16;

thread_local! {
    /// Oldest first.
    static IDLE: RefCell<Vec<Block>> = const { RefCell::new(Vec::new()) };
}

/// A block of at least `bytes`, and whether it is known to hold zeros.
pub(super) fn acquire(bytes: usize) -> (Block, bool) {
    let take = |idle: &RefCell<Vec<Block>>| {
        let mut idle = idle.borrow_mut();
        let fits = |block: &Block| {
            block.whole.div_ceil(STEP) == bytes.div_ceil(STEP) && block.whole >= bytes
        };
        idle.iter()
            .rposition(fits)
            .map(|newest| idle.remove(newest))
    };
    // A thread that is ending has no blocks any more.
    match IDLE.try_with(take) {
        Ok(Some(block)) => (block, false),
        _ => {
            let whole = bytes
                .next_multiple_of(STEP)
                .min(super::MIN_POOLED_BYTES - 1);
            (
                Block {
                    bytes: BytesMut::zeroed(whole),
                    whole,
                },
                true,
            )
        }
    }
}

pub(super) fn recycle(block: Block) {
    _ = IDLE.try_with(|idle| {
        let mut idle = idle.borrow_mut();
        if idle.len() == MAX_BLOCKS {
            idle.remove(0);
        }
        idle.push(block);
    });
}
