//! Choosing the inputs of a network among the thousands that joins offer, on training examples alone.

use sinew_storage::internal::map_pieces;

use super::coding::EncodedDatabase;
use super::history::History;
use super::joins::{HORIZONS, Join};
use super::layout::{Layout, Provenance, Reader, Summary, WORK_OF_AN_EXAMPLE};
use crate::examples::Examples;
use crate::prepare::Target;
use crate::report::trees::Goal;

/// Inputs are judged on this many examples, in pieces of a size that pays for a table of sums.
const MAX_EXAMPLES: usize = 8192;
const PIECE: usize = 1024;
const MAX_GOALS: usize = 8;
/// The labels are centred within this many periods. A name that was common only in some years would otherwise seem to
/// predict whatever else was common then.
const PERIODS: usize = 16;
/// The training examples that each chosen summary needs, and bounds on the count of summaries.
const EXAMPLES_FOR_A_SUMMARY: usize = 32;
const MIN_SUMMARIES: usize = 32;
const MAX_SUMMARIES: usize = 192;
const MAX_ENTITY_FEATURES: usize = 1024;
const MAX_ROW_FEATURES: usize = 96;
/// A name that this many rows have is read even if it says nothing alone, since it may do so together with another.
const COMMON_SHARE: f32 = 0.05;
/// A summary that hardly varies, as the share of a rare name, is not blown up to vary as much as the others.
const MIN_UNIT: f32 = 0.25;

/// A summary, and how closely it goes with the label.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub summary: Summary,
    pub correlation: f64,
}

/// The layout for these joins, and how closely each of its summaries goes with the label.
///
/// `examples` are those of training, in the order of time. Without a `target`, the inputs that vary most are chosen.
pub fn fit(
    joins: Vec<Join>,
    data: &EncodedDatabase,
    labels: Option<(&History, &Target)>,
    examples: &Examples,
    target: Option<&Target>,
) -> (Layout, Vec<f64>) {
    let mut layout = Layout {
        row_features: vec![Vec::new(); joins.len()],
        joins,
        summaries: Vec::new(),
        labels: labels.map(|(_, target)| target.clone()),
    };
    let history = labels.map_or(&History::None, |(history, _)| history);
    let reader = Reader::new(&layout, data, history, &[]);
    let mut candidates = survey(&reader, &examples.evenly(MAX_EXAMPLES), target);
    candidates.sort_by(|a, b| b.correlation.total_cmp(&a.correlation));

    let provenances = layout.provenances(data.coding);
    let provenance = |it: &Summary| -> &Provenance { &provenances[it.join][it.feature] };
    let is_rare_name = |it: &Summary| provenance(it).is_name && it.offset < COMMON_SHARE;
    let is_always_read =
        |it: &Summary| it.join == 0 && (provenance(it).keys.is_empty() || !is_rare_name(it));
    let (mut chosen, mut others): (Vec<_>, Vec<_>) = candidates
        .iter()
        .copied()
        .partition(|it| is_always_read(&it.summary));
    chosen.truncate(MAX_ENTITY_FEATURES);
    let affordable = examples.len() / EXAMPLES_FOR_A_SUMMARY;
    others.truncate(affordable.clamp(MIN_SUMMARIES, MAX_SUMMARIES));
    chosen.append(&mut others);

    // The first feature is 1 in every row, so no join's rows are empty.
    layout.row_features[1..].fill(vec![0]);
    let usual = candidates.iter().filter(|it| !is_rare_name(&it.summary));
    for Summary { join, feature, .. } in chosen.iter().chain(usual).map(|it| it.summary) {
        let features = &mut layout.row_features[join];
        if join > 0 && features.len() < MAX_ROW_FEATURES && !features.contains(&(feature as u32)) {
            features.push(feature as u32);
        }
    }
    layout.summaries = chosen.iter().map(|it| it.summary).collect();
    (layout, chosen.iter().map(|it| it.correlation).collect())
}

#[derive(Clone, Copy)]
struct Sums {
    values: f64,
    squares: f64,
    with_goals: [f64; MAX_GOALS],
    range: (f32, f32),
}

impl Sums {
    const NONE: Self = Self {
        values: 0.0,
        squares: 0.0,
        with_goals: [0.0; MAX_GOALS],
        range: (f32::INFINITY, f32::NEG_INFINITY),
    };

