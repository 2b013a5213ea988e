//! Naming the axes of a tensor.

use std::ops::RangeFull;

use sinew_storage::Result;
use sinew_storage::internal::{Dims, ensure};
use smallvec::SmallVec;

/// Which axes to reduce: one (`1`), several (`[0, 2]`) or all (`..`). Negative axes count from the end.
#[derive(Clone, Debug)]
pub struct Axes(Option<SmallVec<[isize; 4]>>);

impl Axes {
    /// The positions, ascending.
    pub(crate) fn resolve(&self, rank: usize) -> Result<Dims> {
        let Some(axes) = &self.0 else {
            return Ok((0..rank).collect());
        };
        let mut resolved: Dims = axes
            .iter()
            .map(|&axis| resolve_axis(axis, rank))
            .collect::<Result<_>>()?;
        resolved.sort_unstable();
        ensure!(
            resolved.is_sorted_by(|a, b| a < b),
            Input,
            "the axes {axes:?} name one axis twice"
        );
        Ok(resolved)
    }
}

impl From<isize> for Axes {
    fn from(axis: isize) -> Self {
        [axis].into()
    }
}

impl From<&[isize]> for Axes {
    fn from(axes: &[isize]) -> Self {
        Self(Some(axes.into()))
    }
}

impl<const COUNT: usize> From<[isize; COUNT]> for Axes {
    fn from(axes: [isize; COUNT]) -> Self {
        axes.as_slice().into()
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    let position = if axis < 0 {
        rank.wrapping_add_signed(axis)
    } else {
        axis.unsigned_abs()
    };
    ensure!(
        position < rank,
        OutOfRange,
        "axis {axis} is out of range for {rank} axes"
    );
    Ok(position)
}

pub(crate) fn check_axis(axis: usize, rank: usize) -> Result<()> {
    ensure!(
        axis < rank,
        OutOfRange,
        "axis {axis} is out of range for {rank} axes"
    );
    Ok(())
}
