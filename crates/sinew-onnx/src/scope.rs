//! Walking a graph node by node, and recording what it computes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use sinew_runtime::internal::labelled_function;
use sinew_runtime::{Function, Runtime};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Result, Shape};
use sinew_tensor::Tensor;

use crate::call::Call;
use crate::proto::{Graph, Node, Weights};
use crate::{MAX_AXES, ops, order, weights};

/// Each question compiles all that came before it. This bound on the total keeps an import linear.
const MAX_OPS_COMPILED: usize = 1 << 20;

/// Tensors by the names that the file gives them.
pub(crate) type Values<'a> = HashMap<&'a str, Tensor>;

/// What all the graphs of one model share.
pub(crate) struct Importer<'a> {
    pub(crate) opset: i64,
    folder: Option<&'a Path>,
    ops_compiled: Cell<usize>,
}

/// One function while it is recorded: the model's, or a side of a branch.
pub(crate) struct Scope<'a> {
    pub(crate) importer: &'a Importer<'a>,
    parameters: Vec<&'a Tensor>,
    labels: RefCell<Vec<(Tensor, String)>>,
}

impl<'a> Importer<'a> {
    pub(crate) fn new(opset: i64, folder: Option<&'a Path>) -> Self {
        Self {
            opset,
            folder,
            ops_compiled: Cell::new(0),
        }
    }

    pub(crate) fn tensor(&self, stored: &Weights) -> Result<Tensor> {
        weights::tensor(stored, self.folder)
    }

    /// `graph` as a function of `parameters`. It may read `given`, which holds those and constants.
    pub(crate) fn function(
        &self,
        graph: &Graph,
        parameters: &[Tensor],
        given: Values,
    ) -> Result<Function> {
        let scope = Scope {
            importer: self,
            parameters: parameters.iter().collect(),
            labels: RefCell::default(),
        };
        let results = scope.evaluate(graph, given)?;
        labelled_function(
            &graph.name,
            &scope.parameters,
            &Vec::from_iter(&results),
            &scope.labels.borrow(),
        )
    }
}

impl Scope<'_> {
    /// The outputs of `graph`.
    pub(crate) fn evaluate<'g>(
        &self,
        graph: &'g Graph,
        mut values: Values<'g>,
    ) -> Result<Vec<Tensor>> {
        ensure!(
            graph.sparse_initializer.is_empty(),
            Unsupported,
            "sparse weights are not supported"
        );
        for stored in &graph.initializer {
            let tensor = self.importer.tensor(stored);
            let tensor =
                tensor.map_err(|error| error.context(format_args!("weight {:?}", stored.name)))?;
            define(&mut values, &stored.name, tensor)?;
        }
        for node in order::sorted(graph)? {
            self.add(node, &mut values)
                .map_err(|error| error.context(format_args!("node {:?}", node.label())))?;
        }
        graph
            .output
            .iter()
            .map(|output| look_up(&values, &output.name).cloned())
            .collect()
    }

    fn add<'g>(&self, node: &'g Node, values: &mut Values<'g>) -> Result<()> {
        let op = &node.op_type;
        let Some(rule) = ops::find(op) else {
            bail!(Unsupported, "the op {op:?} is not supported")
        };
        let outputs = Call::new(self, node, values)?
            .import(rule)
            .map_err(|error| {
                if error.message().starts_with(&format!("{op}:")) {
                    error
                } else {
                    error.context(op)
                }
            })?;
        for (position, name) in node
            .output
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let Some(output) = outputs.get(position) else {
                bail!(
                    Unsupported,
                    "{op} does not give the output {name:?}, at position {position}"
                )
            };
            ensure!(
                output.rank() <= MAX_AXES,
                Limit,
                "its output has more than {MAX_AXES} axes"
            );
            if output.is_symbolic() {
                self.labels
                    .borrow_mut()
                    .push((output.clone(), node.label().to_owned()));
            }
            define(values, name, output.clone())?;
        }
        Ok(())
    }

    /// The value of `tensor`, if it is the same in every call.
    pub(crate) fn known_value(&self, tensor: &Tensor) -> Option<Tensor> {
        if !tensor.is_symbolic() {
            return Some(tensor.clone());
        }
        self.compiled(tensor)?
            .results()
            .next()?
            .input(0)?
            .source()
            .node()
            .value()
    }

    /// The shape of `tensor`, with a number for each size that is the same in every call.
    pub(crate) fn known_shape(&self, tensor: &Tensor) -> Shape {
        let followed = || {
            let function = (!tensor.shape().is_concrete()).then(|| self.compiled(tensor))??;
            Some(
                function
                    .results()
                    .next()?
                    .input(0)?
                    .source()
                    .shape()
                    .clone(),
            )
        };
        followed().unwrap_or_else(|| tensor.shape().clone())
    }

    /// The size of one axis, if it is the same in every call.
    pub(crate) fn known_size(&self, tensor: &Tensor, axis: usize) -> Option<usize> {
        tensor.shape().dims()[axis]
            .size()
            .or_else(|| self.known_shape(tensor).dims()[axis].size())
    }

    /// Asks the compiler, which follows sizes through shape arithmetic as a recording cannot. A fault that it
    /// finds is left for the compilation of the whole model, which names the node.
    fn compiled(&self, tensor: &Tensor) -> Option<Function> {
        let spent = &self.importer.ops_compiled;
        if spent.get() > MAX_OPS_COMPILED {
            return None;
        }
        let function = labelled_function("", &self.parameters, &[tensor], &[]).ok()?;
        spent.set(spent.get() + function.num_ops());
        let runtime = Runtime::new().with_option("fuse_messages", "false").ok()?;
        Some(
            runtime
                .with_option("pack_weights", "false")
                .ok()?
                .compile(&function)
                .ok()?
                .function()
                .clone(),
        )
    }
}

pub(crate) fn look_up<'v>(values: &'v Values, name: &str) -> Result<&'v Tensor> {
    values
        .get(name)
        .ok_or_else(|| error!(Format, "no input, weight or node gives the value {name:?}"))
}

fn define<'g>(values: &mut Values<'g>, name: &'g str, tensor: Tensor) -> Result<()> {
    ensure!(
        values.insert(name, tensor).is_none(),
        Format,
        "two values are named {name:?}"
    );
    Ok(())
}
