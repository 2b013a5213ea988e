//! Message passing over one frontier after another.

use sinew_frame::internal::{Rows, read_all, restore};
use sinew_index::internal::{End, ends};
use sinew_storage::Result;

use crate::block::Block;
use crate::selection::{Numbering, Selected};
use crate::{EdgeSelection, Graph, Message, NodeSelection, OrRegistered, Reduce};

/// Propagation. Time and memory follow the frontiers and not the whole graph, gradients included. If any step
/// fails, the steps before it are undone.
impl Graph {
    /// A [`pull`](Self::pull) for each frontier in turn. On a frontier without in-edges, such as the leaves of a
    /// tree, only the apply function runs.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut tree = Graph::from_edges(4, [1, 2, 3], [0, 0, 1])?; // from child to parent
    /// tree.set_node_field("size", Tensor::new([1, 1, 1, 1])?)?;
    /// let with_children = Reduce::new(|mail| Ok([("size", (mail.sum("m")? + 1)?)]));
    /// tree.prop_nodes(tree.index().topological_nodes()?, Message::copy_src("size", "m"), with_children)?;
    /// assert_eq!(tree.node_field("size")?.to_vec::<i32>()?, [4, 2, 1, 1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn prop_nodes(
        &mut self,
        frontiers: impl IntoIterator<Item: NodeSelection>,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let frontiers = frontiers.into_iter().map(|nodes| Selected::nodes(&self.index, nodes)?.distinct());
        let frontiers = frontiers.collect::<Result<Vec<_>>>()?;
        let targets = frontiers.iter().flat_map(Rows::ids).collect();
        self.propagate(frontiers, targets, &|graph, nodes| {
            graph.update(Block::into_nodes(&graph.index, nodes)?, message.given(), reduce.given())
        })
    }

    /// A [`send_and_recv`](Self::send_and_recv) for each frontier in turn.
    pub fn prop_edges(
        &mut self,
        frontiers: impl IntoIterator<Item: EdgeSelection>,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let frontiers = frontiers.into_iter().map(|edges| Selected::edges(&self.index, edges)?.distinct());
        let (frontiers, destinations) = (frontiers.collect::<Result<Vec<_>>>()?, ends(&self.index, End::Dst));
        let targets = frontiers.iter().flat_map(Rows::ids).map(|edge| destinations[edge] as usize).collect();
        self.propagate(frontiers, targets, &|graph, edges| {
            graph.update(Block::compact(&graph.index, edges, None)?, message.given(), reduce.given())
        })
    }

    fn propagate(
        &mut self,
        frontiers: Vec<Rows>,
        targets: Numbering,
        step: &dyn Fn(&mut Self, Rows) -> Result<()>,
    ) -> Result<()> {
        // A clone of the frame would make the first write copy whole columns.
        let targets = Rows::listed(targets.into_ids(), "node", self.num_nodes())?;
        let backup = read_all(&self.nodes, &targets)?;
        for (place, frontier) in frontiers.into_iter().enumerate() {
            if let Err(error) = step(self, frontier) {
                if place > 0 {
                    restore(&mut self.nodes, &targets, &backup)?;
                }
                return Err(error.context(format_args!("frontier {place}")));
            }
        }
        Ok(())
    }
}
