//! Functions that make one row for each node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_frame::internal::{FieldList, RowSelection, Sealed, field_list, find, read};
use sinew_frame::{Bindable, Fields, Frame, Registry};
use sinew_index::Ids;
use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::builtin::Builtin;
use crate::function::{FunctionInput, FunctionList};

/// A function of the selected nodes, for [`Graph::apply_nodes`](crate::Graph::apply_nodes) or to follow a
/// reduction with [`Reduce::then`](crate::Reduce::then). It runs once for each call. Cloning is O(1).
///
/// ```
/// # use sinew_scheduler::{All, Apply, Graph};
/// # use sinew_tensor::Tensor;
/// let mut g = Graph::new();
/// g.add_nodes_with([("h", Tensor::new([-1.0f32, 2.0])?)])?;
/// g.apply_nodes(All, Apply::new(|nodes| Ok([("h", nodes.get("h")?.relu()?)])))?;
/// assert_eq!(g.node_field("h")?.to_vec::<f32>()?, [0.0, 2.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Apply(pub(crate) FunctionList<Nodes>);

impl Apply {
    /// A closure that returns named tensors with one row for each of the [`Nodes`].
    pub fn new<F: Fields>(function: impl Fn(&Nodes) -> Result<F> + Send + Sync + 'static) -> Self {
        Self(FunctionList::closure(Arc::new(move |nodes| {
            field_list(function(nodes)?)
        })))
    }

    /// Gives it the name under which it is saved, and found again in a [`Registry`].
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self(self.0.named(name))
    }
}

impl Bindable for Apply {}

impl Sealed for Apply {
    fn offer(&self, registry: &mut Registry) -> Result<()> {
        self.0.offer(registry)
    }
}

/// The selected nodes, as an [`Apply`] closure sees them. Every tensor has one row for each, in the order of
/// [`ids`](Self::ids). It is a snapshot.
#[derive(Clone, Debug)]
pub struct Nodes {
    frame: Frame,
    pub(crate) rows: RowSelection,
    /// What this call has computed so far, and will write.
    pub(crate) outputs: FieldList,
}

impl Nodes {
    pub(crate) fn new(frame: &Frame, rows: RowSelection) -> Self {
        Self {
            frame: frame.clone(),
            rows,
            outputs: Vec::new(),
        }
    }

    /// The nodes' ids.
    pub fn ids(&self) -> &Ids {
        self.rows.ids()
    }

    /// A field of the nodes. After a reduction, its outputs take the place of the fields of their names.
    pub fn get(&self, field: &str) -> Result<Tensor> {
        match find(&self.outputs, field) {
            Some(output) => Ok(output.clone()),
            None => read(&self.frame, "node field", field, &self.rows),
        }
    }

    /// Lays what `apply` gives over the outputs so far.
    pub(crate) fn apply(&mut self, apply: &Apply) -> Result<()> {
        for (name, new) in apply.0.run(self)? {
            match self.outputs.iter_mut().find(|(own, _)| *own == name) {
                Some((_, old)) => *old = new,
                None => self.outputs.push((name, new)),
            }
        }
        Ok(())
    }
}

impl FunctionInput for Nodes {
    const ROLE: &str = "apply function";

    fn output_rows(&self) -> usize {
        self.rows.count()
    }

    fn evaluate(&self, builtin: &Builtin) -> Result<Tensor> {
        builtin.misplaced("an apply")
    }
}
