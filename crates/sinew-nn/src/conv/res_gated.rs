//! The residual gated graph convolution, known as GatedGCN.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_optional_edges};
use crate::features::check_matrix;
use crate::{Context, Linear, Parameter, module};

/// `W_skip x_i + Σ sigmoid(key(x_i) + query(x_j)) * value(x_j) + b`, over the neighbours `j` that send to node `i`.
///
/// From Bresson and Laurent, "Residual Gated Graph ConvNets" (2017). Edge features are joined to the input of the
/// key, the query and the value. Parameters: `lin_key.*`, `lin_query.*`, `lin_value.*`, `lin_skip.weight` and `bias`.
///
/// ```
/// # use sinew_nn::{Context, ResGatedGraphConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = ResGatedGraphConv::new(8, 4, rng)?.with_edge_features(5, rng)?;
/// let bonds = Tensor::randn([2, 5], rng)?;
/// assert_eq!(conv.forward_with_edges(&g, &x, &bonds, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ResGatedGraphConv {
    lin_key: Linear,
    lin_query: Linear,
    lin_value: Linear,
    lin_skip: Option<Linear>,
    bias: Option<Parameter>,
    widths: Widths,
}

#[derive(Clone, Copy, Debug)]
struct Widths {
    sources: usize,
    destinations: usize,
    edges: Option<usize>,
    outputs: usize,
}

module!(ResGatedGraphConv {
    lin_key,
    lin_query,
    lin_value,
    lin_skip,
    bias,
    ..
});

impl ResGatedGraphConv {
    /// A layer without edge features.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let widths = Widths {
            sources: inputs,
            destinations: inputs,
            edges: None,
            outputs,
        };
        Self::with_widths(widths, rng)
    }

    fn with_widths(widths: Widths, rng: &mut Rng) -> Result<Self> {
        let edges = widths.edges.unwrap_or(0);
        let mut lin = |nodes: usize| Linear::new(nodes.saturating_add(edges), widths.outputs, rng);
        Ok(Self {
            lin_key: lin(widths.destinations)?,
            lin_query: lin(widths.sources)?,
            lin_value: lin(widths.sources)?,
            lin_skip: Some(Linear::new(widths.destinations, widths.outputs, rng)?.without_bias()),
            bias: Some(Parameter::zeros([widths.outputs])?),
            widths,
        })
    }

    /// New weights of these widths, without the parts that were removed from this layer.
    fn resized(self, widths: Widths, rng: &mut Rng) -> Result<Self> {
        let new = Self::with_widths(widths, rng)?;
        Ok(Self {
            lin_skip: self.lin_skip.and(new.lin_skip),
            bias: self.bias,
            ..new
        })
    }

    /// Takes edge features of this width.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let widths = Widths {
            edges: Some(width),
            ..self.widths
        };
        self.resized(widths, rng)
    }

    /// Takes a pair whose destinations have this width.
    pub fn with_destination_width(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let widths = Widths {
            destinations: width,
            ..self.widths
        };
        self.resized(widths, rng)
    }

    /// Leaves out `W_skip x_i`.
    #[must_use]
    pub fn without_root(self) -> Self {
        Self {
            lin_skip: None,
            ..self
        }
    }

    /// Leaves out `b`.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`ResGatedGraphConv::forward`], with a row of `edges` for each edge.
    pub fn forward_with_edges(
        &self,
        g: &Topology,
        x: &Tensor,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, Some(edges), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let sources = x.sources.to_dense()?;
        let own = x.dense_destinations(g)?;
        check_matrix("node features", &sources, self.widths.sources)?;
        check_matrix("the destinations' features", &own, self.widths.destinations)?;
        super::check_edge_features(g, edges, self.widths.edges)?;
        let with_edges = |nodes: Tensor| match edges {
            Some(edges) => Tensor::concat(&[&nodes, edges], 1),
            None => Ok(nodes),
        };
        let senders = with_edges(g.src(&sources)?)?;
        let keys = self.lin_key.forward(&with_edges(g.dst(&own)?)?, cx)?;
        let gates = (keys + self.lin_query.forward(&senders, cx))?.sigmoid()?;
        let mut h = g.sum(&(gates * self.lin_value.forward(&senders, cx))?)?;
        if let Some(skip) = &self.lin_skip {
            h = (h + skip.forward(&own, cx))?;
        }
        cx.add_bias(h, self.bias.as_ref())
    }
}

conv_with_optional_edges!(ResGatedGraphConv);
