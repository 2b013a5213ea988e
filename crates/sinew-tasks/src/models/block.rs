//! What stands around a hidden layer in a deep network: a path past it, and a norm.

use sinew_nn::{BatchNorm, Context, LayerNorm, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use crate::architectures::LayerInput;
use crate::names::Norm;
use crate::options::Settings;

/// Without the options `residual` and `norm` it is only the architecture's activation, and has no parameters.
#[derive(Debug)]
pub struct Block {
    skip: Option<Linear>,
    layer_norm: Option<LayerNorm>,
    batch_norm: Option<BatchNorm>,
    is_residual: bool,
    activation: fn(Tensor) -> Result<Tensor>,
}

module!(Block {
    skip,
    layer_norm,
    batch_norm,
    ..
});

impl Block {
    pub fn new(settings: &Settings, rng: &mut Rng) -> Result<Self> {
        let spec = settings.architecture.spec();
        let width = settings.hidden;
        let needs_skip = settings.residual && !spec.maps_own_row;
        let skip = needs_skip.then(|| Linear::new(width, width, rng));
        let layer_norm = (settings.norm == Norm::Layer).then(|| LayerNorm::new(width));
        let batch_norm = (settings.norm == Norm::Batch).then(|| BatchNorm::new(width));
        // The whole graph's statistics have no sampling noise to average out, and must keep up with one step an epoch.
        let momentum = if settings.batch_size.is_some() {
            0.1
        } else {
            0.5
        };
        Ok(Self {
            skip: skip.transpose()?.map(Linear::without_bias),
            layer_norm: layer_norm.transpose()?,
            batch_norm: batch_norm.transpose()?.map(|norm| norm.momentum(momentum)),
            is_residual: settings.residual,
            activation: if settings.residual {
                |x| x.relu()
            } else {
                spec.activation
            },
        })
    }

    /// From what a layer read and what it gave to the input of the next.
    pub fn forward(&self, input: &LayerInput, mut x: Tensor, cx: &mut Context) -> Result<Tensor> {
        if self.is_residual {
            // The learned map of the input starts near the identity, so a deep network learns from its first steps.
            let own = input.graph().dst_rows(input.hidden())?;
            if let Some(skip) = &self.skip {
                x = (x + skip.forward(&own, cx)?)?;
            }
            x = (x + own)?;
        }
        if let Some(norm) = &self.layer_norm {
            x = norm.forward(&x, cx)?;
        }
        if let Some(norm) = &self.batch_norm {
            x = norm.forward(&x, cx)?;
        }
        (self.activation)(x)
    }
}
