//! The one operation that chooses: between two functions of the same arguments.

use std::sync::Arc;

use sinew_storage::internal::{bail, ensure, fresh_dim};
use sinew_storage::{DType, Dim, Result, Shape};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{
    Backward, Custom, Gradient, Op, Outputs, Reads, Rule, Type, apply, type_of,
};

use crate::argument::{Argument, bind, operands};
use crate::function::Function;
use crate::gradient::{is_float, pullback};
use crate::runtime::Compiled;
use crate::step::custom;

/// Compiling, storing and dropping a function each go one call deeper for a branch within a branch.
pub(crate) const MAX_NESTED: usize = 16;

/// The results of `if_true` on `arguments` if `condition`, a single `bool`, is true; else those of `if_false`.
///
/// Only the chosen function runs, and gradients flow through it. Both take the same arguments and give as many
/// results, of the same types and ranks; sizes may differ. Branches nest at most 16 deep.
///
/// ```
/// # use sinew_runtime::{Function, branch, parameter};
/// # use sinew_tensor::Tensor;
/// let x = parameter("x", [2]);
/// let same = Function::new("same", &[&x], &[&x])?;
/// let opposite = Function::new("opposite", &[&x], &[&(-&x)?])?;
/// let chosen = branch(&x.sum(..)?.gt(0)?, &same, &opposite, &[&x])?;
/// let upright = Function::new("upright", &[&x], &[&chosen[0]])?;
/// assert_eq!(upright.call(&[&Tensor::new([1.0f32, -3.0])?])?[0].to_vec::<f32>()?, [-1.0, 3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn branch(
    condition: &Tensor,
    if_true: &Function,
    if_false: &Function,
    arguments: &[&dyn Argument],
) -> Result<Vec<Tensor>> {
    let mut inputs = operands(arguments);
    inputs.insert(0, condition);
    Ok(apply(
        Branch::op([if_true, if_false].map(Compiled::as_recorded))?,
        &inputs,
    )?
    .into_vec())
}

/// Inputs: the condition, then the arguments.
#[derive(Debug)]
pub(crate) struct Branch {
    sides: [Compiled; 2],
    depth: usize,
}

impl Branch {
    pub(crate) fn op(sides: [Compiled; 2]) -> Result<Op> {
        let steps = sides.iter().flat_map(|side| side.function().steps());
        let depth = 1 + steps
            .filter_map(|step| Some(custom::<Self>(step.op()?)?.depth))
            .max()
            .unwrap_or(0);
        ensure!(
            depth <= MAX_NESTED,
            Limit,
            "branches nest at most {MAX_NESTED} deep"
        );
        Ok(Op::Custom(Custom(Arc::new(Self { sides, depth }))))
    }

    pub(crate) fn functions(&self) -> [&Function; 2] {
        self.sides.each_ref().map(Compiled::function)
    }

    pub(crate) fn chosen(&self, condition: &Tensor) -> Result<&Compiled> {
        Ok(&self.sides[usize::from(!condition.to_scalar::<bool>()?)])
    }
}

/// The types of the results in the caller's terms. Symbols that no argument gives are new for each call.
fn result_types(function: &Function, arguments: &[&Tensor]) -> Result<Vec<Type>> {
    let bindings = bind(function, arguments)?;
    let outside = |&dim: &Dim| match dim.size() {
        Some(_) => dim,
        None => bindings
            .iter()
            .find(|bound| bound.symbol == dim)
            .map_or_else(fresh_dim, |bound| bound.given),
    };
    let types = function
        .result_steps()
        .iter()
        .map(|result| &result.types[0]);
    Ok(types
        .map(|ty| {
            Type::new(
                ty.dtype,
                ty.shape.dims().iter().map(outside).collect::<Shape>(),
            )
        })
        .collect())
}

impl Rule for Branch {
    fn name(&self) -> &'static str {
        "Branch"
    }

    fn accepts(&self, position: usize, is_topology: bool) -> bool {
        position > 0 || !is_topology
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<Outputs<Type>> {
        let [condition, arguments @ ..] = inputs else {
            bail!(Input, "it needs a condition")
        };
        let is_single = condition.dtype() == DType::Bool
            && condition.shape().dims().iter().all(|&dim| dim == 1);
        ensure!(
            is_single,
            Input,
            "the condition is one bool, not {}",
            type_of(condition)
        );
        let [first, second] = self
            .functions()
            .map(|function| result_types(function, arguments));
        let first = first?;
        let second = second?;
        ensure!(
            first.len() == second.len(),
            Input,
            "the sides give {} and {} results",
            first.len(),
            second.len()
        );
        let either = |(a, b): (&Type, &Type)| {
            let agree = a.dtype == b.dtype && a.shape.rank() == b.shape.rank();
            ensure!(
                agree,
                Input,
                "the sides give {a} and {b}, which differ in type or rank"
            );
            let dims = a.shape.dims().iter().zip(b.shape.dims());
            Ok(Type::new(
                a.dtype,
                dims.map(|(&a, &b)| if a == b { a } else { fresh_dim() })
                    .collect::<Shape>(),
            ))
        };
        first.iter().zip(&second).map(either).collect()
    }

    fn run(&self, inputs: &[&Tensor], _: &[Type]) -> Result<Outputs> {
        let arguments: Vec<_> = inputs[1..].iter().map(|input| input.detach()).collect();
        Ok(self
            .chosen(inputs[0])?
            .run(&arguments.iter().collect::<Vec<_>>())?
            .into())
    }

    fn saves(&self, _: usize) -> Reads {
        Reads::INPUTS
    }

    /// A branch on the same condition, between the gradients of the two sides.
    fn gradient(&self, input: usize, step: &mut Backward) -> Result<Gradient> {
        let place = step.inputs()[..input]
            .iter()
            .filter(|input| is_float(input))
            .count();
        let gradients = step.for_all_inputs(|step| {
            let [first, second] = self.functions().map(pullback);
            let upstreams = step.upstreams()?;
            let inputs = step
                .inputs()
                .iter()
                .chain(upstreams.iter().filter(|upstream| is_float(upstream)));
            apply(
                Self::op([&first?, &second?].map(Compiled::as_recorded))?,
                &inputs.collect::<Vec<_>>(),
            )
        })?;
        Ok(Gradient::Dense(gradients[place].clone()))
    }
}

