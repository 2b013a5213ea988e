//! What message, reduce and apply functions have in common: a list of built-ins and closures.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinew_frame::Registry;
use sinew_frame::internal::{Closure, FieldList, check_distinct, check_rows, in_field};
use sinew_storage::Result;
use sinew_tensor::Tensor;

use crate::builtin::Builtin;

/// What a function is called with.
pub(crate) trait FunctionInput: 'static {
    /// What errors call the function.
    const ROLE: &str;

    /// The number of rows that each output must have.
    fn output_rows(&self) -> usize;

    fn evaluate(&self, builtin: &Builtin) -> Result<Tensor>;
}

type ClosureFn<V> = dyn Fn(&V) -> Result<FieldList> + Send + Sync;

// Variants are stored by position: new ones go last.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Part", bound = "", rename_all = "snake_case")]
enum FunctionItem<V> {
    Builtin(Builtin),
    Closure(Closure<ClosureFn<V>>),
}

impl<V> Clone for FunctionItem<V> {
    fn clone(&self) -> Self {
        match self {
            Self::Builtin(builtin) => Self::Builtin(builtin.clone()),
            Self::Closure(closure) => Self::Closure(closure.clone()),
        }
    }
}

/// Built-ins and closures that all read the same state, and write different fields.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "", transparent)]
pub(crate) struct FunctionList<V>(Arc<[FunctionItem<V>]>);

impl<V: FunctionInput> FunctionList<V> {
    pub(crate) fn builtin(builtin: Builtin) -> Self {
        Self([FunctionItem::Builtin(builtin)].into())
    }

    pub(crate) fn closure(code: Arc<ClosureFn<V>>) -> Self {
        Self([FunctionItem::Closure(Closure::new(None, code))].into())
    }

    pub(crate) fn named(self, name: &str) -> Self {
        let code: Arc<ClosureFn<V>> = Arc::new(move |input| self.outputs(input));
        Self([FunctionItem::Closure(Closure::new(Some(name), code))].into())
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(&*other.0).cloned().collect())
    }

    pub(crate) fn builtins(&self) -> impl Iterator<Item = &Builtin> {
        self.0.iter().filter_map(|item| {
            if let FunctionItem::Builtin(builtin) = item {
                Some(builtin)
            } else {
                None
            }
        })
    }

    /// The outputs, with distinct names and the right number of rows.
    pub(crate) fn run(&self, input: &V) -> Result<FieldList> {
        let checked = |outputs: FieldList| {
            check_distinct(&outputs)?;
            for (name, output) in &outputs {
                check_rows(output, input.output_rows()).map_err(in_field(name))?;
            }
            Ok(outputs)
        };
        self.outputs(input)
            .and_then(checked)
            .map_err(|error| error.context(V::ROLE))
    }

    fn outputs(&self, input: &V) -> Result<FieldList> {
        let mut outputs = Vec::new();
        for item in &*self.0 {
            match item {
                FunctionItem::Builtin(builtin) => {
                    outputs.push((builtin.output.clone(), input.evaluate(builtin)?))
                }
                FunctionItem::Closure(closure) if outputs.is_empty() => {
                    outputs = closure.code()?(input)?
                }
                FunctionItem::Closure(closure) => outputs.extend(closure.code()?(input)?),
            }
        }
        Ok(outputs)
    }

    pub(crate) fn bind(&mut self, registry: &Registry) -> Result<()> {
        Arc::make_mut(&mut self.0)
            .iter_mut()
            .try_for_each(|item| match item {
                FunctionItem::Builtin(_) => Ok(()),
                FunctionItem::Closure(closure) => closure.bind(registry),
            })
    }

    pub(crate) fn offer(&self, registry: &mut Registry) -> Result<()> {
        self.0.iter().try_for_each(|item| match item {
            FunctionItem::Builtin(_) => Ok(()),
            FunctionItem::Closure(closure) => closure.offer(registry),
        })
    }
}

impl<V> fmt::Debug for FunctionList<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = self.0.iter().map(|item| -> &dyn fmt::Debug {
            match item {
                FunctionItem::Builtin(builtin) => builtin,
                FunctionItem::Closure(closure) => closure,
            }
        });
        f.debug_list().entries(items).finish()
    }
}
