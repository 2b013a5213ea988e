//! Graph attention whose ranking of neighbours depends on who asks.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::attention::{Heads, attention_methods, gat_options};
use super::pair::{NodeInput, conv_with_optional_edges, replacing};
use crate::{Context, Features, Linear, Parameter, module};

/// For each head, `Σ softmax(a · leaky_relu(W_l x_j + W_r x_i)) W_l x_j`, over the neighbours `j` that send to
/// node `i`; then a bias.
///
/// From Brody, Alon and Yahav, "How Attentive are Graph Attention Networks?" (2022). Parameters: `lin_l.*`,
/// `lin_r.*`, `att` `[1, heads, width]` and `bias`; with edge features, `lin_edge.weight`.
///
/// ```
/// # use sinew_nn::{Context, GatV2Conv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GatV2Conv::new(8, 4, 2, rng)?.with_averaged_heads()?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GatV2Conv {
    att: Parameter,
    bias: Option<Parameter>,
    lin_l: Linear,
    lin_r: Linear,
    lin_edge: Option<Linear>,
    heads: Heads,
    negative_slope: f64,
    self_loops: bool,
}

module!(GatV2Conv {
    att,
    bias,
    lin_l,
    lin_r,
    lin_edge,
    ..
});

conv_with_optional_edges!(GatV2Conv);

impl GatV2Conv {
    /// A layer of `heads` heads, each `width` wide.
    pub fn new(inputs: usize, width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        let heads = Heads::new(heads, width)?;
        Ok(Self {
            lin_l: Linear::glorot(inputs, heads.total(), rng)?,
            lin_r: Linear::glorot(inputs, heads.total(), rng)?,
            att: heads.vectors(rng)?,
            bias: Some(Parameter::zeros([heads.total()])?),
            lin_edge: None,
            heads,
            negative_slope: 0.2,
            self_loops: true,
        })
    }

    /// Takes destinations of another width than the sources, in a [pair](crate::Conv). `lin_r` is drawn afresh.
    pub fn with_destination_width(mut self, width: usize, rng: &mut Rng) -> Result<Self> {
        self.lin_r = replacing(&self.lin_r, Linear::glorot(width, self.heads.total(), rng)?);
        Ok(self)
    }

    /// Adds a projection of edge features of this width inside the leaky ReLU.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            lin_edge: Some(Linear::glorot(width, self.heads.total(), rng)?.without_bias()),
            ..self
        })
    }

    /// Removes all three biases.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            bias: None,
            lin_l: self.lin_l.without_bias(),
            lin_r: self.lin_r.without_bias(),
            ..self
        }
    }

    gat_options!();
    attention_methods!();

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let heads = self.heads;
        let z_src = heads.split(self.lin_l.forward(x.sources, cx)?)?;
        let z_dst = heads.split(x.project_destinations(g, &self.lin_r, cx)?)?;
        let (g, projected) = heads.edges(g, self.self_loops, self.lin_edge.as_ref(), edges, cx)?;

        let values = g.src(&z_src)?;
        let mut pairs = (&values + g.dst(&z_dst))?;
        if let Some(edges) = projected {
            pairs = (pairs + edges)?;
        }
        let scores =
            (pairs.leaky_relu(self.negative_slope) * cx.read(&self.att))?.sum_keepdim(2)?;
        let out = heads.attend(&g, &scores, &values, cx)?;
        cx.add_bias(out, self.bias.as_ref())
    }
}
