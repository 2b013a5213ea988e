//! The graph convolutional network's layer.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_optional_edges};
use super::propagation::{Normalization, Propagation};
use crate::{Context, Features, Linear, Parameter, module};

/// `D^-½ A D^-½ x Wᵀ + b`, where `A` has a self-loop at every node and `D` holds its in-degrees.
///
/// From Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks" (2017). A node of
/// degree 0 sends and receives nothing. On a sampled block, `D` is that of the whole graph. Parameters:
/// `lin.weight` `[outputs, inputs]` and `bias`.
///
/// Of a [pair](crate::Conv) it reads only the sources. Between two sets of nodes it must be built without self-loops
/// and normalisation.
///
/// ```
/// # use sinew_nn::{Context, GcnConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GcnConv::new(8, 4, rng)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GcnConv {
    bias: Option<Parameter>,
    lin: Linear,
    options: Normalization,
}

module!(GcnConv { bias, lin, .. });

conv_with_optional_edges!(GcnConv);

impl GcnConv {
    /// A layer with self-loops, normalisation and a bias.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let lin = Linear::glorot(inputs, outputs, rng)?.without_bias();
        Ok(Self {
            bias: Some(Parameter::zeros([outputs])?),
            lin,
            options: Normalization::GCN,
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Adds no self-loops.
    #[must_use]
    pub fn without_self_loops(mut self) -> Self {
        self.options.loop_weight = None;
        self
    }

    /// Sets the weight of the loop that a node without one gets. PyG's `improved` is 2.
    #[must_use]
    pub fn self_loop_weight(mut self, weight: f64) -> Self {
        self.options.loop_weight = Some(weight);
        self
    }

    /// Leaves out `D`. Unlike in PyG, self-loops are still added.
    #[must_use]
    pub fn without_normalization(mut self) -> Self {
        self.options.normalizes = false;
        self
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`GcnConv::forward`], with `weights` `[edges]` as the entries of `A`.
    ///
    /// A negative degree is an error. For blocks, see [`gcn_weights`](crate::gcn_weights).
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &dyn Features,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, Some(weights), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        weights: Option<&Tensor>,
        cx: &Context,
    ) -> Result<Tensor> {
        let propagate =
            |x: &Tensor| Propagation::new(g, weights, self.options, x.dtype())?.apply(x);
        cx.add_bias(
            self.lin.after(propagate, x.sources, cx)?,
            self.bias.as_ref(),
        )
    }
}
