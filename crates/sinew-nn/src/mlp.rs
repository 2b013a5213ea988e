//! The multi-layer perceptron.

use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use crate::{BatchNorm, Context, Features, Linear, module};

/// Linear layers, each but the last followed by an optional batch norm, an activation and dropout.
///
/// Parameters: `lins.K.*` and `norms.K.*`. PyG's `MLP` has batch norms unless told otherwise; here they are
/// asked for with [`Mlp::with_batch_norm`].
///
/// ```
/// # use sinew_nn::{Context, Mlp};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let rng = &mut Rng::new(0);
/// let mlp = Mlp::new(&[3, 16, 2], rng)?.activation(Tensor::gelu).dropout(0.5);
/// assert_eq!(mlp.forward(&Tensor::randn([5, 3], rng)?, &mut Context::inference())?.shape(), [5, 2]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mlp {
    /// At least one.
    lins: Vec<Linear>,
    norms: Option<Vec<BatchNorm>>,
    activation: fn(&Tensor) -> Result<Tensor>,
    dropout: f64,
    activates_last: bool,
}

module!(Mlp { lins, norms, .. });

impl Mlp {
    /// Layers between these widths, from the input's to the output's, with ReLU and no dropout.
    pub fn new(widths: &[usize], rng: &mut Rng) -> Result<Self> {
        ensure!(
            widths.len() >= 2,
            Input,
            "an MLP needs an input and an output width, not {widths:?}"
        );
        let lins = widths
            .windows(2)
            .map(|pair| Linear::new(pair[0], pair[1], rng))
            .collect::<Result<_>>()?;
        Ok(Self {
            lins,
            norms: None,
            activation: Tensor::relu,
            dropout: 0.0,
            activates_last: false,
        })
    }

    /// Sets the activation, such as `Tensor::silu` or `|x| x.elu(1.0)`.
    #[must_use]
    pub fn activation(self, activation: fn(&Tensor) -> Result<Tensor>) -> Self {
        Self { activation, ..self }
    }

    /// Sets the rate of dropout after each activation.
    #[must_use]
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Puts a batch norm before each activation.
    pub fn with_batch_norm(self) -> Result<Self> {
        let norms = self.lins[..self.activated()]
            .iter()
            .map(|lin| BatchNorm::new(lin.num_outputs()));
        Ok(Self {
            norms: Some(norms.collect::<Result<_>>()?),
            ..self
        })
    }

    /// Treats the last layer like the others, as PyG's `plain_last=False` does.
    pub fn with_last_activation(self) -> Result<Self> {
        let mlp = Self {
            activates_last: true,
            ..self
        };
        if mlp.norms.is_some() {
            mlp.with_batch_norm()
        } else {
            Ok(mlp)
        }
    }

    /// The width that it takes.
    pub fn num_inputs(&self) -> usize {
        self.lins[0].num_inputs()
    }

    /// The width that it gives.
    pub fn num_outputs(&self) -> usize {
        self.lins[self.lins.len() - 1].num_outputs()
    }

    /// Applies the layers to each row of `x`.
    pub fn forward(&self, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        let first = self.lins[0].forward(x, cx)?;
        self.after_first(first, cx)
    }

    /// The first linear layer, which a convolution may move ahead of its aggregation.
    pub(crate) fn first(&self) -> &Linear {
        &self.lins[0]
    }

    /// All that follows the first linear layer.
    pub(crate) fn after_first(&self, mut h: Tensor, cx: &mut Context) -> Result<Tensor> {
        for layer in 0..self.activated() {
            if let Some(norms) = &self.norms {
                h = norms[layer].forward(&h, cx)?;
            }
            h = cx.dropout(&(self.activation)(&h)?, self.dropout)?;
            if let Some(next) = self.lins.get(layer + 1) {
                h = next.forward(&h, cx)?;
            }
        }
        Ok(h)
    }

    fn activated(&self) -> usize {
        self.lins.len() - usize::from(!self.activates_last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;
    use crate::testing::values;

    #[test]
    fn the_last_layer_is_plain_unless_asked_in_either_order() -> Result<()> {
        let rng = &mut Rng::new(0);
        let plain = Mlp::new(&[3, 4, 5], rng)?;
        let x = Tensor::randn([6, 3], rng)?;
        let has_negative = |mlp: &Mlp| {
            values(&mlp.forward(&x, &mut Context::inference()).unwrap())
                .iter()
                .any(|&y| y < 0.0)
        };
        assert!(has_negative(&plain));
        assert!(
            !plain
                .clone()
                .with_batch_norm()?
                .weights()
                .contains_key("norms.1.module.weight")
        );
        for mlp in [
            plain.clone().with_batch_norm()?.with_last_activation()?,
            plain.with_last_activation()?.with_batch_norm()?,
        ] {
            assert!(!has_negative(&mlp));
            assert_eq!(mlp.weights()["norms.1.module.weight"].shape(), [5]);
        }
        Ok(())
    }
}
