//! A recommender's logits, its loss and its lists.

use sinew_nn::Context;
use sinew_storage::Result;
use sinew_storage::internal::map_pieces;
use sinew_tensor::Tensor;

use super::{Catalogue, ItemNetwork, Offer, by_time, relevant};
use crate::database::predictor::Predictor;
use crate::device::beside;
use crate::examples::Examples;
use crate::objective::{ExampleOutcome, SCORES_AT_ONCE, finite_values, largest};

/// This many of an entity's latest rows say what it has had.
const MAX_HISTORY: usize = 512;
/// The items that are drawn for a step, beside those that its examples ask for.
const NEGATIVES: usize = 512;
/// A repeat can be worth many nats, which weights of the usual size would take long to reach.
const REPEAT_GAIN: f64 = 4.0;

/// What one example is recommended.
#[derive(Clone, Default)]
pub struct RankedList {
    /// Items with the share of the window's items that each is expected to be, the best first.
    pub items: Vec<(u32, f32)>,
    /// The mean loss of the items that its window holds.
    loss: f64,
}

impl Predictor<'_> {
    fn item_parts(&self) -> (&Catalogue<'_>, &ItemNetwork) {
        let parts = self.catalogue.zip(self.network.items.as_ref());
        parts.expect("only a recommender ranks items")
    }

    /// `[examples, items]`, given the `output` of the examples' subgraphs.
    fn logits(
        &self,
        examples: &Examples,
        output: &Tensor,
        offer: &Offer,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let (catalogue, network) = self.item_parts();
        let windows = catalogue.windows;
        let shape = [examples.len(), offer.items.len()];
        let mut counts = vec![0.0f32; shape[0] * shape[1]];
        let mut recencies = counts.clone();
        let mut had = Vec::new();
        // The network without edges knows nothing of what an entity had.
        let has_edges = self.reader.layout.joins.len() > 1;
        for (at, &entity) in examples.rows.iter().enumerate().filter(|_| has_edges) {
            let time = examples.times[at] as i64;
            let rows = windows.past().before(entity, time);
            let rows = &rows[rows.len().saturating_sub(MAX_HISTORY)..];
            let item_of = |row: u32| windows.events.items[row as usize];
            // A key that leads to a later row would be blank in the database as it was then.
            let rows = Vec::from_iter(
                rows.iter()
                    .filter(|&&row| catalogue.exists_before(item_of(row), time)),
            );
            for &&row in &rows {
                had.push((at as u32, item_of(row), 1.0 / (rows.len() as f32).sqrt()));
                if let Ok(column) = offer.items.binary_search(&item_of(row)) {
                    let age = time - windows.past().time(row).unwrap_or(time);
                    counts[at * shape[1] + column] += 1.0;
                    recencies[at * shape[1] + column] =
                        1.0 / (1.0 + age as f32 / windows.span as f32);
                }
            }
        }
        counts
            .iter_mut()
            .filter(|it| **it > 0.0)
            .for_each(|it| *it = it.ln_1p());

        let width = network.width;
        let history = catalogue.sum_vectors(network, shape[0], had.into_iter(), cx)?;
        // In inference the output has been read back.
        let output = output.to_device(history.device())?;
        let vectors = (output.slice(1, ..width)? + history)?.store()?;
        let mut logits = (vectors.matmul_transposed(&offer.vectors)?.store()? + &offer.biases)?;
        for (column, repeats) in (width..).zip([counts, recencies]) {
            let weights = (output.slice(1, column..column + 1)? * REPEAT_GAIN)?;
            let repeats = beside(&Tensor::from_slice(&repeats, shape)?, &weights)?;
            logits = (logits + (repeats * weights)?)?;
        }
        logits.store()
    }

    /// The sampled softmax of some examples that share their time.
    pub fn ranking_loss(&self, examples: &Examples, cx: &mut Context) -> Result<Tensor> {
        let (catalogue, network) = self.item_parts();
        let time = examples.times[0] as i64;
        let wanted = (0..examples.len()).map(|at| relevant(catalogue.windows, examples, at));
        let wanted = Vec::from_iter(wanted);
        let mut asked = wanted.concat();
        asked.sort_unstable();
        let num_items = catalogue.vectors.len();
        let rng = cx.rng().expect("the context is for training");
        let mut items = match num_items > 2 * NEGATIVES {
            true => Vec::from_iter((0..NEGATIVES).map(|_| rng.below(num_items) as u32)),
            false => Vec::from_iter(0..num_items as u32),
        };
        // Each item that was drawn stands for those that were not.
        let stands_for = (num_items as f32 / items.len() as f32).ln();
        items.extend(&asked);
        items.sort_unstable();
        items.dedup();
        items.retain(|&item| catalogue.exists_before(item, time));
        let correction = |item| {
            if asked.binary_search(item).is_ok() {
                0.0
            } else {
                stands_for
            }
        };
        let corrections = Tensor::new(Vec::from_iter(items.iter().map(correction)))?;

        let mut goals = vec![0.0f32; examples.len() * items.len()];
        for (at, wanted) in wanted.iter().enumerate() {
            for column in wanted
                .iter()
                .filter_map(|item| items.binary_search(item).ok())
            {
                goals[at * items.len() + column] = 1.0 / (wanted.len() * examples.len()) as f32;
            }
        }
        let output = self
            .network
            .entity
            .forward(&self.reader.read(examples), cx)?
            .output;
        if items.is_empty() {
            return output.sum(..)? * 0.0;
        }
        let offer = catalogue.offer(network, &items, time, cx)?;
        let logits =
            (self.logits(examples, &output, &offer, cx)? + beside(&corrections, &output)?)?;
        let goals = Tensor::from_slice(&goals, [examples.len(), items.len()])?;
        (logits.log_softmax(1)? * beside(&goals, &logits)?)?.sum(..)? * -1.0
    }

    /// The `top` items of each example. `output` is that of the examples' subgraphs.
    pub fn lists(
        &self,
        examples: &Examples,
        output: &Tensor,
        top: usize,
    ) -> Result<Vec<RankedList>> {
        let (catalogue, network) = self.item_parts();
        let cx = &mut Context::inference();
        let mut lists = Vec::new();
        for examples in by_time(examples) {
            let time = examples.times[0] as i64;
            let items = catalogue.items_before(time);
            if items.is_empty() {
                lists.resize(lists.len() + examples.len(), RankedList::default());
                continue;
            }
            let offer = catalogue.offer(network, &items, time, cx)?;
            for examples in examples.chunks((SCORES_AT_ONCE / items.len()).max(1)) {
                let output = output.slice(0, lists.len()..lists.len() + examples.len())?;
                let logits = self.logits(&examples, &output, &offer, cx)?;
                let shares = finite_values(&logits.softmax(1)?)?;
                let rows = shares.chunks(items.len()).enumerate();
                lists.extend(map_pieces(shares.len(), rows, |(at, shares)| {
                    let wanted = relevant(catalogue.windows, &examples, at);
                    let known = wanted
                        .iter()
                        .filter_map(|item| items.binary_search(item).ok());
                    let losses = known.map(|it| -f64::from(shares[it].max(f32::MIN_POSITIVE)).ln());
                    RankedList {
                        items: largest(shares, top)
                            .into_iter()
                            .map(|it| (items[it], shares[it]))
                            .collect(),
                        loss: losses.sum::<f64>() / wanted.len().max(1) as f64,
                    }
                }));
            }
        }
        Ok(lists)
    }

    /// The outcome of each example, and their mean loss.
    pub fn ranking_outcomes(
        &self,
        examples: &Examples,
        output: &Tensor,
        top: usize,
    ) -> Result<(Vec<ExampleOutcome>, f64)> {
        let (catalogue, _) = self.item_parts();
        let lists = self.lists(examples, output, top)?;
        let outcomes = lists.iter().enumerate().map(|(at, list)| {
            let items = Vec::from_iter(list.items.iter().map(|&(item, _)| item));
            catalogue.outcome(examples, at, &items, top)
        });
        let loss = lists.iter().map(|list| list.loss).sum::<f64>() / lists.len() as f64;
        Ok((outcomes.collect::<Result<_>>()?, loss))
    }
}
