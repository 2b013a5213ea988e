//! Choosing elements by a mask, by their value or by their rank, composed of sorts and gathers.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};

use crate::axes::resolve_axis;
use crate::op::may_equal;
use crate::op::scatter::Combine;
use crate::operand::Operand;
use crate::tensor::Tensor;
use crate::topology::{Topology, check_destination_rows, check_edge_rows};

/// What [`Tensor::unique`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unique {
    /// The distinct elements, ascending.
    pub values: Tensor,
    /// For each element of the input, in its shape, the element's position in `values`, as `i64`.
    pub inverse: Tensor,
    /// How often each of `values` occurs, as `i64`.
    pub counts: Tensor,
}

fn check_mask(mask: &Tensor) -> Result<()> {
    ensure!(
        mask.dtype() == DType::Bool,
        DType,
        "a mask is bool, not {}; `gather` takes positions",
        mask.dtype()
    );
    Ok(())
}

impl Tensor {
    /// The slices along `axis` at which the list `mask` is true. Along axis 0 this is PyTorch's `x[mask]`.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([[1, 2], [3, 4], [5, 6]])?;
    /// assert_eq!(x.compress(0, &Tensor::new([true, false, true])?)?.to_vec::<i32>()?, [1, 2, 5, 6]);
    /// assert_eq!(x.masked_select(&x.gt(3)?)?.to_vec::<i32>()?, [4, 5, 6]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn compress(&self, axis: isize, mask: &Self) -> Result<Self> {
        check_mask(mask)?;
        let position = resolve_axis(axis, self.rank())?;
        let size = self.shape().dims()[position];
        ensure!(
            matches!(*mask.shape().dims(), [length] if may_equal(length, size)),
            Shape,
            "the mask is {}, but axis {axis} of {} needs [{size}]",
            mask.shape(),
            self.shape()
        );
        let mask = if mask.shape().dims() == [size] {
            mask.clone()
        } else {
            // One of the lengths is a symbol. The reshape compares them in each call.
            mask.reshape_like(&self.positions(position)?)?
        };
        self.gather(axis, &mask.nonzero()?.squeeze(1)?)
    }

    /// A list of the elements at which `mask`, which broadcasts to this tensor's shape, is true.
    pub fn masked_select(&self, mask: &Self) -> Result<Self> {
        check_mask(mask)?;
        self.flatten(0)?
            .compress(0, &mask.broadcast_like(self)?.flatten(0)?)
    }

    /// The distinct elements of the whole tensor. As in PyTorch, each NaN is distinct. The first occurrence of a
    /// value gets its gradient.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let unique = Tensor::new([7, 3, 7])?.unique()?;
    /// assert_eq!(unique.values.to_vec::<i32>()?, [3, 7]);
    /// assert_eq!(unique.inverse.to_vec::<i64>()?, [1, 0, 1]);
    /// assert_eq!(unique.counts.to_vec::<i64>()?, [1, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn unique(&self) -> Result<Unique> {
        let (sorted, order) = self.flatten(0)?.sort(0)?;
        let positions = order.positions(0)?.reshape_like(&order)?;
        let previous = sorted.detach().gather(0, &(&positions - 1)?)?;
        let is_new = positions.eq(0)?.logical_or(sorted.ne(previous))?;
        let starts = is_new.nonzero()?.squeeze(1)?;
        let runs = (is_new.convert(DType::I64)?.cumsum(0)? - 1)?;
        Ok(Unique {
            values: sorted.gather(0, &starts)?,
            inverse: runs
                .scatter(0, &order, &runs, Combine::Replace)?
                .reshape_like(self)?,
            counts: starts
                .zeros_like()?
                .scatter(0, &runs, &runs.ones_like()?, Combine::Add)?,
        })
    }
}

impl Topology {
    /// The ids of the `k` edges with the highest `scores` at each destination, or of all its edges if it has fewer.
    /// They come by destination, the best first, ranked as by [`Tensor::argsort_descending`].
    ///
    /// `scores` is `[edges]`, and `k` is one integer or one for each destination. On the topology of
    /// [`Topology::from_groups`], the ids are those of the best rows of each group.
    ///
    /// ```
    /// # use sinew_tensor::{Tensor, Topology};
    /// let groups = Topology::from_segments(&[3, 1])?;
    /// assert_eq!(groups.topk(&Tensor::new([0.1, 0.9, 0.5, 0.2])?, 2)?.to_vec::<i64>()?, [1, 2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn topk(&self, scores: &Tensor, k: impl Operand) -> Result<Tensor> {
        let k = k.into_tensor(DType::I64)?;
        ensure!(
            scores.rank() == 1,
            Shape,
            "the scores are a list, not {}",
            scores.shape()
        );
        ensure!(
            k.dtype().is_integer() && k.rank() <= 1,
            Input,
            "k is an integer or a list of them, not {}",
            k.ty()
        );
        check_edge_rows(self, scores)?;
        if k.rank() == 1 {
            check_destination_rows(self, &k)?;
        }
        let destinations = self.dst_ids()?;
        let by_score = scores.reshape_like(&destinations)?.argsort_descending(0)?;
        // The second sort is stable, so each destination's edges stay in the order of their scores.
        let (destinations, regrouped) = destinations.gather(0, &by_score)?.sort(0)?;
        let ranked = by_score.gather(0, &regrouped)?;
        let degrees = self.in_degrees(DType::I64)?;
        let ends = (degrees.cumsum(0) - &degrees + degrees.minimum(k.convert(DType::I64))?)?;
        let is_kept = ends.gather(0, &destinations)?.gt(ranked.positions(0))?;
        ranked.compress(0, &is_kept)
    }
}
