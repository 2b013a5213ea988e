//! Tests that use the facade only.

mod functions;
mod graphs;
mod io;
mod models;
mod nn;
mod onnx;
mod tasks;
mod typed;

// The GPU's tests share some of these modules, and give them other cases.
use sinew_tests::oracle::cases;

mod oracles {
    mod layers;
    mod onnx;
    mod ops;
    mod research;
    mod scheduler;
    mod sparse;
    mod tree_conv;
    mod typed;
}
