//! From the vectors of an edge's two ends, and from what is known of the edge, to its label.

use sinew_nn::{BatchNorm, Context, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;
use sinew_tensor::internal::kept_on;

use crate::batches::LatestEdges;
use crate::device::device_of;
use crate::matrix::Matrix;
use crate::prepare::EdgeSchema;

/// A count that hardly varies in training is magnified at most ten times.
const MIN_VARIANCE: f64 = 0.01;

/// What the head reads of some edges.
pub struct EdgeInput {
    /// The rows of the sources, and then those of the targets.
    pub ends: Tensor,
    pub history: Tensor,
    pub columns: Option<Matrix>,
    pub latest: Option<LatestEdges>,
    pub latest_columns: Option<Matrix>,
}

#[derive(Debug)]
pub struct EdgeHead {
    ends: Linear,
    history_norm: BatchNorm,
    history: Reader,
    latest: Option<Reader>,
    pooled: Option<Linear>,
    output: Linear,
    dropout: f64,
}

module!(EdgeHead {
    ends,
    history_norm,
    history,
    latest,
    pooled,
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
        let columns = schema.columns.width();
        let history = schema.history.width();
        let latest = schema.history.latest_width();
        let narrow = hidden.div_ceil(2);
        Ok(Self {
            ends: Linear::new(3 * hidden, hidden, rng)?.without_bias(),
            history_norm: BatchNorm::new(history)?.epsilon(MIN_VARIANCE),
            history: Reader::new(history, columns, hidden, rng)?,
            latest: latest
                .map(|width| Reader::new(width, columns, narrow, rng))
                .transpose()?,
            // A mean and a maximum for each end.
            pooled: latest
                .map(|_| Linear::new(4 * narrow, hidden, rng))
                .transpose()?,
            output: Linear::new(hidden, outputs, rng)?,
            dropout,
        })
    }

    pub fn forward(&self, input: &EdgeInput, cx: &mut Context) -> Result<Tensor> {
        let device = device_of(self);
        let [sources, targets] = halves(&kept_on(device, &input.ends)?)?;
        // The product shows how alike the two are, which a sum of the two cannot.
        let product = (&sources * &targets)?;
        let ends = self
            .ends
            .forward(&Tensor::concat(&[sources, targets, product], 1)?, cx)?;
        let history = self
            .history_norm
            .forward(&kept_on(device, &input.history)?, cx)?;
        let mut hidden = (ends + self.history.forward(&history, input.columns.as_ref(), cx)?)?;
        if let (Some(reader), Some(pooled), Some(latest)) =
            (&self.latest, &self.pooled, &input.latest)
        {
            let features = kept_on(device, &latest.features)?;
            let rows = reader.forward(&features, input.latest_columns.as_ref(), cx)?;
            let g = &latest.to_ends;
            let messages = g.src(&rows.relu()?)?;
            let of_ends = Tensor::concat(&[g.mean(&messages)?, g.max(&messages)?], 1)?;
            hidden = (hidden + pooled.forward(&Tensor::concat(&halves(&of_ends)?, 1)?, cx)?)?;
        }
        let hidden = cx.dropout(&hidden.relu()?, self.dropout)?;
        self.output.forward(&hidden, cx)
    }
}

fn halves(rows: &Tensor) -> Result<[Tensor; 2]> {
    let half = rows.size(0)? / 2;
    Ok([rows.slice(0, ..half)?, rows.slice(0, half..)?])
}

/// A linear map of what the graph says of an edge, and of the edge's own columns.
#[derive(Debug)]
struct Reader {
    derived: Linear,
    columns: Option<Linear>,
}

module!(Reader { derived, columns });

impl Reader {
    fn new(derived: usize, columns: usize, outputs: usize, rng: &mut Rng) -> Result<Self> {
        let columns = (columns > 0).then(|| Linear::new(columns, outputs, rng));
        Ok(Self {
            columns: columns.transpose()?.map(Linear::without_bias),
            derived: Linear::new(derived, outputs, rng)?,
        })
    }

    fn forward(
        &self,
        derived: &Tensor,
        columns: Option<&Matrix>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let rows = self.derived.forward(derived, cx)?;
        match self.columns.as_ref().zip(columns) {
            Some((linear, columns)) => {
                let columns = columns.on(rows.device())?;
                rows + linear.forward(columns.as_features(), cx)?
            }
            None => Ok(rows),
        }
    }
}
