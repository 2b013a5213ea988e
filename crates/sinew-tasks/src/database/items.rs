//! Recommendations: scoring the rows of another table for an entity at a time.
//!
//! An item's logit is how popular it has been of late, plus the product of two learned vectors, plus what the entity
//! makes of having had it before. Nothing is ruled out: people buy the same coffee again, and rate a film only once.

mod scoring;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use sinew_nn::{Context, Linear, module};
use sinew_storage::{Result, Rng};
use sinew_table::internal::NO_ROW;
use sinew_tensor::{SparseMatrix, Tensor};

use super::coding::EncodedDatabase;
use super::grouped::GroupedRows;
use super::history::{History, Windows};
use super::layout::{Layout, Reader};
use super::{id_keys, joins, screening};
use crate::device::device_of;
use crate::examples::Examples;
use crate::models::FeatureTable;
use crate::objective::{ExampleOutcome, largest};

/// This many of the commonest items get a vector of their own.
const MAX_VECTORS: usize = 200_000;
const MAX_SUMMARIES: usize = 64;
const EXAMPLES_TO_FIT: usize = 2048;
/// Popularity counts the last window in full, and a mean over this many.
const POPULAR_WINDOWS: i64 = 12;
/// The entity's output ends in a weight for how often it had an item, and one for how lately.
pub const REPEAT_WEIGHTS: usize = 2;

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

/// Runs of examples that share their time.
pub fn by_time(examples: &Examples) -> impl Iterator<Item = Examples> {
    let mut start = 0;
    examples.times.chunk_by(|a, b| a == b).map(move |run| {
        start += run.len();
        examples.pick(start - run.len()..start)
    })
}
