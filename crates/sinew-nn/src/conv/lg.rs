//! The layer of LightGCN.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Tensor, Topology};

use super::propagation::{Normalization, Propagation};
use crate::features::check_rank;
use crate::{Context, module};

/// `Σ x_j / sqrt(d_i d_j)`, over the neighbours `j` that send to node `i`, where `d` counts arriving edges.
///
/// From He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation" (2020). It has
/// no parameters and adds no self-loops. Users and items are one set of nodes, with edges both ways.
///
/// ```
/// # use sinew_nn::{Context, LgConv};
/// # use sinew_tensor::{Tensor, Topology};
/// let g = Topology::from_edges(2, [0, 1], [1, 0])?;
/// let h = LgConv::new().forward(&g, &Tensor::new([[1.0f32], [2.0]])?, &mut Context::inference())?;
/// assert_eq!(h.to_vec::<f32>()?, [2.0, 1.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LgConv {
    normalizes: bool,
}

module!(LgConv { .. });

impl Default for LgConv {
    fn default() -> Self {
        Self::new()
    }
}

impl LgConv {
    /// A layer that normalises by the degrees.
    pub fn new() -> Self {
        Self { normalizes: true }
    }

    /// Uses the adjacency matrix as it is.
    #[must_use]
    pub fn without_normalization(self) -> Self {
        Self { normalizes: false }
    }

    /// From `x` `[sources, width]` to `[destinations, width]`.
    pub fn forward(&self, g: &Topology, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        self.propagate(g, x, None)
    }

    /// As [`LgConv::forward`], with `weights` `[edges]`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &Tensor,
        weights: &Tensor,
        _: &mut Context,
    ) -> Result<Tensor> {
        self.propagate(g, x, Some(weights))
    }

    fn propagate(&self, g: &Topology, x: &Tensor, weights: Option<&Tensor>) -> Result<Tensor> {
        check_rank(x)?;
        ensure!(
            x.dtype().is_float(),
            DType,
            "node features are floats, not {}; convert them first",
            x.dtype()
        );
        let options = Normalization {
            loop_weight: None,
            normalizes: self.normalizes,
        };
        Propagation::new(g, weights, options, x.dtype())?.apply(x)
    }
}
