//! Hints to the memory system. They change no value, and do nothing on other processors.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

use bytemuck::Pod;

pub(crate) const CACHE_LINE: usize = 64;

/// A result larger than this leaves the cache before it is read again, so it is written past the cache.
pub(crate) const STREAMING_BYTES: usize = 12 << 20;

/// Starts fetching the cache line of `data[at]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch<T>(data: &[T], at: usize) {
    let _address = data.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that a program can see, and never faults.
    unsafe {
        x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(_address.cast())
    };
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: a prefetch reads nothing that a program can see, and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags))
    };
}

/// Writes that skip the cache, and so need not read what they replace.
///
/// Their memory must not be touched again until this is dropped, which is what makes them visible.
pub(crate) struct Stream(());

impl Stream {
    /// A stream if an output of `bytes` is worth one.
    pub(crate) fn for_output(bytes: usize) -> Option<Self> {
        (bytes >= STREAMING_BYTES).then(|| Self(()))
    }

    /// Copies one cache line's worth.
    #[inline(always)]
    pub(crate) fn line<T: Pod>(&self, from: &[T], to: &mut [T]) {
        let from: &[u8] = &bytemuck::cast_slice(from)[..CACHE_LINE];
        let to: &mut [u8] = &mut bytemuck::cast_slice_mut(to)[..CACHE_LINE];
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        if to.as_ptr().addr().is_multiple_of(CACHE_LINE) {
            for (from, to) in from.chunks_exact(16).zip(to.chunks_exact_mut(16)) {
                // SAFETY: `to` is 16 aligned bytes that we may write, and `drop` fences before anyone reads them.
                unsafe { x86::_mm_stream_si128(to.as_mut_ptr().cast(), bytemuck::pod_read_unaligned(from)) };
            }
            return;
        }
        to.copy_from_slice(from);
    }

    pub(crate) fn copy<T: Pod>(&self, from: &[T], to: &mut [T]) {
        let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
        let head = (to.as_ptr().addr().wrapping_neg() % CACHE_LINE).min(to.len());
        let body = head..to.len() - (to.len() - head) % CACHE_LINE;
        to[..head].copy_from_slice(&from[..head]);
        let lines =
            from[body.clone()].chunks_exact(CACHE_LINE).zip(to[body.clone()].chunks_exact_mut(CACHE_LINE));
        lines.for_each(|(from, to)| self.line(from, to));
        to[body.end..].copy_from_slice(&from[body.end..]);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: every x86-64 processor has this instruction.
        unsafe {
            x86::_mm_sfence()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_streamed_copy_is_a_copy_at_any_alignment() {
        let from: Vec<u8> = (1..=255).collect();
        for (start, len) in (0..70).flat_map(|start| [0, 5, 64, 185].map(|len| (start, len))) {
            let mut to = vec![0; 255];
            Stream(()).copy(&from[..len], &mut to[start..start + len]);
            assert_eq!(to, [&[0; 255][..start], &from[..len], &[0; 255][start + len..]].concat());
        }
    }
}
