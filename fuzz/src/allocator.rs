//! Refuses large allocations, as a small machine would. One that Sinew guards becomes an error at once, and one
//! that it does not aborts, which is a finding.

use std::alloc::{GlobalAlloc, Layout, System};

const MAX_BYTES: usize = 8 << 20;
/// libFuzzer's own tables are allocated by C++, so they do not pass through here.
#[global_allocator]
static ALLOCATOR: Capped = Capped;

struct Capped;

// SAFETY: every call is refused, which the contract allows, or goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        if layout.size() > MAX_BYTES {
            std::ptr::null_mut()
        } else {
            unsafe { System.alloc(layout) }
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
