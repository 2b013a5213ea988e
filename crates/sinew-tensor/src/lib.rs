//! Tensors, topologies, fused message expressions and gradients for Sinew.
