//! Macro F1 on typed graphs, with the model of the example `bibliography`.

#[allow(dead_code, reason = "the example is a whole program")]
#[path = "../bibliography/main.rs"]
mod bibliography;

use bibliography::{ACM, DBLP, scores};

use crate::Experiment;

pub const EXPERIMENTS: &[Experiment] = &[
    Experiment {
        name: "typed sage acm",
        target: 90.0,
        run: |data| scores(&data.join("hetero/acm"), &ACM),
    },
    Experiment {
        name: "typed sage dblp",
        target: 92.0,
        run: |data| scores(&data.join("hetero/dblp"), &DBLP),
    },
];
