//! Dividing edges for link prediction, and drawing pairs that are no edges.

use sinew_formats::GraphData;
use sinew_index::{GraphIndex, NegativeSampler};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};

use crate::split::{Examples, Split};

pub struct LinkSplit {
    /// True edges, then as many pairs that are none.
    pub parts: Split,
    /// The edges that carry messages.
    pub visible: Vec<u32>,
    pub negatives: Negatives,
}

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

/// 85/5/10. All edges between two nodes stay together, so none betrays another.
pub fn split(data: &GraphData, rng: &mut Rng) -> Result<LinkSplit> {
    let graphs = data.num_graphs();
    ensure!(
        graphs == 1,
        Unsupported,
        "links are predicted within one graph, and this data has {graphs}"
    );
    let edges = data
        .index()
        .edges()
        .zip(0u32..)
        .map(|((a, b), id)| ((a as u32, b as u32), id));
    let (loops, mut edges): (Vec<_>, Vec<_>) = edges.partition(|((a, b), _)| a == b);
    let unordered = |(a, b): (u32, u32)| (a.min(b), a.max(b));
    edges.sort_unstable_by_key(|&(ends, id)| (unordered(ends), ends, id));
    let mut bundles: Vec<_> = edges
        .chunk_by(|a, b| unordered(a.0) == unordered(b.0))
        .collect();
    rng.shuffle(&mut bundles);

    let nodes = data.num_nodes();
    let joined = bundles.len();
    let free = nodes * nodes.saturating_sub(1) / 2 - joined;
    ensure!(
        joined.min(free) >= 3,
        Input,
        "link prediction needs at least 3 pairs of nodes with an edge and 3 without, not {joined} and {free}"
    );
    let mut parts = Split::default();
    for (part, bundles) in parts.iter_mut().zip(cut(&bundles)) {
        let distinct = bundles
            .iter()
            .flat_map(|bundle| bundle.chunk_by(|a, b| a.0 == b.0));
        push(part, distinct.map(|parallel| parallel[0].0), 1.0);
    }
    let mut visible: Vec<u32> = cut(&bundles)[0]
        .iter()
        .copied()
        .flatten()
        .chain(&loops)
        .map(|edge| edge.1)
        .collect();
    visible.sort_unstable();

    let apart = |known: &GraphIndex| NegativeSampler::new(known).undirected(true);
    let pairs = draw(
        &apart(data.index()),
        parts.iter().map(Examples::len).sum::<usize>().min(free),
        rng,
    )?;
    parts
        .iter_mut()
        .zip(cut(&pairs))
        .for_each(|(part, pairs)| push(part, pairs.iter().copied(), 0.0));
    let held_out = &pairs[cut(&pairs)[0].len()..];
    let (first, second): (Vec<u32>, Vec<u32>) = held_out.iter().copied().unzip();
    let mut barred = data.index().clone();
    barred.add_edges(first, second)?;
    Ok(LinkSplit {
        parts,
        visible,
        negatives: Negatives {
            sampler: apart(&barred),
            available: free - held_out.len(),
        },
    })
}

/// Three or more items, as three parts that are not empty.
fn cut<T>(items: &[T]) -> [&[T]; 3] {
    let share = |part: usize| ((items.len() + part / 2) / part).max(1);
    let (rest, test) = items.split_at(items.len() - share(10));
    let (train, valid) = rest.split_at(rest.len() - share(20));
    [train, valid, test]
}

/// Pairs in a random order, each turned a random way.
fn draw(sampler: &NegativeSampler, count: usize, rng: &mut Rng) -> Result<Vec<(u32, u32)>> {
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

fn push(links: &mut Examples, pairs: impl IntoIterator<Item = (u32, u32)>, truth: f64) {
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
            let LinkSplit {
                parts: [train, valid, test],
                visible,
                ..
            } = split(&data, &mut Rng::new(0)).unwrap();
            let hidden = &pairs(&valid, 1.0) | &pairs(&test, 1.0);
            for (ends, id) in data.index().edges().zip(0..) {
                assert_ne!(visible.contains(&id), hidden.contains(&ends));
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
            let LinkSplit {
                parts: [mut train, valid, test],
                negatives,
                ..
            } = split(&data, &mut rng).unwrap();
            negatives.add_to(&mut train, &mut rng).unwrap();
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
