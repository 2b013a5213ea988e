//! The rectifier with learned slopes.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::{Context, Parameter, module};

/// [`Tensor::prelu`] with slopes that start at 0.25.
///
/// From He et al., "Delving Deep into Rectifiers" (2015). Parameter: `weight` `[slopes]`.
///
/// ```
/// # use sinew_nn::{Context, PRelu};
/// # use sinew_tensor::Tensor;
/// let y = PRelu::new(2)?.forward(&Tensor::new([[-4.0f32, 3.0]])?, &mut Context::inference())?;
/// assert_eq!(y.to_vec::<f32>()?, [-1.0, 3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PRelu {
    weight: Parameter,
}

module!(PRelu { weight });

impl PRelu {
    /// A layer with one slope for each column, or with 1 that all columns share.
    pub fn new(slopes: usize) -> Result<Self> {
        Ok(Self {
            weight: Parameter::new(Tensor::full([slopes], 0.25f32)?)?,
        })
    }

    /// Applies the layer to `x`, whose columns are its axis 1.
    pub fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        x.prelu(&cx.read(&self.weight))
    }
}
