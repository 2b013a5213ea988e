//! Layers and training tools.
