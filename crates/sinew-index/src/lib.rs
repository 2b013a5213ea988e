//! Graph structure for Sinew: queries, transforms, traversals, generators and sampling.
//!
//! Use these through the `sinew` crate.

#![forbid(unsafe_code)]

mod adjacency;
mod batch;
mod cache;
pub mod generate;
mod id_buffer;
mod ids;
mod incidence;
mod index;
mod lists;
mod loops;
mod numbering;
mod pairs;
mod pieces;
mod query;
mod sample;
mod subgraph;
#[cfg(test)]
mod testing;
mod transform;
mod traverse;
mod typed;
mod wire;

pub use ids::{Ids, IdsIter, IntoIds};
pub use index::GraphIndex;
pub use loops::SelfLoops;
pub use sample::block::{Block, LinkSample, Sample};
pub use sample::loader::{LinkLoader, Loader, NodeLoader};
pub use sample::negatives::NegativeSampler;
pub use sample::neighbours::NeighbourSampler;
pub use sample::prefetch::prefetch;
pub use sample::typed::TypedSampler;
pub use sample::typed::block::{TypedBlock, TypedLinkSample, TypedSample};
pub use sample::typed::loader::{TypedLinkLoader, TypedNodeLoader};
pub use transform::Transformed;
pub use typed::TypedIndex;
pub use typed::by_name::ByName;
pub use typed::schema::{GraphSchema, Relation};
pub use typed::subgraph::TypedSubgraph;

/// What Sinew's crates offer only to each other. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::adjacency::Adjacency;
    pub use crate::cache::{CacheKey, cached, index_bytes};
    pub use crate::ids::checked_ids;
    pub use crate::incidence::adjacency;
    pub use crate::index::{End, check_limit, ends, from_parts, parent, same_index};
    pub use crate::numbering::Numbering;
    pub use crate::query::count_degrees;
}
