//! Dot-product attention over a graph's edges.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::attention::{Heads, attention_methods};
use super::edge_input;
use super::pair::{NodeInput, conv_with_optional_edges, replacing};
use crate::{Context, Features, Linear, module};

/// For each head, `Σ softmax(q_i · k_j / sqrt(width)) v_j` over the neighbours `j` that send to node `i`, plus
/// a skip term from `x_i`. Queries, keys, values and the skip term are affine maps of `x`.
///
/// From Shi et al., "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised Classification"
/// (2021). Parameters: `lin_{key, query, value, skip}.*`; if asked for, `lin_edge.weight` and `lin_beta.weight`.
///
/// ```
/// # use sinew_nn::{Context, TransformerConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = TransformerConv::new(8, 4, 2, rng)?.with_gate(rng)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 2 * 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TransformerConv {
    lin_key: Linear,
    lin_query: Linear,
    lin_value: Linear,
    lin_edge: Option<Linear>,
    lin_skip: Linear,
    lin_beta: Option<Linear>,
    heads: Heads,
}

module!(TransformerConv {
    lin_key,
    lin_query,
    lin_value,
    lin_edge,
    lin_skip,
    lin_beta,
    ..
});

conv_with_optional_edges!(TransformerConv);

impl TransformerConv {
    /// A layer of `heads` heads, each `width` wide.
    pub fn new(inputs: usize, width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        let heads = Heads::new(heads, width)?;
        let mut linear = || Linear::new(inputs, heads.total(), rng);
        let lin_key = linear()?;
        let lin_query = linear()?;
        let lin_value = linear()?;
        let lin_skip = linear()?;
        Ok(Self {
            lin_key,
            lin_query,
            lin_value,
            lin_edge: None,
            lin_skip,
            lin_beta: None,
            heads,
        })
    }

    /// Takes destinations of another width than the sources, in a [pair](crate::Conv). `lin_query` and `lin_skip`
    /// are drawn afresh.
    pub fn with_destination_width(mut self, width: usize, rng: &mut Rng) -> Result<Self> {
        for lin in [&mut self.lin_query, &mut self.lin_skip] {
            *lin = replacing(lin, Linear::new(width, lin.num_outputs(), rng)?);
        }
        Ok(self)
    }

    /// Adds a projection of edge features of this width to keys and values.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            lin_edge: Some(Linear::new(width, self.heads.total(), rng)?.without_bias()),
            ..self
        })
    }

    /// Mixes the skip term `s` and the attention's result `m` as `β s + (1 - β) m`, where `β` is the sigmoid of
    /// a linear map of `[m, s, m - s]`.
    pub fn with_gate(self, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            lin_beta: Some(Linear::new(3 * self.lin_skip.num_outputs(), 1, rng)?.without_bias()),
            ..self
        })
    }

    /// Averages the heads, instead of putting them side by side. The narrower skip term is drawn afresh.
    pub fn with_averaged_heads(mut self, rng: &mut Rng) -> Result<Self> {
        let skip = Linear::new(self.lin_skip.num_inputs(), self.heads.width, rng)?;
        self.lin_skip = replacing(&self.lin_skip, skip);
        self.heads.averaged = true;
        if self.lin_beta.is_some() {
            self.with_gate(rng)
        } else {
            Ok(self)
        }
    }

    /// Removes all four biases.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            lin_key: self.lin_key.without_bias(),
            lin_query: self.lin_query.without_bias(),
            lin_value: self.lin_value.without_bias(),
            lin_skip: self.lin_skip.without_bias(),
            ..self
        }
    }

    attention_methods!();

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let heads = self.heads;
        let queries =
            (x.project_destinations(g, &self.lin_query, cx)? / (heads.width as f64).sqrt())?;
        let mut keys = g.src(&heads.split(self.lin_key.forward(x.sources, cx)?)?)?;
        let mut values = g.src(&heads.split(self.lin_value.forward(x.sources, cx)?)?)?;
        if let Some((lin, edges)) = edge_input(g, self.lin_edge.as_ref(), edges)? {
            let edges = heads.split(lin.forward(edges, cx)?)?;
            keys = (keys + &edges)?;
            values = (values + &edges)?;
        }
        let scores = (g.dst(&heads.split(queries)?) * keys)?.sum_keepdim(2)?;
        let out = heads.attend(g, &scores, &values, cx)?;
        let skip = x.project_destinations(g, &self.lin_skip, cx)?;
        let Some(lin_beta) = &self.lin_beta else {
            return out + skip;
        };
        let difference = (&out - &skip)?;
        let beta = lin_beta
            .forward(&Tensor::concat(&[&out, &skip, &difference], 1)?, cx)?
            .sigmoid()?;
        out - beta * difference
    }
}
