//! The simplified graph convolution.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::check_one_node_set;
use super::propagation::{Normalization, Propagation};
use crate::features::check_rank;
use crate::{Context, Features, Linear, module};

/// `Âᴷ x Wᵀ + b`, for the normalised matrix `Â` of [`GcnConv`](crate::GcnConv) and `K` hops.
///
/// From Wu et al., "Simplifying Graph Convolutional Networks" (2019). Parameters: `lin.weight` and `lin.bias`.
///
/// ```
/// # use sinew_nn::{Context, SgConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = SgConv::new(8, 4, 2, rng)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SgConv {
    lin: Linear,
    hops: usize,
    options: Normalization,
}

module!(SgConv { lin, .. });

impl SgConv {
    /// A layer that reaches `hops` edges far.
    pub fn new(inputs: usize, outputs: usize, hops: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            lin: Linear::new(inputs, outputs, rng)?,
            hops,
            options: Normalization::GCN,
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            lin: self.lin.without_bias(),
            ..self
        }
    }

    /// Adds no self-loops.
    #[must_use]
    pub fn without_self_loops(mut self) -> Self {
        self.options.loop_weight = None;
        self
    }

    /// From `x` `[nodes, inputs]` to `[nodes, outputs]`. A sampled block serves for one hop only.
    pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, x, None, cx)
    }

    /// As [`SgConv::forward`], with `weights` `[edges]`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &dyn Features,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, x, Some(weights), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: &dyn Features,
        weights: Option<&Tensor>,
        cx: &Context,
    ) -> Result<Tensor> {
        check_rank(x)?;
        check_one_node_set(g, "SGC")?;
        super::check_hops(g, self.hops)?;
        let propagate = |x: &Tensor| {
            let matrix = Propagation::new(g, weights, self.options, x.dtype())?;
            if self.hops == 0 {
                g.dst_rows(x)
            } else {
                (0..self.hops).try_fold(x.clone(), |x, _| matrix.apply(&x))
            }
        };
        self.lin.after(propagate, x, cx)
    }
}
