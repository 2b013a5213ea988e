//! Layers, losses, optimisers and metrics for Sinew.
