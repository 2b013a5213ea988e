//! Graph structure for Sinew: queries, transforms, traversals, generators and sampling.
