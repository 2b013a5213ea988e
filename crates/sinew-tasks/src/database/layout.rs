//! What a network reads of an example: chosen summaries, and the latest rows of each join.

use serde::{Deserialize, Serialize};
use sinew_storage::Result;
use sinew_storage::internal::map_pieces;
use sinew_tensor::Tensor;

use super::coding::{DatabaseCoding, EncodedDatabase};
use super::history::History;
use super::joins::{self, HORIZONS, Join};
use super::walk::{RowShape, RowSink, Walk};
use crate::examples::Examples;
use crate::prepare::Target;

/// Examples are read in pieces of this many, side by side.
pub const PIECE: usize = 64;
/// About what reading one example costs, in the units of the parallel loop.
pub const WORK_OF_AN_EXAMPLE: usize = 2000;
const UNUSED: u32 = u32::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub joins: Vec<Join>,
    pub summaries: Vec<Summary>,
    /// For each join, the features that the network reads of each row. The entity's own are among the summaries.
    pub row_features: Vec<Vec<u32>>,
    /// What earlier labels are read as, if they are read.
    pub labels: Option<Target>,
}

/// The mean of one feature over the latest rows of a join.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub join: usize,
    /// A position in [`HORIZONS`].
    pub horizon: usize,
    pub feature: usize,
    /// Its range in training. Counts and ages grow past it as time goes on, and a network cannot tell what that means.
    pub range: (f32, f32),
    pub offset: f32,
    pub unit: f32,
}

/// Where an input comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// As `table.column`. A count has none.
    pub column: Option<String>,
    /// The keys on the way to it.
    pub keys: Vec<usize>,
    pub is_label: bool,
    /// Whether it is one name of a vocabulary.
    pub is_name: bool,
}

/// The positions of the `inputs` that are wanted.
pub fn positions(inputs: &[&Provenance], is_wanted: impl Fn(&Provenance) -> bool) -> Vec<u32> {
    let wanted = (0..).zip(inputs).filter(|(_, input)| is_wanted(input));
    wanted.map(|(position, _)| position).collect()
}

/// Numbers, row after row.
#[derive(Clone, Default)]
pub struct Rows {
    pub values: Vec<f32>,
    pub count: usize,
    pub width: usize,
}

impl Rows {
    pub fn to_tensor(&self) -> Result<Tensor> {
        Tensor::from_slice(&self.values, [self.count, self.width])
    }

    fn append(&mut self, other: &Self) {
        self.values.extend_from_slice(&other.values);
        self.count += other.count;
    }
}

/// The subgraphs of some examples. No row is shared, since each example sees it at a time of its own.
#[derive(Clone)]
pub struct Subgraphs {
    /// For each join, its rows. The first has the summaries of each example.
    pub rows: Vec<Rows>,
    /// For each later join, how many of its rows belong to each row of the join that it hangs off.
    pub groups: Vec<Vec<usize>>,
}

impl Layout {
    /// The table whose rows it describes.
    pub fn table(&self) -> usize {
        self.joins[0].members[0].table
    }

    pub fn shapes(&self, coding: &DatabaseCoding) -> Vec<RowShape> {
        RowShape::of_all(&self.joins, coding, self.labels.as_ref())
    }

    /// The width of each join's rows, as the network reads them.
    pub fn widths(&self) -> Vec<usize> {
        let of_rows = self.row_features[1..].iter().map(Vec::len);
        [self.summaries.len()].into_iter().chain(of_rows).collect()
    }

    /// Whether training could have made it. A damaged file may hold any other.
    pub fn is_sound(&self, coding: &DatabaseCoding) -> bool {
        if !joins::are_sound(&self.joins, coding) || self.row_features.len() != self.joins.len() {
            return false;
        }
        let shapes = self.shapes(coding);
        let exists = |join: usize, feature| shapes.get(join).is_some_and(|it| feature < it.width());
        let is_summary = |it: &Summary| {
            exists(it.join, it.feature) && it.horizon < HORIZONS.len() && it.range.0 <= it.range.1
        };
        let mut rows = self.row_features.iter().enumerate();
        self.summaries.iter().all(is_summary)
            && rows.all(|(join, all)| all.iter().all(|&feature| exists(join, feature as usize)))
    }

    /// The column of each input that has one, as `table.column`.
    pub fn columns(&self, coding: &DatabaseCoding) -> Vec<String> {
        let all = self.provenances(coding);
        let inputs = self.input_provenances(&all).into_iter().flatten();
        inputs.filter_map(|it| it.column.clone()).collect()
    }

