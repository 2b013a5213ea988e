//! The child-sum Tree-LSTM.

use sinew_scheduler::{Apply, Graph, Message, Reduce};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::internal::Forest;
use sinew_tensor::{Tensor, Topology};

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
/// All nodes of one height are computed together, by `Graph::prop_nodes`, so the number of steps is the height of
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
        let Some((leaves, parents)) = heights.split_first() else {
            return Ok(forget);
        };

        let mut graph = Graph::from_index(upward)?;
        graph.set_node_field("iou", iou)?;
        graph.set_node_field("f", forget)?;
        let u_iou = cx.read(self.u_iou.weight());
        let u_f = cx.read(self.u_f.weight());
        let to_parent = Message::new(move |edges| {
            let h = edges.src("h")?;
            let forget = (h.matmul_transposed(&u_f)? + edges.dst("f"))?.sigmoid()?;
            Ok([("h", h), ("kept", (forget * edges.src("c"))?)])
        });
        let from_children = Reduce::new(move |mail| {
            let iou = (mail.sum("h")?.matmul_transposed(&u_iou)? + mail.node("iou"))?;
            cell(&iou, Some(mail.sum("kept")?))
        });
        graph.apply_nodes(leaves, Apply::new(|nodes| cell(&nodes.get("iou")?, None)))?;
        graph.prop_nodes(parents, to_parent, from_children)?;
        graph.node_field("h")
    }
}

/// The state and the memory of nodes, from their gates and what they keep of their children's memory.
fn cell(iou: &Tensor, kept: Option<Tensor>) -> Result<[(&'static str, Tensor); 2]> {
    let gates = iou.split(1, 3)?;
    let mut memory = (gates[0].sigmoid()? * gates[2].tanh())?;
    if let Some(kept) = kept {
        memory = (memory + kept)?;
    }
    Ok([("h", (gates[1].sigmoid()? * memory.tanh())?), ("c", memory)])
}
