//! Dividing edges for link prediction, and drawing pairs that are no edges.

use std::ops::Range;

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, NegativeSampler};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_table::DataColumn;

use super::division::split_links_as;
use super::{Split, link_parts};
use crate::examples::Examples;
use crate::names::Part;
use crate::prepare::times::Times;
use crate::prepare::{Preparation, Target};

/// In a large graph no more pairs than these are held out for validation and for the test. Their scores are then good
/// to a few thousandths, and each pair costs a neighbourhood.
const MAX_HELD_OUT: [usize; 2] = [20_000, 100_000];
/// Nor are more training pairs scored.
const MAX_SCORED: usize = 20_000;
/// With this many pairs, a tenth reaches the limit of the test.
const LARGE: usize = 10 * MAX_HELD_OUT[1];

/// The two ends of an edge, or of a pair that is none.
type Pair = (u32, u32);

/// Draws training pairs that are neither edges nor in another part.
pub struct Negatives {
    sampler: NegativeSampler,
    available: usize,
}

impl Negatives {
    pub fn add_to(&self, links: &mut Examples, rng: &mut Rng) -> Result<()> {
        let pairs = draw(&self.sampler, links.len().min(self.available), rng)?;
        push(links, pairs, 0.0);
        Ok(())
    }
}

impl Split {
    /// Some of the training pairs to score in place of all, if they are very many.
    pub fn sample_of_training_pairs(&self) -> Option<Examples> {
        let train = self.train();
        let links = self.examples_in_epoch();
        let spread = |range: Range<usize>| {
            let step = range.len().div_ceil(MAX_SCORED).max(1);
            range.step_by(step)
        };
        (train.are_pairs() && links > LARGE / 2)
            .then(|| train.pick(spread(0..links).chain(spread(links..train.len()))))
    }
}

/// An edge of the data.
#[derive(Clone, Copy)]
pub struct Edge {
    pub ends: Pair,
    pub id: u32,
}

impl Edge {
    fn unordered_ends(&self) -> Pair {
        let (a, b) = self.ends;
        (a.min(b), a.max(b))
    }
}

/// Splits the edges as `column` says, or else by time, or else at random.
pub fn split_links(
    data: &GraphData,
    target: &Target,
    column: Option<&DataColumn>,
    preparation: Preparation,
    rng: &mut Rng,
    warnings: &mut Vec<String>,
) -> Result<Split> {
    // Scoring finds the parts in other ways, and must then draw the same pairs without an edge.
    let dealer = &mut rng.clone().fork();
    let parts = match (column, Times::of(data)?) {
        (Some(column), _) => {
            let mut parts = link_parts::named(data, column)?;
            if !parts.contains(&Some(Part::Valid)) {
                link_parts::spare_for_validation(data, &mut parts, dealer)?;
                warnings.push(format!(
                    "the split {:?} has no validation edges, so a twentieth of the training edges serve",
                    column.name()
                ));
            }
            parts
        }
        (None, Some(times)) => link_parts::by_time(&times, &link_parts::cuts_in_time(&times)?),
        (None, None) if matches!(target, Target::Links) => {
            return split_edges(data, preparation, rng);
        }
        (None, None) => link_parts::at_random(data, |_, _| false, dealer)?,
    };
    split_links_as(data, target, &parts, rng, warnings)
}

