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
pub(crate) trait View: 'static {
    /// What errors call the function.
    const ROLE: &str;

    /// The number of rows that each output must have.
    fn output_rows(&self) -> usize;

    fn evaluate(&self, builtin: &Builtin) -> Result<Tensor>;
}

type Code<V> = dyn Fn(&V) -> Result<FieldList> + Send + Sync;

// Variants are stored by position: new ones go last.
#[derive(Serialize, Deserialize)]
#[serde(bound = "", rename_all = "snake_case")]
enum Part<V> {
    Builtin(Builtin),
    Closure(Closure<Code<V>>),
}

impl<V> Clone for Part<V> {
    fn clone(&self) -> Self {
        match self {
            Self::Builtin(builtin) => Self::Builtin(builtin.clone()),
            Self::Closure(closure) => Self::Closure(closure.clone()),
        }
    }
}

/// Parts that all read the same state, and write different fields.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "", transparent)]
pub(crate) struct Function<V>(Arc<[Part<V>]>);

impl<V: View> Function<V> {
    pub(crate) fn builtin(builtin: Builtin) -> Self {
        Self([Part::Builtin(builtin)].into())
    }

    pub(crate) fn closure(code: Arc<Code<V>>) -> Self {
        Self([Part::Closure(Closure::new(None, code))].into())
    }

    pub(crate) fn named(self, name: &str) -> Self {
        let code: Arc<Code<V>> = Arc::new(move |view| self.outputs(view));
        Self([Part::Closure(Closure::new(Some(name), code))].into())
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(&*other.0).cloned().collect())
    }

    pub(crate) fn builtins(&self) -> impl Iterator<Item = &Builtin> {
        self.0.iter().filter_map(|part| {
            if let Part::Builtin(builtin) = part {
                Some(builtin)
            } else {
                None
            }
        })
    }

    /// The outputs, with distinct names and the right number of rows.
    pub(crate) fn run(&self, view: &V) -> Result<FieldList> {
        let checked = |outputs: FieldList| {
            check_distinct(&outputs)?;
            for (name, output) in &outputs {
                check_rows(output, view.output_rows()).map_err(in_field(name))?;
            }
            Ok(outputs)
        };
        self.outputs(view)
            .and_then(checked)
            .map_err(|error| error.context(V::ROLE))
    }

    fn outputs(&self, view: &V) -> Result<FieldList> {
        let mut outputs = Vec::new();
        for part in &*self.0 {
            match part {
                Part::Builtin(builtin) => {
                    outputs.push((builtin.output.clone(), view.evaluate(builtin)?))
                }
                Part::Closure(closure) if outputs.is_empty() => outputs = closure.code()?(view)?,
                Part::Closure(closure) => outputs.extend(closure.code()?(view)?),
            }
        }
        Ok(outputs)
    }

    pub(crate) fn bind(&mut self, registry: &Registry) -> Result<()> {
        Arc::make_mut(&mut self.0)
            .iter_mut()
            .try_for_each(|part| match part {
                Part::Builtin(_) => Ok(()),
                Part::Closure(closure) => closure.bind(registry),
            })
    }

    pub(crate) fn offer(&self, registry: &mut Registry) -> Result<()> {
        self.0.iter().try_for_each(|part| match part {
            Part::Builtin(_) => Ok(()),
            Part::Closure(closure) => closure.offer(registry),
        })
    }
}

impl<V> fmt::Debug for Function<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|part| -> &dyn fmt::Debug {
            match part {
                Part::Builtin(builtin) => builtin,
                Part::Closure(closure) => closure,
            }
        });
        f.debug_list().entries(parts).finish()
    }
}
