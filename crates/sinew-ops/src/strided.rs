//! The one routine that reads broadcasts, transposes and slices.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use sinew_kernel::View;

use crate::rows::copy_strided;

/// Fills `out` with the elements of a merged `view` of `from`, from position `start` on.
pub(crate) fn read<T: Pod>(view: &View, from: &[T], mut start: usize, mut out: &mut [T]) {
    let [ref outer @ .., middle, inner] = view.axes[..] else {
        unreachable!("the view is merged")
    };
    while !out.is_empty() {
        let mut run = start / inner.size;
        let column = start % inner.size;
        let runs_left = middle.size - run % middle.size;
        let mut offset = view
            .offset
            .wrapping_add_signed(column as isize * inner.stride);
        for axis in outer.iter().chain([&middle]).rev() {
            offset = offset.wrapping_add_signed((run % axis.size) as isize * axis.stride);
            run /= axis.size;
        }
        let len = (inner.size - column).min(out.len());
        let count = if len == inner.size {
            runs_left.min(out.len() / len)
        } else {
            1
        };
        let (block, rest) = out.split_at_mut(count * len);
        read_runs(from, offset, middle.stride, inner.stride, len, block);
        start += count * len;
        out = rest;
    }
}

fn read_runs<T: Pod>(
    from: &[T],
    offset: usize,
    run_stride: isize,
    stride: isize,
    len: usize,
    out: &mut [T],
) {
    if let (1, Ok(run_stride)) = (stride, usize::try_from(run_stride)) {
        let size = size_of::<T>();
        let count = out.len() / len;
        let from = cast_slice(&from[offset..]);
        let out = cast_slice_mut(out);
        return copy_strided(from, run_stride * size, out, len * size, len * size, count);
    }
    for (run, out) in (0..).zip(out.chunks_exact_mut(len)) {
        let first = offset.wrapping_add_signed(run * run_stride);
        if stride == 0 {
            out.fill(from[first]);
        } else {
            (0..)
                .zip(out)
                .for_each(|(step, out)| *out = from[first.wrapping_add_signed(step * stride)]);
        }
    }
}
