//! From the part of each edge to the examples of links or of recommendations.

use std::sync::Arc;

use sinew_formats::GraphData;
use sinew_index::GraphIndex;
use sinew_storage::{Result, Rng};

use super::Split;
use super::link_parts::EdgeParts;
use super::link_split::{
    Edge, SortedEdges, avoiding, directions, draw, positives, push, training_negatives,
};
use super::rounds::{NO_LINK, Rounds};
use crate::examples::{Examples, Ranking};
use crate::names::Part;
use crate::prepare::times::Times;
use crate::prepare::{Sides, Target};

/// Users times items that are scored in each part, unless that leaves too few users. Validation is scored after every
/// epoch, and the test only once.
const MAX_RANKED_SCORES: [u64; 3] = [1 << 25, 1 << 25, 1 << 32];
const MIN_RANKED_USERS: u64 = 1000;

/// The split in which each edge has the given part.
pub fn split_links_as(
    data: &GraphData,
    target: &Target,
    parts: &EdgeParts,
    rng: &mut Rng,
    warnings: &mut Vec<String>,
) -> Result<Split> {
    let edges = SortedEdges::of(data)?;
    let division = Division::new(data, &edges, parts, warnings)?;
    match target {
        Target::Items => division.for_ranking(data, rng, warnings),
        _ => division.for_pairs(data, &edges, rng),
    }
}

/// The links of each part, and the edges that may be seen when they are predicted.
struct Division {
    /// The edges of each pair of nodes that are in the pair's part.
    groups: [Vec<Vec<Edge>>; 3],
    /// The edges that are no links: self-loops, and those in no part.
    context: Vec<Edge>,
    times: Option<Times>,
}

impl Division {
    /// A pair of nodes is in the earliest part of its edges. The others would be given away, and are left out.
    fn new(
        data: &GraphData,
        edges: &SortedEdges,
        parts: &EdgeParts,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let part = |edge: &Edge| parts[edge.id as usize];
        let is_seen = |edge: &Edge| part(edge) <= Some(Part::Train);
        let mut division = Self {
            groups: Default::default(),
            context: edges.loops.iter().copied().filter(is_seen).collect(),
            times: Times::of(data)?,
        };
        let mut repeats = 0;
        for group in edges.groups() {
            let earliest = group.iter().map(part).min().flatten();
            let is_kept = |edge: &Edge| part(edge) == earliest || is_seen(edge);
            let kept = Vec::from_iter(group.iter().copied().filter(is_kept));
            repeats += group.len() - kept.len();
            match kept.iter().find_map(part) {
                Some(part) => division.groups[part as usize].push(kept),
                None => division.context.extend(kept),
            }
        }
        if repeats > 0 {
            warnings.push(format!(
                "left out {repeats} of the held-out edges, since an earlier part joins the same two nodes"
            ));
        }
        Ok(division)
    }

    fn edges_of(&self, part: Part) -> impl Iterator<Item = &Edge> {
        self.groups[part as usize].iter().flatten()
    }

    /// The edges of all parts before a held-out one.
    fn before(&self, part: Part) -> impl Iterator<Item = &Edge> {
        let earlier = self.groups[..part as usize].iter().flatten().flatten();
        earlier.chain(&self.context)
    }

    /// The sorted ids of the edges that carry messages for a held-out part.
    fn visible(&self, part: Part) -> Vec<u32> {
        let mut ids = Vec::from_iter(self.before(part).map(|edge| edge.id));
        if let Some(Times { edges: times, .. }) = &self.times {
            let own = self.edges_of(part).map(|edge| times[edge.id as usize]);
            let start = own.fold(f64::INFINITY, f64::min);
            ids.retain(|&id| times[id as usize] < start);
        }
        ids.sort_unstable();
        ids
    }

