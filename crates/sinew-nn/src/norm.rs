//! Batch and layer normalisation.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use crate::features::check_matrix;
use crate::{Context, Parameter, module};

/// Normalises each column over the rows: `(x - mean) / sqrt(variance + ε) * weight + bias`.
///
/// From Ioffe and Szegedy, "Batch Normalization" (2015). Training uses the batch's own statistics and moves
/// running ones toward them, through the [`Context`]; inference uses the running ones. Parameters:
/// `module.{weight, bias, running_mean, running_var, num_batches_tracked}`.
///
/// ```
/// # use sinew_nn::{BatchNorm, Context, Module};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let mut norm = BatchNorm::new(1)?.momentum(0.5);
/// let mut cx = Context::training(&mut Rng::new(0));
/// norm.forward(&Tensor::new([[3.0f32], [5.0]])?, &mut cx)?;
/// cx.commit(&mut norm)?;
/// assert_eq!(norm.weights()["module.running_mean"].to_vec::<f32>()?, [2.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BatchNorm {
    weight: Parameter,
    bias: Parameter,
    mean: Parameter,
    variance: Parameter,
    batches: Parameter,
    width: usize,
    momentum: f64,
    epsilon: f64,
}

module!(BatchNorm {
    weight as "module.weight",
    bias as "module.bias",
    mean as "module.running_mean",
    variance as "module.running_var",
    batches as "module.num_batches_tracked",
    ..
});

impl BatchNorm {
    /// A norm of `width` columns, with a momentum of 0.1 and an ε of 10⁻⁵.
    pub fn new(width: usize) -> Result<Self> {
        Ok(Self {
            weight: Parameter::new(Tensor::ones([width], DType::F32)?)?,
            bias: Parameter::zeros([width])?,
            mean: Parameter::buffer(Tensor::zeros([width], DType::F32)?)?,
            variance: Parameter::buffer(Tensor::ones([width], DType::F32)?)?,
            batches: Parameter::buffer(Tensor::scalar(0i64)?)?,
            width,
            momentum: 0.1,
            epsilon: 1e-5,
        })
    }

    /// Sets the share of each batch in the running statistics.
    #[must_use]
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Sets ε.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Normalises `x`, `[rows, width]`. In training, a single row is an error.
    pub fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        check_matrix("the input of a batch norm", x, self.width)?;
        let (centred, variance) = if cx.is_training() && x.size(0)? > 0 {
            self.measure(x, cx)?
        } else {
            ((x - cx.read(&self.mean))?, cx.read(&self.variance))
        };
        centred * (cx.read(&self.weight) / (variance + self.epsilon)?.sqrt()) + cx.read(&self.bias)
    }

    /// The centred batch and its variance.
    fn measure(&self, x: &Tensor, cx: &mut Context) -> Result<(Tensor, Tensor)> {
        let rows = x.size(0)? as f64;
        let momentum = self.momentum;
        ensure!(
            rows > 1.0,
            Input,
            "batch norm cannot train on one row, which has no variance; use a larger batch"
        );
        ensure!(
            (0.0..=1.0).contains(&momentum),
            Input,
            "the momentum {momentum} is not between 0 and 1"
        );
        let mean = x.mean(0)?;
        let centred = (x - &mean)?;
        let variance = (&centred * &centred)?.mean(0)?;
        let mut blend = |running: &Parameter, measured: &Tensor, scale: f64| {
            let kept = (cx.read(running) * (1.0 - momentum))?;
            cx.update(
                running,
                (kept + measured.detach() * (momentum * scale))?.store()?,
            )
        };
        blend(&self.mean, &mean, 1.0)?;
        // As in PyTorch, the running variance is the unbiased one.
        blend(&self.variance, &variance, rows / (rows - 1.0))?;
        cx.update(&self.batches, (cx.read(&self.batches) + 1)?)?;
        Ok((centred, variance))
    }
}

