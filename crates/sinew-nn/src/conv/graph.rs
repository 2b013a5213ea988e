//! The layer of k-GNNs.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::check_edge_rows;
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_optional_edges};
use crate::{Aggregation, Context, Features, Linear, module};

/// `W_rel Σ w_ji x_j + b + W_root x_i`, over the neighbours `j` that send to node `i`. Unless given, each weight is 1.
///
/// From Morris et al., "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks" (2019). It is PyG's
/// `GraphConv`; DGL's layer of that name is [`GcnConv`](crate::GcnConv). Parameters: `lin_rel.weight`, `lin_rel.bias` and
/// `lin_root.weight`.
///
/// ```
/// # use sinew_nn::{Context, GraphConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let weights = Tensor::new([0.5f32, 2.0])?;
/// let h = GraphConv::new(8, 4, rng)?.forward_weighted(&g, &x, &weights, &mut Context::inference())?;
/// assert_eq!(h.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphConv {
    neighbours: Linear,
    root: Linear,
    aggregation: Aggregation,
}

module!(GraphConv { neighbours as "lin_rel", root as "lin_root", .. });

conv_with_optional_edges!(GraphConv);

impl GraphConv {
    /// A layer that sums the neighbours.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            neighbours: Linear::new(inputs, outputs, rng)?,
            root: Linear::new(inputs, outputs, rng)?.without_bias(),
            aggregation: Aggregation::Sum,
        })
    }

    /// Takes destinations of another width than the sources, in a [pair](crate::Conv). `lin_root` is drawn afresh.
    pub fn with_destination_width(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let root = Linear::new(width, self.root.num_outputs(), rng)?.without_bias();
        Ok(Self { root, ..self })
    }

    /// Sets what replaces the sum. A maximum or minimum makes sparse features dense first.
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

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`GraphConv::forward`], with `weights` `[edges]`.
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
        cx: &mut Context,
    ) -> Result<Tensor> {
        if let Some(weights) = weights {
            ensure!(
                weights.rank() == 1,
                Shape,
                "edge weights must be [edges], not {}",
                weights.shape()
            );
            check_edge_rows(g, weights)?;
        }
        let messages = |x: &Tensor| match weights {
            Some(weights) => weights.unsqueeze(1)? * g.src(x)?,
            None => g.src(x),
        };
        let neighbours =
            self.aggregation
                .then_linear(g, messages, x.sources, &self.neighbours, cx)?;
        neighbours + x.project_destinations(g, &self.root, cx)?
    }
}
