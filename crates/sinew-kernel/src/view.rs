//! Broadcasts, transposes and slices, all described by strides.

use smallvec::SmallVec;

/// One axis of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of positions.
    pub size: usize,
    /// The distance between neighbours in the original, in elements.
    pub stride: isize,
}

/// Where the elements of a rearranged array are in the original.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The outermost comes first.
    pub axes: SmallVec<[Axis; 4]>,
    /// Where the first element is.
    pub offset: usize,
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

    /// The view of one row, for a view that leaves the first axis alone.
    #[must_use]
    pub fn of_one_row(mut self) -> Self {
        self.axes.remove(0);
        self
    }

    /// The view of one row, applied to each of `rows` rows that are `width` elements apart.
    #[must_use]
    pub fn of_rows(mut self, rows: usize, width: usize) -> Self {
        let axis = Axis {
            size: rows,
            stride: width as isize,
        };
        self.axes.insert(0, axis);
        self
    }

    /// The same elements on as few axes as can be, but at least two.
    #[must_use]
    pub fn merged(&self) -> Self {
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
}
