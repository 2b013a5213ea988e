//! Graph convolutions, one in each file. None has a kernel of its own.

pub mod appnp;
mod attention;
pub mod cheb;
pub mod edge;
pub mod gat;
pub mod gated;
pub mod gatv2;
pub mod gcn;
pub mod gin;
pub mod gine;
pub mod propagation;
pub mod rgcn;
pub mod sage;
pub mod sgc;
#[cfg(test)]
mod tests;
pub mod transformer;

use sinew_storage::Result;
use sinew_storage::internal::ensure;
use sinew_tensor::Topology;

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
