//! The layer of GraphGPS: a convolution beside attention over the whole graph.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::Conv;
use crate::features::check_matrix;
use crate::{BatchNorm, Context, DenseBatch, Linear, MultiheadAttention, module};

/// `norm3(h + mlp(h))`, where `h = norm1(x + conv(x)) + norm2(x + attention(x))`.
///
/// From Rampášek et al., "Recipe for a General, Powerful, Scalable Graph Transformer" (2022). Each node attends to
/// all nodes of its graph, so the cost is the number of graphs times the square of the largest. Parameters: the
/// convolution's under `conv`, `attn.*`, `mlp.0.*`, `mlp.3.*`, and the [`BatchNorm`]s `norm1` to `norm3`.
///
/// ```
/// # use sinew_nn::{Context, GinConv, GpsConv, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(5, [0, 1, 3], [1, 2, 4])?;
/// let groups = Topology::from_segments(&[3, 2])?;
/// let conv = GpsConv::new(8, GinConv::new(Mlp::new(&[8, 8, 8], rng)?)?, 2, rng)?;
/// let h = conv.forward(&g, &groups, &Tensor::randn([5, 8], rng)?, &mut Context::inference())?;
/// assert_eq!(h.shape(), [5, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GpsConv<C> {
    conv: C,
    attn: MultiheadAttention,
    widen: Linear,
    narrow: Linear,
    norm1: BatchNorm,
    norm2: BatchNorm,
    norm3: BatchNorm,
    activation: fn(&Tensor) -> Result<Tensor>,
    dropout: f64,
}

module!(GpsConv<C> { conv, attn, widen as "mlp.0", narrow as "mlp.3", norm1, norm2, norm3, .. });

impl<C: Conv> GpsConv<C> {
    /// A layer around `conv`, which takes and gives `width` columns. The `heads` share those columns evenly.
    pub fn new(width: usize, conv: C, heads: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            conv,
            attn: MultiheadAttention::new(width, heads, rng)?,
            widen: Linear::new(width, 2 * width, rng)?,
            narrow: Linear::new(2 * width, width, rng)?,
            norm1: BatchNorm::new(width)?,
            norm2: BatchNorm::new(width)?,
            norm3: BatchNorm::new(width)?,
            activation: Tensor::relu,
            dropout: 0.0,
        })
    }

    /// Sets the MLP's activation, ReLU until then.
    #[must_use]
    pub fn activation(self, activation: fn(&Tensor) -> Result<Tensor>) -> Self {
        Self { activation, ..self }
    }

    /// Sets the rate of dropout after the convolution, the attention and each layer of the MLP.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Sets the rate of dropout on the attention weights.
    #[must_use]
    pub fn attention_dropout(self, dropout: f64) -> Self {
        Self {
            attn: self.attn.dropout(dropout),
            ..self
        }
    }

    /// From `x` `[nodes, width]` to the same shape. `groups` joins each node to its graph, as
    /// [`Topology::from_groups`] does. It cannot be symbolic.
    pub fn forward(
        &self,
        g: &Topology,
        groups: &Topology,
        x: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, groups, x, None, cx)
    }

    /// As [`GpsConv::forward`], giving `edges` to the convolution.
    pub fn forward_with_edges(
        &self,
        g: &Topology,
        groups: &Topology,
        x: &Tensor,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, groups, x, Some(edges), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        groups: &Topology,
        x: &Tensor,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let width = self.widen.num_inputs();
        check_matrix("node features", x, width)?;
        super::check_whole_graph(g, "GPS")?;
        let local = match edges {
            Some(edges) => self.conv.forward_pair_with_edges(g, (x, x), edges, cx)?,
            None => self.conv.forward_pair(g, (x, x), cx)?,
        };
        check_matrix("the convolution's output", &local, width)?;
        let local = self
            .norm1
            .forward(&(x + cx.dropout(&local, self.dropout))?, cx)?;

        let dense = DenseBatch::new(groups)?;
        let global = dense.unpad(&self.attn.forward(&dense.pad(x)?, Some(dense.mask()), cx)?)?;
        let global = self
            .norm2
            .forward(&(x + cx.dropout(&global, self.dropout))?, cx)?;

        let h = (local + global)?;
        let hidden = (self.activation)(&self.widen.forward(&h, cx)?)?;
        let update = self
            .narrow
            .forward(&cx.dropout(&hidden, self.dropout)?, cx)?;
        self.norm3
            .forward(&(h + cx.dropout(&update, self.dropout))?, cx)
    }
}
