//! Reductions that are composed of sums and maxima.

use sinew_kernel::Reduction;
use sinew_storage::Result;
use sinew_storage::internal::ensure;

use crate::axes::Axes;
use crate::tensor::Tensor;

impl Tensor {
    /// The variance along `axes`, which are removed. As in PyTorch it divides by one less than the count, so one
    /// element gives NaN.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// let x = Tensor::new([1.0f32, 3.0, 5.0])?;
    /// assert_eq!(x.var(0)?.to_scalar::<f32>()?, 4.0);
    /// assert_eq!(x.std(0)?.to_scalar::<f32>()?, 2.0);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn var(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("a variance", axes.into(), false, variance)
    }

    /// As [`Tensor::var`], but the axes stay, with size 1.
    pub fn var_keepdim(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("a variance", axes.into(), true, variance)
    }

    /// The square root of [`Tensor::var`]. Where it is 0, so is its gradient.
    pub fn std(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("a standard deviation", axes.into(), false, deviation)
    }

    /// As [`Tensor::std`], but the axes stay, with size 1.
    pub fn std_keepdim(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("a standard deviation", axes.into(), true, deviation)
    }

    /// `log(sum(exp(x)))` along `axes`, which are removed. Large inputs do not overflow.
    ///
    /// ```
    /// # use sinew_tensor::Tensor;
    /// assert_eq!(Tensor::new([1000.0f32, 0.0])?.logsumexp(0)?.to_scalar::<f32>()?, 1000.0);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn logsumexp(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("logsumexp", axes.into(), false, log_sum_exp)
    }

    /// As [`Tensor::logsumexp`], but the axes stay, with size 1.
    pub fn logsumexp_keepdim(&self, axes: impl Into<Axes>) -> Result<Self> {
        self.statistic("logsumexp", axes.into(), true, log_sum_exp)
    }

    /// Applies `reduce`, which leaves `axes` with size 1, and removes them unless they are to be kept.
    fn statistic(
        &self,
        name: &str,
        axes: Axes,
        keep: bool,
        reduce: fn(&Self, &[usize]) -> Result<Self>,
    ) -> Result<Self> {
        ensure!(
            self.dtype().is_float(),
            DType,
            "{name} needs floats, not {}; convert them first",
            self.dtype()
        );
        let axes = axes.resolve(self.rank())?;
        let kept = self.at_full_precision(|x| reduce(x, &axes))?;
        if keep {
            return Ok(kept);
        }
        axes.iter()
            .rev()
            .try_fold(kept, |x, &axis| x.squeeze(axis as isize))
    }
}

fn variance(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let count = x.count_along(axes)?;
    let mean = (x.reduce(Reduction::Sum, axes, true)? / count.convert(x.dtype()))?;
    // Centring first avoids the cancellation in `mean(x²) - mean(x)²`.
    let squares = (x - mean)?.square()?.reduce(Reduction::Sum, axes, true)?;
    squares / (count - 1)?.maximum(0)?.convert(x.dtype())
}

fn deviation(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    variance(x, axes)?.sqrt_flat_at_zero()
}

fn log_sum_exp(x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let log_of_sum = |x: &Tensor| x.exp()?.reduce(Reduction::Sum, axes, true)?.log();
    if axes.iter().any(|&axis| x.shape().dims()[axis] == 0) {
        return log_of_sum(x);
    }
    let maximum = x.detach().reduce(Reduction::Max, axes, true)?;
    // An infinite shift would turn an infinite result into NaN.
    let shift = maximum.abs()?.lt(f64::INFINITY)?.select(&maximum, 0)?;
    log_of_sum(&(x - &shift)?)? + shift
}
