//! Dead code: only what the results need is kept.

use sinew_storage::Result;

use crate::function::Function;
use crate::step::{Step, Value};

/// Keeps the parameters and what the results depend on. Each value comes right before its first use, so
/// that it lives briefly.
pub(super) fn remove(function: &Function) -> Result<Function> {
    let steps = function.steps();
    let middle = function.middle();
    let mut order: Vec<usize> = (0..middle.start).collect();
    let mut is_placed: Vec<bool> = (0..steps.len()).map(|step| step < middle.start).collect();
    let mut path: Vec<_> = function
        .result_steps()
        .iter()
        .rev()
        .map(|result| (result.inputs[0].step, 0))
        .collect();
    while let Some((step, next)) = path.pop() {
        match steps[step].inputs.get(next) {
            _ if is_placed[step] => {}
            Some(input) => path.extend([(step, next + 1), (input.step, 0)]),
            None => {
                is_placed[step] = true;
                order.push(step);
            }
        }
    }
    order.extend(middle.end..steps.len());
    reordered(function, &order)
}

/// The function of the steps in `order`, where each comes after its inputs.
pub(super) fn reordered(function: &Function, order: &[usize]) -> Result<Function> {
    let mut places = vec![0; function.num_ops()];
    order
        .iter()
        .enumerate()
        .for_each(|(place, &step)| places[step] = place);
    let moved = |&step: &usize| {
        let step = &function.steps()[step];
        let inputs = step
            .inputs
            .iter()
            .map(|&input| Value {
                step: places[input.step],
                ..input
            })
            .collect();
        Step {
            inputs,
            ..step.clone()
        }
    };
    Function::from_steps(function.name(), order.iter().map(moved).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameter;
    use crate::testing::operations;

    #[test]
    fn what_no_result_needs_is_removed_but_parameters_stay() -> Result<()> {
        let x = parameter("x", [2]);
        let y = parameter("y", [2]);
        let mut steps = Function::new("f", &[&x, &y], &[&x.exp()?, &y.sin()?.cos()?])?
            .steps()
            .to_vec();
        steps.pop();
        let cleaned = remove(&Function::from_steps("f", steps)?)?;
        assert_eq!(
            (operations(&cleaned), cleaned.parameters().len()),
            (vec!["Exp"], 2)
        );
        Ok(())
    }
}
