//! A model as its file describes it.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use sinew_runtime::Function;
use sinew_storage::internal::{ensure, error};
use sinew_storage::{Error, Result};

use crate::port::Port;
use crate::proto::{GraphProto, ModelProto, NodeProto, is_standard};
use crate::scope::Importer;
use crate::{decode, ops};

const MIN_OPSET: i64 = 11;
/// A later opset may give an op another meaning under the same name, as opset 13 did to `Softmax`.
/// Before raising this, read the changes that the new opset makes to the supported ops.
const MAX_OPSET: i64 = 29;

/// The function that the ONNX file at `path` computes: [`OnnxModel::read`], then [`OnnxModel::to_function`].
///
/// ```
/// # use sinew_onnx::load;
/// # use sinew_runtime::Runtime;
/// # use sinew_tensor::Tensor;
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/gcn.onnx");
/// let gcn = Runtime::new().compile(&load(path)?)?;
/// let x = Tensor::full([3, 5], 1.0f32)?;
/// let edge_index = Tensor::new([[0i64, 1], [1, 2]])?;
/// assert_eq!(gcn.call(&[&x, &edge_index])?[0].shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Function> {
    OnnxModel::read(path)?.to_function()
}

/// A decoded ONNX file. It can be described whether or not Sinew can run it.
///
/// Its names are the file's own text, so escape them before showing them in a terminal.
///
/// ```
/// # use sinew_onnx::OnnxModel;
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/gcn.onnx");
/// let model = OnnxModel::read(path)?;
/// assert_eq!(model.inputs()[0].to_string(), "x: f32 [num_nodes, 5]");
/// assert_eq!(model.op_counts()["Gemm"], 2);
/// assert!(model.unsupported_ops().is_empty());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub struct OnnxModel {
    graph: GraphProto,
    producer: String,
    opset: i64,
    path: Option<PathBuf>,
}

