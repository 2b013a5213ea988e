//! GraphSAGE's layer.

use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::edge_input;
use super::pair::{NodeInput, conv_with_optional_edges};
use crate::{Aggregation, Context, Features, Linear, module};

/// `W_l mean(x_j) + b + W_r x_i`, over the neighbours `j` that send to node `i`.
///
/// From Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs" (2017). Parameters:
/// `lin_l.weight`, `lin_l.bias` and `lin_r.weight`; if asked for, `lin_edge.weight`.
///
/// ```
/// # use sinew_nn::{Aggregation, Context, SageConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = SageConv::new(8, 4, rng)?.aggregation(Aggregation::Max);
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SageConv {
    neighbours: Linear,
    root: Option<Linear>,
    edges: Option<Linear>,
    aggregation: Aggregation,
    unit_rows: bool,
}

module!(SageConv { neighbours as "lin_l", root as "lin_r", edges as "lin_edge", .. });

conv_with_optional_edges!(SageConv);

impl SageConv {
    /// A layer that takes the mean of the neighbours.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let neighbours = Linear::new(inputs, outputs, rng)?;
        let root = Linear::new(inputs, outputs, rng)?;
        Ok(Self {
            neighbours,
            root: Some(root.without_bias()),
            edges: None,
            aggregation: Aggregation::Mean,
            unit_rows: false,
        })
    }

    /// Takes destinations of another width than the sources, in a [pair](crate::Conv). `lin_r` is drawn afresh.
    pub fn with_destination_width(mut self, width: usize, rng: &mut Rng) -> Result<Self> {
        if let Some(root) = &mut self.root {
            *root = Linear::new(width, root.num_outputs(), rng)?.without_bias();
        }
        Ok(self)
    }

    /// Adds `W_e mean(e_ji)` for edge features of this width, as if each neighbour's row were followed by its edge's.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let edges = Linear::new(width, self.neighbours.num_outputs(), rng)?.without_bias();
        Ok(Self {
            edges: Some(edges),
            ..self
        })
    }

    /// Sets what replaces the mean. A maximum or minimum makes sparse features dense first.
    #[must_use]
    pub fn aggregation(self, aggregation: Aggregation) -> Self {
        Self {
            aggregation,
            ..self
        }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            neighbours: self.neighbours.without_bias(),
            ..self
        }
    }

    /// Leaves out the node's own features.
    #[must_use]
    pub fn without_root(self) -> Self {
        Self { root: None, ..self }
    }

    /// Scales each output row to length 1, as PyG's `normalize` does.
    #[must_use]
    pub fn with_unit_rows(self) -> Self {
        Self {
            unit_rows: true,
            ..self
        }
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`SageConv::forward`], with a row of `edges` for each edge, for a layer built
    /// [`with_edge_features`](Self::with_edge_features).
    pub fn forward_with_edges(
        &self,
        g: &Topology,
        x: &dyn Features,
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
        let aggregation = self.aggregation;
        let mut out = aggregation.then_linear(g, |x| g.src(x), x.sources, &self.neighbours, cx)?;
        if let Some((lin, edges)) = edge_input(g, self.edges.as_ref(), edges)? {
            out = (out + lin.forward(&aggregation.reduce(g, edges)?, cx))?;
        }
        if let Some(root) = &self.root {
            out = (out + x.project_destinations(g, root, cx))?;
        }
        if !self.unit_rows {
            return Ok(out);
        }
        // PyTorch's `normalize` divides by at least 1e-12, so that a row of zeros stays zero.
        let lengths = (&out * &out)?.sum_keepdim(1)?.maximum(1e-24)?.sqrt()?;
        out / lengths
    }
}
