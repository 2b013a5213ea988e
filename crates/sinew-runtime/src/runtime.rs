//! Compiling a function, and calling the result.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use sinew_storage::Result;
use sinew_storage::internal::bail;
use sinew_tensor::{Device, Tensor};

use crate::argument::{Argument, bind, in_order, operands};
use crate::function::Function;
use crate::passes::{self, Pass, Passes};
use crate::plan::{Plan, moved_to};

/// Compiles functions, under options given as strings.
///
/// Each option turns one pass of the compiler on or off, and is `true` unless set to `false`. Passes change
/// speed and memory, and results by rounding at most.
///
/// | Option | The pass |
/// | --- | --- |
/// | `fold_constants` | computes what depends on constants alone, and takes a branch whose condition does |
/// | `share_subexpressions` | computes once what was recorded twice |
/// | `simplify` | follows sizes through shape arithmetic, and drops operations that change nothing |
/// | `fuse_messages` | turns gathers and a scatter by edge lists into one reduction over a topology |
/// | `fuse_elementwise` | runs chains of row-wise operations in one pass over memory |
/// | `pack_weights` | lays out constant matrices for their products |
/// | `reuse_buffers` | frees each value at its last use, so that later ones take its memory |
///
/// ```
/// # use sinew_runtime::{Function, Runtime, parameter};
/// # use sinew_tensor::Tensor;
/// let x = parameter("x", [2]);
/// let square = Function::new("square", &[&x], &[&(&x * &x)?])?;
/// let runtime = Runtime::new().with_option("pack_weights", "false")?.with_option("colour", "red")?;
/// assert_eq!(runtime.unknown_options().collect::<Vec<_>>(), [("colour", "red")]);
/// let results = runtime.compile(&square)?.call(&[&Tensor::new([2.0f32, 3.0])?])?;
/// assert_eq!(results[0].to_vec::<f32>()?, [4.0, 9.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Runtime {
    passes: Passes,
    unknown: BTreeMap<String, String>,
}

impl Runtime {
    /// A runtime with every pass on.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option. An unknown name is no error: [`Runtime::unknown_options`] reports it.
    ///
    /// # Errors
    /// If a known option gets anything but `true` or `false`, in any letter case.
    pub fn with_option(mut self, name: &str, value: &str) -> Result<Self> {
        match (Pass::named(name), value.to_ascii_lowercase().parse()) {
            (Some(pass), Ok(is_on)) => self.passes = self.passes.with(pass, is_on),
            (Some(_), Err(_)) => bail!(Input, "the option {name} is true or false, not {value:?}"),
            (None, _) => drop(self.unknown.insert(name.into(), value.into())),
        }
        Ok(self)
    }

    /// Every option that this runtime knows, with its value.
    pub fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        Pass::NAMED.iter().map(|&(pass, name)| {
            (
                name,
                if self.passes.has(pass) {
                    "true"
                } else {
                    "false"
                },
            )
        })
    }

    /// The options that were set but mean nothing to this runtime, with their values, by name.
    pub fn unknown_options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unknown
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Prepares `function` for many calls, with arguments of any sizes that its parameters allow.
    ///
    /// # Errors
    /// If following sizes shows that an operation can never fit its inputs. The error names the node.
    pub fn compile(&self, function: &Function) -> Result<Compiled> {
        Compiled::new(function, self.passes)
    }
}

/// A function that is ready to be called, from any number of threads at once. Cheap to clone.
///
/// ```
/// # use sinew_runtime::{Function, Runtime, parameter};
/// # use sinew_tensor::Tensor;
/// let a = parameter("a", []);
/// let b = parameter("b", []);
/// let compiled = Runtime::new().compile(&Function::new("difference", &[&a, &b], &[&(&a - &b)?])?)?;
/// let results = compiled.call_named(&[("b", &Tensor::scalar(1f32)?), ("a", &Tensor::scalar(5f32)?)])?;
/// assert_eq!(results[0].to_scalar::<f32>()?, 4.0);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone)]
pub struct Compiled {
    function: Function,
    plan: Arc<Plan>,
    /// Where arguments are moved to, unless that is left to the caller.
    device: Option<Device>,
}

impl Compiled {
    pub(crate) fn new(function: &Function, passes: Passes) -> Result<Self> {
        let function = passes::optimise(function, passes)?;
        Ok(Self {
            plan: Arc::new(Plan::new(&function, passes)),
            function,
            device: None,
        })
    }

    pub(crate) fn as_recorded(function: &Function) -> Self {
        Self {
            plan: Arc::new(Plan::new(function, Passes::default())),
            function: function.clone(),
            device: None,
        }
    }

    /// The function as the passes left it. Its parameters and results are those of the original, and each
    /// operation's friendly name is that of the node that it came from.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// This function with its `f32` weights on `device`. A call moves its `f32` arguments there too, and leaves the
    /// results there.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let mut plan = Plan::clone(&self.plan);
        plan.move_constants(device)?;
        Ok(Self {
            function: self.function.clone(),
            plan: Arc::new(plan),
            device: Some(device),
        })
    }

    /// Computes the results from one argument for each parameter.
    ///
    /// Gradients flow to tracked arguments, and symbolic arguments record the operations into another function.
    ///
    /// # Errors
    /// An [`Input`](sinew_storage::ErrorKind::Input) error that names the parameter, if the count, a type or a
    /// shape is wrong; arguments are never broadcast or converted. An operation that fails, as on an index
    /// out of range, is named by its friendly name.
    pub fn call(&self, arguments: &[&dyn Argument]) -> Result<Vec<Tensor>> {
        self.run(&operands(arguments))
    }

    /// As [`Compiled::call`], with the arguments in any order under their parameters' names.
    pub fn call_named(&self, arguments: &[(&str, &dyn Argument)]) -> Result<Vec<Tensor>> {
        self.run(&in_order(&self.function, arguments)?)
    }

    pub(crate) fn run(&self, arguments: &[&Tensor]) -> Result<Vec<Tensor>> {
        bind(&self.function, arguments)?;
        let Some(device) = self.device else {
            return self.plan.run(&self.function, arguments);
        };
        let moved = arguments.iter().map(|argument| moved_to(device, argument));
        let moved = moved.collect::<Result<Vec<_>>>()?;
        self.plan.run(&self.function, &Vec::from_iter(&moved))
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiled").field(&self.function).finish()
    }
}
