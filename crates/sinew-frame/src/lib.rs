//! Columns and frames of features for Sinew.
