//! Sending and receiving.
//!
//! Every call first computes its outputs without changing the graph, and writes them only if nothing failed. It
//! drops the tensors that it read before it writes, so that the write can be in place.

use std::sync::Arc;

use sinew_frame::internal::{FieldList, RowSelection, overwrite, replace};
use sinew_index::Ids;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Tensor;

use crate::graph::write;
use crate::mailbox::{Messages, reduce_mail};
use crate::scope::Scope;
use crate::selection::UncheckedSelection;
use crate::{
    Apply, EdgeSelection, Edges, Graph, Message, NodeSelection, Nodes, OrRegistered, Reduce,
};

/// Message passing. A repeated id counts once, and the cost of a call follows its selection.
///
/// Only [`send`](Self::send) stores messages and only [`recv`](Self::recv) reads them. The other calls fuse the
/// message function with the reduction, and leave pending messages alone.
///
/// [`update_all`](Self::update_all), and `send` or `apply_*` on [`All`](crate::All), replace the fields that they
/// write. Every other write must keep a field's type and row shape.
impl Graph {
    /// Sends a message along every edge, and reduces at every node.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 1], 2)?;
    /// g.set_node_field("x", Tensor::new([1.0f32, 7.0, 4.0])?)?;
    /// let gap = Message::new(|edges| Ok([("m", (edges.src("x")? - edges.dst("x")?)?.abs()?)]));
    /// g.update_all(gap, Reduce::sum("m", "total"))?;
    /// assert_eq!(g.node_field("total")?.to_vec::<f32>()?, [0.0, 0.0, 6.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn update_all(
        &mut self,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let outputs = self.fused(Scope::whole(&self.index), message.given(), reduce.given())?;
        replace(self.num_nodes(), outputs)?.commit(&mut self.nodes)
    }

    /// Sends along the in-edges of `nodes`, and reduces at `nodes`.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 0, 1], [1, 2, 2])?;
    /// g.set_node_field("h", Tensor::new([1, 2, 4])?)?;
    /// g.pull(2, Message::copy_src("h", "m"), Reduce::sum("m", "h"))?;
    /// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn pull(
        &mut self,
        nodes: impl NodeSelection,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let scope = Scope::into_nodes(
            &self.index,
            UncheckedSelection::nodes(&self.index, nodes)?.distinct()?,
        )?;
        self.update(scope, message.given(), reduce.given())
    }

    /// Sends along the out-edges of `nodes`, and reduces at their destinations only.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 0, 1], [1, 2, 2])?;
    /// g.set_node_field("h", Tensor::new([1, 2, 4])?)?;
    /// g.push(0, Message::copy_src("h", "m"), Reduce::sum("m", "h"))?;
    /// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [1, 1, 1]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn push(
        &mut self,
        nodes: impl NodeSelection,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let edges = self.index.out_edges(
            UncheckedSelection::nodes(&self.index, nodes)?
                .distinct()?
                .ids(),
        )?;
        let scope = Scope::compact(
            &self.index,
            RowSelection::listed(edges, "edge", self.num_edges())?,
            None,
        )?;
        self.update(scope, message.given(), reduce.given())
    }

    /// Sends along `edges`, and reduces those messages at their destinations only.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 0, 1], [1, 2, 2])?;
    /// g.set_node_field("h", Tensor::new([1, 2, 4])?)?;
    /// g.send_and_recv([2], Message::copy_src("h", "m"), Reduce::sum("m", "h"))?;
    /// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [1, 2, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn send_and_recv(
        &mut self,
        edges: impl EdgeSelection,
        message: impl OrRegistered<Message>,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        let scope = Scope::compact(
            &self.index,
            UncheckedSelection::edges(&self.index, edges)?.distinct()?,
            None,
        )?;
        self.update(scope, message.given(), reduce.given())
    }

    /// Computes messages now, and keeps them on `edges` until [`recv`](Self::recv). Sending again overwrites the
    /// fields sent, and keeps an edge's other message fields.
    ///
    /// ```
    /// # use sinew_scheduler::{All, Graph, Message, Pairs, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [0, 1], 2)?;
    /// g.set_node_field("h", Tensor::new([1, 2, 4])?)?;
    /// g.send(Pairs(1, 2), Message::copy_src("h", "m"))?;
    /// assert_eq!(g.pending_edges(), [1]);
    /// g.recv(2, Reduce::sum("m", "h"))?;
    /// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [1, 2, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn send(
        &mut self,
        edges: impl EdgeSelection,
        message: impl OrRegistered<Message>,
    ) -> Result<()> {
        self.send_on(
            UncheckedSelection::edges(&self.index, edges)?.distinct()?,
            message.given(),
        )
    }

    fn send_on(&mut self, edges: RowSelection, message: Option<&Message>) -> Result<()> {
        let message = self.defaults.message(message)?;
        if edges.count() == 0 {
            return Ok(());
        }
        let messages = message
            .0
            .run(&self.edge_view(Scope::of_edges(&self.index, edges.clone())?))?;
        ensure!(
            !messages.is_empty(),
            Input,
            "the message function returned no field to send"
        );
        Arc::make_mut(&mut self.pending).send(&edges, messages, self.index.num_edges())
    }

    /// Reduces the pending messages of the in-edges of `nodes`. Those edges are then no longer pending, whichever
    /// fields were read.
    ///
    /// # Errors
    /// If `reduce` reads a field that one of those edges was not sent.
    pub fn recv(
        &mut self,
        nodes: impl NodeSelection,
        reduce: impl OrRegistered<Reduce>,
    ) -> Result<()> {
        self.recv_at(
            UncheckedSelection::nodes(&self.index, nodes)?.distinct()?,
            reduce.given(),
        )
    }

    fn recv_at(&mut self, targets: RowSelection, reduce: Option<&Reduce>) -> Result<()> {
        let reduce = self.defaults.reduce(reduce)?;
        if targets.count() == 0 {
            return Ok(());
        }
        let scope = if targets.is_all() && self.pending.covers(self.num_edges()) {
            Scope::whole(&self.index)
        } else {
            let edges = self.index.in_edges(targets.ids())?.into_iter();
            let edges = edges.filter(|&edge| self.pending.holds(edge)).collect();
            Scope::compact(
                &self.index,
                RowSelection::listed(edges, "edge", self.num_edges())?,
                Some(targets),
            )?
        };
        let outputs = self.received(&scope, || Ok(self.pending.mail(scope.edges.ids())), reduce)?;
        overwrite(&self.nodes, &scope.targets, outputs)?.commit(&mut self.nodes)?;
        if scope.targets.is_all() {
            self.pending = Arc::default();
        } else {
            Arc::make_mut(&mut self.pending).mark_received(scope.edges.ids());
        }
        Ok(())
    }

    /// The edges that hold a message, ascending.
    pub fn pending_edges(&self) -> Ids {
        self.pending.edges()
    }

    /// Writes what `apply` gives for `nodes` to their fields.
    pub fn apply_nodes(
        &mut self,
        nodes: impl NodeSelection,
        apply: impl OrRegistered<Apply>,
    ) -> Result<()> {
        let rows = UncheckedSelection::nodes(&self.index, nodes)?.distinct()?;
        let outputs = self
            .defaults
            .apply(apply.given())?
            .0
            .run(&Nodes::new(&self.nodes, rows.clone()))?;
        write(&self.nodes, &rows, outputs)?.commit(&mut self.nodes)
    }

    /// Writes what `apply` gives for `edges` to their fields.
    ///
    /// ```
    /// # use sinew_scheduler::{All, Field, Graph, Message};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(2, 0, [0, 1])?;
    /// g.set_node_field("h", Tensor::new([[1.0f32, 2.0], [3.0, 4.0]])?)?;
    /// g.apply_edges(All, Message::dot(Field::src("h"), Field::dst("h"), "score"))?;
    /// assert_eq!(g.edge_field("score")?.to_vec::<f32>()?, [5.0, 11.0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn apply_edges(
        &mut self,
        edges: impl EdgeSelection,
        apply: impl OrRegistered<Message>,
    ) -> Result<()> {
        let rows = UncheckedSelection::edges(&self.index, edges)?.distinct()?;
        let apply = self.defaults.edge_apply(apply.given())?;
        let outputs = apply
            .0
            .run(&self.edge_view(Scope::of_edges(&self.index, rows.clone())?))?;
        write(&self.edges, &rows, outputs)?.commit(&mut self.edges)
    }

    /// Those of `nodes` for which `predicate` gives true. It returns one `bool` for each.
    ///
    /// ```
    /// # use sinew_scheduler::{All, Graph};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::new();
    /// g.add_nodes_with([("age", Tensor::new([30, 12, 45])?)])?;
    /// assert_eq!(g.filter_nodes(All, |nodes| nodes.get("age")?.gt(17))?, [0, 2]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn filter_nodes(
        &self,
        nodes: impl NodeSelection,
        predicate: impl FnOnce(&Nodes) -> Result<Tensor>,
    ) -> Result<Ids> {
        let nodes = Nodes::new(
            &self.nodes,
            UncheckedSelection::nodes(&self.index, nodes)?.distinct()?,
        );
        keep_where(nodes.ids(), &predicate(&nodes)?)
    }

    /// Those of `edges` for which `predicate` gives true. It returns one `bool` for each.
    pub fn filter_edges(
        &self,
        edges: impl EdgeSelection,
        predicate: impl FnOnce(&Edges) -> Result<Tensor>,
    ) -> Result<Ids> {
        let edges = self.edge_view(Scope::of_edges(
            &self.index,
            UncheckedSelection::edges(&self.index, edges)?.distinct()?,
        )?);
        keep_where(edges.ids(), &predicate(&edges)?)
    }

    fn edge_view(&self, scope: Scope) -> Edges {
        Edges {
            scope,
            node_frame: self.nodes.clone(),
            edge_frame: self.edges.clone(),
        }
    }

    /// Passes messages over `scope`, and writes to its targets.
    fn update(
        &mut self,
        scope: Scope,
        message: Option<&Message>,
        reduce: Option<&Reduce>,
    ) -> Result<()> {
        let targets = scope.targets.clone();
        let outputs = self.updates(scope, message, reduce)?;
        overwrite(&self.nodes, &targets, outputs)?.commit(&mut self.nodes)
    }

    /// What a partial call writes to the targets of `scope`: nothing if there are none.
    pub(crate) fn updates(
        &self,
        scope: Scope,
        message: Option<&Message>,
        reduce: Option<&Reduce>,
    ) -> Result<FieldList> {
        if scope.targets.count() == 0 {
            // A missing function is an error even when there is nothing to do.
            self.defaults.message(message)?;
            self.defaults.reduce(reduce)?;
            return Ok(Vec::new());
        }
        self.fused(scope, message, reduce)
    }

    /// The outputs for the targets of `scope`. The messages reach the reduction as lazy expressions.
    fn fused(
        &self,
        scope: Scope,
        message: Option<&Message>,
        reduce: Option<&Reduce>,
    ) -> Result<FieldList> {
        let message = self.defaults.message(message)?;
        let reduce = self.defaults.reduce(reduce)?;
        let edges = self.edge_view(scope);
        let messages = || {
            Ok(Messages {
                fields: message.0.run(&edges)?,
                incomplete: Vec::new(),
            })
        };
        self.received(&edges.scope, messages, reduce)
    }

    /// What `reduce` and the apply functions after it give for the targets of `scope`.
    fn received(
        &self,
        scope: &Scope,
        mail: impl FnOnce() -> Result<Messages>,
        reduce: &Reduce,
    ) -> Result<FieldList> {
        let mut nodes = Nodes::new(&self.nodes, scope.targets.clone());
        if scope.edges.count() > 0 {
            nodes.outputs = reduce_mail(&self.nodes, scope, mail()?, reduce)?;
        }
        self.defaults
            .applies_after(reduce)
            .iter()
            .try_for_each(|apply| nodes.apply(apply))?;
        Ok(nodes.outputs)
    }
}

fn keep_where(ids: &Ids, mask: &Tensor) -> Result<Ids> {
    let count = ids.len();
    let keep = mask
        .to_vec::<bool>()
        .map_err(|error| error.context("predicate"))?;
    let fits = keep.len() == count && mask.sizes()?.first() == Some(&count);
    ensure!(
        fits,
        Shape,
        "a predicate gives one bool for each of {count} rows, not {}",
        mask.shape()
    );
    Ok(ids
        .iter()
        .zip(keep)
        .filter_map(|(id, keep)| keep.then_some(id))
        .collect())
}
