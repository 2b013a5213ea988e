//! Message passing over one frontier after another.

use sinew_frame::internal::{Backup, RowSelection};
use sinew_index::GraphIndex;
use sinew_index::internal::{End, Numbering, ends};
use sinew_storage::Result;

use crate::scope::Scope;
use crate::selection::UncheckedSelection;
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
        let frontiers = frontiers
            .into_iter()
            .map(|nodes| UncheckedSelection::nodes(&self.index, nodes)?.distinct());
        let frontiers = frontiers.collect::<Result<Vec<_>>>()?;
        let targets = frontiers
            .iter()
            .flat_map(RowSelection::ids)
            .map(|node| node as u32)
            .collect();
        self.propagate(
            frontiers,
            targets,
            Scope::into_nodes,
            message.given(),
            reduce.given(),
        )
    }

    /// A [`send_and_recv`](Self::send_and_recv) for each frontier in turn.
    pub fn prop_edges(
        &mut self,
        frontiers: impl IntoIterator<Item: EdgeSelection>,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let frontiers = frontiers
            .into_iter()
            .map(|edges| UncheckedSelection::edges(&self.index, edges)?.distinct());
        let frontiers = frontiers.collect::<Result<Vec<_>>>()?;
        let destinations = ends(&self.index, End::Dst);
        let targets = frontiers
            .iter()
            .flat_map(RowSelection::ids)
            .map(|edge| destinations[edge])
            .collect();
        let scope_of = |index: &GraphIndex, edges| Scope::compact(index, edges, None);
        self.propagate(
            frontiers,
            targets,
            scope_of,
            message.given(),
            reduce.given(),
        )
    }

    fn propagate(
        &mut self,
        frontiers: Vec<RowSelection>,
        targets: Vec<u32>,
        scope_of: fn(&GraphIndex, RowSelection) -> Result<Scope>,
        message: Option<&Message>,
        reduce: Option<&Reduce>,
    ) -> Result<()> {
        let targets = Numbering::new(self.num_nodes(), &targets)?.into_ids();
        let mut backup = Backup::new(
            &self.nodes,
            RowSelection::listed(targets, "node", self.num_nodes())?,
        );
        for (place, frontier) in frontiers.into_iter().enumerate() {
            let stepped = scope_of(&self.index, frontier).and_then(|scope| {
                let targets = scope.targets.clone();
                let outputs = self.updates(scope, message, reduce)?;
                backup.write(&mut self.nodes, &targets, outputs)
            });
            if let Err(error) = stepped {
                if place > 0 {
                    backup.restore(&mut self.nodes)?;
                }
                return Err(error.context(format_args!("frontier {place}")));
            }
        }
        Ok(())
    }
}
