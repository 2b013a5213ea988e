//! A hint to the memory system, for loops that know which rows they will read next.

/// Starts fetching the cache line of `data[at]`, which need not exist.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(data: &[T], at: usize) {
    let _address = data.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that a program can see, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    };
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch reads nothing that a program can see, and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}
