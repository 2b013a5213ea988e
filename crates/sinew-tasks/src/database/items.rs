//! Recommendations: scoring the rows of another table for an entity at a time.
//!
//! An item's logit is how popular it has been of late, plus the product of two learned vectors, plus what the entity
//! makes of having had it before. Nothing is ruled out: people buy the same coffee again, and rate a film only once.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use sinew_nn::{Context, Linear, module};
use sinew_storage::internal::map_pieces;
use sinew_storage::{Result, Rng};
use sinew_table::internal::NO_ROW;
use sinew_tensor::{SparseMatrix, Tensor};

use super::coding::EncodedDatabase;
use super::grouped::GroupedRows;
use super::history::{History, Windows};
use super::layout::{Layout, Reader};
use super::predictor::Predictor;
use super::{id_keys, joins, screening};
use crate::device::{beside, device_of};
use crate::models::FeatureTable;
use crate::objective::{ExampleOutcome, Examples, SCORES_AT_ONCE, finite_values, largest};

/// This many of the commonest items get a vector of their own.
const MAX_VECTORS: usize = 200_000;
const MAX_SUMMARIES: usize = 64;
const EXAMPLES_TO_FIT: usize = 2048;
/// This many of an entity's latest rows say what it has had.
const MAX_HISTORY: usize = 512;
/// The items that are drawn for a step, beside those that its examples ask for.
const NEGATIVES: usize = 512;
/// Popularity counts the last window in full, and a mean over this many.
const POPULAR_WINDOWS: i64 = 12;
/// The entity's output ends in a weight for how often it had an item, and one for how lately.
pub const REPEAT_WEIGHTS: usize = 2;
/// A repeat can be worth many nats, which weights of the usual size would take long to reach.
const REPEAT_GAIN: f64 = 4.0;

/// What a recommender keeps of its items.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemCoding {
    /// An item is described by its columns, and by the counts of the rows that refer to it.
    pub layout: Layout,
    /// The sorted digests of the ids of the items that have a vector.
    pub keys: Vec<u64>,
}

impl ItemCoding {
    pub fn fit(
        data: &EncodedDatabase,
        windows: &Windows,
        table: usize,
        train: &Examples,
    ) -> Result<Self> {
        let item_table = &data.tables[table];
        let num_items = item_table.table.num_rows();
        let mut counts = vec![0usize; num_items];
        for at in 0..train.len() {
            for item in relevant(windows, train, at) {
                counts[item as usize] += 1;
            }
        }
        let mut common = Vec::from_iter((0..num_items).filter(|&item| counts[item] > 0));
        common.sort_by_key(|&item| Reverse(counts[item]));
        let all_keys = id_keys(item_table.table)?;
        let mut keys = Vec::from_iter(common.iter().take(MAX_VECTORS).map(|&item| all_keys[item]));
        keys.sort_unstable();

        // Items that were chosen are far more popular than the others, and the scaling must cover both.
        let examples = train.evenly(EXAMPLES_TO_FIT);
        let mut items = Examples::default();
        for (at, &time) in examples.times.iter().enumerate() {
            let wanted = relevant(windows, &examples, at);
            let chosen = wanted[at % wanted.len()];
            for item in [chosen, common[at * common.len() / examples.len()] as u32] {
                if item_table.exists_before(item, time as i64) {
                    items.rows.push(item);
                    items.times.push(time);
                }
            }
        }
        let mut joins = joins::plan(data.coding, table, 1);
        for origin in joins.iter_mut().filter_map(|join| join.origin.as_mut()) {
            origin.rows = 0;
        }
        let (mut layout, _) = screening::fit(joins, data, None, &items, None);
        layout.summaries.truncate(MAX_SUMMARIES);
        Ok(Self { layout, keys })
    }
}

#[derive(Debug)]
pub struct ItemNetwork {
    vectors: FeatureTable,
    /// From an item's summaries to a part of its vector, and to its bias.
    described: Linear,
    width: usize,
}

module!(ItemNetwork {
    vectors,
    described,
    ..
});

impl ItemNetwork {
    pub fn new(coding: &ItemCoding, width: usize, rng: &mut Rng) -> Result<Self> {
        Ok(Self {
            vectors: FeatureTable::new(coding.keys.len(), width, rng)?,
            described: Linear::new(coding.layout.summaries.len() + 1, width + 1, rng)?,
            width,
        })
    }
}

/// The different items of an example's window, sorted.
pub fn relevant(windows: &Windows, examples: &Examples, at: usize) -> Vec<u32> {
    let rows = windows.starting(examples.rows[at], examples.times[at] as i64);
    let mut items = Vec::from_iter(rows.iter().map(|&row| windows.events.items[row as usize]));
    items.sort_unstable();
    items.dedup();
    items
}

/// The items of one database.
pub struct Catalogue<'a> {
    pub coding: &'a ItemCoding,
    pub windows: &'a Windows<'a>,
    reader: Reader<'a>,
    by_item: GroupedRows<'a>,
    /// For each item, the position of its vector, or `NO_ROW`.
    vectors: Vec<u32>,
}

/// Some items at one time, as the network sees them.
struct Offer<'a> {
    items: &'a [u32],
    vectors: Tensor,
    /// `[1, items]`.
    biases: Tensor,
}

