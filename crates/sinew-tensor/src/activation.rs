//! Activations and normalisations that are composed of other operations, and so fuse like them.

use std::f64::consts::FRAC_1_SQRT_2;

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{DType, Result};

use crate::axes::resolve_axis;
use crate::op::may_equal;
use crate::tensor::Tensor;

impl Tensor {
    /// `x` where it is positive, else `slope * x`.
    pub fn leaky_relu(&self, slope: f64) -> Result<Self> {
        // Written as a single product, so that the gradient is a single product too.
        let factor = self.gt(0)?.select(Self::ones([], self.dtype())?, slope)?;
        self * factor
    }

    /// As [`Tensor::leaky_relu`], with `slopes` that can be learned: one in all, or one for each position of axis 1.
    pub fn prelu(&self, slopes: &Self) -> Result<Self> {
        let channels = self.shape().dims().get(1).copied().unwrap_or(1.into());
        let slopes = match *slopes.shape().dims() {
            [] => slopes.clone(),
            [count] if count == 1 => slopes.squeeze(0)?,
            [count] if self.rank() > 1 && may_equal(count, channels) => {
                slopes.regroup(1..1, &vec![1; self.rank() - 2])?
            }
            _ => bail!(
                Shape,
                "the slopes are {}, but {} takes [1] or [{channels}]",
                slopes.shape(),
                self.shape()
            ),
        };
        self.gt(0)?.select(self, self * slopes)
    }

    /// `x` where it is positive, else `alpha * (exp(x) - 1)`.
    pub fn elu(&self, alpha: f64) -> Result<Self> {
        self.gt(0)?.select(self, self.minimum(0)?.expm1()? * alpha)
    }

    /// `x * sigmoid(x)`.
    pub fn silu(&self) -> Result<Self> {
        self * self.sigmoid()
    }

    /// `x` times the standard normal distribution function of `x`, exactly and not by `tanh`.
    pub fn gelu(&self) -> Result<Self> {
        (self * 0.5)? * ((self * FRAC_1_SQRT_2)?.erf()? + 1)
    }

    /// `exp(x)` divided by its sum along `axis`. Large inputs do not overflow.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let p = Tensor::new([[1000.0f32, 1000.0]])?.softmax(-1)?;
    /// assert_eq!(p.to_vec::<f32>()?, [0.5, 0.5]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn softmax(&self, axis: isize) -> Result<Self> {
        self.below_its_maximum(axis, |shifted| {
            let weights = shifted.exp()?;
            &weights / weights.sum_keepdim(axis)
        })
    }

    /// The logarithm of [`Tensor::softmax`], finite wherever the input is, and accurate near 0.
    pub fn log_softmax(&self, axis: isize) -> Result<Self> {
        self.below_its_maximum(axis, |shifted| {
            // The maximum's weight is exactly 1, and would round away the small weights that it is added to. So
            // the ones are summed apart from the rest.
            let weights = shifted.exp()?;
            let ones = weights.detach().floor()?;
            let rest = (weights - &ones)?.sum_keepdim(axis)?;
            &shifted - (rest + (ones.sum_keepdim(axis)? - 1))?.log1p()
        })
    }

    fn below_its_maximum(
        &self,
        axis: isize,
        finish: impl FnOnce(Self) -> Result<Self>,
    ) -> Result<Self> {
        ensure!(
            self.dtype().is_float(),
            DType,
            "softmax needs floats, not {}",
            self.dtype()
        );
        if self.shape().dims()[resolve_axis(axis, self.rank())?] == 0 {
            return Ok(self.clone());
        }
        self.at_full_precision(|x| finish((x - x.detach().max_keepdim(axis))?))
    }

    /// Runs `compute` in `f32` if this tensor holds halves, so that they are rounded once.
    pub(crate) fn at_full_precision(
        &self,
        compute: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        match self.dtype() {
            half @ (DType::F16 | DType::BF16) => compute(&self.convert(DType::F32)?)?.convert(half),
            _ => compute(self),
        }
    }
}
