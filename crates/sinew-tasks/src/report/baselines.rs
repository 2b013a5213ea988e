//! Predictors that need no training.

use sinew_formats::GraphData;
use sinew_formats::internal::GraphDataExt;
use sinew_storage::Result;

use crate::batches::Inputs;
use crate::examples::Examples;
use crate::names::{Baseline, Level, Part};
use crate::objective::{ExampleOutcome, Problem, Split, argmax};
use crate::prepare::Target;

/// A unanimous vote has these odds, which keeps their logarithm finite.
const MAX_ODDS: f64 = 1e4;

/// The commonest training class, or the training mean, for every example of `part`.
pub fn constant(target: &Target, split: &Split, part: Part) -> Result<Vec<ExampleOutcome>> {
    split.by_label(target, part, |target, split| {
        let prior = vote(target, &split.train().truth);
        let truths = split.part(part).truth.iter();
        Ok(Vec::from_iter(
            truths.map(|&truth| ExampleOutcome { truth, ..prior }),
        ))
    })
}

/// The baselines that need no training, besides [`constant`], with their outcomes on one part of the split.
pub fn simple(problem: &Problem, part: Part) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
    match problem.settings.level {
        // With times, the vote would count edges from after a node's own.
        Level::Node if problem.inputs.timeline.is_none() => {
            let vote = neighbour_vote(&problem.inputs, problem.target, problem.split, part)?;
            Ok(vec![(Baseline::NeighbourVote, vote)])
        }
        Level::Link => of_links(problem, part),
        Level::Node | Level::Edge | Level::Graph => Ok(Vec::new()),
    }
}

fn of_links(problem: &Problem, part: Part) -> Result<Vec<(Baseline, Vec<ExampleOutcome>)>> {
    let pairs = problem.split.part(part);
    if let Some((ranking, top)) = pairs.ranking.as_ref().zip(problem.settings.top) {
        let outcomes = |order: Vec<usize>| ranking.of_order(&order, &pairs.rows, top);
        return Ok(vec![
            (Baseline::Constant, outcomes(ranking.at_random())?),
            (Baseline::Popularity, outcomes(ranking.by_popularity()?)?),
        ]);
    }
    let visible = pairs
        .visible
        .as_deref()
        .or(problem.split.visible_edges.as_deref());
    let neighbourhoods = Neighbourhoods::new(problem.inputs.data, visible);
    Ok(vec![
        (
            Baseline::CommonNeighbours,
            neighbourhoods.common_neighbours(pairs),
        ),
        (Baseline::Popularity, neighbourhoods.popularity(pairs)),
    ])
}

/// The vote of each node's neighbours in the training set, or of all training nodes if it has none.
fn neighbour_vote(
    inputs: &Inputs,
    target: &Target,
    split: &Split,
    part: Part,
) -> Result<Vec<ExampleOutcome>> {
    split.by_label(target, part, |target, split| {
        let train = split.train();
        let scored = split.part(part);
        let prior = vote(target, &train.truth);
        let mut known = vec![None; inputs.index.num_nodes()];
        for (&node, &truth) in train.rows.iter().zip(&train.truth) {
            known[node as usize] = Some(truth);
        }
        // A node's owner has its neighbours, and tells the other ranks the guess and the rank of their vote.
        let owners = inputs.data.edge_owners();
        let mut results = vec![(0.0, 0.0); known.len()];
        for &node in scored
            .rows
            .iter()
            .filter(|&&node| owners.owns(node as usize))
        {
            let others = neighbours(inputs, node)?.into_iter();
            let votes: Vec<f64> = others.filter_map(|other| known[other as usize]).collect();
            let outcome = if votes.is_empty() {
                prior
            } else {
                vote(target, &votes)
            };
            results[node as usize] = (outcome.guess, outcome.rank);
        }
        owners.complete(&mut results, 1)?;
        let outcome = |(&node, &truth): (&u32, &f64)| {
            let (guess, rank) = results[node as usize];
            ExampleOutcome {
                truth,
                guess,
                rank,
                ..prior
            }
        };
        Ok(scored.rows.iter().zip(&scored.truth).map(outcome).collect())
    })
}

/// The neighbours of every node, for scoring pairs.
pub struct Neighbourhoods {
    /// Each visible edge in both directions, once, sorted.
    pairs: Vec<(u32, u32)>,
    /// Where those of each node start, and where the last end.
    starts: Vec<usize>,
    /// How many edges leave each node, and how many reach it.
    degrees: [Vec<u32>; 2],
}

