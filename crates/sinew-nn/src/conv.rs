//! Graph convolutions, one in each file. None has a kernel of its own.

mod appnp;
mod attention;
mod cheb;
mod edge;
mod gat;
mod gated;
mod gatv2;
mod gcn;
mod gin;
mod gine;
mod pair;
mod propagation;
mod rgcn;
mod sage;
mod sgc;
#[cfg(test)]
mod tests;
mod transformer;

pub use appnp::Appnp;
pub use cheb::ChebConv;
pub use edge::EdgeConv;
pub use gat::GatConv;
pub use gated::GatedGraphConv;
pub use gatv2::GatV2Conv;
pub use gcn::GcnConv;
pub use gin::GinConv;
pub use gine::GineConv;
pub use pair::{Conv, Pair};
pub use propagation::{gcn_propagate, gcn_weights};
pub use rgcn::RgcnConv;
pub use sage::SageConv;
pub use sgc::SgConv;
use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Topology;
pub use transformer::TransformerConv;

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
