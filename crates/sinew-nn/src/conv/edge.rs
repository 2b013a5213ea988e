//! The edge convolution of point clouds.

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Tensor, Topology};

use super::pair::{Conv, NodeInput, Pair};
use crate::features::check_matrix;
use crate::{Aggregation, Context, Mlp, module};

/// `max mlp([x_i, x_j - x_i])`, over the neighbours `j` that send to node `i`.
///
/// From Wang et al., "Dynamic Graph CNN for Learning on Point Clouds" (2019). Parameters: the [`Mlp`]'s, under `nn`.
///
/// ```
/// # use sinew_nn::{Context, EdgeConv, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = EdgeConv::new(Mlp::new(&[2 * 8, 16, 4], rng)?)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct EdgeConv {
    nn: Mlp,
    aggregation: Aggregation,
}

module!(EdgeConv { nn, .. });

impl EdgeConv {
    /// A layer around `mlp`, which takes twice the nodes' width.
    pub fn new(mlp: Mlp) -> Result<Self> {
        let width = mlp.num_inputs();
        ensure!(
            width.is_multiple_of(2),
            Shape,
            "the MLP must take twice the nodes' width, not {width}"
        );
        Ok(Self {
            nn: mlp,
            aggregation: Aggregation::Max,
        })
    }

    /// Sets what replaces the maximum.
    #[must_use]
    pub fn aggregation(self, aggregation: Aggregation) -> Self {
        Self {
            aggregation,
            ..self
        }
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, cx)
    }

    fn convolve(&self, g: &Topology, x: NodeInput<'_>, cx: &mut Context) -> Result<Tensor> {
        let width = self.nn.num_inputs() / 2;
        let sources = x.sources.to_dense()?;
        let own = x.dense_destinations(g)?;
        check_matrix("node features", &sources, width)?;
        check_matrix("the destinations' features", &own, width)?;
        // `[A, B] [x_i, x_j - x_i] = (A - B) x_i + B x_j`: the first product is taken per node, not per edge.
        let first = self.nn.first();
        let halves = cx.read(first.weight()).split(1, 2)?;
        let own = own.matmul_transposed(&(&halves[0] - &halves[1])?)?;
        let own = cx.add_bias(own, first.bias())?;
        let pairs = (g.dst(&own)? + g.src(&sources.matmul_transposed(&halves[1])?))?;
        self.aggregation.reduce(g, &self.nn.after_first(pairs, cx)?)
    }
}

impl Conv for EdgeConv {
    fn forward_pair(&self, g: &Topology, x: Pair<'_>, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::pair(g, x)?, cx)
    }
}
