//! Propagation by personalised PageRank.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Tensor, Topology};

use super::pair::check_one_node_set;
use super::propagation::{Normalization, Propagation};
use crate::features::check_rank;
use crate::{Context, module};

/// Repeats `h = (1 - α) Â h + α x` from `h = x`, for the normalised matrix `Â` of [`GcnConv`](crate::GcnConv).
///
/// From Gasteiger, Bojchevski and Günnemann, "Predict then Propagate" (2019). It has no parameters, and usually
/// follows an [`Mlp`](crate::Mlp).
///
/// ```
/// # use sinew_nn::{Appnp, Context};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = Appnp::new(10, 0.1)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Appnp {
    hops: usize,
    alpha: f64,
    dropout: f64,
    options: Normalization,
}

module!(Appnp { .. });

impl Appnp {
    /// `hops` rounds, each of which returns to the input with the chance `alpha`.
    pub fn new(hops: usize, alpha: f64) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&alpha),
            Input,
            "alpha is a chance from 0 to 1, not {alpha}"
        );
        Ok(Self {
            hops,
            alpha,
            dropout: 0.0,
            options: Normalization::GCN,
        })
    }

    /// Sets the rate of dropout on the entries of `Â`, drawn afresh in each round.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Adds no self-loops.
    #[must_use]
    pub fn without_self_loops(mut self) -> Self {
        self.options.loop_weight = None;
        self
    }

    /// Uses the adjacency matrix as it is. As in PyG, no self-loops are added either.
    #[must_use]
    pub fn without_normalization(mut self) -> Self {
        self.options.normalizes = false;
        self.without_self_loops()
    }

    /// From `x` `[nodes, width]` to the same shape. A sampled block serves for one hop only.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.propagate(g, x, None, cx)
    }

    /// As [`Appnp::forward`], with `weights` `[edges]`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &Tensor,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.propagate(g, x, Some(weights), cx)
    }

    fn propagate(
        &self,
        g: &Topology,
        x: &Tensor,
        weights: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        check_rank(x)?;
        check_one_node_set(g, "APPNP")?;
        super::check_hops(g, self.hops)?;
        let matrix = Propagation::new(g, weights, self.options, x.dtype())?;
        let restart = (g.dst_rows(x)? * self.alpha)?;
        let start = if self.hops == 0 {
            g.dst_rows(x)?
        } else {
            x.clone()
        };
        (0..self.hops).try_fold(start, |h, _| {
            matrix.apply_dropped(&h, self.dropout, cx)? * (1.0 - self.alpha) + &restart
        })
    }
}
