//! Element-wise fusion: which values are written to memory.
//!
//! Row-wise operations are lazy by themselves, and a chain of them runs in one pass on the tile evaluator when its
//! end is stored or read. Knowing every use in advance, this pass stores exactly the values that several chains
//! need, so nothing is computed twice and nothing else reaches memory.

use sinew_tensor::internal::{Movement, Op, Rule};

use crate::function::Function;
use crate::step::{Kind, Step};

/// Whether `step` is an operation of which `fact` holds.
fn is(step: &Step, fact: impl FnOnce(&dyn Rule) -> bool) -> bool {
    step.op().map(Op::rule).is_some_and(fact)
}

/// For each step, whether its outputs have a row for each edge. Storing those is left to the planner, which knows
/// their width when the call comes.
fn per_edge_steps(steps: &[Step]) -> Vec<bool> {
    let mut per_edge = Vec::with_capacity(steps.len());
    for step in steps {
        let reads_edges = step.inputs.iter().any(|input| per_edge[input.step]);
        per_edge.push(is(step, |rule| {
            rule.makes_edge_rows() || rule.is_row_wise() && reads_edges
        }));
    }
    per_edge
}

/// For each step, whether to store its outputs as soon as it is applied. Unless `fuses`, every chain is one
/// operation long.
pub(crate) fn stored_steps(function: &Function, fuses: bool) -> Vec<bool> {
    let steps = function.steps();
    let per_edge = per_edge_steps(function.steps());
    // The step at which the chain that computes each step ends.
    let mut chain_ends: Vec<usize> = (0..steps.len()).collect();
    let mut stored = vec![false; steps.len()];
    for index in function
        .middle()
        .rev()
        .filter(|&index| is(&steps[index], |rule| rule.is_row_wise()) && !per_edge[index])
    {
        let readers = function
            .consumers(index)
            .iter()
            .filter(|&&(step, input)| !is(&steps[step], |rule| !rule.reads_elements(input)));
        let mut ends = readers.map(|&(reader, _)| chain_ends[reader]);
        let Some(end) = ends.next() else { continue };
        let has_one_use =
            ends.all(|other| other == end) && !matches!(steps[end].kind, Kind::Result);
        if fuses && has_one_use {
            chain_ends[index] = end;
        } else {
            stored[index] =
                !fuses || !is(&steps[index], |rule| rule.movement() == Movement::Repeats);
        }
    }
    stored
}

#[cfg(test)]
mod tests {
    use sinew_storage::Result;
    use sinew_tensor::Tensor;

    use super::*;
    use crate::{parameter, shape, topology_parameter};

    fn stored(fuses: bool, body: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Vec<&'static str>> {
        let x = parameter("x", shape!["n", 8]);
        let function = Function::new("f", &[&x], &[&body(&x)?])?;
        let steps = function.steps().iter().zip(stored_steps(&function, fuses));
        Ok(steps
            .filter(|&(_, is_stored)| is_stored)
            .map(|(step, _)| step.type_name())
            .collect())
    }

    #[test]
    fn a_chain_is_stored_at_its_end_only_even_where_it_forks_and_joins() -> Result<()> {
        let body = |x: &Tensor| (x + 1)?.silu();
        assert_eq!(stored(true, body)?, ["Multiply"]);
        assert_eq!(stored(false, body)?, ["Add", "Sigmoid", "Multiply"]);
        Ok(())
    }

    #[test]
    fn a_value_that_two_chains_need_is_stored_once() -> Result<()> {
        let centred = |x: &Tensor| x.exp().and_then(|y| &y - y.sum(0));
        assert_eq!(stored(true, centred)?, ["Exp", "Subtract"]);
        Ok(())
    }

    #[test]
    fn messages_are_never_stored_by_the_plan() -> Result<()> {
        let g = topology_parameter("g", "n", "e");
        let x = parameter("x", shape!["n", 8]);
        let messages = g.src(&x)?.exp()?;
        let function = Function::new("f", &[&g, &x], &[&g.sum(&messages)?, &g.max(&messages)?])?;
        assert!(!stored_steps(&function, false).contains(&true));
        Ok(())
    }
}
