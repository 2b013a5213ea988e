//! Copies a function operation by operation, and lets each rule offer something better.
//!
//! What a rule builds goes through the rules too, and each operation sees its inputs already rewritten. So one
//! sweep is enough: a folded constant reveals a size, which makes two operations equal, and so on.

use std::sync::Arc;

use sinew_storage::Result;
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Op, Outputs, Type};
use smallvec::smallvec;

use super::share::Seen;
use super::sizes::Sizes;
use super::{Pass, Passes, fold, identities, scatter, sizes};
use crate::function::Function;
use crate::step::{Kind, Step, Steps, Value, Values, at_node};

/// An operation that is about to be added. It has passed its shape rule.
pub(super) struct Call<'a> {
    pub(super) op: &'a Op,
    pub(super) inputs: &'a [Value],
    pub(super) types: &'a [Type],
}

/// The values that stand for a call's outputs, or `None` if the rule does not apply.
pub(super) type Replacement = Result<Option<Values>>;

pub(super) fn replace_by(value: Value) -> Replacement {
    Ok(Some(smallvec![value]))
}

type Rule = fn(&mut Rewriter, &Call) -> Replacement;

const RULES: [(Pass, Rule); 10] = [
    (Pass::FoldConstants, fold::take_constant_branch),
    (Pass::FoldConstants, fold::compute_constants),
    (Pass::Simplify, identities::drop_unchanging_op),
    (Pass::Simplify, identities::undo_reshapes),
    (Pass::Simplify, identities::let_arithmetic_broadcast),
    (Pass::Simplify, sizes::reuse_known_sizes),
    (Pass::Simplify, sizes::compare_known_sizes),
    (Pass::Simplify, sizes::slice_by_known_sizes),
    (Pass::Simplify, sizes::reshape_to_known_sizes),
    (Pass::FuseMessages, scatter::scatter_whole_rows),
];

/// For each step of the function being copied, the values that stand for its outputs.
pub(super) struct Copies(Vec<Values>);

impl Copies {
    pub(super) fn of(&self, value: Value) -> Value {
        self.0[value.step][value.output]
    }
}

#[derive(Default)]
pub(super) struct Rewriter {
    pub(super) steps: Vec<Step>,
    pub(super) sizes: Sizes,
    passes: Passes,
    seen: Seen,
    /// The friendly name of the node being copied, which whatever replaces it inherits.
    label: Option<Arc<str>>,
}

impl Rewriter {
    /// The rewritten function. `first` may replace an operation, given by its position, before any rule sees it.
    pub(super) fn sweep(
        function: &Function,
        passes: Passes,
        first: impl FnMut(&mut Self, usize, &Copies) -> Replacement,
    ) -> Result<Function> {
        let mut rewriter = Self {
            passes,
            ..Self::default()
        };
        let parameters = function
            .parameter_steps()
            .iter()
            .map(|step| rewriter.push(step.clone())[0]);
        let parameters: Vec<_> = parameters.collect();
        let values = rewriter.copy(function, &parameters, first)?;
        let mut steps = rewriter.steps;
        for (value, result) in values.into_iter().zip(function.results()) {
            steps.push(Step {
                label: Some(result.friendly_name().into()),
                ..Step::result(&steps, value)?
            });
        }
        Function::from_steps(function.name(), steps)
    }

    /// Adds the body of `function`, applied to `arguments`, and gives its results.
    pub(super) fn copy(
        &mut self,
        function: &Function,
        arguments: &[Value],
        mut first: impl FnMut(&mut Self, usize, &Copies) -> Replacement,
    ) -> Result<Values> {
        let mut copies = Copies(
            arguments
                .iter()
                .map(|&argument| smallvec![argument])
                .collect(),
        );
        for index in function.middle() {
            let step = &function.steps()[index];
            let name = function.node(index).friendly_name();
            self.label = Some(name.as_str().into());
            let values = match &step.kind {
                Kind::Op(op) => first(self, index, &copies).transpose().unwrap_or_else(|| {
                    self.add(
                        op,
                        &step
                            .inputs
                            .iter()
                            .map(|&input| copies.of(input))
                            .collect::<Values>(),
                    )
                }),
                Kind::Constant(value) => self.constant(value.clone()).map(|value| smallvec![value]),
                Kind::Parameter(_) | Kind::Result => unreachable!("they are at the two ends"),
            };
            copies
                .0
                .push(values.map_err(|error| at_node(error, &name))?);
        }
        Ok(function
            .result_steps()
            .iter()
            .map(|result| copies.of(result.inputs[0]))
            .collect())
    }

    fn add(&mut self, op: &Op, inputs: &[Value]) -> Result<Values> {
        let key = Seen::key(op, inputs).filter(|_| self.passes.has(Pass::ShareSubexpressions));
        if let Some(earlier) = key.as_ref().and_then(|key| self.seen.operations.get(key)) {
            return Ok(earlier.clone());
        }
        let mut types = self.steps.infer(op, inputs)?;
        if self.passes.has(Pass::Simplify) {
            sizes::refine(self, op, inputs, &mut types)?;
        }
        let call = Call {
            op,
            inputs,
            types: &types,
        };
        let passes = self.passes;
        let mut rules = RULES.iter().filter(|&&(pass, _)| passes.has(pass));
        let replacement = rules.find_map(|(_, rule)| rule(self, &call).transpose());
        let values = replacement.unwrap_or_else(|| Ok(self.push_op(op, inputs, types)))?;
        self.seen
            .operations
            .extend(key.map(|key| (key, values.clone())));
        Ok(values)
    }

    /// Adds an operation of one output, or whatever the rules make of it.
    pub(super) fn apply(&mut self, op: impl Into<Op>, inputs: &[Value]) -> Result<Value> {
        Ok(self.add(&op.into(), inputs)?[0])
    }

    pub(super) fn constant(&mut self, value: Tensor) -> Result<Value> {
        let key = if self.passes.has(Pass::ShareSubexpressions) {
            Seen::contents(&value)?
        } else {
            None
        };
        if let Some(&earlier) = key.as_ref().and_then(|key| self.seen.constants.get(key)) {
            return Ok(earlier);
        }
        let value = self.push(Step {
            label: self.label.clone(),
            ..Step::constant(value)
        })[0];
        self.seen.constants.extend(key.map(|key| (key, value)));
        Ok(value)
    }

    /// Adds an operation as it is.
    pub(super) fn push_op(&mut self, op: &Op, inputs: &[Value], types: Outputs<Type>) -> Values {
        self.push(Step {
            kind: Kind::Op(op.clone()),
            inputs: inputs.into(),
            types,
            label: self.label.clone(),
        })
    }

    fn push(&mut self, step: Step) -> Values {
        let index = self.steps.len();
        let values: Values = (0..step.types.len())
            .map(|output| Value {
                step: index,
                output,
            })
            .collect();
        for (&value, ty) in values.iter().zip(&step.types) {
            self.sizes.note_origins(value, ty);
        }
        self.steps.push(step);
        values
    }
}
