//! The layers of one architecture in a row, with pooling and a head where they are needed.

use sinew_nn::{Context, Linear, module};
use sinew_storage::Result;
use sinew_tensor::{Device, Tensor};

use super::block::Block;
use super::edge_head::EdgeHead;
use super::feature_table::FeatureTable;
use super::readout::Readout;
use crate::architectures::{Hop, Layer, LayerInput};
use crate::batches::Batch;
use crate::device::{beside, device_of};
use crate::matrix::Matrix;

#[derive(Debug)]
pub struct Network {
    pub table: Option<FeatureTable>,
    pub(super) input: Option<Linear>,
    pub(super) layers: Vec<Layer>,
    /// One for each hidden layer.
    pub(super) blocks: Vec<Block>,
    /// Adds the votes of the neighbours' labels to what the first layer gives.
    pub(super) votes: Option<Linear>,
    /// Only batches of whole graphs pass through it.
    pub(super) readout: Readout,
    /// Without a head, the last layer gives the output.
    pub(super) head: Option<Linear>,
    /// Labels an edge from the outputs of its ends.
    pub edge_head: Option<EdgeHead>,
    pub(super) propagation: Option<Layer>,
    pub(super) log_priors: Vec<f32>,
    pub(super) dropout: f64,
    pub(super) input_dropout: f64,
    pub(super) is_residual: bool,
}

module!(Network {
    table,
    input,
    layers,
    blocks,
    votes,
    readout,
    head,
    edge_head,
    ..
});

/// What a network computes of a batch.
pub struct Pass {
    /// The last hidden layer, or the output if there is none.
    pub hidden: Tensor,
    pub output: Tensor,
}

impl Network {
    /// A row for each node of the batch, or for each graph if it is pooled.
    pub fn forward(&self, batch: &Batch, cx: &mut Context) -> Result<Pass> {
        let mut pass = self.layers_and_head(batch, cx)?;
        if !self.log_priors.is_empty() {
            let priors = beside(&Tensor::new(&self.log_priors)?, &pass.output)?;
            pass.output = (pass.output + priors)?;
        }
        Ok(pass)
    }

    fn layers_and_head(&self, batch: &Batch, cx: &mut Context) -> Result<Pass> {
        let device = device_of(self);
        let mut x = self.first_input(batch, device, cx)?;
        for (position, block) in self.blocks.iter().enumerate() {
            let input = LayerInput {
                hop: &batch.hop(position).on(device)?,
                x: &x,
            };
            let output = self.layer(position, &input, batch, cx)?;
            let output = block.forward(&input, output, cx)?;
            x = Matrix::Dense(cx.dropout(&output, self.dropout)?);
        }
        let Some(head) = &self.head else {
            return self.output_layer(batch, x, device, cx);
        };
        let mut hidden = self.propagate(batch.hop(0), x.into_dense()?, cx)?;
        if let Some(graphs) = &batch.pooling {
            hidden = self.readout.forward(graphs, &hidden, cx)?;
        }
        Ok(Pass {
            output: head.forward(&hidden, cx)?,
            hidden,
        })
    }

    /// The batch's features, after whatever comes before the layers.
    fn first_input(&self, batch: &Batch, device: Device, cx: &mut Context) -> Result<Matrix> {
        let mut x = batch.x.on(device)?.dropout(self.input_dropout, cx)?;
        if let (Some(table), Matrix::Sparse(sparse)) = (&self.table, &x) {
            x = Matrix::Dense(table.forward(sparse, cx)?);
        }
        let Some(input) = &self.input else {
            return Ok(x);
        };
        let mut hidden = input.forward(x.as_features(), cx)?;
        if self.is_residual {
            // Like every later block, the first then averages features of whole rows, not only the columns themselves.
            hidden = cx.dropout(&hidden.relu()?, self.dropout)?;
        }
        Ok(Matrix::Dense(hidden))
    }

    fn output_layer(
        &self,
        batch: &Batch,
        x: Matrix,
        device: Device,
        cx: &mut Context,
    ) -> Result<Pass> {
        let last = self.layers.len() - 1;
        let hop = &batch.hop(last).on(device)?;
        let output = self.layer(last, &LayerInput { hop, x: &x }, batch, cx)?;
        let output = self.propagate(hop, output, cx)?;
        let has_hidden = last > 0 || self.table.is_some();
        Ok(Pass {
            hidden: if has_hidden {
                x.into_dense()?
            } else {
                output.clone()
            },
            output,
        })
    }

    fn layer(
        &self,
        position: usize,
        input: &LayerInput,
        batch: &Batch,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let output = self.layers[position].forward(input, cx)?;
        // A batch has no votes if no label is known. They then count as 0.
        match (position, &self.votes, &batch.votes) {
            (0, Some(linear), Some(votes)) => {
                let votes = beside(votes, &output)?;
                output + linear.forward(&votes, cx)?
            }
            _ => Ok(output),
        }
    }

    fn propagate(&self, hop: &Hop, x: Tensor, cx: &mut Context) -> Result<Tensor> {
        let Some(propagation) = &self.propagation else {
            return Ok(x);
        };
        let hop = &hop.on(x.device())?;
        let x = &Matrix::Dense(x);
        propagation.forward(&LayerInput { hop, x }, cx)
    }
}
