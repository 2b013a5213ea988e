//! LightGCN's layer, with a mean in place of the symmetric normalisation, which would favour rare items.

use sinew_nn::module;
use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::layer::LayerInput;
use super::weighted_sage::weighted_mean;

#[derive(Debug)]
pub struct LightConv {
    pub weighted: bool,
}

module!(LightConv { .. });

impl LightConv {
    /// Each node's own row, plus the mean of its neighbours'.
    pub fn forward(&self, input: &LayerInput) -> Result<Tensor> {
        let g = input.graph();
        let rows = g.src(input.hidden())?;
        let mean = if self.weighted {
            weighted_mean(g, &rows, input.weights())?
        } else {
            g.mean(&rows)?
        };
        mean + g.dst_rows(input.hidden())?
    }
}
