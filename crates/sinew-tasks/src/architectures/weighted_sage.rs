//! GraphSAGE with a weighted mean.

use sinew_nn::{Context, Features, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

#[derive(Clone, Debug)]
pub struct WeightedSage {
    neighbours: Linear,
    root: Linear,
}

module!(WeightedSage { neighbours as "lin_l", root as "lin_r" });

impl WeightedSage {
    pub fn new(inputs: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            neighbours: Linear::new(inputs, outputs, rng)?.without_bias(),
            root: Linear::new(inputs, outputs, rng)?,
        })
    }

    pub fn forward(
        &self,
        g: &Topology,
        x: &dyn Features,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let mean = weighted_mean(g, &g.src(&self.neighbours.forward(x, cx)?)?, weights)?;
        mean + g.dst_rows(&self.root.forward(x, cx)?)?
    }
}

/// The mean of the `messages` that reach each node.
pub fn weighted_mean(g: &Topology, messages: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let weights = weights.unsqueeze(1)?;
    let sum = g.sum(&(&weights * messages)?)?;
    // Dividing by the magnitudes lets a negative weight count against. The floor is for nodes without edges.
    sum / g.sum(&weights.abs()?)?.maximum(1e-30)?
}
