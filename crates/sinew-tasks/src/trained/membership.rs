//! Which rows were in each part of a model's split, so that they can be found again in data that has changed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use sinew_formats::GraphData;
use sinew_storage::Result;

use crate::examples::Examples;
use crate::names::{Level, Part};
use crate::objective::Split;
use crate::prepare::{Sides, Target, digest};

/// The keys of each part, sorted. A key is a digest of ids, so a model holds none of its data's ids as text.
///
/// The training part of links is left empty. `LinkMemory` holds it in half the room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership([Vec<u64>; 3]);

impl Membership {
    pub fn of(data: &GraphData, level: Level, target: &Target, split: &Split) -> Result<Self> {
        let keys = match level {
            Level::Link => link_keys(data, target)?,
            _ => level.objective().row_keys(data)?,
        };
        let mut parts: [Vec<u64>; 3] = Default::default();
        for (&part, stored) in Part::ALL.iter().zip(&mut parts) {
            let examples = split.part(part);
            if part != Part::Train || level != Level::Link {
                *stored = keys_of(examples, &keys);
                stored.sort_unstable();
                stored.dedup();
            }
        }
        Ok(Self(parts))
    }

    /// The part that the row or edge with this key was in.
    pub fn part_of(&self, key: u64) -> Option<Part> {
        let holds = |part: &&Part| self.0[**part as usize].binary_search(&key).is_ok();
        Part::ALL.iter().find(holds).copied()
    }

    /// Of the held-out edges that a graph of this size could share with the training graph, the share that it has.
    pub fn share_of_held_out_edges(&self, data: &GraphData, keys: &[u64]) -> f64 {
        let edges = data
            .index()
            .edges()
            .map(|(a, b)| digest::of_pair(keys[a], keys[b]));
        let found: HashSet<_> = edges.filter(|&key| self.part_of(key).is_some()).collect();
        let held_out: usize = self.0.iter().map(Vec::len).sum();
        // Validation and test have 15% of the edges.
        let possible = (held_out as f64).min(0.15 * data.num_edges() as f64);
        found.len() as f64 / possible.max(1.0)
    }
}

/// The key of each node, from which those of links are made.
pub fn link_keys(data: &GraphData, target: &Target) -> Result<Vec<u64>> {
    match target {
        Target::Items => Sides::required(data)?.keys(data),
        _ => digest::of_node_ids(data),
    }
}

/// The key of each row, or of each pair that is an edge.
fn keys_of(examples: &Examples, keys: &[u64]) -> Vec<u64> {
    let key = |row: &u32| keys[*row as usize];
    if let Some(ranking) = &examples.ranking {
        let items = &ranking.sides.items;
        let links = ranking.relevant.edges();
        return links
            .map(|(user, item)| digest::of_pair(keys[user], key(&items[item])))
            .collect();
    }
    if !examples.are_pairs() {
        return examples.rows.iter().map(key).collect();
    }
    let pairs = examples
        .rows
        .iter()
        .zip(&examples.partners)
        .zip(&examples.truth);
    let edges = pairs.filter(|&(_, &truth)| truth == 1.0);
    edges
        .map(|((a, b), _)| digest::of_pair(key(a), key(b)))
        .collect()
}
