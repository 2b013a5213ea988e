//! Broadcasts, transposes and slices are all strided views, read by one routine.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use crate::rows::copy_strided;

#[derive(Clone, Copy, Debug)]
struct Axis {
    size: usize,
    stride: isize,
}

/// Where the elements of a rearranged array are in the original.
#[derive(Clone, Debug)]
pub struct View {
    axes: SmallVec<[Axis; 4]>,
    offset: usize,
}

impl View {
    /// A row-major array as it is.
    pub fn of(dims: &[usize]) -> Self {
        let mut stride = 1;
        let axis = |&size: &usize| {
            let axis = Axis { size, stride };
            stride *= size as isize;
            axis
        };
        let mut axes: SmallVec<_> = dims.iter().rev().map(axis).collect();
        axes.reverse();
        Self { axes, offset: 0 }
    }

    /// Repeated to `dims`, by NumPy's rule.
    #[must_use]
    pub fn broadcast(self, dims: &[usize]) -> Self {
        let added = dims.len() - self.axes.len();
        let axis = |(axis, &size): (usize, &usize)| {
            let own = axis.checked_sub(added).map(|own| self.axes[own]);
            own.filter(|own| own.size == size)
                .unwrap_or(Axis { size, stride: 0 })
        };
        Self {
            axes: dims.iter().enumerate().map(axis).collect(),
            offset: self.offset,
        }
    }

    /// With its axes in `order`.
    #[must_use]
    pub fn permuted(self, order: &[usize]) -> Self {
        Self {
            axes: order.iter().map(|&axis| self.axes[axis]).collect(),
            offset: self.offset,
        }
    }

    /// With `count` positions of `axis`, from `start` in steps of `step`.
    #[must_use]
    pub fn sliced(mut self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        let stride = self.axes[axis].stride;
        self.offset = self.offset.wrapping_add_signed(start as isize * stride);
        self.axes[axis] = Axis {
            size: count,
            stride: if count > 1 { stride * step } else { 0 },
        };
        self
    }

    pub(crate) fn dims(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|axis| axis.size)
    }

    /// The same elements on as few axes as can be, but at least two.
    pub(crate) fn merged(&self) -> Self {
        let mut axes: SmallVec<[Axis; 4]> = SmallVec::new();
        for &axis in self.axes.iter().filter(|axis| axis.size != 1) {
            match axes.last_mut() {
                Some(last) if last.stride == axis.stride * axis.size as isize => {
                    *last = Axis {
                        size: last.size * axis.size,
                        stride: axis.stride,
                    };
                }
                _ => axes.push(axis),
            }
        }
        while axes.len() < 2 {
            axes.insert(0, Axis { size: 1, stride: 0 });
        }
        Self {
            axes,
            offset: self.offset,
        }
    }

    /// Fills `out` with the elements of this merged view of `from`, from position `start` on.
    pub(crate) fn read<T: Pod>(&self, from: &[T], mut start: usize, mut out: &mut [T]) {
        let [ref outer @ .., middle, inner] = self.axes[..] else {
            unreachable!("the view is merged")
        };
        while !out.is_empty() {
            let mut run = start / inner.size;
            let column = start % inner.size;
            let runs_left = middle.size - run % middle.size;
            let mut offset = self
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
            (start, out) = (start + count * len, rest);
        }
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
