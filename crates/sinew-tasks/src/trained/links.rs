//! The scores that a link model gives to pairs of nodes.

use sinew_formats::GraphData;
use sinew_index::GraphIndex;
use sinew_storage::Result;
use sinew_storage::internal::{ensure, map_pieces, out_of_range};
use sinew_tensor::Tensor;

use crate::matrix::gather;
use crate::objective::{SCORES_AT_ONCE, finite_values, largest, link_ends};
use crate::prepare::{Findings, OutOfRange, Sides};
use crate::record::record;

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
/// A score is the probability of an edge if edges and other pairs were equally common, as they are in training. A
/// recommender's scores only rank the items of one user.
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
    sides: Option<Sides>,
    sources: Tensor,
    /// Of every node, or else of every item.
    targets: Tensor,
    /// The rows of both, for single pairs.
    vectors: Vec<f32>,
    warnings: Vec<String>,
    out_of_range: Vec<OutOfRange>,
}

impl Links {
    pub(crate) fn new(
        data: &GraphData,
        sides: Option<Sides>,
        output: &Tensor,
        findings: Findings,
    ) -> Result<Self> {
        let known = data.index().clone();
        let directed = data.is_directed() && sides.is_none();
        let (sources, mut targets) = link_ends(&output.store()?, directed)?;
        if let Some(sides) = &sides {
            targets = gather(&targets, &sides.items[..])?.store()?;
        }
        Ok(Self {
            known,
            directed,
            sides,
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
    /// If either node does not exist, or a recommender is given two users or two items.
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
        let ends = [source, target];
        let source = vector(source)?;
        let target = vector(target)?;
        if let Some(sides) = &self.sides {
            let [a, b] = ends.map(|node| sides.position(node as u32).is_some());
            ensure!(
                a != b,
                Input,
                "the two nodes are of one type, and a recommender scores one of each"
            );
        }
        Ok(sigmoid(
            source[..width]
                .iter()
                .zip(&target[target.len() - width..])
                .map(|(a, b)| a * b)
                .sum(),
        ))
    }

    /// The `k` likeliest new edges of each node: node by node, the best first. A node
    /// itself and its existing edges are left out. A recommender gives each user items, and nothing else.
    ///
    /// Time grows with the square of the nodes. Memory does not: a few million scores are held at a time.
    pub fn top(&self, k: usize) -> impl Iterator<Item = Result<Link>> {
        let (nodes, targets) = match &self.sides {
            Some(sides) => (sides.users.len(), sides.items.len()),
            None => (self.known.num_nodes(), self.known.num_nodes()),
        };
        let step = (SCORES_AT_ONCE / targets.max(1)).max(1);
        (0..nodes).step_by(step).flat_map(move |first| {
            let (found, error) = match self.top_of(first..nodes.min(first + step), k) {
                Ok(found) => (found, None),
                Err(error) => (Vec::new(), Some(Err(error))),
            };
            found.into_iter().flatten().map(Ok).chain(error)
        })
    }

    /// `range` is among the users, if there are any.
    fn top_of(&self, range: std::ops::Range<usize>, k: usize) -> Result<Vec<Vec<Link>>> {
        let as_node = |at: usize| {
            self.sides
                .as_ref()
                .map_or(at, |sides| sides.users[at] as usize)
        };
        let sources = Vec::from_iter(range.map(as_node));
        let mut logits = gather(&self.sources, &sources[..])?
            .matmul_transposed(&self.targets)?
            .to_vec::<f32>()?;
        let work = logits.len();
        let rows = logits.chunks_mut(self.targets.size(0)?).zip(sources);
        let best = map_pieces(work, rows, |(logits, source)| {
            self.best_new_links(source, logits, k)
        });
        best.into_iter().collect()
    }

    /// `logits` has one for each node as a target, or for each item.
    fn best_new_links(&self, source: usize, logits: &mut [f32], k: usize) -> Result<Vec<Link>> {
        let mut taken = vec![source];
        taken.extend(self.known.successors(source)?);
        if !self.directed {
            taken.extend(self.known.predecessors(source)?);
        }
        let sides = self.sides.as_ref();
        let column =
            |node: usize| sides.map_or(Some(node as u32), |sides| sides.position(node as u32));
        for column in taken.into_iter().filter_map(column) {
            logits[column as usize] = f32::NAN;
        }
        let link = |column: usize| Link {
            source,
            target: sides.map_or(column, |sides| sides.items[column] as usize),
            score: sigmoid(logits[column]),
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

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