impl<'a> Catalogue<'a> {
    pub fn new(
        coding: &'a ItemCoding,
        data: &'a EncodedDatabase<'a>,
        windows: &'a Windows<'a>,
        entity: usize,
    ) -> Result<Self> {
        let table = data.tables[coding.layout.table()].table;
        let entities = data.tables[entity].times;
        let past = windows.past();
        let mut items = vec![NO_ROW; windows.events.items.len()];
        for entity in 0..data.tables[entity].table.num_rows() as u32 {
            // A row from before its entity's own had no entity in the database as it was then.
            let since = entities.map(|times| times[entity as usize]);
            let rows = past.before(entity, i64::MAX);
            for &row in since.map_or(rows, |since| past.since(rows, since)) {
                items[row as usize] = windows.events.items[row as usize];
            }
        }
        let position = |key: u64| {
            coding
                .keys
                .binary_search(&key)
                .map_or(NO_ROW, |at| at as u32)
        };
        Ok(Self {
            coding,
            windows,
            reader: Reader::new(&coding.layout, data, &History::None, &[]),
            by_item: GroupedRows::new(&items, table.num_rows(), past.times),
            vectors: id_keys(table)?.into_iter().map(position).collect(),
        })
    }

    fn exists_before(&self, item: u32, time: i64) -> bool {
        self.reader.data.tables[self.coding.layout.table()].exists_before(item, time)
    }

    fn items_before(&self, time: i64) -> Vec<u32> {
        let all = 0..self.vectors.len() as u32;
        all.filter(|&item| self.exists_before(item, time)).collect()
    }

    /// About how many rows an item will get in a window.
    fn popularity(&self, item: u32, time: i64) -> f32 {
        let rows = self.by_item.before(item, time);
        let within = |windows: i64| {
            let start = time.saturating_sub(self.windows.span.saturating_mul(windows));
            self.by_item.since(rows, start).len() as f32 / windows as f32
        };
        // An item that has been forgotten, or is new, still has some chance.
        within(1) + within(POPULAR_WINDOWS) + 0.01 * (2.0 + rows.len() as f32).ln()
    }

    /// The outcomes if everyone gets the most popular items, or else items in an order that says nothing.
    pub fn untrained_outcomes(
        &self,
        examples: &Examples,
        top: usize,
        is_popular: bool,
    ) -> Result<Vec<ExampleOutcome>> {
        let mut outcomes = Vec::new();
        for examples in by_time(examples) {
            let time = examples.times[0] as i64;
            let items = self.items_before(time);
            let rng = &mut Rng::new(0);
            let score = |&item: &u32| match is_popular {
                true => self.popularity(item, time),
                false => rng.uniform() as f32,
            };
            let best = largest(&Vec::from_iter(items.iter().map(score)), top);
            let list = Vec::from_iter(best.into_iter().map(|at| items[at]));
            for at in 0..examples.len() {
                outcomes.push(self.outcome(&examples, at, &list, top)?);
            }
        }
        Ok(outcomes)
    }

    fn outcome(
        &self,
        examples: &Examples,
        at: usize,
        list: &[u32],
        top: usize,
    ) -> Result<ExampleOutcome> {
        let wanted = relevant(self.windows, examples, at);
        ExampleOutcome::of_list(list, &wanted[..], top)
    }

    fn offer<'b>(
        &self,
        network: &ItemNetwork,
        items: &'b [u32],
        time: i64,
        cx: &mut Context,
    ) -> Result<Offer<'b>> {
        let count = items.len();
        let at_time = Examples {
            rows: items.to_vec(),
            times: vec![time as f64; count],
            ..Examples::default()
        };
        let popularity = items.iter().map(|&item| self.popularity(item, time).ln());
        let device = device_of(network);
        let popularity =
            Tensor::from_slice(&Vec::from_iter(popularity), [count, 1])?.to_device(device)?;
        let summaries = self.reader.read(&at_time).rows[0]
            .to_tensor()?
            .to_device(device)?;
        let inputs = Tensor::concat(&[summaries, (&popularity / 2.0)?], 1)?.store()?;
        let described = network.described.forward(&inputs, cx)?.store()?;
        let own = (0..).zip(items).map(|(row, &item)| (row, item, 1.0));
        // Columns say less than an item's own vector soon does, so they start faint.
        let vectors = (described.slice(1, ..network.width)? / network.width as f64)?;
        Ok(Offer {
            items,
            vectors: (vectors + self.sum_vectors(network, count, own, cx)?)?.store()?,
            biases: (described.slice(1, network.width..)? + popularity)?
                .reshape([1, -1])?
                .store()?,
        })
    }

    /// For each of `count` rows, the weighted sum of the vectors of its items.
    fn sum_vectors(
        &self,
        network: &ItemNetwork,
        count: usize,
        entries: impl Iterator<Item = (u32, u32, f32)>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let entries = entries.map(|(row, item, weight)| (row, self.vectors[item as usize], weight));
        let (rows, vectors, weights): (Vec<u32>, Vec<u32>, Vec<f32>) =
            entries.filter(|it| it.1 != NO_ROW).collect();
        let weights = Tensor::new(weights)?.to_device(device_of(network))?;
        let matrix =
            SparseMatrix::from_entries(count, self.coding.keys.len(), rows, vectors, &weights)?;
        network.vectors.forward(&matrix, cx)
    }
}

/// What one example is recommended.
#[derive(Clone, Default)]
pub struct RankedList {
    /// Items with the share of the window's items that each is expected to be, the best first.
    pub items: Vec<(u32, f32)>,
    /// The mean loss of the items that its window holds.
    loss: f64,
}

/// Runs of examples that share their time.
pub fn by_time(examples: &Examples) -> impl Iterator<Item = Examples> {
    let mut start = 0;
    examples.times.chunk_by(|a, b| a == b).map(move |run| {
        start += run.len();
        examples.pick(start - run.len()..start)
    })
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