/// Normalises each row, or each graph: `(x - mean) / sqrt(variance + ε) * weight + bias`.
///
/// From Ba, Kiros and Hinton, "Layer Normalization" (2016). Parameters: `weight` and `bias`, `[width]`.
///
/// ```
/// # use sinew_nn::{Context, LayerNorm};
/// # use sinew_tensor::Tensor;
/// let norm = LayerNorm::new(2)?.epsilon(0.0);
/// let y = norm.forward(&Tensor::new([[3.0f32, 7.0]])?, &mut Context::inference())?;
/// assert_eq!(y.to_vec::<f32>()?, [-1.0, 1.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LayerNorm {
    weight: Parameter,
    bias: Parameter,
    width: usize,
    epsilon: f64,
}

module!(LayerNorm { weight, bias, .. });

impl LayerNorm {
    /// A norm of `width` columns, with an ε of 10⁻⁵.
    pub fn new(width: usize) -> Result<Self> {
        let weight = Parameter::new(Tensor::ones([width], DType::F32)?)?;
        Ok(Self {
            weight,
            bias: Parameter::zeros([width])?,
            width,
            epsilon: 1e-5,
        })
    }

    /// Sets ε.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Normalises each row of `x`, `[rows, width]`: PyG's mode `node`.
    pub fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.normalize(
            x,
            cx,
            |x| x.mean_keepdim(-1),
            |variance| (variance + self.epsilon)?.sqrt(),
        )
    }

    /// Normalises all elements of one graph together: PyG's mode `graph` without `batch`, which divides by
    /// `sqrt(variance) + ε`.
    pub fn forward_graph(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.normalize(
            x,
            cx,
            |x| x.mean(..),
            |variance| variance.sqrt()? + self.epsilon,
        )
    }

    /// Normalises the elements of each graph of a batch together: PyG's mode `graph`. `groups` joins each row to
    /// its graph, as [`Topology::from_groups`] does.
    pub fn forward_batch(&self, groups: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let mean = |x: &Tensor| groups.dst(&groups.mean(&x.mean_keepdim(-1)?)?);
        self.normalize(x, cx, mean, |variance| (variance + self.epsilon)?.sqrt())
    }

    fn normalize(
        &self,
        x: &Tensor,
        cx: &Context,
        mean: impl Fn(&Tensor) -> Result<Tensor>,
        deviation: impl Fn(Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        check_matrix("the input of a layer norm", x, self.width)?;
        let centred = (x - mean(x))?;
        &centred / deviation(mean(&(&centred * &centred)?)?) * cx.read(&self.weight)
            + cx.read(&self.bias)
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::Rng;

    use super::*;
    use crate::Module;
    use crate::testing::values;

    #[test]
    fn batch_norm_on_one_row_in_training_is_an_error_that_says_why() -> Result<()> {
        let norm = BatchNorm::new(2)?;
        let row = Tensor::new([[1.0f32, 2.0]])?;
        let error = norm
            .forward(&row, &mut Context::training(&mut Rng::new(0)))
            .unwrap_err();
        assert!(error.to_string().contains("one row, which has no variance"));
        assert!(norm.forward(&row, &mut Context::inference()).is_ok());
        Ok(())
    }

    #[test]
    fn each_use_in_a_pass_moves_the_statistics_but_an_empty_batch() -> Result<()> {
        let mut norm = BatchNorm::new(1)?.momentum(0.5);
        let mut cx = Context::training(&mut Rng::new(0));
        let x = Tensor::new([[7.0f32], [9.0]])?;
        for batch in [&x, &x.slice(0, ..0)?, &x] {
            norm.forward(batch, &mut cx)?;
        }
        assert_eq!(values(&norm.weights()["module.running_mean"]), [0.0]);
        cx.commit(&mut norm)?;
        assert_eq!(values(&norm.weights()["module.running_mean"]), [6.0]);
        assert_eq!(values(&norm.weights()["module.num_batches_tracked"]), [2.0]);
        Ok(())
    }

    #[test]
    fn a_single_column_is_not_broadcast() -> Result<()> {
        let column = Tensor::new([[1.0f32], [2.0]])?;
        let cx = &mut Context::inference();
        assert!(BatchNorm::new(3)?.forward(&column, cx).is_err());
        assert!(LayerNorm::new(3)?.forward(&column, cx).is_err());
        Ok(())
    }
}
