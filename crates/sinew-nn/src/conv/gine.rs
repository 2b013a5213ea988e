//! The graph isomorphism network's layer, with edge features.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_required_edges};
use crate::features::check_matrix;
use crate::{Context, Linear, Mlp, Parameter, module};

/// `mlp((1 + ε) x_i + Σ relu(x_j + e_ji))`, over the edges `ji` that arrive at node `i`.
///
/// From Hu et al., "Strategies for Pre-training Graph Neural Networks" (2020). Parameters: `eps` `[1]`, the
/// [`Mlp`]'s under `nn`, and `lin.*` if edge features are projected.
///
/// ```
/// # use sinew_nn::{Context, GineConv, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GineConv::new(Mlp::new(&[8, 16, 4], rng)?)?.with_edge_features(5, rng)?;
/// let bonds = Tensor::randn([2, 5], rng)?;
/// assert_eq!(conv.forward(&g, &x, &bonds, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GineConv {
    eps: Parameter,
    nn: Mlp,
    lin: Option<Linear>,
}

module!(GineConv { eps, nn, lin });

conv_with_required_edges!(GineConv, "edge features");

impl GineConv {
    /// A layer around `mlp`, for edge features as wide as the nodes'.
    pub fn new(mlp: Mlp) -> Result<Self> {
        Ok(Self {
            eps: Parameter::buffer(Tensor::new([0.0f32])?)?,
            nn: mlp,
            lin: None,
        })
    }

    /// Takes edge features of this width, and projects them to the nodes'.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            lin: Some(Linear::new(width, self.nn.num_inputs(), rng)?),
            ..self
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

    /// From `x` `[sources, inputs]` and a row of `edges` for each edge to `[destinations, outputs]`.
    pub fn forward(
        &self,
        g: &Topology,
        x: &Tensor,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, edges, cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let width = self.nn.num_inputs();
        let sources = x.sources.to_dense()?;
        let own = x.dense_destinations(g)?;
        check_matrix("node features", &sources, width)?;
        check_matrix("the destinations' features", &own, width)?;
        let edge_width = self.lin.as_ref().map_or(width, Linear::num_inputs);
        super::check_edge_features(g, Some(edges), Some(edge_width))?;
        let edges = match &self.lin {
            Some(lin) => lin.forward(edges, cx)?,
            None => edges.clone(),
        };
        let neighbours = g.sum(&(g.src(&sources) + edges)?.relu()?)?;
        self.nn
            .forward(&(neighbours + own * (cx.read(&self.eps) + 1))?, cx)
    }
}
