//! The Chebyshev spectral convolution.

use sinew_storage::internal::{ensure, try_with_capacity};
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::whole_degrees;
use sinew_tensor::{SelfLoops, Tensor, Topology};

use super::propagation::{Propagation, edge_weights, weighted_degrees};
use crate::features::check_rank;
use crate::{Context, Linear, Parameter, module};

/// `Σ Tₖ(L) x Wₖᵀ + b` over the first `K` Chebyshev polynomials `Tₖ`, with `L = -D^-½ A D^-½`.
///
/// From Defferrard, Bresson and Vandergheynst, "Convolutional Neural Networks on Graphs with Fast Localized
/// Spectral Filtering" (2016). `L` is the normalised Laplacian, rescaled for a largest eigenvalue of 2. `A` has no
/// self-loops, and `D` holds its out-degrees. Parameters: `lins.K.weight` and `bias`.
///
/// ```
/// # use sinew_nn::{ChebConv, Context};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let x = Tensor::randn([3, 8], rng)?;
/// let conv = ChebConv::new(8, 4, 3, rng)?;
/// assert_eq!(conv.forward(&g, &x, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ChebConv {
    bias: Option<Parameter>,
    lins: Vec<Linear>,
}

module!(ChebConv { bias, lins });

impl ChebConv {
    /// A layer of `terms` polynomials, which reaches `terms - 1` edges far.
    pub fn new(inputs: usize, outputs: usize, terms: usize, rng: &mut Rng) -> Result<Self> {
        ensure!(
            terms > 0,
            Input,
            "a Chebyshev filter needs at least one term"
        );
        let mut lins = try_with_capacity(terms)?;
        for _ in 0..terms {
            lins.push(Linear::glorot(inputs, outputs, rng)?.without_bias());
        }
        Ok(Self {
            lins,
            bias: Some(Parameter::zeros([outputs])?),
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// From `x` `[nodes, inputs]` to `[nodes, outputs]`. It needs a whole graph, not a sampled block.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        super::check_whole_graph(g, "a Chebyshev filter")?;
        let g = g.with_self_loops(SelfLoops::Remove)?;
        let degrees = whole_degrees(&g.reversed()?, x.dtype(), false)?.unsqueeze(1)?;
        self.filter(&Propagation::scaled(g, None, &degrees)?, x, cx)
    }

    /// As [`ChebConv::forward`], with `weights` `[edges]` as the entries of `A`.
    pub fn forward_weighted(
        &self,
        g: &Topology,
        x: &Tensor,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        super::check_whole_graph(g, "a Chebyshev filter")?;
        let is_loop = g.src_ids()?.eq(g.dst_ids())?.unsqueeze(1)?;
        let weights = is_loop.select(0, edge_weights(g, weights, x.dtype())?)?;
        let degrees = weighted_degrees(&g.reversed()?, &weights)?;
        self.filter(
            &Propagation::scaled(g.clone(), Some(weights), &degrees)?,
            x,
            cx,
        )
    }

    fn filter(&self, matrix: &Propagation, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        check_rank(x)?;
        let mut out = self.lins[0].forward(x, cx)?;
        let mut previous = None;
        let mut term = x.clone();
        for lin in &self.lins[1..] {
            let next = match previous {
                None => -matrix.apply(&term)?,
                Some(previous) => matrix.apply(&term)? * -2 - &previous,
            };
            previous = Some(term);
            term = next?;
            out = (out + lin.forward(&term, cx))?;
        }
        cx.add_bias(out, self.bias.as_ref())
    }
}
