//! Walking a graph node by node, and recording what it computes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use sinew_runtime::internal::labelled_function;
use sinew_runtime::{Function, Runtime};
use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{Result, Shape};
use sinew_tensor::Tensor;

use crate::call::OpCall;
use crate::patterns::{Producers, expanded_log_softmax};
use crate::proto::{GraphProto, NodeProto, TensorProto};
use crate::{MAX_RANK, ops, order, weights};

/// Finding a static value or shape compiles every op that it depends on, which is quadratic if
/// every node asks. Past this total, the remaining ones count as unknown.
const MAX_OPS_COMPILED: usize = 1 << 20;

/// Each step of a recurrent op becomes some twenty ops, but takes no room in the file. This bounds
/// the steps of a whole model.
const MAX_UNROLLED_STEPS: usize = 4096;

/// Tensors by the names that the file gives them.
pub(crate) type SymbolTable<'a> = HashMap<&'a str, Tensor>;

/// What all the graphs of one model share.
pub(crate) struct Importer<'a> {
    pub(crate) opset: i64,
    folder: Option<&'a Path>,
    ops_compiled: Cell<usize>,
    unrolled_steps: Cell<usize>,
}

/// One function while it is recorded: the main graph, or a branch of an `If`.
pub(crate) struct FunctionScope<'a> {
    pub(crate) importer: &'a Importer<'a>,
    parameters: Vec<&'a Tensor>,
    /// The node that each symbolic value came from, so that errors in a call can name it.
    labels: RefCell<Vec<(Tensor, String)>>,
}

impl<'a> Importer<'a> {
    pub(crate) fn new(opset: i64, folder: Option<&'a Path>) -> Self {
        Self {
            opset,
            folder,
            ops_compiled: Cell::new(0),
            unrolled_steps: Cell::new(0),
        }
    }

    pub(crate) fn count_unrolled_steps(&self, steps: usize) -> Result<()> {
        let total = self.unrolled_steps.get().saturating_add(steps);
        ensure!(
            total <= MAX_UNROLLED_STEPS,
            Limit,
            "the model's recurrent ops have more than {MAX_UNROLLED_STEPS} steps in all"
        );
        self.unrolled_steps.set(total);
        Ok(())
    }

    pub(crate) fn tensor(&self, stored: &TensorProto) -> Result<Tensor> {
        weights::tensor(stored, self.folder)
    }

    /// Records `graph` as a function of `parameters`. `given` names them, and any constants that
    /// the graph captures.
    pub(crate) fn function(
        &self,
        graph: &GraphProto,
        parameters: &[Tensor],
        given: SymbolTable,
    ) -> Result<Function> {
        let scope = FunctionScope {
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

impl FunctionScope<'_> {
    /// Converts every node of `graph`, and returns its outputs.
    pub(crate) fn evaluate<'g>(
        &self,
        graph: &'g GraphProto,
        mut values: SymbolTable<'g>,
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
        let mut producers = Producers::new();
        for node in order::topological_sort(graph)? {
            self.convert_node(node, &producers, &mut values)
                .map_err(|error| error.context(format_args!("node {:?}", node.label())))?;
            producers.extend(node.output.iter().map(|name| (name.as_str(), node)));
        }
        graph
            .output
            .iter()
            .map(|output| look_up(&values, &output.name).cloned())
            .collect()
    }

    fn convert_node<'g>(
        &self,
        node: &'g NodeProto,
        producers: &Producers,
        values: &mut SymbolTable<'g>,
    ) -> Result<()> {
        let op = &node.op_type;
        let Some(converter) = ops::find(op) else {
            bail!(Unsupported, "the op {op:?} is not supported")
        };
        let mut outputs = OpCall::new(self, node, values)?
            .import(converter)
            .map_err(|error| {
                if error.message().starts_with(&format!("{op}:")) {
                    error
                } else {
                    error.context(op)
                }
            })?;
        if let Some(exact) = expanded_log_softmax(self, node, producers, values)? {
            outputs = vec![exact];
        }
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
                output.rank() <= MAX_RANK,
                Limit,
                "its output has more than {MAX_RANK} axes"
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
    pub(crate) fn static_value(&self, tensor: &Tensor) -> Option<Tensor> {
        if !tensor.is_symbolic() {
            return Some(tensor.clone());
        }
        let function = self.constant_folded(tensor)?;
        let result = function.results().next()?.input(0)?.source();
        result.node().value()
    }

    /// The shape of `tensor`, with a number for each size that is the same in every call.
    pub(crate) fn static_shape(&self, tensor: &Tensor) -> Shape {
        if tensor.shape().is_concrete() {
            return tensor.shape().clone();
        }
        let inferred = || {
            let function = self.constant_folded(tensor)?;
            let result = function.results().next()?.input(0)?.source();
            Some(result.shape().clone())
        };
        inferred().unwrap_or_else(|| tensor.shape().clone())
    }

    /// The size of one axis, if it is the same in every call.
    pub(crate) fn static_size(&self, tensor: &Tensor, axis: usize) -> Option<usize> {
        tensor.shape().dims()[axis]
            .size()
            .or_else(|| self.static_shape(tensor).dims()[axis].size())
    }

    /// Compiles the ops that lead to `tensor`. The compiler folds constants and infers sizes
    /// through shape arithmetic, which recording alone does not.
    ///
    /// Errors are dropped here, since compiling the whole model finds them again and names the node.
    fn constant_folded(&self, tensor: &Tensor) -> Option<Function> {
        let spent = &self.importer.ops_compiled;
        if spent.get() > MAX_OPS_COMPILED {
            return None;
        }
        let function = labelled_function("", &self.parameters, &[tensor], &[]).ok()?;
        spent.set(spent.get() + function.num_ops());
        // The result is never run, so the passes that only make it faster are skipped.
        let runtime = Runtime::new().with_option("fuse_messages", "false").ok()?;
        let runtime = runtime.with_option("pack_weights", "false").ok()?;
        Some(runtime.compile(&function).ok()?.function().clone())
    }
}

pub(crate) fn look_up<'v>(values: &'v SymbolTable, name: &str) -> Result<&'v Tensor> {
    values
        .get(name)
        .ok_or_else(|| error!(Format, "no input, weight or node gives the value {name:?}"))
}

fn define<'g>(values: &mut SymbolTable<'g>, name: &'g str, tensor: Tensor) -> Result<()> {
    ensure!(
        values.insert(name, tensor).is_none(),
        Format,
        "two values are named {name:?}"
    );
    Ok(())
}