impl Neighbourhoods {
    /// It reads the data's own edges, since the inputs of a sampled model hold only some.
    pub fn new(data: &GraphData, visible: Option<&[u32]>) -> Self {
        let mut is_visible = vec![visible.is_none(); data.num_edges()];
        for &edge in visible.into_iter().flatten() {
            is_visible[edge as usize] = true;
        }
        let mut pairs = Vec::new();
        let mut degrees = [(); 2].map(|()| vec![0; data.num_nodes()]);
        for ((a, b), is_visible) in data.index().edges().zip(is_visible) {
            if is_visible && a != b {
                pairs.extend([(a as u32, b as u32), (b as u32, a as u32)]);
                degrees[0][a] += 1;
                degrees[1][b] += 1;
                if !data.is_directed() {
                    degrees[0][b] += 1;
                    degrees[1][a] += 1;
                }
            }
        }
        pairs.sort_unstable();
        pairs.dedup();
        let start = |node: usize| pairs.partition_point(|pair| (pair.0 as usize) < node);
        Self {
            starts: (0..=data.num_nodes()).map(start).collect(),
            pairs,
            degrees,
        }
    }

    pub fn size(&self, node: u32) -> usize {
        self.of(node).len()
    }

    pub fn shared(&self, a: u32, b: u32) -> impl Iterator<Item = u32> {
        // Searching the longer list keeps a pair with a hub cheap.
        let mut ends = [a, b];
        ends.sort_by_key(|&node| self.size(node));
        let [smaller, larger] = ends;
        let others = self.of(smaller).iter().map(|pair| pair.1);
        others.filter(move |&other| self.are_joined(larger, other))
    }

    /// The edges that leave `a` and those that reach `b`, but for the pair's own: a held-out pair has none.
    pub fn degrees(&self, a: u32, b: u32) -> [f64; 2] {
        let own = u32::from(self.are_joined(a, b));
        let degrees = [self.degrees[0][a as usize], self.degrees[1][b as usize]];
        degrees.map(|degree| degree.saturating_sub(own).into())
    }

    fn of(&self, node: u32) -> &[(u32, u32)] {
        &self.pairs[self.starts[node as usize]..self.starts[node as usize + 1]]
    }

    fn are_joined(&self, a: u32, b: u32) -> bool {
        self.of(a).binary_search(&(a, b)).is_ok()
    }

    /// Ranks pairs by the number of neighbours that their ends share.
    fn common_neighbours(&self, pairs: &Examples) -> Vec<ExampleOutcome> {
        ranked(pairs, |a, b| self.shared(a, b).count() as f64)
    }

    /// Ranks pairs as if edges fell at random between nodes of their degrees.
    fn popularity(&self, pairs: &Examples) -> Vec<ExampleOutcome> {
        ranked(pairs, |a, b| {
            let [of_a, of_b] = self.degrees(a, b);
            // A node whose edges were all held out still has some chance.
            (of_a + 1.0) * (of_b + 1.0)
        })
    }
}

fn ranked(pairs: &Examples, rank: impl Fn(u32, u32) -> f64) -> Vec<ExampleOutcome> {
    let outcome = |at: usize| ExampleOutcome {
        truth: pairs.truth[at],
        rank: rank(pairs.rows[at], pairs.partners[at]),
        ..ExampleOutcome::BLANK
    };
    (0..pairs.len()).map(outcome).collect()
}

/// The commonest class of some labels, or their mean.
fn vote(target: &Target, labels: &[f64]) -> ExampleOutcome {
    let mean = labels.iter().sum::<f64>() / labels.len() as f64;
    let Target::Classes(classes) = target else {
        return ExampleOutcome {
            guess: mean,
            ..ExampleOutcome::BLANK
        };
    };
    let mut counts = vec![0usize; classes.len()];
    labels.iter().for_each(|&class| counts[class as usize] += 1);
    let odds = counts[1] as f64 / (labels.len() - counts[1]) as f64;
    ExampleOutcome {
        guess: argmax(&counts) as f64,
        rank: odds.clamp(1.0 / MAX_ODDS, MAX_ODDS).ln(),
        ..ExampleOutcome::BLANK
    }
}

/// The other nodes that share an edge with `node` in either direction, sorted.
fn neighbours(inputs: &Inputs, node: u32) -> Result<Vec<u32>> {
    let node = node as usize;
    let mut others = Vec::from_iter(&inputs.index.predecessors(node)?);
    if inputs.data.is_directed() {
        others.extend(inputs.index.successors(node)?);
    }
    others.retain(|&other| other != node);
    others.sort_unstable();
    others.dedup();
    Ok(others.into_iter().map(|other| other as u32).collect())
}
