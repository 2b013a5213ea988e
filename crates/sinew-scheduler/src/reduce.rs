//! Functions that turn each node's messages into one row.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_frame::internal::{Sealed, field_list};
use sinew_frame::{Bindable, Fields, Registry};
use sinew_storage::Result;

use crate::apply::Apply;
use crate::builtin::{Builtin, BuiltinKind, Field};
use crate::function::FunctionList;
use crate::mailbox::{DenseMailbox, Mailbox};

/// A function of the nodes that have messages: built-ins, closures, or several of them. Cloning is cheap.
///
/// Targets without a message get the [`Initializer`](sinew_frame::Initializer)'s value in each output. If no
/// target has one, the function does not run and no field is reset.
///
/// ```
/// # use sinew_scheduler::{Apply, Reduce};
/// let residual = Reduce::new(|mail| Ok([("h", (mail.node("h")? + mail.sum("m")?)?)]));
/// let activated = Reduce::mean("m", "h").then(Apply::new(|nodes| Ok([("h", nodes.get("h")?.tanh()?)])));
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduce {
    pub(crate) function: FunctionList<Mailbox>,
    pub(crate) applies: Vec<Apply>,
}

macro_rules! reductions {
    ($($method:ident $kind:ident $doc:literal;)+) => {$(
        #[doc = $doc]
        pub fn $method(message: &str, output: &str) -> Self {
            let inputs = vec![Field::message(message)];
            Self::of(FunctionList::builtin(Builtin::new(BuiltinKind::$kind, inputs, output)))
        }
    )+};
}

impl Reduce {
    /// A closure that returns named tensors with one row for each node of the [`Mailbox`]. It runs once for each
    /// call, and the mailbox's reductions fuse with the message function.
    pub fn new<F: Fields>(
        function: impl Fn(&Mailbox) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self::of(FunctionList::closure(Arc::new(move |mailbox| {
            mailbox.spread(field_list(function(mailbox)?)?)
        })))
    }

    /// A closure that runs once for each number of messages, from the lowest up, on a [`DenseMailbox`] of the
    /// nodes that have so many. The messages are stored for it, so use it only where their order matters.
    ///
    /// ```
    /// # use sinew_scheduler::{Graph, Message, Reduce};
    /// # use sinew_tensor::Tensor;
    /// let mut g = Graph::from_edges(3, [1, 2, 0], [0, 0, 1])?;
    /// g.set_node_field("h", Tensor::new([10, 20, 30])?)?;
    /// let first = Reduce::by_degree(|mail| Ok([("h", mail.messages("m")?.slice(1, ..1)?.squeeze(1)?)]));
    /// g.update_all(Message::copy_src("h", "m"), first)?;
    /// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [20, 10, 0]);
    /// # Ok::<(), sinew_storage::Error>(())
    /// ```
    pub fn by_degree<F: Fields>(
        function: impl Fn(&DenseMailbox) -> Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self::of(FunctionList::closure(Arc::new(move |mailbox| {
            mailbox.by_degree(&|dense| field_list(function(dense)?))
        })))
    }

    reductions! {
        sum Sum "The sum of each node's messages.";
        mean Mean "The mean of each node's messages, which are floats.";
        max Max "The largest of each node's messages, element by element.";
        min Min "The smallest of each node's messages, element by element.";
    }

    fn of(function: FunctionList<Mailbox>) -> Self {
        Self {
            function,
            applies: Vec::new(),
        }
    }

    /// The outputs of both, whose names must differ. Their apply functions follow, in order.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            function: self.function.and(&other.function),
            applies: [self.applies, other.applies].concat(),
        }
    }

    /// Runs `apply` afterwards, in place of the graph's registered one, on all targets of the call: also on
    /// those without a message. It sees the outputs so far, and its own win over them.
    #[must_use]
    pub fn then(mut self, apply: Apply) -> Self {
        self.applies.push(apply);
        self
    }

    /// Makes the reduction one closure, which is saved as `name` and found again in a [`Registry`]. An apply
    /// function that follows it needs a name of its own.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self {
            function: self.function.named(name),
            ..self
        }
    }

    /// The built-ins in it.
    pub fn builtins(&self) -> impl Iterator<Item = &Builtin> {
        self.function.builtins()
    }
}

impl Bindable for Reduce {}

impl Sealed for Reduce {
    fn offer(&self, registry: &mut Registry) -> Result<()> {
        self.function.offer(registry)?;
        self.applies
            .iter()
            .try_for_each(|apply| apply.offer(registry))
    }
}
