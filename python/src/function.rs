//! Stored functions and ONNX models, compiled and called on NumPy arrays.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sinew::function::{Argument, Compiled, Node, Runtime};
use sinew::interop::Elements;
use sinew::io::{load, load_from, save_to};
use sinew::{Error, ErrorKind, Tensor};
use sinew_cli::files::extension;

use crate::arrays::{from_numpy, to_numpy};
use crate::error::Result;
use crate::threads;

#[pyclass(frozen)]
pub struct Function {
    /// As it was read, since only that form is made to be stored.
    function: sinew::function::Function,
    compiled: Compiled,
}

/// The name of an input or an output, its element type unless it is a graph, and its shape.
type Port = (String, Option<&'static str>, String);

#[pymethods]
impl Function {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        let read = || Self::compile(read(&path)?);
        Ok(threads::run(py, 0, read).map_err(|error| error.in_file(&path))?)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        Ok(threads::run(py, 0, || Self::compile(load_from(bytes)?))?)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        threads::run(py, 0, || save_to(&mut bytes, &self.function))?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn inputs(&self) -> Vec<Port> {
        self.function.parameters().filter_map(port).collect()
    }

    fn outputs(&self) -> Vec<Port> {
        self.function.results().filter_map(port).collect()
    }

    /// Takes an array or a [`Topology`] for each parameter, in order.
    fn call<'py>(
        &self,
        py: Python<'py>,
        arguments: Vec<Bound<'py, PyAny>>,
        threads: usize,
    ) -> Result<Vec<Bound<'py, PyAny>>> {
        let convert = |argument: &Bound<'py, PyAny>| -> Result<Box<dyn Argument>> {
            Ok(match argument.cast::<Topology>() {
                Ok(graph) => Box::new(graph.get().0.clone()),
                Err(_) => Box::new(from_numpy(argument)?),
            })
        };
        let arguments = arguments.iter().map(convert).collect::<Result<Vec<_>>>()?;
        let arguments = Vec::from_iter(arguments.iter().map(Box::as_ref));
        let results: Vec<Elements> = threads::run(py, threads, || {
            let results = self.compiled.call(&arguments)?;
            results.into_iter().map(Elements::try_from).collect()
        })?;
        results
            .into_iter()
            .map(|result| to_numpy(py, result))
            .collect()
    }
}

impl Function {
    fn compile(function: sinew::function::Function) -> sinew::Result<Self> {
        let compiled = Runtime::new().compile(&function)?;
        Ok(Self { function, compiled })
    }
}

fn read(path: &Path) -> sinew::Result<sinew::function::Function> {
    match extension(path).as_str() {
        "onnx" => sinew::onnx::load(path),
        "json" => sinew::function::Function::from_json(&std::fs::read_to_string(path)?),
        _ => load(path),
    }
}

fn port(node: Node<'_>) -> Option<Port> {
    let value = node.output(0)?;
    let dtype = value.dtype().map(|dtype| dtype.name());
    Some((node.friendly_name(), dtype, value.shape().to_string()))
}

/// A graph, as the argument of a `Function`. It keeps its sorted edges between calls.
///
/// `edge_index` has the shape `[2, edges]`. For a bipartite graph, `num_nodes` is a pair: the sources and the targets.
#[pyclass(frozen, module = "sinew_gnn")]
pub struct Topology(sinew::Topology);

#[derive(FromPyObject)]
enum Nodes {
    One(usize),
    Two([usize; 2]),
}

#[pymethods]
impl Topology {
    #[new]
    fn new(py: Python<'_>, edge_index: &Bound<'_, PyAny>, num_nodes: Nodes) -> Result<Self> {
        let edge_index = from_numpy(&py.import("numpy")?.call_method1("asarray", (edge_index,))?)?;
        let build = || {
            let [src, dst] = ends(&edge_index)?;
            match num_nodes {
                Nodes::One(nodes) => sinew::Topology::from_edges(nodes, &src, &dst),
                Nodes::Two([sources, targets]) => {
                    sinew::Topology::bipartite(sources, targets, &src, &dst)
                }
            }
        };
        Ok(Self(threads::run(py, 0, build)?))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

fn ends(edge_index: &Tensor) -> sinew::Result<[Tensor; 2]> {
    let &[2, edges] = edge_index.sizes()? else {
        let message = format!("an edge index is [2, edges], not {}", edge_index.shape());
        return Err(Error::new(ErrorKind::Shape, message));
    };
    let row = |row: usize| edge_index.slice(0, row..=row)?.reshape([edges]);
    Ok([row(0)?, row(1)?])
}
