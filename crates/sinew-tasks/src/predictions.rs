//! What a model says about new data.

use sinew_formats::GraphData;
use sinew_index::GraphIndex;
use sinew_storage::Result;
use sinew_storage::internal::{map_pieces, out_of_range};
use sinew_table::DataColumn;
use sinew_tensor::Tensor;

use crate::declare::record;
use crate::network::link_ends;
use crate::score::{argmax, finite_values};
use crate::target::Target;

/// The scores that [`Links::top`] holds at a time, unless one node has more.
const SCORES_AT_ONCE: usize = 1 << 22;

/// A class or a number for each node or graph, in the order of the data.
///
/// ```
/// # use std::ops::ControlFlow::Continue;
/// # use sinew_formats::ReadOptions;
/// # use sinew_formats::DataSets;
/// # use sinew_tasks::{Roles, TrainOptions, train};
/// # let club = DataSets::new().open("karate", &ReadOptions::new(), |_| Continue(()))?;
/// # let (model, _) = train(&club, &Roles::new(), &TrainOptions::new().epochs(20), |_| Continue(()))?;
/// let predictions = model.predict(&club)?;
/// assert_eq!(predictions.classes(), ["Mr. Hi", "Officer"]);
/// assert_eq!((&*predictions.ids().text(33)?, predictions.class(33)), ("33", Some("Officer")));
/// assert!(predictions.probabilities(33).unwrap()[1] > 0.5);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Predictions {
    ids: DataColumn,
    target: Target,
    /// A row of probabilities or one scaled number for each id.
    values: Vec<f32>,
    warnings: Vec<String>,
}

impl Predictions {
    pub(crate) fn new(
        ids: DataColumn,
        target: &Target,
        output: &Tensor,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let output = if let Target::Classes(_) = target {
            &output.softmax(1)?
        } else {
            output
        };
        Ok(Self {
            ids,
            target: target.clone(),
            values: finite_values(output)?,
            warnings,
        })
    }

    /// The id of each row.
    pub fn ids(&self) -> &DataColumn {
        &self.ids
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.ids.num_rows()
    }

    /// The classes, in the order of the probabilities; none in a regression.
    pub fn classes(&self) -> &[String] {
        self.target.classes()
    }

    /// The likeliest class of a row, as it was written; `None` in a regression, or past the last row.
    pub fn class(&self, row: usize) -> Option<&str> {
        Some(&self.classes()[argmax(self.probabilities(row)?)])
    }

    /// The probability of each class; `None` in a regression, or past the last row.
    pub fn probabilities(&self, row: usize) -> Option<&[f32]> {
        let Target::Classes(classes) = &self.target else {
            return None;
        };
        self.values.chunks(classes.len()).nth(row)
    }

    /// The number, in the label's units; `None` for classes, or past the last row.
    pub fn value(&self, row: usize) -> Option<f64> {
        let Target::Number(scale) = &self.target else {
            return None;
        };
        Some(scale.undo(*self.values.get(row)?))
    }

    /// What the user should know, such as blank cells and unseen categories.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

record! {
    /// A vector for each node or graph, in the order of the data.
    pub struct Embeddings {
        /// The id of each row.
        ids: DataColumn => &DataColumn,
        /// The vectors, `[rows, width]` of `f32`.
        values: Tensor => &Tensor,
        /// What the user should know, such as blank cells and unseen categories.
        warnings: Vec<String> => &[String],
    }
}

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
}

impl Links {
    pub(crate) fn new(data: &GraphData, output: &Tensor, warnings: Vec<String>) -> Result<Self> {
        let known = data.index().clone();
        let directed = data.is_directed();
        let (sources, targets) = link_ends(&output.store()?, directed)?;
        Ok(Self {
            known,
            directed,
            sources,
            targets,
            vectors: finite_values(output)?,
            warnings,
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
        let best = map_pieces(
            work,
            logits.chunks_mut(self.known.num_nodes()).zip(sources),
            |(logits, source)| {
                let arriving = if self.directed {
                    Default::default()
                } else {
                    self.known.predecessors(source)?
                };
                let taken = self
                    .known
                    .successors(source)?
                    .into_iter()
                    .chain(arriving)
                    .chain([source]);
                taken.for_each(|target| logits[target] = f32::NAN);
                let link = |target: usize| Link {
                    source,
                    target,
                    score: sigmoid(logits[target]),
                };
                Ok(largest(logits, k).into_iter().map(link).collect())
            },
        );
        best.into_iter().collect()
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
