//! Sorting along one axis.

use sinew_storage::internal::{Array, Pooled, map_pieces};
use sinew_storage::{DType, Result};

use crate::arithmetic::{widened, with_working_type};

const ELEMENTS_PER_PIECE: usize = 1 << 12;
/// What sorting costs for each element, in elements copied.
const WORK_PER_ELEMENT: usize = 32;
const SIGN: u64 = 1 << 63;

/// A value that sorts as an unsigned integer does.
trait SortKey: Copy {
    fn key(self) -> u64;
}

impl SortKey for u8 {
    fn key(self) -> u64 {
        self.into()
    }
}

impl SortKey for u64 {
    fn key(self) -> u64 {
        self
    }
}

impl SortKey for i64 {
    fn key(self) -> u64 {
        self as u64 ^ SIGN
    }
}

impl SortKey for f32 {
    fn key(self) -> u64 {
        f64::from(self).key()
    }
}

impl SortKey for f64 {
    /// Every NaN is above infinity, and the two zeros are equal.
    fn key(self) -> u64 {
        if self.is_nan() {
            u64::MAX
        } else if self < 0.0 {
            !self.to_bits()
        } else {
            self.to_bits() | SIGN
        }
    }
}

/// Sets `out` to the first `count` positions of the stable order of `keys`. `entries` is as long as `keys`.
fn first_in_order<'a>(
    keys: impl Iterator<Item = u64>,
    entries: &mut [u128],
    count: usize,
    out: impl Iterator<Item = &'a mut i64>,
) {
    // The position in the low half breaks ties, which makes an unstable sort stable.
    for (position, (entry, key)) in entries.iter_mut().zip(keys).enumerate() {
        *entry = u128::from(key) << 64 | position as u128;
    }
    if count < entries.len() {
        entries.select_nth_unstable(count);
    }
    entries[..count].sort_unstable();
    for (out, &entry) in out.zip(&*entries) {
        *out = entry as i64;
    }
}

/// The positions along `axis` that sort `x` stably, as `i64` of `dims`, which may keep only the first of them.
pub(crate) fn argsort(x: &Array, axis: usize, descending: bool, dims: &[usize]) -> Result<Array> {
    let mut out = Array::dirty(DType::I64, dims)?;
    if out.is_empty() {
        return Ok(out);
    }
    let wide = widened(x)?;
    let len = x.dims()[axis];
    let count = dims[axis];
    let stride: usize = dims[axis + 1..].iter().product();
    let flip = if descending { u64::MAX } else { 0 };
    let groups_per_piece = ELEMENTS_PER_PIECE.div_ceil(len * stride);
    let pieces = out
        .data_mut::<i64>()
        .chunks_mut(groups_per_piece * count * stride)
        .enumerate();
    let sort_piece = |(piece, out): (usize, &mut [i64])| {
        let mut entries = Pooled::dirty(len)?;
        for (group, out) in (piece * groups_per_piece..).zip(out.chunks_mut(count * stride)) {
            for column in 0..stride {
                let out = out[column..].iter_mut().step_by(stride);
                with_working_type!(x.dtype(), T => {
                    let values = wide.data::<T>()[group * len * stride + column..].iter().step_by(stride);
                    first_in_order(values.map(|value| value.key() ^ flip), &mut entries, count, out);
                });
            }
        }
        Ok(())
    };
    map_pieces(x.len() * WORK_PER_ELEMENT, pieces, sort_piece)
        .into_iter()
        .collect::<Result<()>>()?;
    Ok(out)
}
