//! The network over an example's subgraph. Messages go from the farthest rows to the entity, one join at a time.

use sinew_nn::{Context, LayerNorm, Linear, Module, module};
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::layout::{Layout, Subgraphs};
use crate::device::device_of;
use crate::models::Pass;
use crate::names::Norm;
use crate::options::Settings;

#[derive(Debug)]
pub struct SubgraphNetwork {
    /// For each join, a SAGE layer: it reads a row beside the mean of each group of rows that hang off it.
    layers: Vec<Linear>,
    norm: Option<LayerNorm>,
    hidden: Linear,
    head: Linear,
    /// From the summaries straight to the output. With few examples, or a drift over time, this is what holds.
    skip: Option<Linear>,
    /// The join that each hangs off.
    parents: Vec<Option<usize>>,
    dropout: f64,
    input_dropout: f64,
}

module!(SubgraphNetwork {
    layers,
    norm,
    hidden,
    head,
    skip,
    ..
});

/// The inputs and the outputs of each join's layer. Rows are many and each says little, so theirs are narrower.
fn layer_shapes(layout: &Layout, hidden: usize) -> Vec<(usize, usize)> {
    let message = hidden.div_ceil(2);
    let mut shapes = Vec::from_iter(layout.widths().into_iter().map(|it| (it, message)));
    shapes[0] = (shapes[0].0.max(1), hidden);
    for origin in layout.joins.iter().filter_map(|join| join.origin) {
        shapes[origin.join].0 += message;
    }
    shapes
}

/// The best epoch often comes within a few dozen steps, and random weights in the last layer would still be noise then.
fn zeroed(mut linear: Linear) -> Result<Linear> {
    let mut weights = linear.weights();
    for weight in weights.values_mut() {
        *weight = (&*weight * 0.0)?.store()?;
    }
    linear.load_weights(&weights)?;
    Ok(linear)
}

impl SubgraphNetwork {
    /// A lower bound on the number of parameters, which is known without building anything.
    pub fn min_parameters(layout: &Layout, settings: &Settings, outputs: usize) -> usize {
        let layers = layer_shapes(layout, settings.hidden).into_iter();
        let layers: usize = layers.map(|(inputs, outputs)| inputs * outputs).sum();
        layers + settings.hidden * (settings.hidden + outputs)
    }

    pub fn new(
        layout: &Layout,
        settings: &Settings,
        outputs: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let width = settings.hidden;
        let layers = layer_shapes(layout, width).into_iter();
        let layers = layers.map(|(inputs, outputs)| Linear::new(inputs, outputs, rng));
        let layers = layers.collect::<Result<_>>()?;
        let norm = (settings.norm == Norm::Layer).then(|| LayerNorm::new(width));
        let skip = settings
            .residual
            .then(|| Linear::new(layout.summaries.len().max(1), outputs, rng));
        Ok(Self {
            layers,
            norm: norm.transpose()?,
            hidden: Linear::new(width, width, rng)?,
            head: zeroed(Linear::new(width, outputs, rng)?)?,
            skip: skip.map(|it| zeroed(it?.without_bias())).transpose()?,
            parents: layout
                .joins
                .iter()
                .map(|it| Some(it.origin?.join))
                .collect(),
            dropout: settings.dropout,
            input_dropout: settings.input_dropout,
        })
    }

    /// A row for each example.
    pub fn forward(&self, subgraphs: &Subgraphs, cx: &mut Context) -> Result<Pass> {
        let device = device_of(self);
        let summaries = match &subgraphs.rows[0] {
            // An entity of which nothing is known still needs an input.
            rows if rows.width == 0 => {
                Tensor::zeros([rows.count, 1], DType::F32)?.to_device(device)?
            }
            rows => cx
                .dropout(&rows.to_tensor()?.to_device(device)?, self.input_dropout)?
                .store()?,
        };
        let mut x = self.layer(0, summaries.clone(), subgraphs, cx)?;
        if let Some(norm) = &self.norm {
            x = norm.forward(&x, cx)?;
        }
        let x = cx.dropout(&x.relu()?, self.dropout)?;
        let hidden = (self.hidden.forward(&x, cx)?.relu()? + x)?;
        let mut output = self.head.forward(&hidden, cx)?;
        if let Some(skip) = &self.skip {
            // The mean of the two paths learns at the pace of one.
            output = ((output + skip.forward(&summaries, cx)?)? * 0.5)?;
        }
        Ok(Pass { hidden, output })
    }

    /// The layer of a join, on its rows `x` and on the messages of the joins that hang off it.
    fn layer(
        &self,
        join: usize,
        x: Tensor,
        subgraphs: &Subgraphs,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let mut inputs = vec![x];
        for child in (0..self.parents.len()).filter(|&it| self.parents[it] == Some(join)) {
            let rows = subgraphs.rows[child]
                .to_tensor()?
                .to_device(inputs[0].device())?;
            let messages = self.layer(child, rows, subgraphs, cx)?.relu()?;
            let means = Topology::from_segments(&subgraphs.groups[child])?.mean(&messages)?;
            inputs.push(if join == 0 {
                cx.dropout(&means, self.dropout)?
            } else {
                means
            });
        }
        self.layers[join].forward(&Tensor::concat(&inputs, 1)?.store()?, cx)
    }
}
