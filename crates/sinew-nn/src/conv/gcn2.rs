//! The layer of GCNII, a graph convolution that can be stacked deep.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::check_one_node_set;
use super::propagation::{Normalization, Propagation};
use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// `((1 - α) Â x + α x₀) ((1 - β) I + β W)`, for the normalised matrix `Â` of [`GcnConv`](crate::GcnConv) and the
/// first layer's input `x₀`.
///
/// From Chen et al., "Simple and Deep Graph Convolutional Networks" (2020). Parameters: `weight1`
/// `[width, width]`, and `weight2` if `x₀` has a weight of its own.
///
/// ```
/// # use sinew_nn::{Context, Gcn2Conv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let initial = Tensor::randn([3, 8], rng)?;
/// let mut h = initial.clone();
/// for layer in 1..=4 {
///     let conv = Gcn2Conv::new(8, 0.1, rng)?.with_identity_mapping(0.5, layer)?;
///     h = conv.forward(&g, &h, &initial, &mut Context::inference())?.relu()?;
/// }
/// assert_eq!(h.shape(), [3, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gcn2Conv {
    weight1: Parameter,
    weight2: Option<Parameter>,
    width: usize,
    alpha: f64,
    beta: f64,
    options: Normalization,
}

module!(Gcn2Conv {
    weight1,
    weight2,
    ..
});

impl Gcn2Conv {
    /// A layer that takes the share `alpha` from `x₀`, with a `β` of 1.
    pub fn new(width: usize, alpha: f64, rng: &mut Rng) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&alpha),
            Input,
            "alpha is a share from 0 to 1, not {alpha}"
        );
        Ok(Self {
            weight1: Parameter::glorot([width, width], rng)?,
            weight2: None,
            width,
            alpha,
            beta: 1.0,
            options: Normalization::GCN,
        })
    }

    /// Sets `β` to `ln(theta / layer + 1)`, so that later layers change less. Layers count from 1.
    pub fn with_identity_mapping(self, theta: f64, layer: usize) -> Result<Self> {
        ensure!(layer > 0, Input, "layers count from 1, not from 0");
        ensure!(
            theta >= 0.0 && theta.is_finite(),
            Input,
            "theta is a number from 0 up, not {theta}"
        );
        Ok(Self {
            beta: (theta / layer as f64).ln_1p(),
            ..self
        })
    }

    /// Gives `x₀` a weight of its own, as PyG's `shared_weights=False` does.
    pub fn with_separate_weights(self, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            weight2: Some(Parameter::glorot([self.width, self.width], rng)?),
            ..self
        })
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

    /// From `x` and `initial`, both `[sources, width]`, to `[destinations, width]`.
    pub fn forward(
        &self,
        g: &Topology,
        x: &Tensor,
        initial: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, x, initial, None, cx)
    }

    /// As [`Gcn2Conv::forward`], with `weights` `[edges]`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &Tensor,
        initial: &Tensor,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, x, initial, Some(weights), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: &Tensor,
        initial: &Tensor,
        weights: Option<&Tensor>,
        cx: &Context,
    ) -> Result<Tensor> {
        check_matrix("node features", x, self.width)?;
        check_matrix("the initial features", initial, self.width)?;
        check_one_node_set(g, "GCNII")?;
        let matrix = Propagation::new(g, weights, self.options, x.dtype())?;
        let smoothed = (matrix.apply(x)? * (1.0 - self.alpha))?;
        let restart = (g.dst_rows(initial)? * self.alpha)?;
        let mapped =
            |h: Tensor, weight| (h.matmul(&cx.read(weight))? * self.beta)? + h * (1.0 - self.beta);
        match &self.weight2 {
            Some(weight2) => mapped(smoothed, &self.weight1)? + mapped(restart, weight2),
            None => mapped((smoothed + restart)?, &self.weight1),
        }
    }
}
