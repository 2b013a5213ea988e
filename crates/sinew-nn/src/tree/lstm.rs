//! The child-sum Tree-LSTM.

use sinew_index::{GraphIndex, Ids};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::Forest;
use sinew_tensor::{Combine, Tensor, Topology};

use crate::features::check_rank;
use crate::{Context, Features, Linear, module};

/// The child-sum Tree-LSTM of Tai, Socher and Manning, "Improved Semantic Representations From Tree-Structured Long
/// Short-Term Memory Networks" (2015). For a node with the input `x`, and children `k` whose states sum to `s`:
///
/// ```text
/// [i, o, u] = W_iou x + b_iou + U_iou s        f[k] = sigmoid(W_f x + b_f + U_f h[k])
/// c = sigmoid(i) * tanh(u) + sum of f[k] * c[k]        h = sigmoid(o) * tanh(c)
/// ```
///
/// All nodes of one height are computed together, so the number of steps is the height of
/// the tallest tree. As that depends on the trees, the layer cannot be recorded for a symbolic topology.
///
/// Parameters, initialised as in [`Linear`]: `w_iou.weight` `[3 * width, inputs]`, `w_iou.bias`, `u_iou.weight`
/// `[3 * width, width]`, `w_f.weight` `[width, inputs]`, `w_f.bias` and `u_f.weight` `[width, width]`.
///
/// ```
/// # use sinew_nn::Context;
/// # use sinew_nn::tree::TreeLstm;
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let two_trees = Topology::from_edges(5, [0, 0, 3], [1, 2, 4])?; // from parent to child
/// let x = Tensor::randn([5, 4], rng)?;
/// let h = TreeLstm::new(4, 8, rng)?.forward(&two_trees, &x, &mut Context::inference())?;
/// assert_eq!(h.gather(0, &Tensor::new([0, 3])?)?.shape(), [2, 8]); // the roots
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TreeLstm {
    w_iou: Linear,
    u_iou: Linear,
    w_f: Linear,
    u_f: Linear,
}

module!(TreeLstm {
    w_iou,
    u_iou,
    w_f,
    u_f
});

impl TreeLstm {
    /// A layer whose state has `width` columns.
    pub fn new(inputs: usize, width: usize, rng: &mut Rng) -> Result<Self> {
        let gates = width.saturating_mul(3);
        Ok(Self {
            w_iou: Linear::new(inputs, gates, rng)?,
            u_iou: Linear::new(width, gates, rng)?.without_bias(),
            w_f: Linear::new(inputs, width, rng)?,
            u_f: Linear::new(width, width, rng)?.without_bias(),
        })
    }

    /// The state `h` of every node: from `[nodes, inputs]` to `[nodes, width]`. `trees` has edges from parent to
    /// child. Give a node without an input a row of zeros.
    ///
    /// # Errors
    /// A cycle or a node with two parents, named as in [`tree_conv`](super::tree_conv).
    pub fn forward(&self, trees: &Topology, x: &dyn Features, cx: &mut Context) -> Result<Tensor> {
        check_rank(x)?;
        let upward = Forest::new(trees.index()?)?.index.reversed().into_index();
        let iou = self.w_iou.forward(x, cx)?;
        let forget = self.w_f.forward(x, cx)?;
        let rows = forget.size(0)?;
        let nodes = upward.num_nodes();
        ensure!(
            rows == nodes,
            Shape,
            "the trees have {nodes} nodes, but the features have {rows} rows"
        );
        let heights = upward.topological_nodes()?;
        let gates = InputGates {
            iou: iou.store()?,
            forget: forget.store()?,
        };

        // Each height is written into these in place, so a step costs its own nodes and not the whole forest.
        let mut cells = Cells {
            h: forget.zeros_like()?.store()?,
            c: forget.zeros_like()?.store()?,
        };
        for (height, nodes) in heights.iter().enumerate() {
            let rows = Tensor::from_ids(nodes)?;
            let new = if height == 0 {
                Cells::new(&gates.iou.gather(0, &rows)?, None)?
            } else {
                self.parents(
                    &Children::of(&upward, nodes)?,
                    &gates.rows(&rows)?,
                    &cells,
                    cx,
                )?
            };
            cells
                .h
                .scatter_in_place(0, &rows, &new.h, Combine::Replace)?;
            cells
                .c
                .scatter_in_place(0, &rows, &new.c, Combine::Replace)?;
        }
        Ok(if heights.is_empty() { forget } else { cells.h })
    }

    /// The cells of some parents, from their own `gates` and the `cells` of all nodes so far.
    fn parents(
        &self,
        children: &Children,
        gates: &InputGates,
        cells: &Cells,
        cx: &Context,
    ) -> Result<Cells> {
        let g = &children.to_parents;
        let h = g.src(&cells.h.gather(0, &children.ids)?)?;
        let c = g.src(&cells.c.gather(0, &children.ids)?)?;
        let forget = (h.matmul_transposed(&cx.read(self.u_f.weight()))? + g.dst(&gates.forget))?
            .sigmoid()?;
        let iou = (g
            .sum(&h)?
            .matmul_transposed(&cx.read(self.u_iou.weight()))?
            + &gates.iou)?;
        Cells::new(&iou, Some(g.sum(&(forget * c)?)?))
    }
}

/// The terms of the gates that depend only on a node's input.
struct InputGates {
    iou: Tensor,
    forget: Tensor,
}

impl InputGates {
    fn rows(&self, rows: &Tensor) -> Result<Self> {
        Ok(Self {
            iou: self.iou.gather(0, rows)?,
            forget: self.forget.gather(0, rows)?,
        })
    }
}

/// The children of some nodes, parent by parent.
struct Children {
    ids: Tensor,
    to_parents: Topology,
}

impl Children {
    fn of(upward: &GraphIndex, parents: &Ids) -> Result<Self> {
        let (children, _) = upward.edge_ends(upward.in_edges(parents)?)?;
        Ok(Self {
            ids: Tensor::from_ids(children)?,
            to_parents: Topology::from_segments(&upward.in_degrees(parents)?)?,
        })
    }
}

/// The state `h` and the memory `c` of some nodes.
struct Cells {
    h: Tensor,
    c: Tensor,
}

impl Cells {
    /// From the nodes' gates, and what they keep of their children's memory. Both are computed now, since a lazy
    /// one would hold the tensors that it is about to be written into, and force a copy of them.
    fn new(iou: &Tensor, kept: Option<Tensor>) -> Result<Self> {
        let gates = iou.split(1, 3)?;
        let mut c = (gates[0].sigmoid()? * gates[2].tanh())?;
        if let Some(kept) = kept {
            c = (c + kept)?;
        }
        let h = (gates[1].sigmoid()? * c.tanh())?;
        Ok(Self {
            h: h.store()?,
            c: c.store()?,
        })
    }
}
