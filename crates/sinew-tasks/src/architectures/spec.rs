//! What the rest of the crate may know of an architecture.

use sinew_storage::internal::error;
use sinew_storage::{Error, Remedy, Result, Rng};
use sinew_tensor::Tensor;

use super::layer::{Layer, LayerShape};
use super::{Architecture, PAGERANK_ROUNDS};
use crate::names::Pooling;

/// What an architecture does with the weights of edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EdgeWeights {
    /// It reads nothing of an edge.
    Ignored,
    /// They multiply the messages.
    Multiplied,
    /// They multiply the messages after GCN's normalisation, which adds self-loops and takes no negative weight.
    Normalised,
    /// They are a feature of the edge, beside its other columns.
    Feature,
}

/// Whether an architecture can be trained on sampled neighbours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    /// A sample of the neighbours estimates what all of them give.
    Sound,
    /// It sums its neighbours, so a sample gives less than all of them.
    Biased,
    /// It needs the whole graph.
    Impossible,
}

/// A row of the table of architectures.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub layer: fn(&LayerShape, &mut Rng) -> Result<Layer>,
    /// What follows each hidden layer.
    pub activation: fn(Tensor) -> Result<Tensor>,
    /// Builds a step without parameters that follows the last layer, given whether edges are weighted.
    pub propagation: Option<fn(bool) -> Result<Layer>>,
    /// From the nodes of each graph to one row, unless the options say.
    pub pooling: Pooling,
    pub edge_weights: EdgeWeights,
    pub sampling: Sampling,
    /// Whether its layers always lie between two linear ones, and so read dense rows of the hidden width.
    pub between_linears: bool,
    /// Whether a layer adds a linear map of each node's own row, so that a residual block needs no second one.
    pub maps_own_row: bool,
    pub normalises_batches: bool,
    /// Whether edges must lead from parent to child.
    pub needs_parents: bool,
    /// Whether it only passes on the vectors of items, and so can do nothing but recommend.
    pub needs_items: bool,
}

impl Spec {
    /// The usual choices around a layer.
    pub fn of(layer: fn(&LayerShape, &mut Rng) -> Result<Layer>) -> Self {
        Self {
            layer,
            activation: |x| x.relu(),
            propagation: None,
            pooling: Pooling::Mean,
            edge_weights: EdgeWeights::Ignored,
            sampling: Sampling::Sound,
            between_linears: false,
            maps_own_row: false,
            normalises_batches: false,
            needs_parents: false,
            needs_items: false,
        }
    }
}

/// Declares `Architecture` from rows of a name and a [`Spec`].
macro_rules! architectures {
    ($($(#[$doc:meta])* $variant:ident = $name:literal $(| $alias:literal)* => $spec:expr,)+) => {
        sinew_options::internal::named! {
            /// The kind of layer that a model is made of.
            pub enum Architecture as "model" {
                $($(#[$doc])* $variant = $name $(| $alias)*,)+
            }
        }

        impl Architecture {
            pub(crate) fn spec(self) -> Spec {
                match self {
                    $(Self::$variant => $spec,)+
                }
            }
        }
    };
}

pub(super) use architectures;

impl Architecture {
    /// The names of the architectures that pass `test`, for advice.
    pub(crate) fn names_where(test: impl Fn(&Spec) -> bool) -> String {
        let passing = Self::ALL
            .iter()
            .filter(|other| !other.spec().needs_items && test(&other.spec()));
        let names: Vec<_> = passing.map(|other| other.name()).collect();
        names.join(", ")
    }

    /// How many hops of incoming edges decide a node's output, if no other edges do.
    pub(crate) fn reach(self, layers: usize) -> Option<usize> {
        let spec = self.spec();
        let hops = match spec.propagation {
            Some(_) => PAGERANK_ROUNDS,
            None => layers,
        };
        // The normalisation reads the degrees of the farthest nodes.
        let for_degrees = usize::from(spec.edge_weights == EdgeWeights::Normalised);
        (!spec.needs_parents).then_some(hops + for_degrees)
    }

    /// Refuses a graph that this architecture cannot read.
    pub(crate) fn check_direction(self, directed: bool) -> Result<()> {
        if self.spec().needs_parents && !directed {
            let error = self.refusal("needs edges that lead from parent to child");
            return Err(error.with_remedy(Remedy::set("directed").to(true).purpose("if they do")));
        }
        Ok(())
    }

    /// An error whose `reason` follows the name of this architecture.
    pub(crate) fn refusal(self, reason: &str) -> Error {
        error!(Input, "{self} {reason}").in_option("architecture")
    }
}
