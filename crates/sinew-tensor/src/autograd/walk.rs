//! Walking the tape from a result to what it came from.

use std::collections::BinaryHeap;
use std::sync::Arc;
use std::{mem, slice};

use foldhash::HashMap;
use sinew_storage::{Error, Result};
use smallvec::smallvec;

use super::rule::{Backward, Gradient, Postponed};
use super::tape::{Link, Origin, TapeNode};
use crate::apply::Outputs;
use crate::lazy;
use crate::op::scatter::Combine;
use crate::sparse_rows::from_sparse_rows;
use crate::tensor::Tensor;

/// Postponed sums keep their operands alive, and share registers and caches once they run, so only this many wait.
const MAX_POSTPONED: usize = 24;

/// The contributions to one tensor's gradient. Rows are kept apart, so that each costs only itself.
#[derive(Clone, Default)]
pub(super) struct Contributions {
    dense: Option<Tensor>,
    rows: Vec<(Tensor, Tensor)>,
}

impl Contributions {
    fn add_dense(&mut self, new: Tensor) -> Result<()> {
        self.dense = Some(match self.dense.take() {
            Some(old) => (old + new)?,
            None => new,
        });
        Ok(())
    }

    pub(super) fn into_dense(self, like: &Tensor) -> Result<Option<Tensor>> {
        if self.rows.is_empty() {
            return Ok(self.dense);
        }
        let mut dense = self.dense.map_or_else(|| like.zeros_like(), Ok)?;
        for (ids, rows) in &self.rows {
            dense.scatter_in_place(0, ids, rows, Combine::Add)?;
        }
        Ok(Some(dense))
    }

    /// The finished gradient of a leaf, which stays sparse if only rows were added.
    pub(super) fn into_stored(self, like: &Tensor) -> Result<Option<Tensor>> {
        let is_concrete =
            |(ids, rows): &(Tensor, Tensor)| !ids.is_symbolic() && !rows.is_symbolic();
        if self.dense.is_some() || self.rows.is_empty() || !self.rows.iter().all(is_concrete) {
            return self
                .into_dense(like)?
                .map(|gradient| gradient.store())
                .transpose();
        }
        let ids = self
            .rows
            .iter()
            .map(|(ids, _)| ids.convert(sinew_storage::DType::I64));
        let ids = Tensor::concat(&ids.collect::<Result<Vec<_>>>()?, 0)?;
        let rows: Vec<_> = self.rows.iter().map(|(_, rows)| rows).collect();
        from_sparse_rows(like, &ids, &Tensor::concat(&rows, 0)?).map(Some)
    }
}

/// One output of a node, by the node's position in the walk.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) node: usize,
    pub(super) output: usize,
}

/// A node whose outputs have all their gradients.
pub(super) struct Finished {
    pub(super) position: usize,
    pub(super) node: Arc<TapeNode>,
    pub(super) gradients: Outputs<Contributions>,
}

impl Finished {
    /// The gradient of each output, unless it has none.
    pub(super) fn take_dense(&mut self) -> Result<Outputs<Option<Tensor>>> {
        let gradients = mem::take(&mut self.gradients)
            .into_iter()
            .zip(&self.node.outputs);
        gradients
            .map(|(gradient, like)| gradient.into_dense(like))
            .collect()
    }
}

/// Which way a walk goes where an operation was rewritten.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// The cheaper way, which reaches every leaf but may pass by tensors that the user holds.
    Shortcuts,
    AsWritten,
}

impl Route {
    fn shortcut(self, node: &TapeNode) -> Option<&Tensor> {
        node.shortcut.as_ref().filter(|_| self == Self::Shortcuts)
    }

    fn inputs(self, node: &TapeNode) -> &[Tensor] {
        self.shortcut(node).map_or(&node.inputs, slice::from_ref)
    }
}

/// The nodes that a result depends on, each after its inputs, with the gradients found so far.
///
/// It takes the last node whose gradients are complete, and lets go of each, so that a tape with no other holder
/// shrinks. Sums over rows are postponed until no node can go on without them. By then all the sums of a layer are
/// known, and they share passes. The order follows the tape's structure alone, so it is the same in every run.
pub(super) struct Walk {
    route: Route,
    nodes: Vec<Option<Arc<TapeNode>>>,
    positions: HashMap<*const TapeNode, usize>,
    gradients: Vec<Outputs<Contributions>>,
    /// For each node, how many contributions are still to come.
    awaited: Vec<usize>,
    complete: BinaryHeap<usize>,
    postponed: Vec<(Place, Postponed)>,
}

impl Walk {
    pub(super) fn new(root: &Link, upstream: Tensor, route: Route) -> Self {
        let mut walk = Self {
            route,
            nodes: Vec::new(),
            positions: HashMap::default(),
            gradients: Vec::new(),
            awaited: Vec::new(),
            complete: BinaryHeap::new(),
            postponed: Vec::new(),
        };
        let mut path = vec![(&root.node, 0)];
        while let Some((node, next)) = path.pop() {
            let Some(input) = route.inputs(node).get(next) else {
                walk.push(node);
                continue;
            };
            path.push((node, next + 1));
            let unseen = input.link.as_ref().filter(|_| walk.place(input).is_none());
            path.extend(unseen.map(|link| (&link.node, 0)));
        }
        let last = walk.nodes.len() - 1;
        walk.gradients[last][root.output].dense = Some(upstream);
        walk.complete.push(last);
        walk
    }

