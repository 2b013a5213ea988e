//! Dense multi-head self-attention.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::Tensor;

use crate::{Context, Linear, Module, Parameter, module};

/// For each head, `softmax(Q Kᵀ / sqrt(head width)) V`, where `Q`, `K` and `V` are affine maps of the input; then an
/// affine map of all heads. With a [`DenseBatch`](crate::DenseBatch), each node attends to all nodes of its graph.
///
/// From Vaswani et al., "Attention Is All You Need" (2017). Parameters, as in PyTorch: `in_proj_weight`
/// `[3 * width, width]`, `in_proj_bias`, `out_proj.weight` and `out_proj.bias`.
///
/// ```
/// # use sinew_nn::{Context, DenseBatch, MultiheadAttention};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let batch = DenseBatch::new(&Topology::from_segments(&[3, 2])?)?;
/// let x = batch.pad(&Tensor::randn([5, 8], rng)?)?;
/// let attention = MultiheadAttention::new(8, 2, rng)?;
/// let h = attention.forward(&x, Some(batch.mask()), &mut Context::inference())?;
/// assert_eq!(batch.unpad(&h)?.shape(), [5, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MultiheadAttention {
    in_proj_weight: Parameter,
    in_proj_bias: Parameter,
    out_proj: Linear,
    heads: usize,
    dropout: f64,
}

module!(MultiheadAttention {
    in_proj_weight,
    in_proj_bias,
    out_proj,
    ..
});

impl MultiheadAttention {
    /// A layer whose `heads` share `width` columns evenly.
    pub fn new(width: usize, heads: usize, rng: &mut Rng) -> Result<Self> {
        ensure!(
            width > 0 && width.is_multiple_of(heads),
            Input,
            "a width of {width} cannot be shared evenly by {heads} heads"
        );
        let projected = width.saturating_mul(3);
        let mut out_proj = Linear::new(width, width, rng)?;
        // PyTorch starts both biases at zero.
        for (name, parameter) in out_proj.parameters_mut() {
            if name == "bias" {
                *parameter = Parameter::zeros([width])?;
            }
        }
        Ok(Self {
            in_proj_weight: Parameter::glorot([projected, width], rng)?,
            in_proj_bias: Parameter::zeros([projected])?,
            out_proj,
            heads,
            dropout: 0.0,
        })
    }

    /// Sets the rate of dropout on the attention weights.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// From `x` `[batch, length, width]` to the same shape.
    ///
    /// `mask`, `[batch, length]`, is **true at the real rows**: the opposite of PyTorch's `key_padding_mask`. No real
    /// row attends to the others, whose own results mean nothing.
    pub fn forward(&self, x: &Tensor, mask: Option<&Tensor>, cx: &mut Context) -> Result<Tensor> {
        let width = self.out_proj.num_inputs();
        let (batch, length) = match *x.sizes()? {
            [batch, length, own] if own == width => (batch, length),
            _ => bail!(
                Shape,
                "attention takes [batch, length, {width}], not {}",
                x.shape()
            ),
        };
        let head_width = width / self.heads;
        let projected =
            (x.matmul_transposed(&cx.read(&self.in_proj_weight)) + cx.read(&self.in_proj_bias))?;
        let thirds = projected.split(2, 3)?;
        // `[batch, heads, length, head width]`.
        let by_head = |x: &Tensor| {
            x.unflatten(2, [self.heads as isize, head_width as isize])?
                .transpose(1, 2)
        };
        let queries = (by_head(&thirds[0])? / (head_width as f64).sqrt())?;
        let keys = by_head(&thirds[1])?;
        let values = by_head(&thirds[2])?;

        let mut scores = queries.matmul_transposed(&keys)?;
        if let Some(mask) = mask {
            scores = visible_pairs(mask, batch, length)?.select(scores, f64::NEG_INFINITY)?;
        }
        let weights = cx.dropout(&scores.softmax(3)?, self.dropout)?;
        let joined = weights.matmul(&values)?.transpose(1, 2)?.flatten(2)?;
        self.out_proj.forward(&joined, cx)
    }
}

/// Whether each query may attend to each key: `[batch, 1, length, length]`.
fn visible_pairs(mask: &Tensor, batch: usize, length: usize) -> Result<Tensor> {
    ensure!(
        mask.dtype() == DType::Bool && mask.shape() == [batch, length],
        Shape,
        "the mask must be bool [{batch}, {length}], not {} {}",
        mask.dtype(),
        mask.shape()
    );
    let is_real_key = mask.unsqueeze(1)?;
    // Padding sees every key. Otherwise a graph without nodes would have a softmax over nothing, which is NaN.
    let is_padding_query = mask.logical_not()?.unsqueeze(2)?;
    is_real_key.logical_or(&is_padding_query)?.unsqueeze(1)
}

#[cfg(test)]
mod tests {
    use sinew_tensor::{GradientCheck, Topology};

    use super::*;
    use crate::DenseBatch;
    use crate::testing::assert_close;

    const SIZES: [usize; 3] = [3, 0, 2];

    fn on_nodes(layer: &MultiheadAttention, x: &Tensor) -> Result<Tensor> {
        let batch = DenseBatch::new(&Topology::from_segments(&SIZES)?)?;
        batch.unpad(&layer.forward(
            &batch.pad(x)?,
            Some(batch.mask()),
            &mut Context::inference(),
        )?)
    }

    #[test]
    fn padded_attention_is_attention_over_each_complete_graph() -> Result<()> {
        let rng = &mut Rng::new(0);
        let mut layer = MultiheadAttention::new(6, 2, rng)?;
        layer.in_proj_bias.set(&Tensor::randn([18], rng)?)?;
        let x = Tensor::randn([5, 6], rng)?;

        let all_pairs = |nodes: std::ops::Range<usize>| {
            nodes
                .clone()
                .flat_map(move |a| nodes.clone().map(move |b| (a, b)))
        };
        let (src, dst): (Vec<_>, Vec<_>) = all_pairs(0..3).chain(all_pairs(3..5)).unzip();
        let g = Topology::from_edges(5, src, dst)?;
        let projected =
            (x.matmul_transposed(&layer.in_proj_weight.value()) + layer.in_proj_bias.value())?;
        let third = |at: usize| projected.slice(1, 6 * at..6 * at + 6)?.unflatten(1, [2, 3]);
        let scores = ((g.dst(&third(0)?)? * g.src(&third(1)?))?.sum_keepdim(2)? / 3f64.sqrt())?;
        let heads = g.sum(&(g.softmax(&scores)? * g.src(&third(2)?))?)?;
        let expected = layer
            .out_proj
            .forward(&heads.flatten(1)?, &mut Context::inference())?;
        assert_close(&on_nodes(&layer, &x)?, &expected);
        Ok(())
    }

    #[test]
    fn gradients_through_padding_match_finite_differences() -> Result<()> {
        let rng = &mut Rng::new(0);
        let mut layer = MultiheadAttention::new(4, 2, rng)?;
        layer.convert(DType::F64)?;
        GradientCheck::new().run(&[&Tensor::randn([5, 4], rng)?], |x| on_nodes(&layer, &x[0]))
    }

    #[test]
    fn heads_must_divide_the_width() {
        for heads in [0, 3] {
            assert!(MultiheadAttention::new(4, heads, &mut Rng::new(0)).is_err());
        }
    }
}