impl OnnxModel {
    /// Decodes the file at `path`. Weights in other files are not read yet.
    ///
    /// # Errors
    /// If the file cannot be read, is cut short, is no ONNX model, or is larger than the format's 2 GiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || Self::new(decode::file(path)?, Some(std::path::absolute(path)?));
        read().map_err(|error| error.in_file(path))
    }

    /// As [`OnnxModel::read`], from memory. Such a model has no folder, so its weights must be inside it.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::new(decode::bytes(bytes.into())?, None)
    }

    fn new(model: ModelProto, path: Option<PathBuf>) -> Result<Self> {
        let graph = model
            .graph
            .ok_or_else(|| error!(Format, "this is no ONNX model: it has no graph"))?;
        let opset = model
            .opset_import
            .iter()
            .find(|opset| is_standard(&opset.domain));
        let opset = opset
            .ok_or_else(|| error!(Format, "the model names no ONNX opset; is it cut short?"))?;
        let producer = format!("{} {}", model.producer_name, model.producer_version)
            .trim()
            .to_owned();
        Ok(Self {
            graph,
            producer,
            opset: opset.version,
            path,
        })
    }

    /// The name of its graph.
    pub fn name(&self) -> &str {
        &self.graph.name
    }

    /// The program that wrote it, with its version. It may be empty.
    pub fn producer(&self) -> &str {
        &self.producer
    }

    /// The version of the standard ops that it uses.
    pub fn opset(&self) -> i64 {
        self.opset
    }

    /// What a call must be given, in order. An input for which the file holds a value is a weight, not listed here.
    pub fn inputs(&self) -> Vec<Port> {
        let weights: HashSet<_> = self
            .graph
            .initializer
            .iter()
            .map(|weight| &weight.name)
            .collect();
        self.graph
            .input
            .iter()
            .filter(|input| !weights.contains(&input.name))
            .map(Port::new)
            .collect()
    }

    /// What a call returns, in order, as the file declares it.
    pub fn outputs(&self) -> Vec<Port> {
        self.graph.output.iter().map(Port::new).collect()
    }

    /// The number of elements in all its initialisers.
    pub fn num_parameters(&self) -> usize {
        let size = |&size: &i64| usize::try_from(size.max(0)).unwrap_or(usize::MAX);
        let count = |dims: &[i64]| dims.iter().map(size).fold(1, usize::saturating_mul);
        self.graph
            .initializer
            .iter()
            .map(|weight| count(&weight.dims))
            .fold(0, usize::saturating_add)
    }

    /// The files beside the model that hold weights of its own.
    pub fn external_files(&self) -> Vec<PathBuf> {
        let Some(folder) = self.path.as_deref().and_then(Path::parent) else {
            return Vec::new();
        };
        let attributes = self.nodes().flat_map(|node| &node.attribute);
        let branches = self.nodes().flat_map(NodeProto::subgraphs);
        let initializers = branches
            .chain([&self.graph])
            .flat_map(|graph| &graph.initializer);
        let constants = attributes.filter_map(|attribute| attribute.t.as_deref());
        let entries = initializers
            .chain(constants)
            .flat_map(|tensor| &tensor.external_data);
        let files: std::collections::BTreeSet<_> = entries
            .filter(|entry| entry.key == "location")
            .map(|entry| folder.join(&entry.value))
            .collect();
        files.into_iter().collect()
    }

    /// How many nodes have each op, those inside branches included. An op that is not standard is `domain.Name`.
    pub fn op_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        self.nodes()
            .for_each(|node| *counts.entry(node.op_name()).or_default() += 1);
        counts
    }

    /// Its ops that are not among [`supported_ops`](crate::supported_ops), in alphabetical order.
    pub fn unsupported_ops(&self) -> Vec<String> {
        self.op_counts()
            .into_keys()
            .filter(|name| ops::find(name).is_none())
            .collect()
    }

    /// The function that the model computes. Parameters and results have the names of its inputs and outputs,
    /// and each operation's friendly name is that of the node that it came from.
    ///
    /// # Errors
    /// [`Unsupported`](sinew_storage::ErrorKind::Unsupported) for an opset outside 11 to 29, or for unsupported ops,
    /// all of which it names. Any other fault, such as a cycle or shapes that cannot fit, names its node or weight.
    pub fn to_function(&self) -> Result<Function> {
        self.import().map_err(|error: Error| match &self.path {
            Some(path) => error.in_file(path),
            None => error,
        })
    }

    fn import(&self) -> Result<Function> {
        let opset = self.opset;
        let missing = self.unsupported_ops();
        ensure!(
            opset >= MIN_OPSET,
            Unsupported,
            "the model has opset {opset}; export it with opset {MIN_OPSET} or later"
        );
        ensure!(
            opset <= MAX_OPSET,
            Unsupported,
            "the model has opset {opset}, which is newer than Sinew knows; export it with opset {MAX_OPSET} or earlier"
        );
        ensure!(
            missing.is_empty(),
            Unsupported,
            "unsupported ops: {}",
            missing.join(", ").escape_debug()
        );
        let inputs = self.inputs();
        let parameters = inputs
            .iter()
            .map(Port::parameter)
            .collect::<Result<Vec<_>>>()?;
        let given = inputs
            .iter()
            .map(Port::name)
            .zip(parameters.iter().cloned())
            .collect();
        let importer = Importer::new(opset, self.path.as_deref().and_then(Path::parent));
        let mut function = importer.function(&self.graph, &parameters, given)?;
        self.name_outputs(&mut function)?;
        Ok(function)
    }

    /// Gives the results the names of the outputs, after checking their declared types.
    fn name_outputs(&self, function: &mut Function) -> Result<()> {
        let results = Vec::from_iter(
            function
                .outputs()
                .map(|result| (result.node().index(), result.dtype())),
        );
        for ((index, dtype), output) in results.into_iter().zip(self.outputs()) {
            if let Some((declared, computed)) = output.dtype().zip(dtype) {
                let name = output.name();
                ensure!(
                    declared == computed,
                    DType,
                    "the output {name:?} is {computed}, but is declared {declared}"
                );
            }
            function.set_friendly_name(index, output.name())?;
        }
        Ok(())
    }

    /// Every node, those of subgraphs included, in no particular order.
    fn nodes(&self) -> impl Iterator<Item = &NodeProto> {
        let mut pending = Vec::from_iter(&self.graph.node);
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.subgraphs().flat_map(|graph| &graph.node));
            Some(node)
        })
    }
}

impl fmt::Debug for OnnxModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "OnnxModel({:?}, opset {}, {} nodes)",
            self.name(),
            self.opset,
            self.nodes().count()
        )
    }
}
