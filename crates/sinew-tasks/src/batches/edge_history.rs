//! What is known around an edge whose label is predicted: counts of the edges at its ends, and means of their labels.

mod latest;

use std::collections::HashMap;

use sinew_formats::GraphData;
use sinew_storage::{Result, Rng};
use sinew_tensor::Tensor;

pub use self::latest::LatestEdges;
use self::latest::Recency;
use super::ledger::{Ledger, Total};
use crate::examples::Examples;
use crate::prepare::times::{ALWAYS, Times};
use crate::prepare::{HistoryCoding, LabelColumn, Scale, Target};

/// More would swamp the other inputs, and each costs 24 bytes for every labelled edge.
const MAX_LABEL_COLUMNS: usize = 16;
/// Each end as a source and as a target, the edge's own direction between them, and the reverse.
const EDGE_GROUPS: usize = 6;
/// The same without the reverse.
const LABEL_GROUPS: usize = 5;
/// Edges are also counted within this share of the training period, which shows a burst.
const RECENT_SHARE: f64 = 0.01;
/// Ages are told apart from this share of the training period up to all of it.
const MIN_AGE_SHARE: f64 = 1e-6;
/// The last test row is about this many training periods later than the last label that it may see.
const MAX_LABEL_LAG: f64 = 2.0 / 3.0;

impl LabelColumn {
    /// NaN where the label is blank.
    fn raw(&self, truth: &[f64]) -> f64 {
        let value = truth.get(self.label).copied().unwrap_or(f64::NAN);
        match self.class {
            Some(class) if !value.is_nan() => f64::from(value == class as f64),
            _ => value,
        }
    }
}

impl HistoryCoding {
    pub fn fit(data: &GraphData, target: &Target, train: &Examples) -> Result<Self> {
        let mut columns = Vec::new();
        for (label, target) in target.each().enumerate() {
            let classes = match target.classes().len() {
                0 => vec![None],
                // The first of two classes says nothing that the second does not.
                2 => vec![Some(1)],
                count => (0..count).map(Some).collect(),
            };
            let scale = Scale::NONE;
            columns.extend(classes.into_iter().map(|class| LabelColumn {
                label,
                class,
                scale,
            }));
        }
        columns.truncate(MAX_LABEL_COLUMNS);
        for column in &mut columns {
            let values = train
                .truth
                .chunks(target.num_labels())
                .map(|truth| column.raw(truth));
            column.scale = Scale::standard(values);
        }
        let period = Times::of(data)?.map(|times| {
            let own = || train.rows.iter().map(|&edge| times.edges[edge as usize]);
            let length = own().fold(ALWAYS, f64::max) - own().fold(f64::INFINITY, f64::min);
            if length > 0.0 { length } else { 1.0 }
        });
        Ok(Self { columns, period })
    }

    /// The number of inputs that an edge gets.
    pub fn width(&self) -> usize {
        let of_edges = if self.period.is_some() { 4 } else { 1 };
        EDGE_GROUPS * of_edges + LABEL_GROUPS * (1 + 2 * self.columns.len())
    }
}

/// The same edges, grouped in three ways.
struct Ledgers {
    by_source: Ledger,
    by_target: Ledger,
    by_pair: Ledger,
}

#[derive(Clone, Copy)]
struct Edge {
    source: u32,
    target: u32,
    /// The number of its ordered pair of ends, and of the reverse pair.
    pair: u32,
    reverse: u32,
    /// Without times, a random place in an order in which training takes the labels to have become known.
    time: f64,
}

pub struct EdgeHistory {
    coding: HistoryCoding,
    edges: Vec<Edge>,
    all: Ledgers,
    labelled: Ledgers,
    /// `None` without times.
    recency: Option<Recency>,
}

impl EdgeHistory {
    /// `known` has the edges whose labels may be read. If `is_edgeless`, no edge knows of any other.
    pub fn new(
        data: &GraphData,
        coding: &HistoryCoding,
        known: &Examples,
        is_edgeless: bool,
    ) -> Result<Self> {
        let mut pairs = HashMap::new();
        let all_ends = || data.index().edges().map(|(a, b)| (a as u32, b as u32));
        for ends in all_ends() {
            let next = pairs.len() as u32;
            pairs.entry(ends).or_insert(next);
        }
        // One more pair, which has no edges, stands for every reverse that does not exist.
        let no_pair = pairs.len() as u32;
        let times = Times::of(data)?;
        let edge = |(id, (source, target)): (usize, (u32, u32))| Edge {
            source,
            target,
            pair: pairs[&(source, target)],
            reverse: pairs.get(&(target, source)).copied().unwrap_or(no_pair),
            time: match &times {
                Some(times) => times.edges[id],
                None => Rng::new(id as u64).next_u64() as f64,
            },
        };
        let edges = Vec::from_iter(all_ends().enumerate().map(edge));

        let ledgers = |chosen: &[Edge], values: &[f32], width: usize| -> Result<Ledgers> {
            let chosen = if is_edgeless { &[] } else { chosen };
            let ledger = |groups: usize, group: fn(&Edge) -> u32| {
                let entries = chosen.iter().map(|edge| (group(edge), edge.time));
                Ledger::new(groups, entries, values, width)
            };
            Ok(Ledgers {
                by_source: ledger(data.num_nodes(), |edge| edge.source)?,
                by_target: ledger(data.num_nodes(), |edge| edge.target)?,
                by_pair: ledger(no_pair as usize + 1, |edge| edge.pair)?,
            })
        };
        let mut values = Vec::new();
        for truth in known.truth.chunks(known.num_labels()) {
            values.extend(
                coding
                    .columns
                    .iter()
                    .map(|column| column.scale.apply(column.raw(truth))),
            );
        }
        let labelled = Vec::from_iter(known.rows.iter().map(|&row| edges[row as usize]));
        let labelled = ledgers(&labelled, &values, coding.columns.len())?;
        let recency = times.map(|_| -> Result<Recency> {
            let seen = edges.iter().filter(|_| !is_edgeless);
            let entries =
                seen.flat_map(|edge| [(edge.source, edge.time), (edge.target, edge.time)]);
            let starts = (0..).step_by(coding.columns.len());
            Ok(Recency {
                by_end: Ledger::new(data.num_nodes(), entries, &[], 0)?,
                pairs,
                labels: values,
                label_starts: known.rows.iter().copied().zip(starts).collect(),
            })
        });
        Ok(Self {
            coding: coding.clone(),
            all: ledgers(&edges, &[], 0)?,
            labelled,
            recency: recency.transpose()?,
            edges,
        })
    }