    /// For each join, where each input of its rows comes from, given [those of all features](Self::provenances).
    pub fn input_provenances<'a>(&self, all: &'a [Vec<Provenance>]) -> Vec<Vec<&'a Provenance>> {
        let summaries = self.summaries.iter().map(|it| &all[it.join][it.feature]);
        let rows = self.row_features.iter().zip(all).skip(1);
        let rows =
            rows.map(|(features, all)| features.iter().map(|&it| &all[it as usize]).collect());
        [summaries.collect()].into_iter().chain(rows).collect()
    }

    /// That of each feature of each join.
    pub fn provenances(&self, coding: &DatabaseCoding) -> Vec<Vec<Provenance>> {
        let mut keys_of_members: Vec<Vec<Vec<usize>>> = Vec::new();
        let mut all = Vec::new();
        for (join, shape) in self.joins.iter().zip(self.shapes(coding)) {
            let mut keys: Vec<Vec<usize>> = Vec::new();
            let mut features = vec![Provenance::default(); shape.width()];
            for (member, range) in join.members.iter().zip(shape.members) {
                keys.push(match (member.via, join.origin) {
                    (Some((from, key)), _) => [&keys[from][..], &[key]].concat(),
                    (None, Some(it)) => {
                        [&keys_of_members[it.join][it.member][..], &[it.key]].concat()
                    }
                    (None, None) => Vec::new(),
                });
                let table = &coding.tables[member.table];
                let features = &mut features[range];
                features
                    .iter_mut()
                    .for_each(|it| it.keys.clone_from(&keys[keys.len() - 1]));
                for span in table.spans() {
                    for feature in &mut features[span.features] {
                        feature.column = Some(span.name.clone());
                        feature.is_name = span.is_vocabulary;
                    }
                }
            }
            for (child, range) in shape.counts {
                let origin = self.joins[child].origin.expect("it hangs off this join");
                let keys = [&keys[origin.member][..], &[origin.key]].concat();
                features[range]
                    .iter_mut()
                    .for_each(|it| it.keys.clone_from(&keys));
            }
            features[shape.labels]
                .iter_mut()
                .for_each(|it| it.is_label = true);
            keys_of_members.push(keys);
            all.push(features);
        }
        all
    }
}

/// Reads the subgraphs of examples from one database.
pub struct Reader<'a> {
    pub layout: &'a Layout,
    pub data: &'a EncodedDatabase<'a>,
    history: &'a History<'a>,
    shapes: Vec<RowShape>,
    /// For each join, the rows that the network reads of each group.
    fanouts: Vec<usize>,
    /// For each join and feature, its place in the rows that the network reads.
    places: Vec<Vec<u32>>,
}

impl<'a> Reader<'a> {
    /// `fanouts` has a number for each level of joins. Without any, only summaries are read.
    pub fn new(
        layout: &'a Layout,
        data: &'a EncodedDatabase<'a>,
        history: &'a History<'a>,
        fanouts: &[usize],
    ) -> Self {
        let shapes = layout.shapes(data.coding);
        let mut levels: Vec<usize> = Vec::new();
        for join in &layout.joins {
            levels.push(join.origin.map_or(0, |origin| levels[origin.join] + 1));
        }
        let fanout = |level: usize| fanouts.get(level.checked_sub(1)?).copied();
        let places = shapes
            .iter()
            .zip(&layout.row_features)
            .map(|(shape, features)| {
                let mut places = vec![UNUSED; shape.width()];
                (0..)
                    .zip(features)
                    .for_each(|(place, &it)| places[it as usize] = place);
                places
            });
        Self {
            layout,
            data,
            history,
            fanouts: levels
                .into_iter()
                .map(|it| fanout(it).unwrap_or(0))
                .collect(),
            places: places.collect(),
            shapes,
        }
    }

    pub fn walk(&self) -> Walk<'_> {
        let labels = self.layout.labels.as_ref().map(|it| (self.history, it));
        Walk::new(self.data, &self.layout.joins, &self.shapes, labels)
    }

    pub fn read(&self, examples: &Examples) -> Subgraphs {
        let pieces = examples
            .rows
            .chunks(PIECE)
            .zip(examples.times.chunks(PIECE));
        let work = examples.len() * WORK_OF_AN_EXAMPLE;
        let mut all = self.empty();
        for piece in map_pieces(work, pieces, |(rows, times)| self.read_piece(rows, times)) {
            for join in 0..all.rows.len() {
                all.rows[join].append(&piece.rows[join]);
                all.groups[join].extend(&piece.groups[join]);
            }
        }
        all
    }

    fn empty(&self) -> Subgraphs {
        let rows = self.layout.widths().into_iter().map(|width| Rows {
            width,
            ..Rows::default()
        });
        Subgraphs {
            rows: rows.collect(),
            groups: vec![Vec::new(); self.shapes.len()],
        }
    }

    fn read_piece(&self, entities: &[u32], times: &[f64]) -> Subgraphs {
        let mut walk = self.walk();
        let mut sink = Collector {
            reader: self,
            subgraphs: self.empty(),
        };
        for (&entity, &time) in entities.iter().zip(times) {
            walk.read(entity, time as i64, &mut sink);
            let scaled = self.layout.summaries.iter().map(|it| {
                let mean = walk.mean(it.join, it.horizon, it.feature);
                (mean.clamp(it.range.0, it.range.1) - it.offset) / it.unit
            });
            let summaries = &mut sink.subgraphs.rows[0];
            summaries.values.extend(scaled);
            summaries.count += 1;
        }
        sink.subgraphs
    }
}

struct Collector<'a> {
    reader: &'a Reader<'a>,
    subgraphs: Subgraphs,
}

impl RowSink for Collector<'_> {
    fn fanout(&self, join: usize) -> usize {
        self.reader.fanouts[join]
    }

    fn row(&mut self, join: usize, features: &[(u32, f32)]) {
        let rows = &mut self.subgraphs.rows[join];
        let start = rows.values.len();
        rows.values.resize(start + rows.width, 0.0);
        rows.count += 1;
        for &(feature, value) in features {
            match self.reader.places[join][feature as usize] {
                UNUSED => {}
                place => rows.values[start + place as usize] = value,
            }
        }
    }

    fn group(&mut self, join: usize, rows: usize) {
        self.subgraphs.groups[join].push(rows);
    }
}
