//! From the vectors of an edge's two ends, and from what is known of the edge, to its label.

use sinew_nn::{Context, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

use crate::prepare::{EdgeSchema, Matrix};

#[derive(Debug)]
pub struct EdgeHead {
    ends: Linear,
    history: Linear,
    columns: Option<Linear>,
    output: Linear,
    dropout: f64,
}

module!(EdgeHead {
    ends,
    history,
    columns,
    output,
    ..
});

impl EdgeHead {
    pub fn new(
        schema: &EdgeSchema,
        hidden: usize,
        outputs: usize,
        dropout: f64,
        rng: &mut Rng,
    ) -> Result<Self> {
        let own = schema.columns.width();
        let columns = (own > 0).then(|| Linear::new(own, hidden, rng));
        Ok(Self {
            columns: columns.transpose()?.map(Linear::without_bias),
            ends: Linear::new(3 * hidden, hidden, rng)?.without_bias(),
            history: Linear::new(schema.history.width(), hidden, rng)?,
            output: Linear::new(hidden, outputs, rng)?,
            dropout,
        })
    }

    /// `ends` has the rows of the sources, and then those of the targets.
    pub fn forward(
        &self,
        ends: &Tensor,
        history: &Tensor,
        columns: Option<&Matrix>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let count = history.size(0)?;
        let sources = ends.slice(0, ..count)?;
        let targets = ends.slice(0, count..)?;
        // The product shows how alike the two are, which a sum of the two cannot.
        let product = (&sources * &targets)?;
        let ends = Tensor::concat(&[sources, targets, product], 1)?;
        let mut hidden = (self.ends.forward(&ends, cx)? + self.history.forward(history, cx)?)?;
        if let Some((linear, columns)) = self.columns.as_ref().zip(columns) {
            hidden = (hidden + linear.forward(columns.as_features(), cx)?)?;
        }
        let hidden = cx.dropout(&hidden.relu()?, self.dropout)?;
        self.output.forward(&hidden, cx)
    }
}