    /// The sources of these edges, and then their targets, each at its edge's time.
    pub fn ends(&self, edges: &[u32]) -> Examples {
        let edges = || edges.iter().map(|&edge| self.edges[edge as usize]);
        let sources = edges().map(|edge| edge.source);
        let times = edges().chain(edges()).map(|edge| edge.time);
        Examples {
            rows: sources.chain(edges().map(|edge| edge.target)).collect(),
            times: times.filter(|_| self.coding.period.is_some()).collect(),
            ..Examples::default()
        }
    }

    /// The time before which an edge that is scored sees edges and labels.
    pub fn scoring_cutoff(&self, edge: u32) -> f64 {
        match self.coding.period {
            Some(_) => self.edges[edge as usize].time,
            None => f64::INFINITY,
        }
    }

    /// The time before which an edge that is trained on sees labels.
    ///
    /// Without times it sees those before it in a random order. Had it all but its own, a model that can tell a node
    /// could work the missing one out. With times, every other edge gets stale labels, as held-out edges do.
    pub fn training_cutoff(&self, edge: u32, rng: &mut Rng) -> f64 {
        const STEPS: usize = 1 << 16;
        let lag = rng.below(2 * STEPS).saturating_sub(STEPS) as f64 / STEPS as f64;
        let period = self.coding.period.unwrap_or(0.0);
        self.edges[edge as usize].time - lag * MAX_LABEL_LAG * period
    }

    /// The inputs `[edges, width]` of these edges, each of which sees the labels before its cutoff.
    pub fn features(&self, edges: &[u32], cutoffs: &[f64]) -> Result<Tensor> {
        let width = self.coding.width();
        let mut values = Vec::with_capacity(edges.len() * width);
        for (&id, &cutoff) in edges.iter().zip(cutoffs) {
            let edge = self.edges[id as usize];
            self.describe_edges(edge, self.scoring_cutoff(id), &mut values);
            for total in self.labels_around(edge, cutoff) {
                values.push(log_count(total.count));
                for sum in total.sums() {
                    // One more label of the average kind tempers a mean of few.
                    values.push((sum / (total.count + 1) as f64) as f32);
                    values.push((sum.signum() * sum.abs().ln_1p() / 2.0) as f32);
                }
            }
        }
        Tensor::from_slice(&values, [edges.len(), width])
    }

    fn describe_edges(&self, edge: Edge, now: f64, values: &mut Vec<f32>) {
        let all = &self.all;
        let groups: [_; EDGE_GROUPS] = [
            (&all.by_source, edge.source),
            (&all.by_target, edge.source),
            (&all.by_source, edge.target),
            (&all.by_target, edge.target),
            (&all.by_pair, edge.pair),
            (&all.by_pair, edge.reverse),
        ];
        for (ledger, group) in groups {
            let times = ledger.times_before(group, now);
            values.push(log_count(times.len()));
            let Some(period) = self.coding.period else {
                continue;
            };
            let older = times.partition_point(|&time| time < now - RECENT_SHARE * period);
            let freshness =
                |time: Option<&f64>| time.map_or(0.0, |time| freshness(now - time, period));
            values.push(log_count(times.len() - older));
            values.extend([times.first(), times.last()].map(freshness));
        }
    }

    /// No total holds the label of the edge's reverse. Without times none holds that of any edge between its two ends,
    /// and with times its own is not before the cutoff.
    fn labels_around(&self, edge: Edge, cutoff: f64) -> [Total; LABEL_GROUPS] {
        let Ledgers {
            by_source,
            by_target,
            by_pair,
        } = &self.labelled;
        let own = by_pair.total_before(edge.pair, cutoff);
        let reverse = by_pair.total_before(edge.reverse, cutoff);
        let hides_own = self.coding.period.is_none() || edge.pair == edge.reverse;
        let forward = |total: Total| {
            if hides_own {
                total.without(&own)
            } else {
                total
            }
        };
        [
            forward(by_source.total_before(edge.source, cutoff)),
            by_target
                .total_before(edge.source, cutoff)
                .without(&reverse),
            by_source
                .total_before(edge.target, cutoff)
                .without(&reverse),
            forward(by_target.total_before(edge.target, cutoff)),
            forward(own.clone()),
        ]
    }
}

/// From 1 for what has just happened to 0 for what is as old as the training period.
fn freshness(age: f64, period: f64) -> f32 {
    ((age / period).clamp(MIN_AGE_SHARE, 1.0).ln() / MIN_AGE_SHARE.ln()) as f32
}

/// Halved, so that it is about as large as the other inputs.
fn log_count(count: usize) -> f32 {
    (count as f32).ln_1p() / 2.0
}
