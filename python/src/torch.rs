//! Runs the expressions over nodes and edges that `sinew_gnn.torch` records. It knows nothing of PyTorch.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use sinew::interop::{Elements, Tape};
use sinew::{Error, ErrorKind, Tensor, Topology};

use crate::arrays;
use crate::error::Result;
use crate::threads;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Ids>()?;
    module.add_class::<Edges>()?;
    module.add_class::<Value>()?;
    module.add_class::<Backward>()?;
    module.add_function(wrap_pyfunction!(evaluate, module)?)
}

/// One end of every edge, in 32 bits each. Graphs share it.
#[pyclass(frozen)]
struct Ids(sinew::index::Ids);

#[pymethods]
impl Ids {
    #[new]
    fn new(py: Python<'_>, ids: &Value, threads: usize) -> Result<Self> {
        Ok(Self(threads::run(py, threads, || (&ids.0).try_into())?))
    }

    /// Whether the ids from position `start` on begin with `others`.
    fn holds(&self, py: Python<'_>, start: usize, others: PyBuffer<i64>) -> PyResult<bool> {
        let others = others.to_vec(py)?;
        let is_same = |(position, &id)| self.0.get(position) == Some(id as usize);
        Ok((start..).zip(&others).all(is_same))
    }
}

/// A bipartite graph, which keeps its sorted forms.
#[pyclass(frozen)]
struct Edges(Topology);

#[pymethods]
impl Edges {
    #[new]
    fn new(src: &Ids, dst: &Ids, sources: usize, destinations: usize) -> Result<Self> {
        let topology = Topology::bipartite(sources, destinations, &src.0, &dst.0)?;
        Ok(Self(topology))
    }
}

/// A tensor, which may be lazy.
#[pyclass(frozen)]
struct Value(Tensor);

#[pymethods]
impl Value {
    #[new]
    fn new(array: &Bound<'_, PyAny>, copy: &Bound<'_, PyAny>) -> Result<Self> {
        arrays::from_numpy_by(array, copy).map(Self)
    }
}

/// The way back from a result to its tracked inputs.
#[pyclass]
struct Backward {
    tape: Option<Tape>,
    inputs: Vec<sinew::GradientId>,
}

#[pymethods]
impl Backward {
    /// The gradient for each tracked input, or `None` where none arrives. Unless told to `keep`, it runs only once.
    fn run<'py>(
        this: &Bound<'py, Self>,
        upstream: &Value,
        keep: bool,
        threads: usize,
    ) -> Result<Vec<Option<Bound<'py, PyAny>>>> {
        let py = this.py();
        let mut this = this.borrow_mut();
        let tape = if keep {
            this.tape.clone()
        } else {
            this.tape.take()
        };
        let inputs = this.inputs.clone();
        drop(this);
        let gradients = threads::run(py, threads, || {
            let tape = tape.ok_or_else(|| invalid("the tape was already freed"))?;
            let all = tape.backward_with(&upstream.0)?;
            let find = |id| Some(all.iter().find(|(own, _)| *own == id)?.1.clone());
            let wanted: Vec<Option<Tensor>> = inputs.into_iter().map(find).collect();
            // A gradient that two hold would be copied.
            drop(all);
            wanted
                .into_iter()
                .map(|gradient| gradient.map(Elements::try_from).transpose())
                .collect::<sinew::Result<Vec<_>>>()
        })?;
        let lend = |elements| arrays::to_numpy(py, elements);
        gradients
            .into_iter()
            .map(|gradient| gradient.map(lend).transpose())
            .collect()
    }
}

/// An operation's name, the positions of the earlier steps that it reads, and its whole-number arguments.
type Step = (String, Vec<usize>, Vec<isize>);

/// What `evaluate` returns: the last step's elements, the way back from step `root`, and the steps in `keep`.
type Evaluated<'py> = (Option<Bound<'py, PyAny>>, Backward, Vec<Value>);

/// Runs `steps`, among which `input` stands for one of `inputs`. Only if told to `read` does it compute the last one.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
fn evaluate<'py>(
    py: Python<'py>,
    edges: Option<&Edges>,
    inputs: Vec<Py<Value>>,
    steps: Vec<Step>,
    root: usize,
    keep: Vec<usize>,
    read: bool,
    threads: usize,
) -> Result<Evaluated<'py>> {
    let (elements, backward, kept) = threads::run(py, threads, || {
        // The planner takes a handle for a later use, so each value is dropped at its last one.
        let mut uses = vec![0usize; steps.len()];
        let operands = steps.iter().flat_map(|(_, operands, _)| operands);
        let last = steps.len().wrapping_sub(1);
        for &position in operands.chain(&keep).chain([&root, &last]) {
            *at(uses.get_mut(position))? += 1;
        }
        let mut values: Vec<Option<Tensor>> = Vec::new();
        let mut take = |values: &mut Vec<Option<Tensor>>, position: usize| {
            let slot = at(values.get_mut(position))?;
            uses[position] -= 1;
            at(if uses[position] == 0 {
                slot.take()
            } else {
                slot.clone()
            })
        };
        let mut tracked = Vec::new();
        for (name, operands, numbers) in &steps {
            let operands = operands
                .iter()
                .map(|&position| take(&mut values, position))
                .collect::<sinew::Result<Vec<_>>>()?;
            let value = match (name.as_str(), &numbers[..]) {
                ("input", &[position]) => at(inputs.get(position as usize))?.get().0.clone(),
                _ => apply(edges, name, &operands, numbers)?,
            };
            if name == "tracked" {
                tracked.extend(value.gradient_id());
            }
            values.push(Some(value));
        }
        let backward = Backward {
            tape: Some(Tape::of(&take(&mut values, root)?)),
            inputs: tracked,
        };
        let kept = keep
            .iter()
            .map(|&position| take(&mut values, position).map(Value))
            .collect::<sinew::Result<Vec<_>>>()?;
        let result = take(&mut values, last)?;
        let elements = read.then(|| Elements::try_from(result)).transpose()?;
        Ok((elements, backward, kept))
    })?;
    let array = elements.map(|elements| arrays::to_numpy(py, elements));
    Ok((array.transpose()?, backward, kept))
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Input, message)
}

