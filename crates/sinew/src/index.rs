//! Graph structure without features: queries, transforms, traversals, generators and sampling.

pub use sinew_index::{
    Block, ByName, GraphIndex, GraphSchema, Ids, IdsIter, IntoIds, LinkLoader, LinkSample, Loader,
    NegativeSampler, NeighbourSampler, NodeLoader, Relation, Sample, Transformed, TypedBlock,
    TypedIndex, TypedLinkLoader, TypedLinkSample, TypedNodeLoader, TypedSample, TypedSampler,
    TypedSubgraph, prefetch,
};

/// Graphs to test and to learn with. An undirected graph has each of its edges in both directions.
pub mod generate {
    pub use sinew_index::generate::{karate_club, power_law, random_tree, stochastic_block_model};
}
