//! Going through the rows that one example sees, and summing them up.
//!
//! This is the only place that reads the database for an example. It takes the latest rows and draws nothing, so what
//! it gives depends on nothing at or after the example's time.

use std::ops::Range;

use super::coding::{DatabaseCoding, EncodedDatabase};
use super::history::History;
use super::joins::{HORIZONS, Join, MAX_MEMBERS, Origin};
use crate::prepare::Target;

/// Where each part of a join's row is among its features: its members, the counts of the joins that hang off it, and
/// for the entity its earlier labels.
pub struct RowShape {
    pub members: Vec<Range<usize>>,
    /// Each later join with the features that count its rows.
    pub counts: Vec<(usize, Range<usize>)>,
    pub labels: Range<usize>,
}

impl RowShape {
    pub fn of_all(joins: &[Join], coding: &DatabaseCoding, labels: Option<&Target>) -> Vec<Self> {
        let shape = |(position, join): (usize, &Join)| {
            let mut end = 0;
            let mut take = |width: usize| {
                end += width;
                end - width..end
            };
            let members = join.members.iter();
            let members = members
                .map(|it| take(coding.tables[it.table].width()))
                .collect();
            // There is the count of all rows and the age of the latest. The entity also gets that of the first, and the
            // count in each window.
            let width = if position == 0 {
                3 + coding.windows.len()
            } else {
                2
            };
            let is_child =
                |&later: &usize| joins[later].origin.is_some_and(|it| it.join == position);
            let children = (0..joins.len()).filter(is_child);
            Self {
                members,
                counts: children.map(|child| (child, take(width))).collect(),
                labels: take(labels.filter(|_| position == 0).map_or(0, History::width)),
            }
        };
        joins.iter().enumerate().map(shape).collect()
    }

    pub fn width(&self) -> usize {
        self.labels.end
    }
}

/// Takes the rows that the network reads one by one.
pub trait RowSink {
    /// How many of the latest rows of a join it wants, for each row that it took of the join before.
    fn fanout(&self, join: usize) -> usize;

    /// A row of a join, as its features that may not be 0.
    fn row(&mut self, join: usize, features: &[(u32, f32)]);

    /// How many rows of a join follow, which belong to the last row of the join before.
    fn group(&mut self, join: usize, rows: usize);
}

/// Wants no rows.
impl RowSink for () {
    fn fanout(&self, _: usize) -> usize {
        0
    }

    fn row(&mut self, _: usize, _: &[(u32, f32)]) {}

    fn group(&mut self, _: usize, _: usize) {}
}

pub struct Walk<'a> {
    data: &'a EncodedDatabase<'a>,
    joins: &'a [Join],
    shapes: &'a [RowShape],
    labels: Option<(&'a History<'a>, &'a Target)>,
    time: i64,
    /// For each join and feature, its sum over the rows that fall into each horizon and no shorter one.
    sums: Vec<Vec<[f32; HORIZONS.len()]>>,
    features: Vec<(u32, f32)>,
}

/// Where a row stands among those that an example sees.
#[derive(Clone, Copy)]
struct Place {
    /// How many rows of its group are later.
    rank: usize,
    /// The shortest horizon that holds it, or the row next to the entity that it hangs off.
    horizon: usize,
    is_wanted: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        data: &'a EncodedDatabase<'a>,
        joins: &'a [Join],
        shapes: &'a [RowShape],
        labels: Option<(&'a History<'a>, &'a Target)>,
    ) -> Self {
        let zeros = |shape: &RowShape| vec![[0.0; HORIZONS.len()]; shape.width()];
        Self {
            data,
            joins,
            shapes,
            labels,
            time: 0,
            sums: shapes.iter().map(zeros).collect(),
            features: Vec::new(),
        }
    }

    /// Forgets the last example, and reads this one.
    pub fn read(&mut self, entity: u32, time: i64, sink: &mut impl RowSink) {
        self.sums
            .iter_mut()
            .for_each(|sums| sums.fill([0.0; HORIZONS.len()]));
        self.time = time;
        let place = Place {
            rank: 0,
            horizon: 0,
            is_wanted: true,
        };
        self.read_row(0, entity, place, sink);
    }

