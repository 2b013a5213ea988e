//! Functions that make one row for each edge.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_frame::internal::{Sealed, field_list, read};
use sinew_frame::{Bindable, Fields, Frame, Registry};
use sinew_index::Ids;
use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::builtin::{Builtin, BuiltinKind, Field, FieldOwner};
use crate::function::{FunctionInput, FunctionList};
use crate::scope::Scope;

/// A function of the selected edges: built-ins, closures, or several of them. Cloning is O(1).
///
/// It runs once for each call. Closures and built-ins are equally fast: both build an expression, which a
/// reduction then runs in one pass over the edges.
///
/// In a built-in of two fields the first axis is always the edge, and the others broadcast as in NumPy. So
/// weights `[edges]` times rows `[edges, width]` is one weight for each edge.
///
/// ```
/// # use sinew_scheduler::{Field, Message};
/// let weighted = Message::mul(Field::src("h"), Field::edge("w"), "m");
/// let gated = Message::new(|edges| {
///     let src = edges.src("h")?;
///     Ok([("gated", ((&src + edges.dst("h")?)?.sigmoid()? * src)?)])
/// });
/// let both = weighted.and(gated);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message(pub(crate) FunctionList<Edges>);

macro_rules! of_two_fields {
    ($($method:ident $kind:ident $doc:literal;)+) => {$(
        #[doc = $doc]
        pub fn $method(a: Field, b: Field, output: &str) -> Self {
            Self::builtin(BuiltinKind::$kind, vec![a, b], output)
        }
    )+};
}

impl Message {
    /// A closure that returns named tensors with one row for each of the [`Edges`].
    pub fn new<F: Fields>(function: impl Fn(&Edges) -> Result<F> + Send + Sync + 'static) -> Self {
        Self(FunctionList::closure(Arc::new(move |edges| {
            field_list(function(edges)?)
        })))
    }

    /// The source's `field`.
    pub fn copy_src(field: &str, output: &str) -> Self {
        Self::builtin(BuiltinKind::Copy, vec![Field::src(field)], output)
    }

    /// The edge's `field`.
    pub fn copy_edge(field: &str, output: &str) -> Self {
        Self::builtin(BuiltinKind::Copy, vec![Field::edge(field)], output)
    }

    of_two_fields! {
        add Add "`a + b`.";
        sub Sub "`a - b`.";
        mul Mul "`a * b`.";
        div Div "`a / b`.";
        dot Dot "The sum of `a * b` over the last axis of a row, which stays with size 1.";
    }

    fn builtin(kind: BuiltinKind, inputs: Vec<Field>, output: &str) -> Self {
        Self(FunctionList::builtin(Builtin::new(kind, inputs, output)))
    }

    /// The outputs of both, whose names must differ.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(self.0.and(&other.0))
    }

    /// Makes this one closure, which is saved as `name` and found again in a [`Registry`].
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self(self.0.named(name))
    }

    /// The built-ins in it.
    pub fn builtins(&self) -> impl Iterator<Item = &Builtin> {
        self.0.builtins()
    }
}

impl Bindable for Message {}

impl Sealed for Message {
    fn offer(&self, registry: &mut Registry) -> Result<()> {
        self.0.offer(registry)
    }
}

/// The selected edges, as a [`Message`] closure sees them. Every tensor has one row for each, in the order of
/// [`ids`](Self::ids). It is a snapshot, and cloning is O(1).
#[derive(Clone, Debug)]
pub struct Edges {
    pub(crate) scope: Scope,
    pub(crate) node_frame: Frame,
    pub(crate) edge_frame: Frame,
}

impl Edges {
    /// The edges' ids.
    pub fn ids(&self) -> &Ids {
        self.scope.edges.ids()
    }

    /// A field of each edge's source.
    pub fn src(&self, field: &str) -> Result<Tensor> {
        self.scope.topology.src(&read(
            &self.node_frame,
            "node field",
            field,
            &self.scope.sources,
        )?)
    }

    /// A field of each edge's destination.
    pub fn dst(&self, field: &str) -> Result<Tensor> {
        self.scope.topology.dst(&read(
            &self.node_frame,
            "node field",
            field,
            &self.scope.targets,
        )?)
    }

    /// A field of the edges themselves.
    pub fn edge(&self, field: &str) -> Result<Tensor> {
        read(&self.edge_frame, "edge field", field, &self.scope.edges)
    }
}

impl FunctionInput for Edges {
    const ROLE: &str = "message function";

    fn output_rows(&self) -> usize {
        self.scope.edges.count()
    }

    fn evaluate(&self, builtin: &Builtin) -> Result<Tensor> {
        builtin.message(|field| match field.owner() {
            FieldOwner::Src => self.src(field.name()),
            FieldOwner::Dst => self.dst(field.name()),
            FieldOwner::Edge => self.edge(field.name()),
            FieldOwner::Message => builtin.misplaced("a message"),
        })
    }
}