/// Splits the edges 85/5/10, and gives each part as many pairs without an edge.
fn split_edges(data: &GraphData, preparation: Preparation, rng: &mut Rng) -> Result<Split> {
    let edges = SortedEdges::of(data)?;
    let mut groups = edges.groups();
    let free = edges.free_pairs(groups.len())?;
    rng.shuffle(&mut groups);
    let is_large = preparation >= Preparation::V3 && groups.len() > LARGE;
    let groups = if is_large {
        cut_off(&groups, MAX_HELD_OUT)
    } else {
        cut(&groups)
    };
    let mut parts = groups.map(positives);

    let wanted: usize = parts.iter().map(Examples::len).sum();
    let capped = MAX_SCORED + MAX_HELD_OUT[0] + MAX_HELD_OUT[1];
    let is_capped = is_large && free >= capped;
    let wanted = if is_capped { capped } else { wanted.min(free) };
    let pairs = draw(&avoiding(data.index()), wanted, rng)?;
    let pairs_of_parts = if is_capped {
        cut_off(&pairs, MAX_HELD_OUT)
    } else {
        cut(&pairs)
    };
    for (part, pairs) in parts.iter_mut().zip(pairs_of_parts) {
        push(part, pairs.iter().copied(), 0.0);
    }
    let held_out = &pairs[pairs_of_parts[0].len()..];
    Ok(Split {
        parts,
        visible_edges: Some(edges.visible(groups[0])),
        negatives: Some(training_negatives(data.index(), held_out, free)?),
        ..Split::default()
    })
}

/// The edges of one graph, with all those between two nodes side by side.
pub struct SortedEdges {
    between_two: Vec<Edge>,
    pub loops: Vec<Edge>,
    num_nodes: usize,
}

impl SortedEdges {
    pub fn of(data: &GraphData) -> Result<Self> {
        let graphs = data.num_graphs();
        ensure!(
            graphs == 1,
            Unsupported,
            "links are predicted within one graph, and this data has {graphs}"
        );
        let edges = data.index().edges().zip(0..).map(|((a, b), id)| Edge {
            ends: (a as u32, b as u32),
            id,
        });
        let (loops, mut between_two): (Vec<_>, Vec<_>) =
            edges.partition(|edge| edge.ends.0 == edge.ends.1);
        between_two.sort_unstable_by_key(|edge| (edge.unordered_ends(), edge.ends, edge.id));
        Ok(Self {
            between_two,
            loops,
            num_nodes: data.num_nodes(),
        })
    }

    /// The edges between each two nodes. They go to one part, or a training edge would give away its held-out reverse.
    pub fn groups(&self) -> Vec<&[Edge]> {
        self.between_two
            .chunk_by(|a, b| a.unordered_ends() == b.unordered_ends())
            .collect()
    }

    /// How many pairs of nodes have no edge, if `joined` have one.
    pub fn free_pairs(&self, joined: usize) -> Result<usize> {
        let free = self.num_nodes * self.num_nodes.saturating_sub(1) / 2 - joined;
        ensure!(
            joined.min(free) >= 3,
            Input,
            "link prediction needs at least 3 pairs of nodes with an edge and 3 without, not {joined} and {free}"
        );
        Ok(free)
    }

    /// The ids of the training edges and the self-loops, sorted.
    fn visible(&self, training: &[&[Edge]]) -> Vec<u32> {
        let edges = training.iter().copied().flatten().chain(&self.loops);
        let mut ids: Vec<u32> = edges.map(|edge| edge.id).collect();
        ids.sort_unstable();
        ids
    }
}

/// The ends of a group's edges, once for each direction.
pub fn directions(group: &[Edge]) -> impl Iterator<Item = Pair> {
    let parallel = group.chunk_by(|a, b| a.ends == b.ends);
    parallel.map(|edges| edges[0].ends)
}

/// An example for each direction in which a group has edges.
pub fn positives(groups: &[impl AsRef<[Edge]>]) -> Examples {
    let pairs = groups.iter().flat_map(|group| directions(group.as_ref()));
    let mut examples = Examples::default();
    push(&mut examples, pairs, 1.0);
    examples
}

pub fn avoiding(known: &GraphIndex) -> NegativeSampler {
    NegativeSampler::new(known).undirected(true)
}

/// The source of negatives for training: the `free` pairs of the graph, but for those that are `held_out`.
pub fn training_negatives(graph: &GraphIndex, held_out: &[Pair], free: usize) -> Result<Negatives> {
    let (sources, targets): (Vec<u32>, Vec<u32>) = held_out.iter().copied().unzip();
    let mut barred = graph.clone();
    barred.add_edges(sources, targets)?;
    Ok(Negatives {
        sampler: avoiding(&barred),
        available: free - held_out.len(),
    })
}

