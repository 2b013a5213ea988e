//! From the rows that a network gives to the outputs of examples, their loss and their outcomes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use sinew_formats::internal::GraphDataExt;
use sinew_nn::{Context, loss};
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::{Device, Tensor};

use super::{ExampleOutcome, all_rows};
use crate::batches::{Batch, Inputs, Selection};
use crate::device::beside;
use crate::examples::Examples;
use crate::matrix::gather;
use crate::models::{Network, Pass};
use crate::options::Settings;
use crate::prepare::Target;
use crate::turns::infer_in_turns;

/// A network on some inputs, in inference.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub network: &'a Network,
    pub inputs: &'a Inputs<'a>,
    pub settings: &'a Settings,
}

impl Predictor<'_> {
    /// The output for each of `examples`. `None` is every node or graph.
    pub fn outputs(&self, examples: Option<&Examples>) -> Result<Tensor> {
        if let Some(history) = &self.inputs.history {
            let all = || all_rows(self.inputs.data.num_edges());
            return self.edge_outputs(
                history,
                &examples.map_or_else(all, |edges| edges.rows.clone()),
            );
        }
        let seen = examples.map(|examples| self.inputs.seen_by(examples, self.settings));
        let seen = seen.transpose()?.flatten();
        let inputs = seen.as_ref().unwrap_or(self.inputs);
        // Every item is ranked, so recommendations need the vectors of all nodes.
        let examples = examples.filter(|examples| examples.ranking.is_none());
        Predictor { inputs, ..*self }.infer(examples, |pass| pass.output)
    }

    /// The embedding of each of these nodes or graphs. `None` is all of them.
    pub fn embeddings(&self, rows: Option<&Examples>) -> Result<Tensor> {
        self.infer(rows, |pass| self.settings.level.objective().embedding(pass))
    }

    /// What is predicted of each of `examples`, beside what is true.
    pub fn outcomes(&self, target: &Target, examples: &Examples) -> Result<Vec<ExampleOutcome>> {
        let output = self.outputs(Some(examples))?;
        match examples.ranking.as_ref().zip(self.settings.top) {
            Some((ranking, top)) => Ok(ranking.of_vectors(&output, &examples.rows, top)?.0),
            None => target.outcomes(&output, &examples.truth),
        }
    }

    /// Rows whose labels are inputs are scored fold by fold, each without the labels of its own fold.
    fn infer(
        &self,
        examples: Option<&Examples>,
        wanted: impl Fn(Pass) -> Tensor,
    ) -> Result<Tensor> {
        let Some(labels) = &self.inputs.labels else {
            return self.infer_fold(examples, None, &wanted);
        };
        let all = || all_rows(self.inputs.data.num_nodes());
        let rows = examples.map_or_else(all, |examples| examples.rows.clone());
        let mut folds: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (position, &row) in rows.iter().enumerate() {
            folds.entry(labels.fold(row)).or_default().push(position);
        }
        if folds.keys().all(Option::is_none) {
            return self.infer_fold(examples, None, &wanted);
        }

        let mut pieces = Vec::new();
        for (&fold, positions) in &folds {
            let examples = Examples {
                rows: positions.iter().map(|&position| rows[position]).collect(),
                ..Examples::default()
            };
            pieces.push(self.infer_fold(Some(&examples), fold, &wanted)?);
        }
        let mut places = vec![0; rows.len()];
        for (place, &position) in (0u32..).zip(folds.values().flatten()) {
            places[position] = place;
        }
        gather(&Tensor::concat(&pieces, 0)?, &places[..])?.store()
    }

    fn infer_fold(
        &self,
        examples: Option<&Examples>,
        fold: Option<u8>,
        wanted: impl Fn(Pass) -> Tensor,
    ) -> Result<Tensor> {
        let Self {
            inputs, settings, ..
        } = *self;
        let source = inputs.batch_source(settings);
        let all = || Examples {
            rows: all_rows(settings.level.objective().ids(inputs.data).num_rows()),
            ..Examples::default()
        };
        let examples = examples.map_or_else(|| Cow::Owned(all()), Cow::Borrowed);
        let prepare = |part: Examples| {
            let mut batch = source.inference(inputs, &part)?;
            if let Some(labels) = &inputs.labels {
                labels.add_for_scoring(&mut batch, fold)?;
            }
            Ok(batch)
        };
        let infer = |batch: Batch| {
            let rows = wanted(self.network.forward(&batch, &mut Context::inference())?);
            // Scores and metrics are computed on the CPU.
            select(&batch, rows)?.store()?.to_device(Device::CPU)
        };
        let size = source.examples_at_once(inputs);
        infer_in_turns(inputs.data.ranks(), &examples, size, prepare, infer)
    }
}

