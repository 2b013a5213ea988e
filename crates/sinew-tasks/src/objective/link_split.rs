//! Dividing edges for link prediction, and drawing pairs that are no edges.

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, NegativeSampler};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Remedy, Result, Rng};

use super::{Examples, Split};
use crate::names::Part;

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

/// Refuses a graph whose edges run between two types of node, such as users and items.
///
/// Most pairs without an edge are then of one type, so a model would score well by telling the types apart.
pub fn check_one_type(data: &GraphData) -> Result<()> {
    let refusal = |cause: &str| {
        error!(
            Unsupported,
            "links between two types of node cannot be predicted yet, and {cause}"
        )
    };
    match data.type_names() {
        [] => {}
        [_] => return Ok(()),
        names => return Err(refusal(&format!("this graph has {}", names.join(" and ")))),
    }
    if data.node_types().is_some() {
        return Err(refusal("this graph has two"));
    }
    let mut is_source = vec![false; data.num_nodes()];
    for (source, _) in data.index().edges() {
        is_source[source] = true;
    }
    if data.num_edges() == 0 || data.index().edges().any(|(_, target)| is_source[target]) {
        return Ok(());
    }
    let remedy = Remedy::set("node_types")
        .to("node")
        .purpose("if they are of one type");
    Err(refusal("the two ends of these edges have no id in common").with_remedy(remedy))
}

/// Splits the edges 85/5/10, and gives each part as many pairs without an edge.
pub fn split_edges(data: &GraphData, rng: &mut Rng) -> Result<Split> {
    let edges = SortedEdges::of(data)?;
    let mut groups = edges.groups();
    let free = edges.free_pairs(groups.len())?;
    rng.shuffle(&mut groups);
    let groups = cut(&groups);
    let mut parts = groups.map(positives);

    let wanted: usize = parts.iter().map(Examples::len).sum();
    let pairs = draw(&avoiding(data.index()), wanted.min(free), rng)?;
    let pairs_of_parts = cut(&pairs);
    for (part, pairs) in parts.iter_mut().zip(pairs_of_parts) {
        push(part, pairs.iter().copied(), 0.0);
    }
    let held_out = &pairs[pairs_of_parts[0].len()..];
    Ok(Split {
        parts,
        visible_edges: Some(edges.visible(groups[0])),
        negatives: Some(training_negatives(data.index(), held_out, free)?),
    })
}

/// Puts each edge in the part that `part_of` gives its two nodes, with as many pairs without an edge. It is for
/// scoring, so it has no negatives to train on.
pub fn split_edges_as(
    data: &GraphData,
    part_of: impl Fn(u32, u32) -> Part,
    rng: &mut Rng,
) -> Result<Split> {
    let edges = SortedEdges::of(data)?;
    let all = edges.groups();
    let free = edges.free_pairs(all.len())?;
    let mut groups: [Vec<&[Edge]>; 3] = Default::default();
    for group in all {
        let (a, b) = group[0].ends;
        groups[part_of(a, b) as usize].push(group);
    }
    let mut parts = groups.each_ref().map(|groups| positives(groups));
    let sampler = avoiding(data.index());
    for part in &mut parts {
        let pairs = draw(&sampler, part.len().min(free), rng)?;
        push(part, pairs, 0.0);
    }
    Ok(Split {
        parts,
        visible_edges: Some(edges.visible(&groups[0])),
        negatives: None,
    })
}

/// The edges of one graph, with all those between two nodes side by side.
struct SortedEdges {
    between_two: Vec<Edge>,
    loops: Vec<Edge>,
    num_nodes: usize,
}

impl SortedEdges {
    fn of(data: &GraphData) -> Result<Self> {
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
    fn groups(&self) -> Vec<&[Edge]> {
        self.between_two
            .chunk_by(|a, b| a.unordered_ends() == b.unordered_ends())
            .collect()
    }

    /// How many pairs of nodes have no edge, if `joined` have one.
    fn free_pairs(&self, joined: usize) -> Result<usize> {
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

/// An example for each direction in which a group has edges.
fn positives(groups: &[&[Edge]]) -> Examples {
    let parallel = groups
        .iter()
        .flat_map(|group| group.chunk_by(|a, b| a.ends == b.ends));
    let mut examples = Examples::default();
    push(&mut examples, parallel.map(|edges| edges[0].ends), 1.0);
    examples
}

fn avoiding(known: &GraphIndex) -> NegativeSampler {
    NegativeSampler::new(known).undirected(true)
}

/// The source of negatives for training: the `free` pairs of the graph, but for those that are `held_out`.
fn training_negatives(graph: &GraphIndex, held_out: &[Pair], free: usize) -> Result<Negatives> {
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
