//! The layout of a stored function. Files outlive releases: add to it, and rename nothing.

use serde::{Deserialize, Serialize};
use sinew_storage::DType;
use sinew_tensor::internal::Op;

use crate::slice::SliceBy;

pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    pub(super) format: u32,
    pub(super) name: String,
    pub(super) ops: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) friendly_name: Option<String>,
    pub(super) op: String,
    /// Names of earlier entries, with `:` and a number for any output but the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) inputs: Vec<String>,
    /// The types, for people. Reading uses only their count, and infers them again.
    pub(super) outputs: Vec<String>,
    pub(super) details: Details,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Details {
    Parameter {
        name: String,
        dtype: DType,
        shape: Vec<Dimension>,
    },
    /// Its counts are those of sources, destinations and edges.
    TopologyParameter {
        name: String,
        counts: [Dimension; 3],
    },
    Constant(Data),
    /// It has one node count, or two if it is bipartite.
    TopologyConstant {
        nodes: Vec<usize>,
        src: Data,
        dst: Data,
        /// Whether its destinations are its first sources.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        block: bool,
    },
    Operation(Op),
    SliceBy(SliceBy),
    Branch([Document; 2]),
    Result,
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a dimension is a whole number that is not negative, or a name"
)]
pub(super) enum Dimension {
    Size(usize),
    Symbol(String),
    Unnamed { unnamed: usize },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Data {
    Listed {
        dtype: DType,
        shape: Vec<usize>,
        elements: Vec<serde_json::Value>,
    },
    /// A position among the tensors beside the document.
    Beside(usize),
}