    fn add(&mut self, value: f32, goals: &[f64; MAX_GOALS]) {
        self.range = (self.range.0.min(value), self.range.1.max(value));
        if value != 0.0 {
            let value = f64::from(value);
            self.values += value;
            self.squares += value * value;
            (0..MAX_GOALS).for_each(|goal| self.with_goals[goal] += value * goals[goal]);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.range = (
            self.range.0.min(other.range.0),
            self.range.1.max(other.range.1),
        );
        self.values += other.values;
        self.squares += other.squares;
        (0..MAX_GOALS).for_each(|goal| self.with_goals[goal] += other.with_goals[goal]);
    }
}

/// Every summary that varies among the examples.
fn survey(reader: &Reader, examples: &Examples, target: Option<&Target>) -> Vec<Candidate> {
    let places = places(reader);
    let goals = standard_goals(examples, target);
    let work = examples.len() * WORK_OF_AN_EXAMPLE;
    let pieces = map_pieces(work, (0..examples.len()).step_by(PIECE), |start| {
        let mut walk = reader.walk();
        let mut sums = vec![Sums::NONE; places.len()];
        for (at, goals) in goals.iter().enumerate().skip(start).take(PIECE) {
            walk.read(examples.rows[at], examples.times[at] as i64, &mut ());
            for (sums, &(join, horizon, feature)) in sums.iter_mut().zip(&places) {
                sums.add(walk.mean(join, horizon, feature), goals);
            }
        }
        sums
    });

    let count = examples.len() as f64;
    let mut candidates = Vec::new();
    let mut shorter = None;
    for (at, &(join, horizon, feature)) in places.iter().enumerate() {
        let mut sums = Sums::NONE;
        pieces.iter().for_each(|piece| sums.merge(&piece[at]));
        // If no example has more rows than a horizon holds, the longer ones repeat it.
        let signature = Some((join, feature, sums.values, sums.squares));
        if std::mem::replace(&mut shorter, signature) == signature || sums.range.0 >= sums.range.1 {
            continue;
        }
        let mean = sums.values / count;
        let deviation = (sums.squares / count - mean * mean).max(1e-12).sqrt();
        let unit = (deviation as f32).max(MIN_UNIT);
        let products = sums.with_goals.iter().map(|sum| sum.abs() / count);
        candidates.push(Candidate {
            summary: Summary {
                join,
                horizon,
                feature,
                range: sums.range,
                offset: mean as f32,
                unit,
            },
            correlation: match target {
                Some(_) => products.fold(0.0, f64::max) / deviation,
                None => deviation,
            },
        });
    }
    candidates
}

/// The join, the horizon and the feature of every possible summary.
fn places(reader: &Reader) -> Vec<(usize, usize, usize)> {
    let Reader { layout, data, .. } = reader;
    let mut has_order = Vec::new();
    let mut places = Vec::new();
    for (position, (join, shape)) in layout
        .joins
        .iter()
        .zip(layout.shapes(data.coding))
        .enumerate()
    {
        // Rows without times have no latest, and their order in a file must not count.
        has_order.push(join.origin.is_some_and(|origin| match origin.join {
            0 => data.coding.tables[join.members[0].table].has_times(),
            parent => has_order[parent],
        }));
        let first = if has_order[position] {
            0
        } else {
            HORIZONS.len() - 1
        };
        for feature in 0..shape.width() {
            places.extend((first..HORIZONS.len()).map(|horizon| (position, horizon, feature)));
        }
    }
    places
}

/// For each example its number, or whether it has each of the commonest classes: less the mean of its period, and with
/// a variance of 1.
fn standard_goals(examples: &Examples, target: Option<&Target>) -> Vec<[f64; MAX_GOALS]> {
    let mut rows = vec![[0.0; MAX_GOALS]; examples.len()];
    let goals = target.map_or(Vec::new(), |target| Goal::all(target, examples));
    let least = examples.len().div_ceil(PERIODS).max(PERIODS * 4);
    for (column, goal) in goals.iter().take(MAX_GOALS).enumerate() {
        let mut values = goal.values(examples);
        let mut start = 0;
        while start < values.len() {
            // Examples of one time stay together: among them the order is that of the file, which may follow the label.
            let last = examples.times[(start + least).min(values.len()) - 1];
            let end = start + examples.times[start..].partition_point(|&time| time <= last);
            let period = &mut values[start..end];
            let mean = period.iter().sum::<f64>() / period.len() as f64;
            period.iter_mut().for_each(|value| *value -= mean);
            start = end;
        }
        let variance = values.iter().map(|it| it * it).sum::<f64>() / values.len() as f64;
        for (row, value) in rows.iter_mut().zip(values) {
            row[column] = value / variance.max(1e-24).sqrt();
        }
    }
    rows
}
