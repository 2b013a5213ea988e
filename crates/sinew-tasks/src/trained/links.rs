//! The scores that a link model gives to pairs of nodes.

use sinew_formats::GraphData;
use sinew_index::GraphIndex;
use sinew_storage::Result;
use sinew_storage::internal::{map_pieces, out_of_range};
use sinew_tensor::Tensor;

use crate::objective::{finite_values, link_ends};
use crate::prepare::{Findings, OutOfRange};
use crate::record::record;

/// The scores that [`Links::top`] holds at a time, unless one node has more.
const SCORES_AT_ONCE: usize = 1 << 22;

record! {
    /// A pair of nodes that has no edge yet, and how likely one is.
    #[derive(Copy, PartialEq)]
    pub struct Link {
        /// The node that it was found for.
        source: usize,
        /// The other node.
        target: usize,
        /// As [`Links::score`] gives it, but for rounding.
        score: f32,
    }
}

/// Scores pairs of nodes of one graph. Nodes are rows of its node table, as `GraphData::find_nodes` gives them.
///
/// A score is the probability of an edge if edges and other pairs were equally common, as they are in training.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Roles, Task, TrainOptions, train};
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// let (model, _) = train(&club, &Roles::new(), &TrainOptions::new().task(Task::Link).epochs(5), |_| Continue(()))?;
/// let links = model.links(&club)?;
/// assert_eq!(links.score(0, 9)?, links.score(9, 0)?);
/// assert_eq!(links.top(3).count(), 34 * 3);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Links {
    known: GraphIndex,
    directed: bool,
    sources: Tensor,
    targets: Tensor,
    /// The rows of both, for single pairs.
    vectors: Vec<f32>,
    warnings: Vec<String>,
    out_of_range: Vec<OutOfRange>,
}

impl Links {
    pub(crate) fn new(data: &GraphData, output: &Tensor, findings: Findings) -> Result<Self> {
        let known = data.index().clone();
        let directed = data.is_directed();
        let (sources, targets) = link_ends(&output.store()?, directed)?;
        Ok(Self {
            known,
            directed,
            sources,
            targets,
            vectors: finite_values(output)?,
            warnings: findings.warnings,
            out_of_range: findings.out_of_range,
        })
    }

    /// The score of an edge from `source` to `target`, from 0 to 1.
    ///
    /// # Errors
    /// If either node does not exist.
    pub fn score(&self, source: usize, target: usize) -> Result<f32> {
        let nodes = self.known.num_nodes();
        let width = self.sources.size(1)?;
        let vector = |node: usize| {
            let mut vectors = self
                .vectors
                .chunks(width * (1 + usize::from(self.directed)));
            vectors
                .nth(node)
                .ok_or_else(|| out_of_range("node", node, nodes))
        };
        let source = vector(source)?;
        let target = vector(target)?;
        Ok(sigmoid(
            source[..width]
                .iter()
                .zip(&target[target.len() - width..])
                .map(|(a, b)| a * b)
                .sum(),
        ))
    }

    /// The `k` likeliest new edges of each node: node by node, the best first. A node
    /// itself and its existing edges are left out.
    ///
    /// Time grows with the square of the nodes. Memory does not: a few million scores are held at a time.
    pub fn top(&self, k: usize) -> impl Iterator<Item = Result<Link>> {
        let nodes = self.known.num_nodes();
        let step = (SCORES_AT_ONCE / nodes.max(1)).max(1);
        (0..nodes).step_by(step).flat_map(move |first| {
            let (found, error) = match self.top_of(first..nodes.min(first + step), k) {
                Ok(found) => (found, None),
                Err(error) => (Vec::new(), Some(Err(error))),
            };
            found.into_iter().flatten().map(Ok).chain(error)
        })
    }

    fn top_of(&self, sources: std::ops::Range<usize>, k: usize) -> Result<Vec<Vec<Link>>> {
        let mut logits = self
            .sources
            .slice(0, sources.clone())?
            .matmul_transposed(&self.targets)?
            .to_vec::<f32>()?;
        let work = logits.len();
        let rows = logits.chunks_mut(self.known.num_nodes()).zip(sources);
        let best = map_pieces(work, rows, |(logits, source)| {
            self.best_new_links(source, logits, k)
        });
        best.into_iter().collect()
    }

    /// `logits` has one for each node as a target.
    fn best_new_links(&self, source: usize, logits: &mut [f32], k: usize) -> Result<Vec<Link>> {
        let mut taken = vec![source];
        taken.extend(self.known.successors(source)?);
        if !self.directed {
            taken.extend(self.known.predecessors(source)?);
        }
        for target in taken {
            logits[target] = f32::NAN;
        }
        let link = |target: usize| Link {
            source,
            target,
            score: sigmoid(logits[target]),
        };
        Ok(largest(logits, k).into_iter().map(link).collect())
    }

    /// The columns that are unlike those of training. If there is any, the scores cannot be trusted.
    pub fn out_of_range(&self) -> &[OutOfRange] {
        &self.out_of_range
    }

    /// What the user should know, such as blank cells and unseen categories.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// The positions of the `k` largest values that are not NaN: the largest first, and of equals the earliest.
fn largest(values: &[f32], k: usize) -> Vec<usize> {
    let keep_largest = |kept: &mut Vec<usize>| {
        kept.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        kept.truncate(k);
    };
    let mut kept = Vec::new();
    let mut floor = f32::NEG_INFINITY;
    for (at, &value) in values.iter().enumerate() {
        if value > floor {
            kept.push(at);
            if kept.len() / 2 >= k {
                keep_largest(&mut kept);
                floor = kept.last().map_or(f32::INFINITY, |&least| values[least]);
            }
        }
    }
    keep_largest(&mut kept);
    kept
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_values_are_those_of_a_full_sort_with_ties_in_order() {
        let values: Vec<f32> = (0..60)
            .map(|at| {
                if at % 9 == 0 {
                    f32::NAN
                } else {
                    (at * 7 % 13) as f32
                }
            })
            .collect();
        let mut sorted: Vec<usize> = (0..60).filter(|at| at % 9 > 0).collect();
        sorted.sort_by_key(|at| (13 - at * 7 % 13, *at));
        for k in [0, 1, 2, 7, 53, usize::MAX] {
            assert_eq!(largest(&values, k), sorted[..k.min(53)], "{k}");
        }
    }
}
