//! The graph isomorphism network's layer.

use sinew_storage::Result;
use sinew_tensor::{Tensor, Topology};

use super::pair::{Conv, NodeInput, Pair};
use crate::{Context, Features, Mlp, Parameter, module};

/// `mlp((1 + ε) x_i + Σ x_j)`, over the neighbours `j` that send to node `i`.
///
/// From Xu et al., "How Powerful are Graph Neural Networks?" (2019). Parameters: `eps` `[1]`, and the
/// [`Mlp`]'s under `nn`.
///
/// ```
/// # use sinew_nn::{Context, GinConv, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GinConv::new(Mlp::new(&[8, 16, 4], rng)?)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GinConv {
    eps: Parameter,
    nn: Mlp,
}

module!(GinConv { eps, nn });

impl GinConv {
    /// A layer around `mlp`.
    pub fn new(mlp: Mlp) -> Result<Self> {
        Ok(Self {
            eps: Parameter::buffer(Tensor::new([0.0f32])?)?,
            nn: mlp,
        })
    }

    /// Sets `ε`, 0 until then, and keeps it fixed.
    pub fn with_epsilon(self, epsilon: f64) -> Result<Self> {
        Ok(Self {
            eps: Parameter::buffer(Tensor::new([epsilon as f32])?)?,
            ..self
        })
    }

    /// Learns `ε`, starting from this value.
    pub fn with_learned_epsilon(self, epsilon: f64) -> Result<Self> {
        Ok(Self {
            eps: Parameter::new(Tensor::new([epsilon as f32])?)?,
            ..self
        })
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`, the widths being the MLP's.
    pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, cx)
    }

    fn convolve(&self, g: &Topology, x: NodeInput<'_>, cx: &mut Context) -> Result<Tensor> {
        let own_weight = (cx.read(&self.eps) + 1)?;
        let neighbours = |x: &Tensor| g.sum(&g.src(x)?);
        let lin = self.nn.first();
        let first = match x.destinations {
            None => lin.after(
                |x| neighbours(x)? + g.dst_rows(x) * own_weight,
                x.sources,
                cx,
            ),
            // Each side is multiplied on its own, so that either may be sparse.
            Some(own) => lin.after(neighbours, x.sources, cx)? + lin.product(own, cx) * own_weight,
        };
        self.nn.after_first(first?, cx)
    }
}

impl Conv for GinConv {
    fn forward_pair(&self, g: &Topology, x: Pair<'_>, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::pair(g, x)?, cx)
    }
}