/// A row for each example of the batch, from the `rows` that the network gave for it. That of a pair is its logit.
pub fn select(batch: &Batch, rows: Tensor) -> Result<Tensor> {
    match &batch.selection {
        Selection::All => Ok(rows),
        Selection::Rows(ids) => gather(&rows, ids),
        Selection::Pairs { pairs, directed } => {
            let (sources, targets) = link_ends(&rows, *directed)?;
            (pairs.src(&sources)? * pairs.dst(&targets)?)?.sum_keepdim(1)
        }
    }
}

/// The vectors of nodes as sources and as targets of links.
pub fn link_ends(output: &Tensor, directed: bool) -> Result<(Tensor, Tensor)> {
    let half = output.size(1)? / 2;
    if directed {
        Ok((output.slice(1, ..half)?, output.slice(1, half..)?))
    } else {
        Ok((output.clone(), output.clone()))
    }
}

/// The first of the largest.
pub fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(
        0,
        |best, at| if values[at] > values[best] { at } else { best },
    )
}

/// The values of a network's output, which huge inputs may have overflowed.
pub fn finite_values(output: &Tensor) -> Result<Vec<f32>> {
    let values = output.to_vec::<f32>()?;
    let finite = values.iter().all(|value| value.is_finite());
    ensure!(
        finite,
        Input,
        "the network's output overflowed; some features are far beyond those it was trained on"
    );
    Ok(values)
}

impl Target {
    pub fn loss(&self, output: &Tensor, truth: &[f64]) -> Result<Tensor> {
        let column =
            |values: Vec<f32>| beside(&Tensor::from_slice(&values, [truth.len(), 1])?, output);
        match self {
            Self::Classes(_) => loss::cross_entropy(
                output,
                &Tensor::new(truth.iter().map(|&class| class as i64).collect::<Vec<_>>())?,
            ),
            Self::Number(scale) => loss::mse(
                output,
                &column(truth.iter().map(|&value| scale.apply(value)).collect())?,
            ),
            Self::Links | Self::Items => loss::binary_cross_entropy(
                output,
                &column(truth.iter().map(|&is| is as f32).collect())?,
            ),
            Self::Several(_) => self.loss_of_several(output, truth),
        }
    }

    /// One for each number of `truth`.
    pub fn outcomes(&self, output: &Tensor, truth: &[f64]) -> Result<Vec<ExampleOutcome>> {
        if let Self::Several(_) = self {
            return self.outcomes_of_several(output, truth);
        }
        let outcome = |(row, &truth): (&[f32], &f64)| match self {
            // Logits rank rows whose probabilities would both round to 1.
            Self::Classes(_) => ExampleOutcome {
                truth,
                guess: argmax(row) as f64,
                rank: f64::from(row[1]) - f64::from(row[0]),
                label: 0,
            },
            Self::Number(scale) => ExampleOutcome {
                truth,
                guess: scale.undo(row[0]),
                rank: 0.0,
                label: 0,
            },
            Self::Links | Self::Items | Self::Several(_) => ExampleOutcome {
                truth,
                guess: f64::from(row[0] > 0.0),
                rank: row[0].into(),
                label: 0,
            },
        };
        let values = finite_values(output)?;
        let rows = values.chunks(output.size(1)?).zip(truth);
        Ok(self.decide(rows.map(outcome).collect()))
    }
}
