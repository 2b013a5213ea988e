//! Recorded and compiled functions for Sinew.
