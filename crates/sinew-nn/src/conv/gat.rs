//! The graph attention network's layer.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::attention::{Heads, attention_methods, gat_options};
use crate::features::check_rank;
use crate::{Context, Features, Linear, Parameter, module};

/// For each head, `Σ softmax(leaky_relu(a_src · z_j + a_dst · z_i)) z_j` with `z = x Wᵀ`, over the neighbours
/// `j` that send to node `i`; then a bias.
///
/// From Veličković et al., "Graph Attention Networks" (2018). Parameters: `lin.weight`, `att_src` and `att_dst`
/// `[1, heads, width]`, and `bias`; with edge features, `lin_edge.weight` and `att_edge`.
///
/// ```
/// # use sinew_nn::{Context, GatConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GatConv::new(8, 4, 2, rng)?.dropout(0.6);
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 2 * 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GatConv {
    att_src: Parameter,
    att_dst: Parameter,
    att_edge: Option<Parameter>,
    bias: Option<Parameter>,
    lin: Linear,
    lin_edge: Option<Linear>,
    heads: Heads,
    negative_slope: f64,
    self_loops: bool,
}

module!(GatConv {
    att_src,
    att_dst,
    att_edge,
    bias,
    lin,
    lin_edge,
    ..
});

impl GatConv {
    /// A layer of `heads` heads, each `width` wide.
    pub fn new(inputs: usize, width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        let heads = Heads::new(heads, width)?;
        Ok(Self {
            lin: Linear::glorot(inputs, heads.total(), rng)?.without_bias(),
            att_src: heads.vectors(rng)?,
            att_dst: heads.vectors(rng)?,
            att_edge: None,
            bias: Some(Parameter::zeros([heads.total()])?),
            lin_edge: None,
            heads,
            negative_slope: 0.2,
            self_loops: true,
        })
    }

    /// Adds a third term to each score, from edge features of this width.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let lin_edge = Linear::glorot(width, self.heads.total(), rng)?.without_bias();
        Ok(Self {
            lin_edge: Some(lin_edge),
            att_edge: Some(self.heads.vectors(rng)?),
            ..self
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    gat_options!();
    attention_methods!();

    fn convolve(
        &self,
        g: &Topology,
        x: &dyn Features,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        check_rank(x)?;
        let (g, projected) =
            &self
                .heads
                .edges(g, self.self_loops, self.lin_edge.as_ref(), edges, cx)?;
        let z = self.heads.split(self.lin.forward(x, cx)?)?.store()?;
        let score = |z: &Tensor, vectors| (z * cx.read(vectors))?.sum_keepdim(2);
        let mut scores =
            (g.src(&score(&z, &self.att_src)?)? + g.dst(&score(&g.dst_rows(&z)?, &self.att_dst)?))?;
        if let (Some(edges), Some(vectors)) = (projected, &self.att_edge) {
            scores = (scores + score(edges, vectors))?;
        }
        let out =
            self.heads
                .attend(g, &scores.leaky_relu(self.negative_slope)?, &g.src(&z)?, cx)?;
        cx.add_bias(out, self.bias.as_ref())
    }
}
