//! The layers of one architecture in a row, with pooling and a head where they are needed.

use sinew_nn::{Context, Linear, module};
use sinew_storage::Result;
use sinew_tensor::Tensor;

use super::feature_table::FeatureTable;
use super::layer::{Layer, LayerInput};
use super::spec::Spec;
use crate::batches::{Batch, Hop};
use crate::prepare::Matrix;

#[derive(Debug)]
pub struct Network {
    pub(super) table: Option<FeatureTable>,
    pub(super) input: Option<Linear>,
    pub(super) layers: Vec<Layer>,
    /// Without a head, the last layer gives the output.
    pub(super) head: Option<Linear>,
    pub(super) propagation: Option<Layer>,
    pub(super) dropout: f64,
    pub(super) spec: Spec,
}

module!(Network {
    table,
    input,
    layers,
    head,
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
        let num_hidden = self.layers.len() - usize::from(self.head.is_none());
        let hidden = self.hidden_layers(batch, num_hidden, cx)?;
        let Some(head) = &self.head else {
            return self.output_layer(batch, hidden, cx);
        };
        let nodes = hidden.expect("a network with a head has hidden layers");
        let mut hidden = self.propagate(batch.hop(0), nodes, cx)?;
        if let Some(graphs) = &batch.pooling {
            hidden = (self.spec.pooling)(graphs, &hidden)?;
        }
        Ok(Pass {
            output: head.forward(&hidden, cx)?,
            hidden,
        })
    }

    /// Runs what comes before the layers, and the first `count` of them. `None` if there was nothing to run.
    fn hidden_layers(
        &self,
        batch: &Batch,
        count: usize,
        cx: &mut Context,
    ) -> Result<Option<Tensor>> {
        let mut hidden = match (&self.table, &batch.x) {
            (Some(table), Matrix::Sparse(x)) => Some(table.forward(x, cx)?),
            _ => None,
        };
        if let Some(input) = &self.input {
            let x = hidden
                .as_ref()
                .map_or(batch.x.as_features(), |hidden| hidden);
            hidden = Some(input.forward(x, cx)?);
        }
        for position in 0..count {
            let output = self.layer(position, batch, hidden, cx)?;
            hidden = Some(cx.dropout(&(self.spec.activation)(output)?, self.dropout)?);
        }
        Ok(hidden)
    }

    fn output_layer(
        &self,
        batch: &Batch,
        hidden: Option<Tensor>,
        cx: &mut Context,
    ) -> Result<Pass> {
        let last = self.layers.len() - 1;
        let output = self.layer(last, batch, hidden.clone(), cx)?;
        let output = self.propagate(batch.hop(last), output, cx)?;
        Ok(Pass {
            hidden: hidden.unwrap_or_else(|| output.clone()),
            output,
        })
    }

    /// Runs one layer on `hidden`, or on the batch's features if nothing came before it.
    fn layer(
        &self,
        position: usize,
        batch: &Batch,
        hidden: Option<Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let hidden = hidden.map(Matrix::Dense);
        let input = LayerInput {
            hop: batch.hop(position),
            x: hidden.as_ref().unwrap_or(&batch.x),
        };
        self.layers[position].forward(&input, cx)
    }

    fn propagate(&self, hop: &Hop, x: Tensor, cx: &mut Context) -> Result<Tensor> {
        let Some(propagation) = &self.propagation else {
            return Ok(x);
        };
        let x = &Matrix::Dense(x);
        propagation.forward(&LayerInput { hop, x }, cx)
    }
}
