//! Recorded and compiled functions.
