//! Where a recording starts: parameters and constants.

use sinew_storage::{DType, Dim, Result, Shape};
use sinew_tensor::internal::{self, Type, topology_of};
use sinew_tensor::{Tensor, Topology};

/// A shape of numbers and named symbols: `shape!["nodes", 16]`.
#[macro_export]
macro_rules! shape {
    ($($dim:expr),* $(,)?) => {
        $crate::internal::Shape::from(&[$($crate::internal::Dim::from($dim)),*] as &[$crate::internal::Dim])
    };
}

/// An `f32` tensor that a function will be given. Operations on it are recorded, not run.
///
/// Dimensions may be symbols. Each call then chooses their sizes, and equal names must get equal sizes.
///
/// ```
/// # use sinew_runtime::{parameter, shape};
/// let x = parameter("x", shape!["nodes", 16]);
/// assert_eq!(x.sum(1)?.shape().to_string(), "[nodes]");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn parameter(name: &str, shape: impl Into<Shape>) -> Tensor {
    typed_parameter(name, DType::F32, shape)
}

/// As [`parameter`], of any element type.
pub fn typed_parameter(name: &str, dtype: DType, shape: impl Into<Shape>) -> Tensor {
    internal::parameter(name, Type::new(dtype, shape))
}

/// A graph that a function will be given. Its counts are numbers or symbols.
///
/// ```
/// # use sinew_runtime::{parameter, shape, topology_parameter};
/// let g = topology_parameter("graph", "nodes", "edges");
/// let messages = g.src(&parameter("x", shape!["nodes", 16]))?;
/// assert_eq!(messages.shape().to_string(), "[edges, 16]");
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn topology_parameter(
    name: &str,
    num_nodes: impl Into<Dim>,
    num_edges: impl Into<Dim>,
) -> Topology {
    let num_nodes = num_nodes.into();
    bipartite_parameter(name, num_nodes, num_nodes, num_edges)
}

/// As [`topology_parameter`], with a count for each side: a sampled block, or the groups of a pooling.
pub fn bipartite_parameter(
    name: &str,
    num_src: impl Into<Dim>,
    num_dst: impl Into<Dim>,
    num_edges: impl Into<Dim>,
) -> Topology {
    let handle = internal::parameter(
        name,
        Type::topology(num_src.into(), num_dst.into(), num_edges.into()),
    );
    topology_of(&handle).expect("the handle has a topology's type")
}

/// `value` as a leaf of a recording, so that operations on it are recorded, not run.
///
/// A tensor that meets a parameter becomes a constant by itself. This is for operations on constants alone
/// that should appear in the function.
///
/// ```
/// # use sinew_runtime::{Function, constant};
/// # use sinew_tensor::Tensor;
/// let root = constant(&Tensor::scalar(2f32)?)?.sqrt()?;
/// assert!(Function::new("root", &[], &[&root])?.find("Sqrt_1").is_some());
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn constant(value: &Tensor) -> Result<Tensor> {
    internal::constant(value)
}
