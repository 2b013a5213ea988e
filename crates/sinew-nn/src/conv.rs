//! Graph convolutions, one in each file. None has a kernel of its own.

mod appnp;
mod attention;
mod cheb;
mod edge;
mod gat;
mod gated;
mod gatv2;
mod gcn;
mod gcn2;
mod gin;
mod gine;
mod gps;
mod graph;
mod hgt;
mod lg;
mod nn;
mod pair;
mod pna;
pub(crate) mod propagation;
mod res_gated;
mod rgcn;
mod sage;
mod sgc;
#[cfg(test)]
mod tests;
mod transformer;
mod typed;

pub use appnp::Appnp;
pub use cheb::ChebConv;
pub use edge::EdgeConv;
pub use gat::GatConv;
pub use gated::GatedGraphConv;
pub use gatv2::GatV2Conv;
pub use gcn::GcnConv;
pub use gcn2::Gcn2Conv;
pub use gin::GinConv;
pub use gine::GineConv;
pub use gps::GpsConv;
pub use graph::GraphConv;
pub use hgt::HgtConv;
pub use lg::LgConv;
pub use nn::NnConv;
pub use pair::{Conv, Pair};
pub use pna::{DegreeScaler, PnaConv};
pub use propagation::{gcn_propagate, gcn_weights};
pub use res_gated::ResGatedGraphConv;
pub use rgcn::RgcnConv;
pub use sage::SageConv;
pub use sgc::SgConv;
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::internal::check_edge_rows;
use sinew_tensor::{Tensor, Topology};
pub use transformer::TransformerConv;
pub use typed::TypedConv;

use crate::Linear;
use crate::features::check_matrix;

/// A block holds the neighbours of its destinations only, so a second hop over it would be wrong.
fn check_hops(g: &Topology, hops: usize) -> Result<()> {
    let is_bipartite = hops > 1 && g.index().is_ok_and(|index| index.is_bipartite());
    ensure!(
        !is_bipartite,
        Input,
        "a layer of {hops} hops needs a whole graph, not a block or a bipartite graph"
    );
    Ok(())
}

/// Refuses a block and two sets of nodes, on which `what` has no meaning.
pub(crate) fn check_whole_graph(g: &Topology, what: &str) -> Result<()> {
    pair::check_one_node_set(g, what)?;
    ensure!(
        !g.index().is_ok_and(|index| index.is_block()),
        Input,
        "{what} needs a whole graph, not a block"
    );
    Ok(())
}

/// Checks that a call has edge features exactly if its layer has a `width` for them, and that they fit.
fn check_edge_features(g: &Topology, edges: Option<&Tensor>, width: Option<usize>) -> Result<()> {
    match (width, edges) {
        (Some(width), Some(edges)) => {
            check_matrix("edge features", edges, width)?;
            check_edge_rows(g, edges)
        }
        (Some(_), None) => bail!(
            Input,
            "the layer was built for edge features; call `forward_with_edges` or `forward_pair_with_edges`"
        ),
        (None, Some(_)) => bail!(
            Input,
            "the layer takes no edge features; build it `with_edge_features`"
        ),
        (None, None) => Ok(()),
    }
}

/// The edge features with the layer's projection of them, if the call and the layer agree on having any.
fn edge_input<'a>(
    g: &Topology,
    projection: Option<&'a Linear>,
    edges: Option<&'a Tensor>,
) -> Result<Option<(&'a Linear, &'a Tensor)>> {
    check_edge_features(g, edges, projection.map(Linear::num_inputs))?;
    Ok(projection.zip(edges))
}
