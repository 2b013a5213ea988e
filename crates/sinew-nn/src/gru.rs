//! The gated recurrent unit.

use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// One step of a gated recurrent unit, from Cho et al., "Learning Phrase Representations using RNN
/// Encoder-Decoder" (2014), in PyTorch's form:
///
/// ```text
/// r = sigmoid(x_r + h_r)    z = sigmoid(x_z + h_z)    n = tanh(x_n + r * h_n)    out = (1 - z) * n + z * h
/// ```
///
/// `x_*` are the thirds of an affine map of the input, and `h_*` of the state. Parameters: `weight_ih`
/// `[3 * width, inputs]`, `weight_hh` `[3 * width, width]`, `bias_ih` and `bias_hh`.
///
/// ```
/// # use sinew_nn::{Context, GruCell};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let x = Tensor::randn([5, 3], rng)?;
/// let state = Tensor::randn([5, 8], rng)?;
/// assert_eq!(GruCell::new(3, 8, rng)?.forward(&x, &state, &mut Context::inference())?.shape(), [5, 8]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GruCell {
    weight_ih: Parameter,
    weight_hh: Parameter,
    bias_ih: Option<Parameter>,
    bias_hh: Option<Parameter>,
    inputs: usize,
    width: usize,
}

module!(GruCell {
    weight_ih,
    weight_hh,
    bias_ih,
    bias_hh,
    ..
});

impl GruCell {
    /// A cell whose state has `width` columns.
    pub fn new(inputs: usize, width: usize, rng: &mut Rng) -> Result<Self> {
        let gates = width.saturating_mul(3);
        Ok(Self {
            weight_ih: Parameter::for_inputs([gates, inputs], width, rng)?,
            weight_hh: Parameter::for_inputs([gates, width], width, rng)?,
            bias_ih: Some(Parameter::for_inputs([gates], width, rng)?),
            bias_hh: Some(Parameter::for_inputs([gates], width, rng)?),
            inputs,
            width,
        })
    }

    /// Removes both biases.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self {
            bias_ih: None,
            bias_hh: None,
            ..self
        }
    }

    /// The next state, from `x` `[rows, inputs]` and `state` `[rows, width]`.
    pub fn forward(&self, x: &Tensor, state: &Tensor, cx: &mut Context) -> Result<Tensor> {
        check_matrix("the input of a GRU", x, self.inputs)?;
        check_matrix("the state of a GRU", state, self.width)?;
        let thirds = |x: &Tensor, weight, bias| {
            cx.add_bias(x.matmul_transposed(&cx.read(weight))?, bias)?
                .split(1, 3)
        };
        let x = thirds(x, &self.weight_ih, self.bias_ih.as_ref())?;
        let h = thirds(state, &self.weight_hh, self.bias_hh.as_ref())?;
        let reset = (&x[0] + &h[0])?.sigmoid()?;
        let keep = (&x[1] + &h[1])?.sigmoid()?;
        let candidate = (reset * &h[2] + &x[2])?.tanh()?;
        keep * (state - &candidate) + &candidate
    }
}
