//! The affine layer.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::{Product, mix_and_multiply};
use sinew_tensor::{Tensor, Topology};

use crate::features::{Features, Form};
use crate::{Context, Parameter, module};

/// `x Wᵀ + b`, from `[.., inputs]` to `[.., outputs]`.
///
/// Parameters: `weight` `[outputs, inputs]` and `bias` `[outputs]`, both uniform within `1 / sqrt(inputs)`.
///
/// ```
/// # use sinew_nn::{Context, Linear};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let layer = Linear::new(3, 2, rng)?;
/// assert_eq!(layer.forward(&Tensor::randn([5, 3], rng)?, &mut Context::inference())?.shape(), [5, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Linear {
    weight: Parameter,
    bias: Option<Parameter>,
    inputs: usize,
    outputs: usize,
}

module!(Linear { weight, bias, .. });

impl Linear {
    /// A layer with a bias.
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let weight = Parameter::for_inputs([outputs, inputs], inputs, rng)?;
        Ok(Self {
            weight,
            bias: Some(Parameter::for_inputs([outputs], inputs, rng)?),
            inputs,
            outputs,
        })
    }

    /// A layer whose weight is from [`Parameter::glorot`].
    pub fn glorot(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let weight = Parameter::glorot([outputs, inputs], rng)?;
        Ok(Self {
            weight,
            bias: Some(Parameter::for_inputs([outputs], inputs, rng)?),
            inputs,
            outputs,
        })
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// The width that it takes.
    pub fn num_inputs(&self) -> usize {
        self.inputs
    }

    /// The width that it gives.
    pub fn num_outputs(&self) -> usize {
        self.outputs
    }

    /// The weight, `[outputs, inputs]`.
    pub fn weight(&self) -> &Parameter {
        &self.weight
    }

    /// The bias, `[outputs]`.
    pub fn bias(&self) -> Option<&Parameter> {
        self.bias.as_ref()
    }

    /// Applies the layer to each row of `x`.
    pub fn forward(&self, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        cx.add_bias(self.product(x, cx)?, self.bias.as_ref())
    }

    /// The layer after `propagate`, a linear map that mixes rows.
    pub(crate) fn after(
        &self,
        propagate: impl FnOnce(&Tensor) -> Result<Tensor>,
        x: &dyn Features,
        cx: &Context,
    ) -> Result<Tensor> {
        let product = match x.form() {
            Form::Dense(rows) => mix_and_multiply(
                rows,
                &Product {
                    matrix: self.weight_for(x, cx)?,
                    transposed: true,
                },
                propagate,
            ),
            // Mixing would make sparse rows dense.
            Form::Sparse(_) => propagate(&self.product(x, cx)?),
        };
        cx.add_bias(product?, self.bias.as_ref())
    }

    /// The layer on the rows of `g`'s destinations.
    pub(crate) fn at_destinations(
        &self,
        g: &Topology,
        x: &dyn Features,
        cx: &mut Context,
    ) -> Result<Tensor> {
        match x.form() {
            Form::Dense(x) => self.forward(&g.dst_rows(x)?, cx),
            Form::Sparse(x) => g.dst_rows(&self.forward(x, cx)?),
        }
    }

    pub(crate) fn product(&self, x: &dyn Features, cx: &Context) -> Result<Tensor> {
        let weight = self.weight_for(x, cx)?;
        match x.form() {
            Form::Dense(x) => x.matmul_transposed(&weight),
            Form::Sparse(x) => x.matmul(&weight.transpose(0, 1)?),
        }
    }

    /// The weight, once `x` is known to fit it.
    fn weight_for(&self, x: &dyn Features, cx: &Context) -> Result<Tensor> {
        let weight = cx.read(&self.weight);
        let inputs = self.inputs;
        let (width, dtype) = match x.form() {
            Form::Dense(x) => (x.size(-1).unwrap_or(inputs), x.dtype()),
            Form::Sparse(x) => (x.num_columns(), x.values().dtype()),
        };
        ensure!(
            width == inputs,
            Shape,
            "the layer takes {inputs} features, not {width}"
        );
        ensure!(
            dtype == weight.dtype(),
            DType,
            "the layer takes {}, not {dtype}; convert the input",
            weight.dtype()
        );
        Ok(weight)
    }
}
