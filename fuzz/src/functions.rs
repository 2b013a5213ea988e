//! Using a function that was read.

use sinew::function::{Argument, Function, Node, Runtime};
use sinew::{Result, Tensor, Topology};

/// It can be stored and read again, and neither compiling nor calling it panics.
pub fn check(function: &Function) {
    if let Ok(text) = function.to_json() {
        assert_eq!(
            Function::from_json(&text).unwrap().num_ops(),
            function.num_ops()
        );
    }
    let Ok(arguments) = function
        .parameters()
        .map(argument)
        .collect::<Result<Vec<_>>>()
    else {
        return;
    };
    let arguments: Vec<&dyn Argument> = arguments.iter().map(Box::as_ref).collect();
    let compiled = Runtime::new()
        .compile(function)
        .and_then(|compiled| compiled.call(&arguments));
    for result in [function.call(&arguments), compiled]
        .iter()
        .flatten()
        .flatten()
    {
        // Reading is what runs a deferred result.
        drop(sinew::io::save_to(std::io::sink(), result));
    }
}

/// Every open size is 3.
fn argument(parameter: Node) -> Result<Box<dyn Argument>> {
    let output = parameter.outputs().next().unwrap();
    let dims = Vec::from_iter(
        output
            .shape()
            .dims()
            .iter()
            .map(|dim| dim.size().unwrap_or(3)),
    );
    Ok(match output.dtype() {
        Some(dtype) => Box::new(Tensor::ones(&dims[..], dtype)?),
        None => Box::new(Topology::from_edges(3, [0, 1, 2], [2, 2, 0])?),
    })
}
