//! Convolutions whose sources and destinations each have their own features.

use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::internal::{check_destination_rows, check_source_rows};
use sinew_tensor::{Tensor, Topology};

use crate::features::{Form, check_rank};
use crate::{Context, Features, Linear, Module};

/// The features of a graph's sources and those of its destinations. Either may be sparse.
pub type Pair<'a> = (&'a dyn Features, &'a dyn Features);

/// A convolution that runs between two sets of nodes, such as authors and papers.
///
/// It also runs on an ordinary graph or a block, where the destinations' features take the place of the nodes' own
/// rows. Implement it for a layer of your own, and code that takes any convolution takes yours.
///
/// ```
/// # use sinew_nn::{Context, Conv, SageConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let wrote = Topology::bipartite(3, 2, [0, 1, 2], [0, 0, 1])?;
/// let authors = Tensor::randn([3, 8], rng)?;
/// let papers = Tensor::randn([2, 5], rng)?;
/// let conv = SageConv::new(8, 4, rng)?.with_destination_width(5, rng)?;
/// let h = conv.forward_pair(&wrote, (&authors, &papers), &mut Context::inference())?;
/// assert_eq!(h.shape(), [2, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub trait Conv: Module {
    /// From `x`, a row for each source and a row for each destination, to `[destinations, outputs]`.
    fn forward_pair(&self, g: &Topology, x: Pair<'_>, cx: &mut Context) -> Result<Tensor>;

    /// As [`Conv::forward_pair`], with the layer's input for each edge: features, weights or relation ids. By
    /// default this is an error, so that a layer never ignores them.
    fn forward_pair_with_edges(
        &self,
        _g: &Topology,
        _x: Pair<'_>,
        _edges: &Tensor,
        _cx: &mut Context,
    ) -> Result<Tensor> {
        bail!(Input, "the layer takes no input for each edge")
    }
}

impl<C: Conv + ?Sized> Conv for Box<C> {
    fn forward_pair(&self, g: &Topology, x: Pair<'_>, cx: &mut Context) -> Result<Tensor> {
        (**self).forward_pair(g, x, cx)
    }

    fn forward_pair_with_edges(
        &self,
        g: &Topology,
        x: Pair<'_>,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        (**self).forward_pair_with_edges(g, x, edges, cx)
    }
}

/// What a layer was called with, one tensor or a pair, once its shape is checked.
#[derive(Clone, Copy)]
pub(super) struct NodeInput<'a> {
    pub sources: &'a dyn Features,
    /// `None` if the destinations are among the sources.
    pub destinations: Option<&'a dyn Features>,
}

impl<'a> NodeInput<'a> {
    pub fn single(x: &'a dyn Features) -> Result<Self> {
        check_rank(x)?;
        Ok(Self {
            sources: x,
            destinations: None,
        })
    }

    /// Checks the rows of both sides, since arithmetic would stretch a single row over all nodes.
    pub fn pair(g: &Topology, (sources, destinations): Pair<'a>) -> Result<Self> {
        check_rank(sources)?;
        check_rank(destinations)?;
        check_source_rows(g, &row_counter(sources)?)?;
        check_destination_rows(g, &row_counter(destinations)?)?;
        Ok(Self {
            sources,
            destinations: Some(destinations),
        })
    }

    /// A dense row for each destination.
    pub fn dense_destinations(self, g: &Topology) -> Result<Tensor> {
        match self.destinations {
            Some(x) => x.to_dense(),
            None => g.dst_rows(&self.sources.to_dense()?),
        }
    }

    /// `lin` applied to the features of each destination.
    pub fn project_destinations(
        self,
        g: &Topology,
        lin: &Linear,
        cx: &mut Context,
    ) -> Result<Tensor> {
        match self.destinations {
            Some(x) => lin
                .forward(x, cx)
                .map_err(|error| error.context("the destinations")),
            None => lin.at_destinations(g, self.sources, cx),
        }
    }
}

/// A tensor with as many rows as `x`, which costs nothing to make.
fn row_counter(x: &dyn Features) -> Result<Tensor> {
    match x.form() {
        Form::Dense(x) => Ok(x.clone()),
        Form::Sparse(x) => Tensor::zeros([x.num_rows(), 0], x.values().dtype()),
    }
}

/// Whether the sources and destinations of `g` are known to be different nodes.
pub(super) fn has_two_node_sets(g: &Topology) -> bool {
    g.index()
        .is_ok_and(|index| index.is_bipartite() && !index.is_block())
}

/// Refuses two sets of nodes, on which `what` has no meaning.
pub(super) fn check_one_node_set(g: &Topology, what: &str) -> Result<()> {
    ensure!(
        !has_two_node_sets(g),
        Input,
        "{what} needs one set of nodes, but the graph is bipartite; give a pair of features (sources, \
         destinations) to `forward_pair` of a layer such as `SageConv`"
    );
    Ok(())
}

/// `new`, with a bias only if the layer that it replaces has one.
pub(super) fn replacing(old: &Linear, new: Linear) -> Linear {
    if old.bias().is_some() {
        new
    } else {
        new.without_bias()
    }
}

/// Implements [`Conv`] for a layer whose method `convolve` takes an optional input for each edge.
macro_rules! conv_with_optional_edges {
    ($layer:ty) => {
        impl $crate::Conv for $layer {
            fn forward_pair(
                &self,
                g: &Topology,
                x: $crate::Pair<'_>,
                cx: &mut Context,
            ) -> Result<Tensor> {
                self.convolve(g, NodeInput::pair(g, x)?, None, cx)
            }

            fn forward_pair_with_edges(
                &self,
                g: &Topology,
                x: $crate::Pair<'_>,
                edges: &Tensor,
                cx: &mut Context,
            ) -> Result<Tensor> {
                self.convolve(g, NodeInput::pair(g, x)?, Some(edges), cx)
            }
        }
    };
}
pub(super) use conv_with_optional_edges;

/// Implements [`Conv`] for a layer whose method `convolve` needs an input for each edge, which an error calls `$what`.
macro_rules! conv_with_required_edges {
    ($layer:ty, $what:literal) => {
        impl $crate::Conv for $layer {
            fn forward_pair(
                &self,
                _: &Topology,
                _: $crate::Pair<'_>,
                _: &mut Context,
            ) -> Result<Tensor> {
                sinew_storage::internal::bail!(
                    Input,
                    "the layer needs {}; call `forward_pair_with_edges`",
                    $what
                )
            }

            fn forward_pair_with_edges(
                &self,
                g: &Topology,
                x: $crate::Pair<'_>,
                edges: &Tensor,
                cx: &mut Context,
            ) -> Result<Tensor> {
                self.convolve(g, NodeInput::pair(g, x)?, edges, cx)
            }
        }
    };
}
pub(super) use conv_with_required_edges;