fn at<T>(found: Option<T>) -> sinew::Result<T> {
    found.ok_or_else(|| invalid("a step refers to nothing"))
}

fn apply(
    edges: Option<&Edges>,
    name: &str,
    operands: &[Tensor],
    numbers: &[isize],
) -> sinew::Result<Tensor> {
    // The graph whose destinations are the nodes in row `end` of the edge index.
    let toward = |end: isize| {
        let graph = &at(edges)?.0;
        match end {
            0 => graph.reversed(),
            _ => Ok(graph.clone()),
        }
    };
    let unsigned = || numbers.iter().map(|&n| n as usize).collect::<Vec<_>>();
    match (name, operands, numbers) {
        ("at_end", [nodes], &[end]) => toward(end)?.dst(nodes),
        ("edge_sum", [messages], &[end]) => toward(end)?.sum(messages),
        ("edge_max", [messages], &[end]) => toward(end)?.max(messages),
        ("edge_min", [messages], &[end]) => toward(end)?.min(messages),
        ("edge_softmax", [scores], &[end]) => toward(end)?.softmax(scores),

        ("tracked", [x], []) => x.tracked(),
        ("detach", [x], []) => Ok(x.detach()),
        ("store", [x], []) => x.store(),
        ("neg", [x], []) => -x,
        ("abs", [x], []) => x.abs(),
        ("sign", [x], []) => x.sign(),
        ("sqrt", [x], []) => x.sqrt(),
        ("exp", [x], []) => x.exp(),
        ("expm1", [x], []) => x.expm1(),
        ("log", [x], []) => x.log(),
        ("log1p", [x], []) => x.log1p(),
        ("sin", [x], []) => x.sin(),
        ("cos", [x], []) => x.cos(),
        ("tanh", [x], []) => x.tanh(),
        ("sigmoid", [x], []) => x.sigmoid(),
        ("softplus", [x], []) => x.softplus(),
        ("erf", [x], []) => x.erf(),
        ("relu", [x], []) => x.relu(),
        ("not", [x], []) => x.logical_not(),

        ("add", [a, b], []) => a + b,
        ("sub", [a, b], []) => a - b,
        ("mul", [a, b], []) => a * b,
        ("div", [a, b], []) => a / b,
        ("pow", [a, b], []) => a.pow(b),
        ("maximum", [a, b], []) => a.maximum(b),
        ("minimum", [a, b], []) => a.minimum(b),
        ("eq", [a, b], []) => a.eq(b),
        ("ne", [a, b], []) => a.ne(b),
        ("lt", [a, b], []) => a.lt(b),
        ("le", [a, b], []) => a.le(b),
        ("gt", [a, b], []) => a.gt(b),
        ("ge", [a, b], []) => a.ge(b),
        ("and", [a, b], []) => a.logical_and(b),
        ("or", [a, b], []) => a.logical_or(b),
        ("select", [mask, a, b], []) => mask.select(a, b),

        ("matmul", [a, b], []) => a.matmul(b),
        ("matmul_transposed", [a, b], []) => a.matmul_transposed(b),
        ("lookup", [table, ids], []) => table.gather(0, ids),
        ("sum", [x], axes) => x.sum_keepdim(axes),
        ("max", [x], axes) => x.max_keepdim(axes),
        ("min", [x], axes) => x.min_keepdim(axes),
        ("softmax", [x], &[axis]) => x.softmax(axis),
        ("log_softmax", [x], &[axis]) => x.log_softmax(axis),

        ("reshape", [x], _) => x.reshape(unsigned()),
        ("broadcast", [x], _) => x.broadcast(unsigned()),
        ("permute", [x], _) => x.permute(&unsigned()),
        ("slice", [x], &[axis, start, end]) => x.slice(axis, start as usize..end as usize),
        ("concat", parts, &[axis]) => Tensor::concat(parts, axis),
        _ => Err(invalid(format_args!(
            "there is no step {name} of {} operands and the numbers {numbers:?}",
            operands.len()
        ))),
    }
}
