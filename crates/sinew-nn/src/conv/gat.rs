//! The graph attention network's layer.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::attention::{Heads, attention_methods, gat_options};
use super::pair::{NodeInput, conv_with_optional_edges};
use crate::{Context, Features, Linear, Module, Parameter, Visitor, VisitorMut};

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
    /// Present if the destinations have a projection of their own.
    lin_dst: Option<Linear>,
    lin_edge: Option<Linear>,
    heads: Heads,
    negative_slope: f64,
    self_loops: bool,
}

// `module!` cannot say that the name of `lin` depends on the layer.
impl Module for GatConv {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        let lin_name = self.lin_name();
        visitor.field("att_src", &self.att_src);
        visitor.field("att_dst", &self.att_dst);
        visitor.field("att_edge", &self.att_edge);
        visitor.field("bias", &self.bias);
        visitor.field(lin_name, &self.lin);
        visitor.field("lin_dst", &self.lin_dst);
        visitor.field("lin_edge", &self.lin_edge);
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        let lin_name = self.lin_name();
        visitor.field("att_src", &mut self.att_src);
        visitor.field("att_dst", &mut self.att_dst);
        visitor.field("att_edge", &mut self.att_edge);
        visitor.field("bias", &mut self.bias);
        visitor.field(lin_name, &mut self.lin);
        visitor.field("lin_dst", &mut self.lin_dst);
        visitor.field("lin_edge", &mut self.lin_edge);
    }
}

conv_with_optional_edges!(GatConv);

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
            lin_dst: None,
            lin_edge: None,
            heads,
            negative_slope: 0.2,
            self_loops: true,
        })
    }

    /// Gives the destinations of a [pair](crate::Conv) their own width and projection. As in PyG, the two
    /// projections are then named `lin_src` and `lin_dst`.
    pub fn with_destination_width(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let lin_dst = Linear::glorot(width, self.heads.total(), rng)?.without_bias();
        Ok(Self {
            lin_dst: Some(lin_dst),
            ..self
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

    fn lin_name(&self) -> &'static str {
        if self.lin_dst.is_some() {
            "lin_src"
        } else {
            "lin"
        }
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let heads = self.heads;
        let z_src = heads.split(self.lin.forward(x.sources, cx)?)?;
        let z_dst = match (&self.lin_dst, x.destinations) {
            (None, None) => g.dst_rows(&z_src)?,
            (own, _) => {
                heads.split(x.project_destinations(g, own.as_ref().unwrap_or(&self.lin), cx)?)?
            }
        };
        let (g, edges) = heads.edges(g, self.self_loops, self.lin_edge.as_ref(), edges, cx)?;

        let score = |z: &Tensor, vectors| (z * cx.read(vectors))?.sum_keepdim(2);
        let from_source = g.src(&score(&z_src, &self.att_src)?)?;
        let from_destination = g.dst(&score(&z_dst, &self.att_dst)?)?;
        let mut scores = (from_source + from_destination)?;
        if let (Some(edges), Some(vectors)) = (&edges, &self.att_edge) {
            scores = (scores + score(edges, vectors))?;
        }
        let scores = scores.leaky_relu(self.negative_slope)?;
        let out = heads.attend(&g, &scores, &g.src(&z_src)?, cx)?;
        cx.add_bias(out, self.bias.as_ref())
    }
}
