//! Running sums along one axis.

use sinew_storage::internal::{Array, for_each};
use sinew_storage::{DType, Result};

use crate::arithmetic::Arithmetic;
use crate::convert::convert;

const ELEMENTS_PER_PIECE: usize = 1 << 14;

/// Adds to each slice of `stride` elements the sum of those before it in its group of `len` slices.
fn accumulate<T: Arithmetic>(sums: &mut [T], len: usize, stride: usize) {
    let group_len = len * stride;
    let piece_len = ELEMENTS_PER_PIECE.next_multiple_of(group_len);
    for_each(sums.len(), sums.chunks_mut(piece_len), |piece| {
        for group in piece.chunks_mut(group_len) {
            for at in stride..group_len {
                group[at] = group[at - stride].plus(group[at]);
            }
        }
    });
}

/// The running sums of `x` along `axis`. Floats are added in `f64`, since a long `f32` sum would drift.
pub(crate) fn cumsum(x: &Array, axis: usize) -> Result<Array> {
    if x.is_empty() {
        return Ok(x.clone());
    }
    let len = x.dims()[axis];
    let stride = x.dims()[axis + 1..].iter().product();
    let is_float = x.dtype().is_float();
    let mut sums = convert(x, if is_float { DType::F64 } else { DType::I64 })?;
    sums.make_unique()?;
    if is_float {
        accumulate::<f64>(sums.data_mut(), len, stride);
    } else {
        accumulate::<i64>(sums.data_mut(), len, stride);
    }
    convert(&sums, x.dtype())
}
