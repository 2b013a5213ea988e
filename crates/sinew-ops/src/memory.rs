//! The quickest ways to read and write memory, and with them all of this crate's `unsafe` code.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

use bytemuck::Pod;
use sinew_storage::DType;

use crate::simd::Float;

pub(crate) const CACHE_LINE: usize = 64;

/// A result larger than this leaves the cache before it is read again, so it is written past the cache.
pub(crate) const STREAMING_BYTES: usize = 12 << 20;

/// The runs of `len` elements in a slice, each found with one comparison where slicing makes three.
/// In the loops over edges, those would be a third of all instructions.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a, T> {
    data: &'a [T],
    len: usize,
    starts: usize,
}

impl<'a, T> Runs<'a, T> {
    #[inline(always)]
    pub(crate) fn new(data: &'a [T], len: usize) -> Self {
        Self {
            data,
            len,
            starts: (data.len() + 1).saturating_sub(len),
        }
    }

    #[inline(always)]
    pub(crate) fn at(self, start: usize) -> &'a [T] {
        assert!(start < self.starts);
        // SAFETY: `new` made `starts` such that a smaller `start` has `start + len <= data.len()`.
        unsafe { self.data.get_unchecked(start..start + self.len) }
    }

    /// The first `count` runs that start `stride` apart, with one comparison for all of them.
    #[inline(always)]
    pub(crate) fn every(self, stride: usize, count: usize) -> impl Iterator<Item = &'a [T]> {
        assert!(count == 0 || stride.saturating_mul(count - 1) < self.starts);
        // SAFETY: no start is past the last one, which is below `starts`, as in `at`.
        (0..count).map(move |run| unsafe {
            self.data
                .get_unchecked(run * stride..run * stride + self.len)
        })
    }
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
                unsafe {
                    x86::_mm_stream_si128(
                        to.as_mut_ptr().cast(),
                        bytemuck::pod_read_unaligned(from),
                    )
                };
            }
            return;
        }
        to.copy_from_slice(from);
    }

    pub(crate) fn copy<T: Pod>(&self, from: &[T], to: &mut [T]) {
        let from: &[u8] = bytemuck::cast_slice(from);
        let to: &mut [u8] = bytemuck::cast_slice_mut(to);
        let head = (to.as_ptr().addr().wrapping_neg() % CACHE_LINE).min(to.len());
        let body = head..to.len() - (to.len() - head) % CACHE_LINE;
        to[..head].copy_from_slice(&from[..head]);
        let lines = from[body.clone()]
            .chunks_exact(CACHE_LINE)
            .zip(to[body.clone()].chunks_exact_mut(CACHE_LINE));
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

/// A matrix whose elements are any distances apart.
#[derive(Clone, Copy)]
pub(crate) struct StridedMatrix<'a, T> {
    pub(crate) data: &'a [T],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) row_stride: usize,
    pub(crate) column_stride: usize,
}

impl<T: Copy> StridedMatrix<'_, T> {
    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> T {
        self.data[row * self.row_stride + column * self.column_stride]
    }

    fn fits_its_data(&self) -> bool {
        let reach = |count: usize, stride: usize| count.checked_sub(1)?.checked_mul(stride);
        let last = reach(self.rows, self.row_stride).zip(reach(self.columns, self.column_stride));
        last.is_some_and(|(down, across)| down.saturating_add(across) < self.data.len())
    }
}

/// Sets the rows of `out` to `a` times `b`, neither of which is empty.
pub(crate) fn gemm<T: Float>(a: StridedMatrix<T>, b: StridedMatrix<T>, out: &mut [T]) {
    assert!(a.fits_its_data() && b.fits_its_data() && a.columns == b.rows);
    assert_eq!(a.rows.checked_mul(b.columns), Some(out.len()));
    macro_rules! call {
        ($function:ident) => {
            // SAFETY: `T` is the function's float type, and the assertions keep every access inside its slice.
            unsafe {
                matrixmultiply::$function(
                    a.rows,
                    a.columns,
                    b.columns,
                    1.0,
                    a.data.as_ptr().cast(),
                    a.row_stride as isize,
                    a.column_stride as isize,
                    b.data.as_ptr().cast(),
                    b.row_stride as isize,
                    b.column_stride as isize,
                    0.0,
                    out.as_mut_ptr().cast(),
                    b.columns as isize,
                    1,
                )
            }
        };
    }
    if T::DTYPE == DType::F32 {
        call!(sgemm)
    } else {
        call!(dgemm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_past_the_end_is_refused() {
        assert_eq!(Runs::new(&[1, 2, 3], 2).at(1), [2, 3]);
        for (len, start) in [(2, 2), (4, 0), (1, usize::MAX), (usize::MAX, 1)] {
            assert!(std::panic::catch_unwind(|| Runs::new(&[1, 2, 3], len).at(start)).is_err());
        }
        let runs = Runs::new(&[1, 2, 3, 4], 2);
        assert_eq!(Vec::from_iter(runs.every(2, 2)), [[1, 2], [3, 4]]);
        assert!(std::panic::catch_unwind(|| runs.every(3, 2).count()).is_err());
    }

    #[test]
    fn a_streamed_copy_is_a_copy_at_any_alignment() {
        let from: Vec<u8> = (1..=255).collect();
        for (start, len) in (0..70).flat_map(|start| [0, 5, 64, 185].map(|len| (start, len))) {
            let mut to = vec![0; 255];
            Stream(()).copy(&from[..len], &mut to[start..start + len]);
            assert_eq!(
                to,
                [&[0; 255][..start], &from[..len], &[0; 255][start + len..]].concat()
            );
        }
    }
}
