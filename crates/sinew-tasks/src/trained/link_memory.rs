//! What a link model remembers of its training edges, so that it is never scored on them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::{Result, Rng};

use crate::prepare::{FeatureRows, digest};

/// The edges that are kept for each kind of signature. A share that is estimated from this many is good to a few hundredths.
const SKETCH_SIZE: usize = 512;
/// Unrelated graphs share a few signatures by chance, such as those of short paths.
const MIN_MATCHES: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkMemory {
    /// The key of each training edge, folded to 32 bits, sorted. A false match only keeps an edge from being scored.
    trained: Vec<u32>,
    /// For each of the two kinds of [`signatures`], the smallest keys of the edges by the signatures of their ends, sorted.
    sketches: [Vec<u64>; 2],
    /// When validation and the test began, if the edges were split by time.
    pub cuts: Vec<f64>,
}

impl LinkMemory {
    /// `keys` are those of the nodes' ids.
    pub fn new(
        data: &GraphData,
        keys: &[u64],
        features: Option<&FeatureRows>,
        is_held_out: impl Fn(u64) -> bool,
        cuts: Vec<f64>,
    ) -> Result<Self> {
        let edges = edge_keys(data, keys).filter(|&key| !is_held_out(key));
        let mut trained = Vec::from_iter(edges.map(folded));
        trained.sort_unstable();
        trained.dedup();
        let sketches = signatures(data, features)?.map(|signatures| {
            let mut keys = keys_by_signatures(data, &signatures);
            keys.truncate(SKETCH_SIZE);
            keys.shrink_to_fit();
            keys
        });
        Ok(Self {
            trained,
            sketches,
            cuts,
        })
    }

    pub fn was_trained_on(&self, key: u64) -> bool {
        self.trained.binary_search(&folded(key)).is_ok()
    }

    /// Whether far more edges of `data` look like those of training than have their ids.
    pub fn is_renumbered_copy(
        &self,
        data: &GraphData,
        keys: &[u64],
        features: Option<&FeatureRows>,
    ) -> Result<bool> {
        for (sketch, signatures) in self.sketches.iter().zip(signatures(data, features)?) {
            let signature = |node: usize| signatures[node];
            let mut alike = 0;
            let mut same_ids = 0;
            for (a, b) in data.index().edges() {
                let key = signature(a)
                    .zip(signature(b))
                    .map(|(a, b)| digest::of_pair(a, b));
                if key.is_some_and(|key| sketch.binary_search(&key).is_ok()) {
                    alike += 1;
                    same_ids += usize::from(self.was_trained_on(digest::of_pair(keys[a], keys[b])));
                }
            }
            // By chance, other ids make a training edge about as often as a pair has an edge at all.
            if alike >= MIN_MATCHES && 4 * same_ids < alike {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The key of each edge, from those of its ends.
pub fn edge_keys(data: &GraphData, keys: &[u64]) -> impl Iterator<Item = u64> {
    let edges = data.index().edges();
    edges.map(|(a, b)| digest::of_pair(keys[a], keys[b]))
}

fn folded(key: u64) -> u32 {
    (key ^ (key >> 32)) as u32
}

/// Two hashes that identify each node without its id: of its features, and of the degrees of its neighbours. One that
/// several nodes share tells nothing, and is `None`.
fn signatures(data: &GraphData, features: Option<&FeatureRows>) -> Result<[Vec<Option<u64>>; 2]> {
    // A sum of scrambled parts does not depend on their order.
    let add = |signature: &mut u64, part: u64| {
        *signature = signature.wrapping_add(Rng::new(part).next_u64())
    };
    let mut by_features = vec![0; data.num_nodes()];
    if let Some(features) = features {
        let owners = data.node_owners();
        let nodes = Vec::from_iter(owners.own_nodes(data.num_nodes()));
        features.own().for_each_entry(|row, column, value| {
            let part = (column as u64) << 32 | u64::from(value.to_bits());
            add(&mut by_features[nodes[row]], part);
        })?;
        owners.complete(&mut by_features, 1)?;
    }

    let mut degrees = vec![0; data.num_nodes()];
    for (a, b) in data.index().edges() {
        degrees[a] += 1;
        degrees[b] += 1;
    }
    let mut by_neighbours = vec![0; data.num_nodes()];
    for (a, b) in data.index().edges() {
        add(&mut by_neighbours[a], degrees[b]);
        add(&mut by_neighbours[b], degrees[a]);
    }
    // A node with few neighbours has a signature that turns up in any graph.
    for (signature, _) in by_neighbours
        .iter_mut()
        .zip(degrees)
        .filter(|(_, degree)| *degree < 4)
    {
        *signature = 0;
    }
    Ok([by_features, by_neighbours].map(|signatures| {
        let mut counts = HashMap::<u64, usize>::new();
        signatures
            .iter()
            .for_each(|&signature| *counts.entry(signature).or_default() += 1);
        let unique =
            |signature: u64| (signature != 0 && counts[&signature] == 1).then_some(signature);
        signatures.into_iter().map(unique).collect()
    }))
}

/// Sorted, and each once.
fn keys_by_signatures(data: &GraphData, signatures: &[Option<u64>]) -> Vec<u64> {
    let key = |(a, b): (usize, usize)| Some(digest::of_pair(signatures[a]?, signatures[b]?));
    let mut keys = Vec::from_iter(data.index().edges().filter_map(key));
    keys.sort_unstable();
    keys.dedup();
    keys
}