    /// Each part has its links, and as many pairs without an edge.
    fn for_pairs(&self, data: &GraphData, edges: &SortedEdges, rng: &mut Rng) -> Result<Split> {
        let free = edges.free_pairs(edges.groups().len())?;
        let mut parts = self.groups.each_ref().map(|groups| positives(groups));
        let links = parts[Part::Train as usize].clone();

        let wanted: usize = parts.iter().map(Examples::len).sum();
        let pairs = draw(&avoiding(data.index()), wanted.min(free), rng)?;
        // In a dense graph the free pairs are shared out, and one is always left for training.
        let mut rest = &pairs[..];
        for part in parts[1..].iter_mut().rev() {
            let count = (part.len() * pairs.len()).div_ceil(wanted.max(1));
            let (earlier, own) =
                rest.split_at(rest.len().saturating_sub(count).max(1).min(rest.len()));
            push(part, own.iter().copied(), 0.0);
            rest = earlier;
        }
        push(&mut parts[0], rest.iter().copied(), 0.0);

        let mut rounds = None;
        if let Some(times) = &self.times {
            parts[Part::Test as usize].visible = Some(self.visible(Part::Test).into());
            rounds = Some(self.rounds_by_time(links, times, |group| directions(group).count()));
        }
        Ok(Split {
            parts,
            visible_edges: Some(self.visible(Part::Valid)),
            negatives: Some(training_negatives(
                data.index(),
                &pairs[rest.len()..],
                free,
            )?),
            rounds,
        })
    }

    /// Each part has its users, for whom all items are ranked that no earlier part gives them.
    fn for_ranking(
        &self,
        data: &GraphData,
        rng: &mut Rng,
        warnings: &mut Vec<String>,
    ) -> Result<Split> {
        let sides = Arc::new(Sides::required(data)?);
        let graph = |edges: &mut dyn Iterator<Item = &Edge>| {
            let mut pairs = Vec::from_iter(edges.map(|edge| sides.orient(edge.ends)));
            pairs.sort_unstable();
            pairs.dedup();
            let (users, items): (Vec<u32>, Vec<u32>) = pairs.into_iter().unzip();
            GraphIndex::bipartite(data.num_nodes(), sides.items.len(), users, items)
        };
        let mut parts: [Examples; 3] = Default::default();
        for (&part, max_scores) in Part::ALL.iter().zip(MAX_RANKED_SCORES) {
            let pairs = &self.groups[part as usize];
            let ranking = Ranking {
                sides: sides.clone(),
                relevant: graph(&mut self.edges_of(part))?,
                known: graph(&mut self.before(part))?,
            };
            let max_users = (max_scores / sides.items.len() as u64).max(MIN_RANKED_USERS) as usize;
            let users = ranking.into_examples(max_users, rng)?;
            if part == Part::Test && users.truth.iter().sum::<f64>() < pairs.len() as f64 {
                warnings.push(format!(
                    "the test scores are those of {max_users} users drawn at random, since each needs all items ranked"
                ));
            }
            parts[part as usize] = users;
        }
        parts[Part::Test as usize].visible = Some(self.visible(Part::Test).into());

        let training = &self.groups[Part::Train as usize];
        let mut links = Examples::default();
        let pairs = training.iter().map(|group| sides.orient(group[0].ends));
        push(
            &mut links,
            pairs.map(|(user, item)| (user, sides.items[item as usize])),
            1.0,
        );
        let rounds = match &self.times {
            Some(times) => self.rounds_by_time(links, times, |_| 1),
            None => {
                let of_links = (0..).zip(training);
                let of_links = of_links
                    .flat_map(|(link, group)| group.iter().map(move |edge| (edge.id, link)));
                let of_context = self.context.iter().map(|edge| (edge.id, NO_LINK));
                let (edges, link_of_edges) = of_links.chain(of_context).unzip();
                Rounds::at_random(links, edges, link_of_edges)
            }
        };
        Ok(Split {
            parts,
            visible_edges: Some(self.visible(Part::Valid)),
            negatives: None,
            rounds: Some(rounds),
        })
    }

    /// `count` says how many of the training `links` each pair of nodes has.
    fn rounds_by_time(
        &self,
        links: Examples,
        times: &Times,
        count: fn(&[Edge]) -> usize,
    ) -> Rounds {
        let mut link_times = Vec::with_capacity(links.len());
        for group in &self.groups[Part::Train as usize] {
            let own = group.iter().map(|edge| times.edges[edge.id as usize]);
            let first = own.fold(f64::INFINITY, f64::min);
            link_times.extend(std::iter::repeat_n(first, count(group)));
        }
        Rounds::by_time(links, &link_times, self.visible(Part::Valid), &times.edges)
    }
}