    /// The mean of a feature over the rows of a join within a horizon, or 0 if there are none.
    #[inline]
    pub fn mean(&self, join: usize, horizon: usize, feature: usize) -> f32 {
        let sum = |feature: usize| self.sums[join][feature][..=horizon].iter().sum::<f32>();
        // The first feature is 1 in every row.
        sum(feature) / sum(0).max(1.0)
    }

    fn read_row(&mut self, join: usize, row: u32, place: Place, sink: &mut impl RowSink) {
        let members = self.members(join, row);
        self.describe(join, &members);
        for &(feature, value) in &self.features {
            self.sums[join][feature as usize][place.horizon] += value;
        }
        if place.is_wanted && join > 0 {
            sink.row(join, &self.features);
        }

        for &(child, _) in &self.shapes[join].counts {
            let origin = self.origin(child);
            let rows = match place.rank < origin.parents {
                true => self.referrers(origin, &members),
                false => &[],
            };
            let wanted = if place.is_wanted {
                sink.fanout(child)
            } else {
                0
            };
            if place.is_wanted {
                sink.group(child, wanted.min(rows.len()));
            }
            for (rank, &row) in rows.iter().rev().take(origin.rows.max(wanted)).enumerate() {
                let horizon = HORIZONS.partition_point(|&horizon| horizon <= rank);
                let place = Place {
                    rank,
                    horizon: match join {
                        0 => horizon.min(HORIZONS.len() - 1),
                        _ => place.horizon,
                    },
                    is_wanted: rank < wanted,
                };
                self.read_row(child, row, place, sink);
            }
        }
    }

    fn origin(&self, join: usize) -> Origin {
        self.joins[join]
            .origin
            .expect("only the first join has no origin")
    }

    /// The row of each member, unless its key is blank or leads to a later row.
    fn members(&self, join: usize, row: u32) -> [Option<u32>; MAX_MEMBERS] {
        let mut rows = [None; MAX_MEMBERS];
        for (position, member) in self.joins[join].members.iter().enumerate() {
            rows[position] = match member.via {
                Some((from, key)) => {
                    rows[from].and_then(|row| self.data.look_up(key, row, self.time))
                }
                None => Some(row),
            };
        }
        rows
    }

    fn referrers(&self, origin: Origin, members: &[Option<u32>]) -> &'a [u32] {
        let referrers = &self.data.keys[origin.key].referrers;
        members[origin.member].map_or(&[], |row| referrers.before(row, self.time))
    }

    /// Lists the features of one row of a join.
    fn describe(&mut self, join: usize, members: &[Option<u32>]) {
        let Self { data, time, .. } = *self;
        let shape = &self.shapes[join];
        let mut features = std::mem::take(&mut self.features);
        features.clear();
        let mut add = |feature: usize, value: f32| features.push((feature as u32, value));

        let tables = self.joins[join].members.iter().zip(&shape.members);
        for ((member, range), row) in tables.zip(members) {
            if let Some(row) = *row {
                data.visit(member.table, row, time, |at, value| {
                    add(range.start + at, value)
                });
            }
        }
        for (child, range) in &shape.counts {
            let origin = self.origin(*child);
            let referrers = &data.keys[origin.key].referrers;
            let rows = self.referrers(origin, members);
            let count = |rows: &[u32]| (rows.len() as f32).ln_1p() / 2.0;
            let age = |row: Option<&u32>| {
                let then = row.and_then(|&row| referrers.time(row));
                then.map_or(0.0, |then| data.coding.age(time.saturating_sub(then)))
            };
            add(range.start, count(rows));
            add(range.start + 1, age(rows.last()));
            if join == 0 {
                add(range.start + 2, age(rows.first()));
                for (feature, &window) in (range.start + 3..).zip(&data.coding.windows) {
                    add(
                        feature,
                        count(referrers.since(rows, time.saturating_sub(window))),
                    );
                }
            }
        }
        if let (0, Some((history, target)), Some(entity)) = (join, self.labels, members[0]) {
            history.visit(target, entity, time, |at, value| {
                add(shape.labels.start + at, value)
            });
        }
        self.features = features;
    }
}
