//! Dropout by a hash of each element's position, so that it can be repeated without a mask.

use std::hint::select_unpredictable;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::{Array, for_each};

use crate::arithmetic::widened;
use crate::convert::convert;
use crate::simd::{Float, with_float, with_simd};

const BLOCK: usize = 1 << 14;

/// One draw of which elements to drop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropout {
    /// The random bits that all choices follow from.
    pub key: u64,
    /// The probability of dropping an element.
    pub rate: f64,
}

impl Dropout {
    /// `x` holds `rows` of `width` elements. They are numbered by `ids`, or else by their position.
    pub(crate) fn apply<T: Float>(
        self,
        rows: Range<usize>,
        ids: Option<&[u32]>,
        width: usize,
        x: &[T],
        out: &mut [T],
    ) {
        let threshold = (self.rate * f64::from(1 << 24)).round() as i32;
        let scale = T::of(1.0 / (1.0 - self.rate));
        let run = if ids.is_some() { width } else { out.len() };
        with_simd!(_ => for ((row, x), out) in rows.clone().zip(x.chunks(run)).zip(out.chunks_mut(run)) {
            let first = ids.map_or(row as u64, |ids| ids[row].into()) * width as u64;
            // The hash takes 32 bits, so the key changes where those wrap.
            let before_wrap = out.len().min(usize::try_from((1 << 32) - (first & 0xffff_ffff)).unwrap_or(usize::MAX));
            let (early, late) = out.split_at_mut(before_wrap);
            self.run(first, threshold, scale, x, early);
            if !late.is_empty() {
                self.run(first + before_wrap as u64, threshold, scale, &x[before_wrap..], late);
            }
        });
    }

    #[inline(always)]
    fn run<T: Float>(self, first: u64, threshold: i32, scale: T, x: &[T], out: &mut [T]) {
        let key = self.key ^ (first >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut counter = (first as u32)
            .wrapping_mul(0x9e37_79b9)
            .wrapping_add(key as u32);
        for (out, &x) in out.iter_mut().zip(x) {
            let bits = (counter ^ (counter >> 16)).wrapping_mul(0x21f0_aaad);
            let bits = (bits ^ (bits >> 15) ^ (key >> 32) as u32).wrapping_mul(0x735a_2d97);
            // An `if` would become a masked load, which some processors do not prefetch for.
            *out = select_unpredictable((bits >> 8) as i32 >= threshold, x * scale, T::zeroed());
            counter = counter.wrapping_add(0x9e37_79b9);
        }
    }
}

/// `x` with elements dropped, and the others scaled to keep its mean.
pub fn dropout(draw: Dropout, x: &Array) -> Result<Array> {
    let wide = widened(x)?;
    let mut out = Array::dirty(wide.dtype(), x.dims())?;
    with_float!(wide.dtype(), T => {
        let blocks = wide.data::<T>().chunks(BLOCK).zip(out.data_mut().chunks_mut(BLOCK)).enumerate();
        for_each(x.len(), blocks, |(block, (x, out))| draw.apply(block * BLOCK..block * BLOCK + x.len(), None, 1, x, out));
    });
    convert(&out, x.dtype())
}
