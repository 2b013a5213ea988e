//! Sinew's native container, and readers of graph and tensor formats.