    fn push(&mut self, node: &Arc<TapeNode>) {
        for input in self.route.inputs(node) {
            if let Some(place) = self.place(input) {
                self.awaited[place.node] += 1;
            }
        }
        self.positions.insert(Arc::as_ptr(node), self.nodes.len());
        self.nodes.push(Some(node.clone()));
        self.gradients
            .push(smallvec![Contributions::default(); node.outputs.len()]);
        self.awaited.push(0);
    }

    /// Where the gradient of `tensor` collects, if the result depends on it.
    pub(super) fn place(&self, tensor: &Tensor) -> Option<Place> {
        let link = tensor.link.as_ref()?;
        Some(Place {
            node: *self.positions.get(&Arc::as_ptr(&link.node))?,
            output: link.output,
        })
    }

    /// For each node, whether it is one of `targets` or was computed from one. No node may have been taken yet.
    pub(super) fn descendants_of(&self, targets: impl Iterator<Item = Place>) -> Vec<bool> {
        let mut descends = vec![false; self.nodes.len()];
        targets.for_each(|place| descends[place.node] = true);
        for (position, node) in self.nodes.iter().flatten().enumerate() {
            let inputs = self.route.inputs(node).iter();
            let mut inputs = inputs.filter_map(|input| self.place(input));
            descends[position] |= inputs.any(|input| descends[input.node]);
        }
        descends
    }

    /// The next node, which the caller must [propagate](Walk::propagate) through unless it has no inputs.
    pub(super) fn next(&mut self) -> Result<Option<Finished>> {
        if self.complete.is_empty() || self.postponed.len() >= MAX_POSTPONED {
            self.run_postponed()?;
        }
        Ok(self.complete.pop().map(|position| Finished {
            position,
            node: self.nodes[position]
                .take()
                .expect("a node is complete once"),
            gradients: mem::take(&mut self.gradients[position]),
        }))
    }

    fn run_postponed(&mut self) -> Result<()> {
        let split = |(place, Postponed { reduction, finish })| (reduction, (place, finish));
        let (reductions, finishes): (Vec<_>, Vec<_>) = self.postponed.drain(..).map(split).unzip();
        if reductions.is_empty() {
            return Ok(());
        }
        let results = lazy::reduce_together(reductions)?;
        for ((place, finish), result) in finishes.into_iter().zip(results) {
            self.contribute(place, finish(result)?)?;
        }
        Ok(())
    }

    fn contribute(&mut self, place: Place, gradient: Gradient) -> Result<()> {
        let so_far = &mut self.gradients[place.node][place.output];
        match gradient {
            Gradient::Zero => {}
            Gradient::Dense(new) => so_far.add_dense(new)?,
            Gradient::Rows { ids, rows } => so_far.rows.push((ids, rows)),
            Gradient::Postponed(postponed) => {
                self.postponed.push((place, postponed));
                return Ok(());
            }
        }
        self.awaited[place.node] -= 1;
        if self.awaited[place.node] == 0 {
            self.complete.push(place.node);
        }
        Ok(())
    }

    /// Passes `upstreams` to those inputs of `node` whose own nodes are `wanted`. If `tracked`, that is itself
    /// recorded on the tape.
    pub(super) fn propagate(
        &mut self,
        node: &Arc<TapeNode>,
        upstreams: Outputs<Option<Tensor>>,
        tracked: bool,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let has_gradient = upstreams.iter().any(Option::is_some);
        let mut view = view_of(node, upstreams, tracked);
        for (position, input) in self.route.inputs(node).iter().enumerate().rev() {
            let Some(place) = self.place(input) else {
                continue;
            };
            let gradient = match &node.origin {
                _ if !has_gradient || !wanted(place.node) => Gradient::Zero,
                Origin::Leaf { .. } => Gradient::Dense(view.take_upstream()?),
                Origin::Op(_) if self.route.shortcut(node).is_some() => {
                    Gradient::Dense(view.take_upstream()?)
                }
                Origin::Op(op) => {
                    let in_context =
                        |error: Error| error.context(format_args!("the gradient of {}", op.name()));
                    op.rule()
                        .gradient(position, &mut view)
                        .map_err(in_context)?
                }
            };
            self.contribute(place, gradient)?;
        }
        Ok(())
    }
}

/// What the gradient rule of `node` sees. Its values are linked to the tape only if the gradient is `tracked`.
fn view_of(node: &Arc<TapeNode>, upstreams: Outputs<Option<Tensor>>, tracked: bool) -> Backward {
    let input = |input: &Tensor| {
        if tracked {
            input.clone()
        } else {
            input.unlinked()
        }
    };
    let output = |(output, tensor): (usize, &Tensor)| {
        let link = (tracked && tensor.dtype().is_float()).then(|| Link {
            node: node.clone(),
            output,
        });
        Tensor::linked(tensor.data.clone(), link)
    };
    Backward {
        inputs: node.inputs.iter().map(input).collect(),
        outputs: node.outputs.iter().enumerate().map(output).collect(),
        upstreams,
        shared: None,
    }
}
