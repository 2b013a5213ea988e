//! Aligned memory from the pool, and allocation that fails with an error.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, mem};

use bytemuck::Pod;

use crate::{Result, error, pool};

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line, and go back to the pool when dropped.
pub struct Buffer {
    block: pool::Block,
    start: usize,
    len: usize,
}

impl Buffer {
    /// A buffer that holds whatever its last user left, for a caller that overwrites all of it.
    pub fn dirty(len: usize) -> Result<Self> {
        Ok(Self::acquire(len)?.0)
    }

    /// A buffer of zeros.
    pub fn zeroed(len: usize) -> Result<Self> {
        let (mut buffer, is_zero) = Self::acquire(len)?;
        if !is_zero {
            crate::parallel::for_each(len / 4, buffer.chunks_mut(1 << 18), |chunk| chunk.fill(0));
        }
        Ok(buffer)
    }

    /// The bytes and one more cache line of arbitrary ones, so that a kernel can end on a whole vector.
    #[inline]
    pub fn padded(&self) -> &[u8] {
        &self.block.bytes[self.start..][..self.len + CACHE_LINE]
    }

    fn acquire(len: usize) -> Result<(Self, bool)> {
        let (block, is_zero) = pool::acquire(len.saturating_add(2 * CACHE_LINE))?;
        let start = block.bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok((Self { block, start, len }, is_zero))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block.bytes[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block.bytes[self.start..][..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        pool::recycle(mem::take(&mut self.block));
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

/// A [`Buffer`] seen as a slice of `T`.
#[derive(Debug)]
pub struct Pooled<T>(Buffer, PhantomData<T>);

impl<T: Pod> Pooled<T> {
    /// `len` arbitrary values, for a caller that overwrites them all.
    pub fn dirty(len: usize) -> Result<Self> {
        Ok(Self(
            Buffer::dirty(len.saturating_mul(size_of::<T>()))?,
            PhantomData,
        ))
    }

    /// `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self(
            Buffer::zeroed(len.saturating_mul(size_of::<T>()))?,
            PhantomData,
        ))
    }

    /// As [`Buffer::padded`].
    #[inline]
    pub fn padded(&self) -> &[T] {
        bytemuck::cast_slice(self.0.padded())
    }
}

impl<T: Pod> Deref for Pooled<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// `Vec::with_capacity` for a size that a user chose: an error where that would abort.
pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    crate::allocator::checked(|| items.try_reserve_exact(capacity)).map_err(|_| {
        error!(
            OutOfMemory,
            "cannot allocate {capacity} items of {} bytes",
            size_of::<T>()
        )
    })?;
    Ok(items)
}

/// `vec![value; len]` for a size that a user chose: an error where that would abort.
pub fn try_filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = try_with_capacity(len)?;
    items.resize(len, value);
    Ok(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn buffers_start_on_a_cache_line() {
        for len in [0, 1, 100, 1 << 20] {
            let buffer = Buffer::dirty(len).unwrap();
            assert_eq!(
                (buffer.as_ptr().addr() % CACHE_LINE, buffer.len()),
                (0, len)
            );
        }
    }

    #[test]
    fn a_reused_buffer_is_zeroed_on_request() {
        Buffer::dirty(77_777).unwrap().fill(9);
        assert!(
            Buffer::zeroed(77_777)
                .unwrap()
                .iter()
                .all(|&byte| byte == 0)
        );
    }

    #[test]
    fn an_impossible_allocation_is_an_error() {
        for len in [usize::MAX, usize::MAX / 4] {
            assert_eq!(
                Buffer::zeroed(len).unwrap_err().kind(),
                ErrorKind::OutOfMemory
            );
            assert_eq!(
                try_filled(len, 0u8).unwrap_err().kind(),
                ErrorKind::OutOfMemory
            );
        }
    }
}
