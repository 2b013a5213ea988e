//! A graph's default functions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_frame::Registry;
use sinew_storage::Result;
use sinew_storage::internal::error;

use crate::{Apply, Graph, Message, Reduce};

/// Stands in a call for the function that is registered on the graph.
///
/// ```
/// # use sinew_scheduler::{Graph, Message, Reduce, Registered};
/// # use sinew_tensor::Tensor;
/// let mut g = Graph::from_edges(2, [0, 1], [1, 0])?;
/// g.set_node_field("h", Tensor::new([1, 2])?)?;
/// g.register_message(Message::copy_src("h", "m"));
/// g.register_reduce(Reduce::sum("m", "h"));
/// g.update_all(Registered, Registered)?;
/// assert_eq!(g.node_field("h")?.to_vec::<i32>()?, [2, 1]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Registered;

mod sealed {
    pub trait Sealed<F> {
        fn given(&self) -> Option<&F>;
    }
}

/// A function of type `F`, a reference to one, or [`Registered`].
pub trait OrRegistered<F>: sealed::Sealed<F> {}

impl<F> OrRegistered<F> for Registered {}

impl<F> sealed::Sealed<F> for Registered {
    fn given(&self) -> Option<&F> {
        None
    }
}

macro_rules! given {
    ($($function:ty),+) => {$(
        impl OrRegistered<$function> for $function {}
        impl OrRegistered<$function> for &$function {}

        impl sealed::Sealed<$function> for $function {
            fn given(&self) -> Option<&$function> {
                Some(self)
            }
        }

        impl sealed::Sealed<$function> for &$function {
            fn given(&self) -> Option<&$function> {
                Some(self)
            }
        }
    )+};
}

given!(Message, Reduce, Apply);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Defaults {
    message: Option<Message>,
    reduce: Option<Reduce>,
    apply: Option<Apply>,
    edge_apply: Option<Message>,
}

fn choose<'a, F>(given: Option<&'a F>, default: &'a Option<F>, role: &str) -> Result<&'a F> {
    let missing = || {
        error!(
            NotFound,
            "no such function is registered: pass one, or call `register_{role}` first"
        )
    };
    given.or(default.as_ref()).ok_or_else(missing)
}

impl Defaults {
    pub(crate) fn message<'a>(&'a self, given: Option<&'a Message>) -> Result<&'a Message> {
        choose(given, &self.message, "message")
    }

    pub(crate) fn reduce<'a>(&'a self, given: Option<&'a Reduce>) -> Result<&'a Reduce> {
        choose(given, &self.reduce, "reduce")
    }

    pub(crate) fn apply<'a>(&'a self, given: Option<&'a Apply>) -> Result<&'a Apply> {
        choose(given, &self.apply, "apply")
    }

    pub(crate) fn edge_apply<'a>(&'a self, given: Option<&'a Message>) -> Result<&'a Message> {
        choose(given, &self.edge_apply, "edge_apply")
    }

    pub(crate) fn applies_after<'a>(&'a self, reduce: &'a Reduce) -> &'a [Apply] {
        if reduce.applies.is_empty() {
            self.apply.as_slice()
        } else {
            &reduce.applies
        }
    }

    fn bind(&mut self, registry: &Registry) -> Result<()> {
        self.message
            .iter_mut()
            .chain(&mut self.edge_apply)
            .try_for_each(|message| message.0.bind(registry))?;
        self.reduce
            .iter_mut()
            .try_for_each(|reduce| reduce.function.bind(registry))?;
        let applies = self
            .reduce
            .iter_mut()
            .flat_map(|reduce| &mut reduce.applies);
        applies
            .chain(&mut self.apply)
            .try_for_each(|apply| apply.0.bind(registry))
    }
}

/// Default functions, which [`Registered`] stands for. They are saved with the graph; `None` takes one away.
impl Graph {
    /// Sets the default message function.
    pub fn register_message(&mut self, message: impl Into<Option<Message>>) {
        Arc::make_mut(&mut self.defaults).message = message.into();
    }

    /// Sets the default reduce function.
    pub fn register_reduce(&mut self, reduce: impl Into<Option<Reduce>>) {
        Arc::make_mut(&mut self.defaults).reduce = reduce.into();
    }

    /// Sets the default function of [`apply_nodes`](Self::apply_nodes). It also follows every reduction that has
    /// no [`then`](Reduce::then) of its own.
    pub fn register_apply(&mut self, apply: impl Into<Option<Apply>>) {
        Arc::make_mut(&mut self.defaults).apply = apply.into();
    }

    /// Sets the default function of [`apply_edges`](Self::apply_edges).
    pub fn register_edge_apply(&mut self, apply: impl Into<Option<Message>>) {
        Arc::make_mut(&mut self.defaults).edge_apply = apply.into();
    }

    /// Gives the named closures of a loaded graph their code: its registered functions and its initialisers.
    ///
    /// # Errors
    /// If `registry` lacks one. None is bound then.
    pub fn bind(&mut self, registry: &Registry) -> Result<()> {
        let mut bound = self.clone();
        Arc::make_mut(&mut bound.defaults).bind(registry)?;
        bound.nodes.bind(registry)?;
        bound.edges.bind(registry)?;
        *self = bound;
        Ok(())
    }
}
