//! Dropout by a hash of each element's position, so that it can be repeated without a mask.

use std::hint::select_unpredictable;
use std::ops::Range;

use sinew_kernel::Dropout;
use sinew_storage::Result;
use sinew_storage::internal::{Array, for_each};

use crate::arithmetic::widened;
use crate::convert::convert;
use crate::simd::{Float, with_float, with_simd};

const BLOCK: usize = 1 << 14;

/// A draw, ready for the inner loop.
#[derive(Clone, Copy)]
struct Mask<T> {
    key: u64,
    /// An element stays if 24 bits of its hash reach this.
    threshold: i32,
    scale: T,
}

impl<T: Float> Mask<T> {
    /// Applies the mask to elements that are numbered from `first` on.
    #[inline(always)]
    fn apply(self, first: u64, x: &[T], out: &mut [T]) {
        // The hash takes 32 bits of the number, so the key changes where those wrap.
        let to_wrap = usize::try_from((1 << 32) - (first & 0xffff_ffff)).unwrap_or(usize::MAX);
        let (early, late) = out.split_at_mut(to_wrap.min(out.len()));
        self.apply_without_wrap(first, x, early);
        if !late.is_empty() {
            self.apply_without_wrap(first + to_wrap as u64, &x[to_wrap..], late);
        }
    }

    #[inline(always)]
    fn apply_without_wrap(self, first: u64, x: &[T], out: &mut [T]) {
        let key = self.key ^ (first >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut counter = (first as u32)
            .wrapping_mul(0x9e37_79b9)
            .wrapping_add(key as u32);
        for (out, &x) in out.iter_mut().zip(x) {
            let bits = (counter ^ (counter >> 16)).wrapping_mul(0x21f0_aaad);
            let bits = (bits ^ (bits >> 15) ^ (key >> 32) as u32).wrapping_mul(0x735a_2d97);
            // An `if` would become a masked load, which some processors do not prefetch for.
            *out = select_unpredictable(
                (bits >> 8) as i32 >= self.threshold,
                x * self.scale,
                T::zeroed(),
            );
            counter = counter.wrapping_add(0x9e37_79b9);
        }
    }
}

/// Dropout on the rows at `positions`, which `x` holds. They are numbered by `ids`, or else by their position.
pub(crate) fn drop_rows<T: Float>(
    draw: Dropout,
    positions: Range<usize>,
    ids: Option<&[u32]>,
    x: &[T],
    out: &mut [T],
) {
    let mask = Mask {
        key: draw.key,
        threshold: (draw.rate * f64::from(1 << 24)).round() as i32,
        scale: T::of(1.0 / (1.0 - draw.rate)),
    };
    let width = out.len() / positions.len();
    let run = if ids.is_some() { width } else { out.len() };
    with_simd!(_ => for ((position, x), out) in positions.zip(x.chunks(run)).zip(out.chunks_mut(run)) {
        let id = ids.map_or(position as u64, |ids| ids[position].into());
        mask.apply(id * width as u64, x, out);
    });
}

/// `x` with elements dropped, and the others scaled to keep its mean.
pub(crate) fn dropout(draw: Dropout, x: &Array) -> Result<Array> {
    let wide = widened(x)?;
    let mut out = Array::dirty(wide.dtype(), x.dims())?;
    with_float!(wide.dtype(), T => {
        let blocks = wide.data::<T>().chunks(BLOCK).zip(out.data_mut().chunks_mut(BLOCK));
        for_each(x.len(), blocks.enumerate(), |(block, (x, out))| {
            let first = block * BLOCK;
            drop_rows(draw, first..first + x.len(), None, x, out);
        });
    });
    convert(&out, x.dtype())
}
