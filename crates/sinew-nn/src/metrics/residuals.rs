//! Measures of predicted numbers.

use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::{labelled_pairs, mean};

/// The errors of a regression, for RMSE and MAE.
///
/// ```
/// # use sinew_nn::metrics::Residuals;
/// # use sinew_tensor::Tensor;
/// let mut residuals = Residuals::new();
/// residuals.add(&Tensor::new([1.0f32, 9.0])?, &Tensor::new([2.0f32, 2.0])?)?;
/// assert_eq!((residuals.rmse()?, residuals.mae()?), (5.0, 4.0));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Residuals {
    count: usize,
    absolute: f64,
    squared: f64,
}

impl Residuals {
    /// No rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds predictions with targets of the same shape.
    pub fn add(&mut self, predictions: &Tensor, targets: &Tensor) -> Result<()> {
        for (prediction, target) in labelled_pairs(predictions, targets)? {
            self.count += 1;
            self.absolute += (prediction - target).abs();
            self.squared += (prediction - target).powi(2);
        }
        Ok(())
    }

    /// The root of the mean squared error.
    pub fn rmse(&self) -> Result<f64> {
        mean(self.squared, self.count).map(f64::sqrt)
    }

    /// The mean absolute error.
    pub fn mae(&self) -> Result<f64> {
        mean(self.absolute, self.count)
    }
}