/// Three or more items, as parts of 85%, 5% and 10% that are not empty.
pub fn cut<T>(items: &[T]) -> [&[T]; 3] {
    let share = |part: usize| ((items.len() + part / 2) / part).max(1);
    cut_off(items, [share(20), share(10)])
}

/// The items as three parts, of which the last two have these sizes.
fn cut_off<T>(items: &[T], [valid, test]: [usize; 2]) -> [&[T]; 3] {
    let (rest, test) = items.split_at(items.len() - test);
    let (train, valid) = rest.split_at(rest.len() - valid);
    [train, valid, test]
}

/// Pairs in a random order, each in a random direction.
pub fn draw(sampler: &NegativeSampler, count: usize, rng: &mut Rng) -> Result<Vec<Pair>> {
    let drawn = sampler.sample(count, rng)?;
    let turned = drawn.edges().map(|(a, b)| {
        if rng.below(2) == 0 {
            (a as u32, b as u32)
        } else {
            (b as u32, a as u32)
        }
    });
    let mut pairs: Vec<_> = turned.collect();
    rng.shuffle(&mut pairs);
    Ok(pairs)
}

pub fn push(links: &mut Examples, pairs: impl IntoIterator<Item = Pair>, truth: f64) {
    for (first, second) in pairs {
        links.rows.push(first);
        links.partners.push(second);
        links.truth.push(truth);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use sinew_formats::ReadOptions;
    use sinew_table::Table;

    use super::*;

    /// Dense enough that careless negatives would collide, with parallel edges, reverse edges and loops.
    fn crowded(directed: bool) -> GraphData {
        let mut rng = Rng::new(1);
        let ends = ["a", "b"]
            .map(|name| DataColumn::from_numbers(name, (0..400).map(|_| rng.below(30) as u32)));
        GraphData::from_tables(
            &Table::new(ends).unwrap(),
            None,
            &ReadOptions::new().directed(directed),
        )
        .unwrap()
    }

    fn pairs(links: &Examples, truth: f64) -> HashSet<(usize, usize)> {
        let chosen = (0..links.len()).filter(|&at| links.truth[at] == truth);
        let ends = chosen.map(|at| (links.rows[at] as usize, links.partners[at] as usize));
        ends.flat_map(|(a, b)| [(a, b), (b, a)]).collect()
    }

    #[test]
    fn held_out_edges_are_hidden_in_both_directions() {
        for data in [crowded(false), crowded(true)] {
            let Split {
                parts: [train, valid, test],
                visible_edges,
                ..
            } = split_edges(&data, Preparation::CURRENT, &mut Rng::new(0)).unwrap();
            let hidden = &pairs(&valid, 1.0) | &pairs(&test, 1.0);
            for (ends, id) in data.index().edges().zip(0..) {
                assert_ne!(
                    visible_edges.as_ref().unwrap().contains(&id),
                    hidden.contains(&ends)
                );
            }
            let all = (hidden.len() + pairs(&train, 1.0).len()) as f64;
            for (part, share) in [(&train, 0.85), (&valid, 0.05), (&test, 0.1)] {
                assert!((pairs(part, 1.0).len() as f64 / all - share).abs() < 0.005);
            }
        }
    }

    #[test]
    fn no_negative_is_a_true_edge_or_in_two_parts() {
        for data in [crowded(false), crowded(true)] {
            let mut rng = Rng::new(0);
            let Split {
                parts: [mut train, valid, test],
                negatives,
                ..
            } = split_edges(&data, Preparation::CURRENT, &mut rng).unwrap();
            negatives.unwrap().add_to(&mut train, &mut rng).unwrap();
            let sets = [
                pairs(&train, 0.0),
                pairs(&valid, 0.0),
                pairs(&test, 0.0),
                data.index().edges().collect(),
            ];
            for (at, set) in sets.iter().enumerate() {
                assert!(!set.is_empty() && sets[..at].iter().all(|other| other.is_disjoint(set)));
            }
        }
    }
}
