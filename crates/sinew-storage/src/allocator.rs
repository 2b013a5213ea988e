//! An allocator that lets a program say that memory ran out, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// Whether this thread is in an allocation whose failure becomes an [`Error`](crate::Error).
    static IS_CHECKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `allocate`, which handles a failed allocation itself, so that the failure reaches it.
pub(crate) fn checked<T>(allocate: impl FnOnce() -> T) -> T {
    let before = IS_CHECKED.replace(true);
    let result = allocate();
    IS_CHECKED.set(before);
    result
}

/// The system's allocator, with a last word for the program when memory runs out.
///
/// A tensor that does not fit is an error of the kind `OutOfMemory`. Any other allocation that fails, such as that of
/// a growing `Vec`, aborts a Rust program. With this as the `#[global_allocator]`, it calls a function of yours first.
#[derive(Debug)]
pub struct ReportingAllocator {
    on_failure: extern "C" fn(),
}

impl ReportingAllocator {
    /// `on_failure` should end the process, and must not allocate. It is `extern "C"` because an allocator must not
    /// unwind.
    pub const fn new(on_failure: extern "C" fn()) -> Self {
        Self { on_failure }
    }

    fn report_if_null(&self, block: *mut u8) -> *mut u8 {
        if block.is_null() && !IS_CHECKED.get() {
            (self.on_failure)();
        }
        block
    }
}

// SAFETY: every call goes to `System` with its arguments, and returns its result unchanged. Nothing unwinds.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for ReportingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract, which is the same for `System`.
        self.report_if_null(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        self.report_if_null(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`, and every block came from `System`.
        self.report_if_null(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
