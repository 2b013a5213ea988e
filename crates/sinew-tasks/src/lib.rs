//! Data sets, training and trained models for Sinew.
