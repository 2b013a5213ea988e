//! Training on links that the network cannot see, as it will not see those that it is asked about later.
//!
//! An epoch is some rounds. Each has its share of the training links as examples, and its own edges for messages.

use std::sync::Arc;

use sinew_index::Loader;
use sinew_storage::{Result, Rng};

use crate::examples::Examples;
use crate::prepare::times;

/// Without times, a round hides a quarter of the links. The rest still show what each node is like.
const RANDOM_ROUNDS: usize = 4;
/// With times, a link sees the edges of all earlier periods. More periods keep those fresher, and each costs a pass.
const PERIODS: usize = 16;

/// Stands for the link of an edge that is no example.
pub const NO_LINK: u32 = u32::MAX;

pub struct Rounds {
    links: Examples,
    /// The edges that may carry messages in training.
    edges: Vec<u32>,
    hiding: Hiding,
}

enum Hiding {
    /// Holds the link that each edge gives away.
    AtRandom(Vec<u32>),
    /// Holds the period of each link, and of each edge.
    ByTime {
        of_links: Vec<u8>,
        of_edges: Vec<u8>,
    },
}

impl Rounds {
    /// `link_of_edges` has the position in `links` of the pair that each of `edges` joins, or [`NO_LINK`].
    pub fn at_random(links: Examples, edges: Vec<u32>, link_of_edges: Vec<u32>) -> Self {
        Self {
            links,
            edges,
            hiding: Hiding::AtRandom(link_of_edges),
        }
    }

    /// A link's time is that of the first edge between its ends. `edge_times` is of all edges of the data.
    pub fn by_time(
        links: Examples,
        link_times: &[f64],
        edges: Vec<u32>,
        edge_times: &[f64],
    ) -> Self {
        let shares = Vec::from_iter((1..PERIODS).map(|period| period as f64 / PERIODS as f64));
        let cuts = times::cuts(link_times.iter().copied(), &shares);
        let period = |time: f64| times::period(&cuts, time) as u8;
        let of_edges = edges.iter().map(|&edge| period(edge_times[edge as usize]));
        let hiding = Hiding::ByTime {
            of_links: link_times.iter().copied().map(period).collect(),
            of_edges: of_edges.collect(),
        };
        Self {
            links,
            edges,
            hiding,
        }
    }

    /// The examples of each step of one epoch. Without a batch size, a round is one step.
    pub fn epoch<'a>(
        &'a self,
        batch_size: Option<usize>,
        rng: &mut Rng,
    ) -> Result<impl ExactSizeIterator<Item = Examples> + use<'a>> {
        let round_of_links = self.deal(rng);
        let mut rounds = Vec::from_iter(0..PERIODS.max(RANDOM_ROUNDS) as u8);
        rng.shuffle(&mut rounds);
        let mut steps = Vec::new();
        for round in rounds {
            let links = (0..self.links.len()).filter(|&link| round_of_links[link] == round);
            let links = Vec::from_iter(links);
            if !links.is_empty() {
                let size = batch_size.unwrap_or(links.len());
                let loader = Loader::new(links, size)?.shuffle(batch_size.is_some());
                steps.extend(loader.epoch(rng)?.map(|links| (round, links)));
            }
        }

        // The steps of a round share one list of edges, by which their graph is built only once.
        let mut current: Option<(u8, Arc<[u32]>)> = None;
        Ok(steps.into_iter().map(move |(round, links)| {
            current.take_if(|(last, _)| *last != round);
            let (_, visible) =
                current.get_or_insert_with(|| (round, self.visible(round, &round_of_links)));
            Examples {
                visible: Some(visible.clone()),
                ..self.links.pick(&links)
            }
        }))
    }

    /// The round of each link.
    fn deal(&self, rng: &mut Rng) -> Vec<u8> {
        if let Hiding::ByTime { of_links, .. } = &self.hiding {
            return of_links.clone();
        }
        let turns = (0..RANDOM_ROUNDS as u8).cycle();
        let mut rounds = Vec::from_iter(turns.take(self.links.len()));
        rng.shuffle(&mut rounds);
        rounds
    }

    fn visible(&self, round: u8, round_of_links: &[u8]) -> Arc<[u32]> {
        let is_visible = |at: usize| match &self.hiding {
            Hiding::AtRandom(links) => round_of_links.get(links[at] as usize) != Some(&round),
            Hiding::ByTime { of_edges, .. } => of_edges[at] < round,
        };
        let visible = (0..self.edges.len()).filter(|&at| is_visible(at));
        visible.map(|at| self.edges[at]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Link `n` is from node `n` to node 100, and is given away by the edges `2n` and `2n + 1`.
    fn links() -> Examples {
        Examples {
            rows: (0..50).collect(),
            partners: vec![100; 50],
            truth: vec![1.0; 50],
            ..Examples::default()
        }
    }

    /// Checks that each link is an example once, and gives it with the edges that it saw.
    fn seen(rounds: &Rounds, batch_size: Option<usize>) -> Vec<(u32, Arc<[u32]>)> {
        let mut seen = Vec::new();
        for step in rounds.epoch(batch_size, &mut Rng::new(0)).unwrap() {
            let visible = step.visible.unwrap();
            seen.extend(step.rows.into_iter().map(|link| (link, visible.clone())));
        }
        seen.sort();
        assert!(seen.iter().map(|&(link, _)| link).eq(0..50));
        seen
    }

    #[test]
    fn a_link_sees_no_edge_between_its_ends() {
        let link_of_edges = (0..100).map(|edge| edge / 2).collect();
        let rounds = Rounds::at_random(links(), (0..100).collect(), link_of_edges);
        for (link, visible) in [None, Some(4)]
            .into_iter()
            .flat_map(|size| seen(&rounds, size))
        {
            assert!(visible.len() >= 74 && visible.iter().all(|edge| edge / 2 != link));
        }
    }

    #[test]
    fn with_times_a_link_sees_only_earlier_edges() {
        let link_times = Vec::from_iter((0..50).map(|link| f64::from(link / 2)));
        // The second edge of each link comes later.
        let edge_times = Vec::from_iter((0..100).map(|edge| f64::from(edge / 4 + edge % 2 * 7)));
        let rounds = Rounds::by_time(links(), &link_times, (0..100).collect(), &edge_times);
        let seen = seen(&rounds, Some(2));
        for (link, visible) in &seen {
            let now = link_times[*link as usize];
            assert!(visible.iter().all(|&edge| edge_times[edge as usize] < now));
        }
        assert!(seen[49].1.len() > 70);
    }
}
