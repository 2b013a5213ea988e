//! What a function takes, and the check that it fits.

use sinew_storage::internal::{bail, ensure};
use sinew_storage::{Dim, Result};
use sinew_tensor::internal::{handle, type_of};
use sinew_tensor::{Tensor, Topology};
use smallvec::SmallVec;

use crate::function::Function;

mod sealed {
    pub trait Sealed {
        #[doc(hidden)]
        fn operand(&self) -> &sinew_tensor::Tensor;
    }
}

/// A [`Tensor`] or a [`Topology`]. A list may mix them: `&[&graph, &features]`.
pub trait Argument: sealed::Sealed + Sync {}

impl Argument for Tensor {}
impl Argument for Topology {}

impl sealed::Sealed for Tensor {
    fn operand(&self) -> &Tensor {
        self
    }
}

impl sealed::Sealed for Topology {
    fn operand(&self) -> &Tensor {
        handle(self)
    }
}

pub(crate) type Operands<'a> = SmallVec<[&'a Tensor; 4]>;

pub(crate) fn operands<'a>(arguments: &[&'a dyn Argument]) -> Operands<'a> {
    arguments
        .iter()
        .map(|argument| argument.operand())
        .collect()
}

fn listed_names(function: &Function) -> String {
    format!("{:?}", function.parameter_names().collect::<Vec<_>>())
}

/// Named arguments in the order of the parameters.
pub(crate) fn in_order<'a>(
    function: &Function,
    named: &[(&str, &'a dyn Argument)],
) -> Result<Operands<'a>> {
    let mut found: SmallVec<[_; 4]> = function
        .parameter_names()
        .map(|name| (name, None))
        .collect();
    for &(name, argument) in named {
        let Some((_, slot)) = found.iter_mut().find(|(own, _)| *own == name) else {
            bail!(
                Input,
                "there is no parameter {name:?}; the parameters are {}",
                listed_names(function)
            )
        };
        ensure!(
            slot.replace(argument.operand()).is_none(),
            Input,
            "the parameter {name:?} is given twice"
        );
    }
    let given = |(name, slot)| match slot {
        Some(operand) => Ok(operand),
        None => bail!(Input, "the parameter {name:?} has no argument"),
    };
    found.into_iter().map(given).collect()
}

/// The dimension that a symbol has in one call, and the first parameter that has it.
pub(crate) struct Binding {
    pub(crate) symbol: Dim,
    pub(crate) given: Dim,
    parameter: usize,
}

/// Checks count, types and shapes. Arguments may be symbolic themselves, and then pass where they might fit.
pub(crate) fn bind(function: &Function, arguments: &[&Tensor]) -> Result<SmallVec<[Binding; 4]>> {
    let parameters = function.parameter_steps();
    let count = arguments.len();
    ensure!(
        count == parameters.len(),
        Input,
        "{:?} takes an argument for each of {}, but got {count}",
        function.name(),
        listed_names(function)
    );
    let differ = |a: Dim, b: Dim| a.size().zip(b.size()).is_some_and(|(a, b)| a != b);
    let name = |parameter| {
        function
            .parameter_names()
            .nth(parameter)
            .unwrap_or_default()
    };
    let mut bindings = SmallVec::<[Binding; 4]>::new();
    for (parameter, (step, argument)) in parameters.iter().zip(arguments).enumerate() {
        let wanted = &step.types[0];
        let got = type_of(argument);
        let pairs = || {
            wanted
                .shape
                .dims()
                .iter()
                .copied()
                .zip(got.shape.dims().iter().copied())
        };
        let fits = (wanted.is_topology, wanted.dtype) == (got.is_topology, got.dtype)
            && wanted.shape.rank() == got.shape.rank()
            && !pairs().any(|(wanted, got)| differ(wanted, got));
        ensure!(
            fits,
            Input,
            "the parameter {:?} is {wanted}, but its argument is {got}",
            name(parameter)
        );
        for (symbol, given) in pairs().filter(|(wanted, _)| wanted.size().is_none()) {
            match bindings.iter().find(|binding| binding.symbol == symbol) {
                Some(first) => ensure!(
                    !differ(first.given, given),
                    Input,
                    "the parameter {:?} is {wanted}, but its argument is {got}, and {symbol} is {} in {:?}",
                    name(parameter),
                    first.given,
                    name(first.parameter)
                ),
                None => bindings.push(Binding {
                    symbol,
                    given,
                    parameter,
                }),
            }
        }
    }
    Ok(bindings)
}

#[cfg(test)]
mod tests {
    use sinew_storage::{DType, ErrorKind};

    use super::*;
    use crate::parameter;

    #[test]
    fn an_argument_is_not_broadcast_to_its_parameter() -> Result<()> {
        let x = parameter("x", [2, 2]);
        let error = Function::new("f", &[&x], &[&x])?
            .call(&[&Tensor::ones([1, 2], DType::F32)?])
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.message().contains("\"x\""),
            "{error}"
        );
        Ok(())
    }
}
