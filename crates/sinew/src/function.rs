//! Functions: tensor operations that are recorded once, then inspected, compiled, stored and called.

pub use sinew_runtime::{
    Argument, Compiled, Function, Input, Node, Output, Runtime, bipartite_parameter, branch,
    constant, parameter, shape, topology_parameter, typed_parameter,
};
