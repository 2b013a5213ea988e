//! The gated graph network.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_optional_edges};
use super::propagation::edge_weights;
use crate::{Aggregation, Context, GruCell, Parameter, module};

/// Repeats `h_i = gru(Σ h_j W_t, h_i)` for the steps `t`, starting from `x` padded with zeros.
///
/// From Li et al., "Gated Graph Sequence Neural Networks" (2016). Parameters: `weight` `[steps, width, width]`,
/// and the [`GruCell`]'s under `rnn`.
///
/// ```
/// # use sinew_nn::{Context, GatedGraphConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = GatedGraphConv::new(16, 3, rng)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 16]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GatedGraphConv {
    weight: Parameter,
    rnn: GruCell,
    aggregation: Aggregation,
}

module!(GatedGraphConv { weight, rnn, .. });

conv_with_optional_edges!(GatedGraphConv);

impl GatedGraphConv {
    /// A layer of `steps` steps on a state of `width` columns.
    pub fn new(width: usize, steps: usize, rng: &mut Rng) -> Result<Self> {
        ensure!(
            steps > 0,
            Input,
            "a gated graph layer needs at least one step"
        );
        let weight = Parameter::for_inputs([steps, width, width], width, rng)?;
        Ok(Self {
            weight,
            rnn: GruCell::new(width, width, rng)?,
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

    /// Removes the cell's biases.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            rnn: self.rnn.without_bias(),
            ..self
        }
    }

    /// From `x`, at most `width` wide, to `[nodes, width]`. A sampled block serves for one step only.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`GatedGraphConv::forward`], each message scaled by its entry in `weights` `[edges]`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &Tensor,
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
        let matrices = cx.read(&self.weight);
        let steps = matrices.size(0)?;
        let width = matrices.size(1)?;
        super::check_hops(g, steps)?;
        let mut h = padded(x.sources.to_dense()?, width)?;
        let mut own = match x.destinations {
            Some(own) => padded(own.to_dense()?, width)?,
            None => g.dst_rows(&h)?,
        };
        let weights = weights
            .map(|weights| edge_weights(g, weights, h.dtype()))
            .transpose()?;
        for matrix in matrices.split(0, steps)? {
            let mut messages = g.src(&h.matmul(&matrix.squeeze(0)?)?)?;
            if let Some(weights) = &weights {
                messages = (weights * messages)?;
            }
            h = self
                .rnn
                .forward(&self.aggregation.reduce(g, &messages)?, &own, cx)?;
            own = h.clone();
        }
        Ok(h)
    }
}

/// `x` with columns of zeros added, up to `width`.
fn padded(x: Tensor, width: usize) -> Result<Tensor> {
    let inputs = x.size(1)?;
    ensure!(
        inputs <= width,
        Shape,
        "the layer takes at most {width} features, not {inputs}"
    );
    if inputs == width {
        return Ok(x);
    }
    // The number of rows may be a symbol. A sum over no columns gives a zero for each row without reading it.
    let column = x.detach().slice(1, ..0)?.sum_keepdim(1)?;
    let zeros = (column + Tensor::zeros([width - inputs], x.dtype()))?;
    Tensor::concat(&[&x, &zeros], 1)
}
