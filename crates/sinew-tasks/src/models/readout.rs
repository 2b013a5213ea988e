//! From the nodes of each graph to one row.

use sinew_nn::{Context, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use crate::names::Pooling;
use crate::options::Settings;

/// Sums are divided by this, so that in a graph of a drug's size they start as large as the means beside them.
const TYPICAL_NODES: f64 = 32.0;

#[derive(Debug)]
pub struct Readout {
    /// Only with [`Pooling::All`].
    mixer: Option<Linear>,
    pooling: Pooling,
}

module!(Readout { mixer, .. });

impl Readout {
    pub fn new(settings: &Settings, rng: &mut Rng) -> Result<Self> {
        let pooling = settings
            .pooling
            .unwrap_or(settings.architecture.spec().pooling);
        let width = settings.hidden;
        let mixer = (pooling == Pooling::All).then(|| Linear::new(3 * width, width, rng));
        Ok(Self {
            mixer: mixer.transpose()?,
            pooling,
        })
    }

    /// `graphs` leads from each node to its graph.
    pub fn forward(&self, graphs: &Topology, nodes: &Tensor, cx: &mut Context) -> Result<Tensor> {
        let rows = graphs.src(nodes)?;
        let sum = || graphs.sum(&rows)? / TYPICAL_NODES;
        let pooled = match self.pooling {
            Pooling::Mean => graphs.mean(&rows),
            Pooling::Max => graphs.max(&rows),
            Pooling::Sum => sum(),
            Pooling::All => Tensor::concat(&[graphs.mean(&rows)?, graphs.max(&rows)?, sum()?], 1),
        }?;
        match &self.mixer {
            Some(mixer) => mixer.forward(&pooled, cx)?.relu(),
            None => Ok(pooled),
        }
    }
}
