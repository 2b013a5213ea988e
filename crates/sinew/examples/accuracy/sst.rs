//! Sentiment of parse trees, with the models of the examples `sentiment` and `tree_lstm`.

#![allow(
    dead_code,
    clippy::duplicate_mod,
    reason = "each example is a whole program"
)]

#[path = "../sentiment.rs"]
mod sentiment;
#[path = "../tree_lstm.rs"]
mod tree_lstm;

use crate::Experiment;

const FOLDER: &str = "trees/sst";

pub const EXPERIMENTS: &[Experiment] = &[
    Experiment {
        name: "tree conv sst",
        target: 37.0,
        run: |data| sentiment::treebank::scores::<sentiment::Model>(&data.join(FOLDER)),
    },
    // It has to beat the convolution, which stays below this.
    Experiment {
        name: "tree lstm sst",
        target: 40.0,
        run: |data| tree_lstm::treebank::scores::<tree_lstm::Model>(&data.join(FOLDER)),
    },
];
