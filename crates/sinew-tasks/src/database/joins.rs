//! Which rows an example sees: a tree of joins that starts at its entity.
//!
//! A foreign key leads one way to a single row, and the other way to many. The single row is set beside the one that
//! refers to it, so a rating crosses to its film in one step. The many rows are a join of their own.

use serde::{Deserialize, Serialize};

use super::coding::DatabaseCoding;

/// The tables whose rows stand side by side in one join.
pub const MAX_MEMBERS: usize = 12;
const MAX_JOINS: usize = 32;
/// The ways of three keys or more multiply, so they are taken only while there are fewer joins than this.
const MAX_JOINS_WITH_DISTANT: usize = 14;
/// Means are taken over this many of the latest rows.
pub const HORIZONS: [usize; 4] = [1, 4, 16, 64];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    /// `None` for the entity's own row.
    pub origin: Option<Origin>,
    /// Its own table, and then those that are looked up from it.
    pub members: Vec<Member>,
}

/// How a join hangs off an earlier one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub join: usize,
    /// The member that its rows refer to, by `key`.
    pub member: usize,
    pub key: usize,
    /// It is followed from this many of that join's latest rows.
    pub parents: usize,
    /// This many of the latest rows are read for each of them.
    pub rows: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Member {
    pub table: usize,
    /// The earlier member that refers to it, and the key.
    pub via: Option<(usize, usize)>,
    /// The keys between it and the entity.
    distance: usize,
}

/// The joins to the tables that are at most `hops` keys from the entity, the nearest first. A single row may be one key
/// further, since it costs so little.
pub fn plan(coding: &DatabaseCoding, entity: usize, hops: usize) -> Vec<Join> {
    let max_distance = if hops == 0 { 0 } else { hops + 1 };
    let mut joins = vec![Join {
        origin: None,
        members: members(coding, entity, None, 0..=max_distance),
    }];
    for distance in 1..=hops {
        let limit = if distance > 2 {
            MAX_JOINS_WITH_DISTANT
        } else {
            MAX_JOINS
        };
        for origin in origins(coding, &joins, distance - 1) {
            if joins.len() < limit {
                let table = coding.keys[origin.key].table;
                joins.push(Join {
                    origin: Some(origin),
                    members: members(coding, table, Some(origin.key), distance..=max_distance),
                });
            }
        }
    }
    joins
}

/// A table, and what can be looked up from it, except by the key that led to it.
fn members(
    coding: &DatabaseCoding,
    table: usize,
    came_by: Option<usize>,
    distances: std::ops::RangeInclusive<usize>,
) -> Vec<Member> {
    let mut members = vec![Member {
        table,
        via: None,
        distance: *distances.start(),
    }];
    let mut next = 0;
    while let Some(&member) = members.get(next) {
        for (position, key) in coding.keys.iter().enumerate() {
            let leads_back = next == 0 && came_by == Some(position);
            let has_room = member.distance < *distances.end() && members.len() < MAX_MEMBERS;
            if key.table == member.table && !leads_back && has_room {
                members.push(Member {
                    table: key.target,
                    via: Some((next, position)),
                    distance: member.distance + 1,
                });
            }
        }
        next += 1;
    }
    members
}

/// The ways to the rows that refer to a member at this distance.
fn origins(coding: &DatabaseCoding, joins: &[Join], distance: usize) -> Vec<Origin> {
    let mut origins = Vec::new();
    for (position, join) in joins.iter().enumerate() {
        let members = join.members.iter().enumerate();
        for (member, Member { table, .. }) in members.filter(|it| it.1.distance == distance) {
            let keys = coding.keys.iter().enumerate();
            for (key, referring) in keys.filter(|(_, key)| key.target == *table) {
                let is_one_event = coding.tables[referring.table].inherits_through == Some(key);
                // Each level multiplies the rows that are read, so a deeper one takes fewer.
                let (parents, rows) = match join.origin {
                    None => (1, HORIZONS[3]),
                    // The others who took part in the same event say little about the entity.
                    Some(_) if member > 0 && is_one_event => continue,
                    Some(_) if member > 0 => (2, 8),
                    Some(Origin { join: 0, .. }) => (HORIZONS[2], 16),
                    Some(_) => (4, 4),
                };
                origins.push(Origin {
                    join: position,
                    member,
                    key,
                    parents,
                    rows,
                });
            }
        }
    }
    origins
}

/// Whether [`plan`] could have made them. A damaged file may hold any others.
pub fn are_sound(joins: &[Join], coding: &DatabaseCoding) -> bool {
    let leads = |key: usize, from: Option<&Member>, to: Option<&Member>| {
        let ends = coding.keys.get(key).map(|key| (key.table, key.target));
        ends.is_some() && ends == from.zip(to).map(|(from, to)| (from.table, to.table))
    };
    let is_sound = |(position, join): (usize, &Join)| {
        let members = &join.members;
        let is_member = |(at, member): (usize, &Member)| match member.via {
            Some((from, key)) => leads(key, members[..at].get(from), Some(member)),
            None => at == 0 && member.table < coding.tables.len(),
        };
        let hangs = join.origin.map_or(position == 0, |origin| {
            let parent = joins[..position].get(origin.join);
            let referred = parent.and_then(|parent| parent.members.get(origin.member));
            leads(origin.key, members.first(), referred)
        });
        hangs
            && (1..=MAX_MEMBERS).contains(&members.len())
            && members.iter().enumerate().all(is_member)
    };
    (1..=MAX_JOINS).contains(&joins.len()) && joins.iter().enumerate().all(is_sound)
}
