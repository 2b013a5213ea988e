//! Features of nodes that come from the graph's structure.

use std::mem;

use sinew_index::internal::{Adjacency, End, adjacency};
use sinew_storage::Result;
use sinew_storage::internal::{element_count, ensure, for_each_with, try_filled};
use sinew_tensor::{Tensor, Topology};

/// The nodes in one piece of work.
const PIECE: usize = 64;

/// For each node, the probability that a random walk from it is back there after 1, 2, .., `steps` steps: `f32`
/// `[nodes, steps]`. It is PyG's `AddRandomWalkPE`.
///
/// From Dwivedi et al., "Graph Neural Networks with Learnable Structural and Positional Representations" (2022).
/// A step takes one of a node's out-edges evenly, and a walk ends at a node that has none. Each step of a node costs
/// the edges that its walks have reached, so this suits a batch of small graphs, not one large and well-connected one.
///
/// ```
/// # use sinew_nn::random_walk_encoding;
/// # use sinew_tensor::Topology;
/// let path = Topology::from_edges(3, [0, 1, 1, 2], [1, 0, 2, 1])?;
/// assert_eq!(random_walk_encoding(&path, 2)?.to_vec::<f32>()?, [0.0, 0.5, 0.0, 1.0, 0.0, 0.5]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn random_walk_encoding(g: &Topology, steps: usize) -> Result<Tensor> {
    let index = g.index()?;
    ensure!(
        !index.is_bipartite(),
        Input,
        "a random walk needs one set of nodes, but the graph is bipartite"
    );
    let nodes = index.num_nodes();
    let outgoing = adjacency(&index, End::Src)?;
    let mut returns = try_filled(element_count(&[nodes, steps])?, 0f32)?;
    if !returns.is_empty() {
        // Even in a small molecule, a step from one node crosses dozens of edges.
        let work = returns.len().saturating_mul(32);
        let pieces = returns.chunks_mut(PIECE * steps).enumerate();
        for_each_with(
            work,
            pieces,
            || Walker::new(&outgoing),
            |walker, (piece, rows)| {
                for (row, start) in rows.chunks_mut(steps).zip(piece * PIECE..) {
                    walker.record_returns(start as u32, row);
                }
            },
        );
    }
    Tensor::from_slice(&returns, [nodes, steps])
}

/// The distribution of a random walk, kept sparse so that a step costs only the nodes that it can be at.
struct Walker<'a> {
    outgoing: &'a Adjacency,
    /// Each node that the walk can be at, with its probability.
    current: Vec<(u32, f64)>,
    /// For each node, the probability that has arrived in this step. It is all zeros between steps.
    arrived: Vec<f64>,
    /// The nodes at which some has.
    reached: Vec<u32>,
}

impl<'a> Walker<'a> {
    fn new(outgoing: &'a Adjacency) -> Self {
        Self {
            outgoing,
            current: Vec::new(),
            arrived: vec![0.0; outgoing.offsets().len() - 1],
            reached: Vec::new(),
        }
    }

    /// Writes the probability of being at `start` after each step from there.
    fn record_returns(&mut self, start: u32, returns: &mut [f32]) {
        self.current.clear();
        self.current.push((start, 1.0));
        for probability in returns {
            self.spread();
            *probability = self.arrived[start as usize] as f32;
            for node in self.reached.drain(..) {
                self.current
                    .push((node, mem::take(&mut self.arrived[node as usize])));
            }
        }
    }

    /// Moves all probability from `current` along the edges to `arrived`.
    fn spread(&mut self) {
        let offsets = self.outgoing.offsets();
        for (node, probability) in self.current.drain(..) {
            let row = offsets[node as usize]..offsets[node as usize + 1];
            let share = probability / row.len() as f64;
            // A share that has underflowed would list its nodes as reached again and again.
            if share == 0.0 {
                continue;
            }
            for &next in &self.outgoing.neighbours()[row] {
                if self.arrived[next as usize] == 0.0 {
                    self.reached.push(next);
                }
                self.arrived[next as usize] += share;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::{DType, Rng};

    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn the_encoding_is_the_diagonal_of_each_power_of_the_transition_matrix() -> Result<()> {
        const NODES: usize = 150;
        let rng = &mut Rng::new(0);
        // So few edges leave some nodes without any.
        let mut ends = || Vec::from_iter((0..400).map(|_| rng.below(NODES)));
        let g = Topology::from_edges(NODES, ends(), ends())?;
        let degrees = g.out_degrees(DType::F32)?.maximum(1)?.unsqueeze(1)?;
        let identity = Tensor::eye(NODES, DType::F32)?;
        let mut power = identity.clone();
        let mut diagonals = Vec::new();
        for _ in 0..6 {
            power = g.sum(&g.src(&(power / &degrees)?)?)?;
            diagonals.push((&power * &identity)?.sum(1)?);
        }
        assert_close(
            &random_walk_encoding(&g, 6)?,
            &Tensor::stack(&diagonals, 1)?,
        );
        assert_eq!(random_walk_encoding(&g, 0)?.shape(), [NODES, 0]);
        assert!(random_walk_encoding(&g, usize::MAX).is_err());
        Ok(())
    }
}
