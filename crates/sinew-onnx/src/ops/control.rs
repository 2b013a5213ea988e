//! Control flow.

use std::collections::BTreeSet;

use sinew_runtime::{Argument, branch, typed_parameter};
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_tensor::Tensor;

use super::Converter::{Many, Unary};
use super::OpTable;
use crate::call::OpCall;
use crate::order::captures;
use crate::proto::{AttributeType, GraphProto};
use crate::scope::{SymbolTable, look_up};

pub(super) const OPS: OpTable = &[
    ("Identity", Unary(|x| Ok(x.clone()))),
    ("If", Many(if_then_else)),
];

fn subgraph<'a>(call: &OpCall<'a>, name: &str) -> Result<&'a GraphProto> {
    let graph = call
        .required(name, AttributeType::Graph)?
        .g
        .as_deref()
        .filter(|graph| graph.input.is_empty());
    graph.ok_or_else(|| error!(Format, "{name} must be a graph without inputs"))
}

/// Those of `values` that `graph` reads.
fn captured<'g>(graph: &'g GraphProto, values: &SymbolTable) -> Result<SymbolTable<'g>> {
    captures(graph)
        .into_iter()
        .map(|name| Ok((name, look_up(values, name)?.clone())))
        .collect()
}

fn if_then_else(call: &OpCall) -> Result<Vec<Tensor>> {
    let condition = call.input(0)?;
    let branches = [
        subgraph(call, "then_branch")?,
        subgraph(call, "else_branch")?,
    ];
    // Exporters branch on ranks and sizes, and the branch that is never taken need not be
    // valid for these shapes, so it is not imported.
    if let Some(constant) = call.scope.static_value(condition) {
        let taken = branches[usize::from(!constant.to_scalar::<bool>()?)];
        return call.scope.evaluate(taken, captured(taken, call.values)?);
    }
    // Both branches become functions of every symbolic value that either of them captures.
    let mut inside = SymbolTable::new();
    let mut parameters = Vec::new();
    let mut arguments = Vec::<&dyn Argument>::new();
    for name in branches
        .into_iter()
        .flat_map(captures)
        .collect::<BTreeSet<_>>()
    {
        let value = look_up(call.values, name)?;
        if value.is_symbolic() {
            let parameter = typed_parameter(name, value.dtype(), value.shape());
            parameters.push(parameter.clone());
            arguments.push(value);
            inside.insert(name, parameter);
        } else {
            inside.insert(name, value.clone());
        }
    }
    let function = |graph| {
        call.scope
            .importer
            .function(graph, &parameters, captured(graph, &inside)?)
    };
    branch(
        condition,
        &function(branches[0])?,
        &function(branches[1])?,
        &arguments,
    )
}
