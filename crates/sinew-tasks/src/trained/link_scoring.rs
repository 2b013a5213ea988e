//! Which edges of some data a link model is scored on.

use std::collections::HashMap;

use sinew_formats::GraphData;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result};
use sinew_table::DataColumn;

use super::GraphModel;
use super::link_memory::{LinkMemory, edge_keys};
use super::membership::{Membership, link_keys};
use crate::generators::Generators;
use crate::names::{Level, Part};
use crate::objective::link_parts::{self, EdgeParts};
use crate::objective::{Split, split_links, split_links_as};
use crate::prepare::times::Times;
use crate::prepare::{Findings, Preparation, Roles, Target, column, digest};

/// A graph that has this share of the model's held-out edges is its training graph, changed. Less happens by chance
/// between graphs with the same ids.
const MIN_SHARED_EDGES: f64 = 0.02;

impl GraphModel {
    /// A split of `data` whose held-out parts have no edge that the model was trained on.
    pub(super) fn link_split(
        &self,
        data: &GraphData,
        roles: &Roles,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        roles.check_for_links()?;
        self.check_sides(data)?;
        let rng = &mut Generators::new(self.source.seed).split;
        let column = match (&roles.split, &self.source.split) {
            (None, Some(name)) => column(data.as_listed(), Level::Link, name).ok(),
            (None, None) => None,
            (Some(_), _) => roles.find_split(data.as_listed(), Level::Link)?,
        };
        let times = Times::of(data)?;
        // The same edges and seed give the same split again, with the same pairs that are no edges.
        let is_random = column.is_none() && times.is_none() && self.source.split.is_none();
        if is_random && self.was_trained_on(data) {
            let preparation = if self.source.links.is_some() {
                Preparation::V3
            } else {
                Preparation::V2
            };
            return split_links(data, &self.target, None, preparation, rng, warnings);
        }
        let Some((held_out, memory)) = self
            .source
            .membership
            .as_ref()
            .zip(self.source.links.as_ref())
        else {
            return Err(error!(
                Input,
                "this is not the training graph with its own split, and the model is too old to know which edges it was trained on; train it again"
            ));
        };

        let keys = link_keys(data, &self.target)?;
        let is_trained = |key: u64| held_out.part_of(key).is_none() && memory.was_trained_on(key);
        // The column or the times that training used move with their rows, whatever the ids.
        let own_column =
            column.filter(|column| Some(column.name()) == self.source.split.as_deref());
        if own_column.is_none() && (column.is_some() || memory.cuts.is_empty()) {
            self.check_is_no_renumbered_copy(data, &keys, memory)?;
        }
        let mut parts = match (column, &times) {
            (Some(column), _) => named_parts(data, column, &keys, held_out)?,
            (None, Some(times)) if !memory.cuts.is_empty() => {
                link_parts::by_time(times, &memory.cuts)
            }
            _ if held_out.share_of_held_out_edges(data, &keys) >= MIN_SHARED_EDGES => {
                let part = |key| held_out.part_of(key).or(Some(Part::Train));
                edge_keys(data, &keys).map(part).collect()
            }
            (None, Some(times)) => link_parts::by_time(times, &link_parts::cuts_in_time(times)?),
            (None, None) => {
                warnings.push("by their ids these are not the edges that were held out, so those that the model was not trained on were split anew".into());
                let key = |a: u32, b: u32| digest::of_pair(keys[a as usize], keys[b as usize]);
                link_parts::at_random(data, |a, b| is_trained(key(a, b)), &mut rng.clone().fork())?
            }
        };

        let mut trained = 0;
        for (part, key) in parts.iter_mut().zip(edge_keys(data, &keys)) {
            if *part > Some(Part::Train) && is_trained(key) {
                *part = None;
                trained += 1;
            }
        }
        if trained > 0 {
            warnings.push(format!(
                "the model was trained on the two ends of {trained} of the held-out edges, so those are not scored"
            ));
        }
        split_links_as(data, &self.target, &parts, rng, warnings)
    }

    fn check_is_no_renumbered_copy(
        &self,
        data: &GraphData,
        keys: &[u64],
        memory: &LinkMemory,
    ) -> Result<()> {
        let features = self
            .schema
            .nodes
            .encode_nodes(data, &mut Findings::default())?;
        if !memory.is_renumbered_copy(data, keys, features.as_ref())? {
            return Ok(());
        }
        let remedy =
            Remedy::set("split").purpose("in training, with a column that stays with each edge");
        Err(error!(
            Input,
            "this looks like the training graph under other ids, so the edges that the model was trained on cannot be told from the others; give it the ids of training"
        )
        .with_remedy(remedy))
    }

    /// Refuses data whose nodes are of two types for a model of one, and the other way round.
    pub(super) fn check_sides(&self, data: &GraphData) -> Result<()> {
        ensure!(
            matches!(self.target, Target::Items) || data.node_types().is_none(),
            Input,
            "the model was trained on links within one type of node, and this graph has two"
        );
        Ok(())
    }
}

/// The part of each edge, from a column of the rows as they were listed.
fn named_parts(
    data: &GraphData,
    column: &DataColumn,
    keys: &[u64],
    held_out: &Membership,
) -> Result<EdgeParts> {
    let listed = data.as_listed();
    let mut parts = link_parts::named(listed, column)?;
    // Without validation edges, training drew them from its own, and only the model knows which.
    if !parts.contains(&Some(Part::Valid)) {
        for (part, key) in parts.iter_mut().zip(edge_keys(listed, keys)) {
            if *part < Some(Part::Valid) && held_out.part_of(key) == Some(Part::Valid) {
                *part = Some(Part::Valid);
            }
        }
    }
    if listed.num_edges() == data.num_edges() {
        return Ok(parts);
    }
    let mut earliest = HashMap::new();
    for (part, key) in parts.into_iter().zip(edge_keys(listed, keys)) {
        let known = earliest.entry(key).or_insert(part);
        *known = part.min(*known);
    }
    Ok(edge_keys(data, keys).map(|key| earliest[&key]).collect())
}
