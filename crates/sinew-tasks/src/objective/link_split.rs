//! Dividing edges for link prediction, and drawing pairs that are no edges.

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, NegativeSampler};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};

use super::{Examples, Split};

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

/// An edge of the data.
#[derive(Clone, Copy)]
struct Edge {
    ends: Pair,
    id: u32,
}

impl Edge {
    fn unordered_ends(&self) -> Pair {
        let (a, b) = self.ends;
        (a.min(b), a.max(b))
    }
}

/// Splits the edges 85/5/10, and gives each part as many pairs without an edge.
///
/// All edges between two nodes go to one part, or a training edge would give away its held-out reverse.
pub fn split_edges(data: &GraphData, rng: &mut Rng) -> Result<Split> {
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
    let (loops, mut edges): (Vec<_>, Vec<_>) = edges.partition(|edge| edge.ends.0 == edge.ends.1);
    edges.sort_unstable_by_key(|edge| (edge.unordered_ends(), edge.ends, edge.id));
    let mut groups: Vec<_> = edges
        .chunk_by(|a, b| a.unordered_ends() == b.unordered_ends())
        .collect();
    rng.shuffle(&mut groups);

    let nodes = data.num_nodes();
    let joined = groups.len();
    let free = nodes * nodes.saturating_sub(1) / 2 - joined;
    ensure!(
        joined.min(free) >= 3,
        Input,
        "link prediction needs at least 3 pairs of nodes with an edge and 3 without, not {joined} and {free}"
    );

    let groups = cut(&groups);
    let mut parts = groups.map(positives);
    let training_edges = groups[0].iter().copied().flatten();
    let mut visible: Vec<u32> = training_edges.chain(&loops).map(|edge| edge.id).collect();
    visible.sort_unstable();
    let negatives = add_negatives(&mut parts, data.index(), free, rng)?;
    Ok(Split {
        parts,
        visible_edges: Some(visible),
        negatives: Some(negatives),
    })
}

/// An example for each direction in which a group has edges.
fn positives(groups: &[&[Edge]]) -> Examples {
    let parallel = groups
        .iter()
        .flat_map(|group| group.chunk_by(|a, b| a.ends == b.ends));
    let mut examples = Examples::default();
    push(&mut examples, parallel.map(|edges| edges[0].ends), 1.0);
    examples
}

/// Adds pairs without an edge to each part, of the `free` that there are, and returns the source of more for training.
fn add_negatives(
    parts: &mut [Examples; 3],
    graph: &GraphIndex,
    free: usize,
    rng: &mut Rng,
) -> Result<Negatives> {
    let avoiding = |known: &GraphIndex| NegativeSampler::new(known).undirected(true);
    let wanted: usize = parts.iter().map(Examples::len).sum();
    let pairs = draw(&avoiding(graph), wanted.min(free), rng)?;
    let pairs_of_parts = cut(&pairs);
    for (part, pairs) in parts.iter_mut().zip(pairs_of_parts) {
        push(part, pairs.iter().copied(), 0.0);
    }
    let held_out = &pairs[pairs_of_parts[0].len()..];
    let (sources, targets): (Vec<u32>, Vec<u32>) = held_out.iter().copied().unzip();
    let mut barred = graph.clone();
    barred.add_edges(sources, targets)?;
    Ok(Negatives {
        sampler: avoiding(&barred),
        available: free - held_out.len(),
    })
}

/// Three or more items, as parts of 85%, 5% and 10% that are not empty.
fn cut<T>(items: &[T]) -> [&[T]; 3] {
    let share = |part: usize| ((items.len() + part / 2) / part).max(1);
    let (rest, test) = items.split_at(items.len() - share(10));
    let (train, valid) = rest.split_at(rest.len() - share(20));
    [train, valid, test]
}

/// Pairs in a random order, each in a random direction.
fn draw(sampler: &NegativeSampler, count: usize, rng: &mut Rng) -> Result<Vec<Pair>> {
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

fn push(links: &mut Examples, pairs: impl IntoIterator<Item = Pair>, truth: f64) {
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
    use sinew_table::{DataColumn, Table};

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
            } = split_edges(&data, &mut Rng::new(0)).unwrap();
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
            } = split_edges(&data, &mut rng).unwrap();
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
