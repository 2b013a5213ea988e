//! Layers on trees.