#[cfg(test)]
mod tests {
    use sinew_storage::ErrorKind;
    use sinew_tensor::grad;

    use super::*;
    use crate::testing::floats;
    use crate::{Runtime, parameter, shape, typed_parameter};

    fn of_x(body: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Function> {
        let x = parameter("x", shape!["n"]);
        Function::new("side", &[&x], &[&body(&x)?])
    }

    #[test]
    fn a_branch_chooses_between_two_sub_functions() -> Result<()> {
        let first_only = of_x(|x| x.gather(0, &Tensor::new([0])?))?;
        let doubled = of_x(|x| x * 2)?;
        let flag = typed_parameter("flag", DType::Bool, []);
        let x = parameter("x", shape!["rows"]);
        let chosen = branch(&flag, &first_only, &doubled, &[&x])?;
        let compiled = Runtime::new().compile(&Function::new("f", &[&flag, &x], &[&chosen[0]])?)?;
        let call = |flag, x: &[f32]| compiled.call(&[&Tensor::scalar(flag)?, &Tensor::new(x)?]);
        assert_eq!(floats(&call(true, &[3.0, 4.0])?[0]), [3.0]);
        assert_eq!(floats(&call(false, &[3.0, 4.0])?[0]), [6.0, 8.0]);
        // The side that would fail does not run.
        assert_eq!(call(false, &[])?[0].shape(), [0]);
        assert_eq!(call(true, &[]).unwrap_err().kind(), ErrorKind::OutOfRange);
        Ok(())
    }

    #[test]
    fn a_size_that_both_sides_keep_stays_known() -> Result<()> {
        let flag = typed_parameter("flag", DType::Bool, [1]);
        let x = parameter("x", shape!["rows"]);
        let chosen = branch(&flag, &of_x(Tensor::exp)?, &of_x(Tensor::abs)?, &[&x])?;
        assert_eq!(chosen[0].shape(), x.shape());
        Ok(())
    }

    #[test]
    fn the_chosen_side_is_differentiated_twice() -> Result<()> {
        let cube = of_x(|x| x * x * x)?;
        let square = of_x(|x| x * x)?;
        for (flag, slope, curvature) in [(true, 27.0, 18.0), (false, 6.0, 2.0)] {
            let x = Tensor::new([3.0f32])?.tracked()?;
            let y = branch(&Tensor::scalar(flag)?, &cube, &square, &[&x])?.remove(0);
            let first = grad(&y, &[&x])?.remove(0);
            assert_eq!(
                (floats(&first), floats(&grad(&first, &[&x])?[0])),
                (vec![slope], vec![curvature])
            );
        }
        Ok(())
    }

    #[test]
    fn sides_and_conditions_that_do_not_fit_are_refused() -> Result<()> {
        let same = of_x(|x| Ok(x.clone()))?;
        let x = Tensor::new([1.0f32])?;
        let yes = Tensor::scalar(true)?;
        for other in [of_x(|x| x.sum(0))?, of_x(|x| x.convert(DType::I32))?] {
            assert!(
                branch(&yes, &same, &other, &[&x])
                    .unwrap_err()
                    .message()
                    .contains("type or rank")
            );
        }
        for condition in [Tensor::new([true, true])?, Tensor::scalar(1)?] {
            assert!(
                branch(&condition, &same, &same, &[&x])
                    .unwrap_err()
                    .message()
                    .contains("one bool")
            );
        }
        Ok(())
    }

    #[test]
    fn the_deepest_nesting_works_and_one_more_is_refused() -> Result<()> {
        let leaf = of_x(Tensor::abs)?;
        let wrap = |inner: &Function| {
            of_x(|x| Ok(branch(&x.sum(0)?.lt(0)?, inner, &leaf, &[x])?.remove(0)))
        };
        let deepest = (0..MAX_NESTED).try_fold(leaf.clone(), |inner, _| wrap(&inner))?;
        let compiled = Runtime::new().compile(&Function::from_json(&deepest.to_json()?)?)?;
        assert_eq!(
            floats(&compiled.call(&[&Tensor::new([-2.0f32])?])?[0]),
            [2.0]
        );
        assert_eq!(wrap(&deepest).unwrap_err().kind(), ErrorKind::Limit);
        Ok(())
    }
}
