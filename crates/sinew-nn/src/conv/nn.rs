//! The edge-conditioned convolution of message passing networks.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_required_edges};
use crate::features::check_matrix;
use crate::{Aggregation, Context, Linear, Mlp, Parameter, module};

/// `W x_i + Σ x_j mlp(e_ji) + b`, where the MLP turns the features of each edge `ji` into a matrix.
///
/// From Gilmer et al., "Neural Message Passing for Quantum Chemistry" (2017). Parameters: the [`Mlp`]'s under `nn`,
/// `lin.weight` and `bias`.
///
/// ```
/// # use sinew_nn::{Context, Mlp, NnConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = NnConv::new(8, 4, Mlp::new(&[5, 16, 8 * 4], rng)?, rng)?;
/// let bonds = Tensor::randn([2, 5], rng)?;
/// assert_eq!(conv.forward(&g, &x, &bonds, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NnConv {
    nn: Mlp,
    lin: Option<Linear>,
    bias: Option<Parameter>,
    inputs: usize,
    outputs: usize,
    aggregation: Aggregation,
}

module!(NnConv { nn, lin, bias, .. });

conv_with_required_edges!(NnConv, "edge features");

impl NnConv {
    /// A layer around `mlp`, which takes an edge's features and gives `inputs * outputs` numbers.
    pub fn new(inputs: usize, outputs: usize, mlp: Mlp, rng: &mut Rng) -> Result<Self> {
        ensure!(
            inputs.checked_mul(outputs) == Some(mlp.num_outputs()),
            Shape,
            "the MLP must give {inputs} × {outputs} numbers, not {}",
            mlp.num_outputs()
        );
        Ok(Self {
            nn: mlp,
            lin: Some(Linear::new(inputs, outputs, rng)?.without_bias()),
            bias: Some(Parameter::zeros([outputs])?),
            inputs,
            outputs,
            aggregation: Aggregation::Sum,
        })
    }

    /// Sets what replaces the sum.
    #[must_use]
    pub fn aggregation(self, aggregation: Aggregation) -> Self {
        Self {
            aggregation,
            ..self
        }
    }

    /// Takes a pair whose destinations have this width.
    pub fn with_destination_width(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let lin = Linear::new(width, self.outputs, rng)?.without_bias();
        Ok(Self {
            lin: self.lin.and(Some(lin)),
            ..self
        })
    }

    /// Leaves out `W x_i`.
    #[must_use]
    pub fn without_root(self) -> Self {
        Self { lin: None, ..self }
    }

    /// Leaves out `b`.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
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
        let sources = x.sources.to_dense()?;
        check_matrix("node features", &sources, self.inputs)?;
        super::check_edge_features(g, Some(edges), Some(self.nn.num_inputs()))?;
        let matrices = self
            .nn
            .forward(edges, cx)?
            .unflatten(1, [self.inputs, self.outputs])?;
        let messages = g
            .src(&sources)?
            .unsqueeze(1)?
            .matmul(&matrices)?
            .squeeze(1)?;
        let mut h = self.aggregation.reduce(g, &messages)?;
        if let Some(lin) = &self.lin {
            h = (h + x.project_destinations(g, lin, cx))?;
        }
        cx.add_bias(h, self.bias.as_ref())
    }
}
