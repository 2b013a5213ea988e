//! Choosing between graphs.

use std::collections::BTreeSet;

use sinew_runtime::{Argument, branch, typed_parameter};
use sinew_storage::Result;
use sinew_storage::internal::error;
use sinew_tensor::Tensor;

use super::Rule::{Many, Unary};
use super::Table;
use crate::call::Call;
use crate::order::captures;
use crate::proto::{Graph, Kind};
use crate::scope::{Values, look_up};

pub(super) const OPS: Table = &[("Identity", Unary(|x| Ok(x.clone()))), ("If", Many(choose))];

fn side<'a>(call: &Call<'a>, name: &str) -> Result<&'a Graph> {
    let graph = call
        .required(name, Kind::Graph)?
        .g
        .as_deref()
        .filter(|graph| graph.input.is_empty());
    graph.ok_or_else(|| error!(Format, "{name} must be a graph without inputs"))
}

/// Those of `values` that `graph` reads.
fn captured<'g>(graph: &'g Graph, values: &Values) -> Result<Values<'g>> {
    captures(graph)
        .into_iter()
        .map(|name| Ok((name, look_up(values, name)?.clone())))
        .collect()
}

fn choose(call: &Call) -> Result<Vec<Tensor>> {
    let condition = call.input(0)?;
    let sides = [side(call, "then_branch")?, side(call, "else_branch")?];
    // Exporters branch on ranks and sizes, and the side that is never taken need not make sense.
    if let Some(known) = call.scope.known_value(condition) {
        let taken = sides[usize::from(!known.to_scalar::<bool>()?)];
        return call.scope.evaluate(taken, captured(taken, call.values)?);
    }
    let mut inside = Values::new();
    let mut parameters = Vec::new();
    let mut arguments = Vec::<&dyn Argument>::new();
    for name in sides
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
        &function(sides[0])?,
        &function(sides[1])?,
        &arguments,
    )
}
