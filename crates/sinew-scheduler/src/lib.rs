//! Graphs with fields, and message passing on them, for Sinew.
