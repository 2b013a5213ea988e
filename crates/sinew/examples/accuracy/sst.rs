//! Sentiment of parse trees.

use crate::Row;

pub const ROWS: &[Row] = &[];
