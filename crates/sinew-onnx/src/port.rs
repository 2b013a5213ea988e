//! The inputs and outputs that a model declares.

use std::fmt;

use sinew_runtime::typed_parameter;
use sinew_storage::internal::{bail, ensure, fresh_dim};
use sinew_storage::{DType, Dim, Result, Shape};
use sinew_tensor::Tensor;

use crate::MAX_RANK;
use crate::proto::{DimensionProto, ValueInfoProto};
use crate::weights::element_type;

/// An input or an output of a model. It prints as `x: f32 [nodes, 16]`.
#[derive(Clone, Debug)]
pub struct Port {
    name: String,
    dtype: Option<DType>,
    shape: Option<Shape>,
}

fn dim(declared: &DimensionProto) -> Dim {
    match (
        declared.dim_value.map(usize::try_from),
        declared.dim_param.as_str(),
    ) {
        (Some(Ok(size)), _) => size.into(),
        // Converters write "?" for every unknown size, without meaning that they are equal.
        (_, "" | "?") => fresh_dim(),
        (_, name) => name.into(),
    }
}

impl Port {
    pub(crate) fn new(declared: &ValueInfoProto) -> Self {
        let tensor = declared
            .r#type
            .as_ref()
            .and_then(|ty| ty.tensor_type.as_ref());
        Self {
            name: declared.name.clone(),
            dtype: tensor.and_then(|tensor| element_type(tensor.elem_type.into()).ok()),
            shape: tensor
                .and_then(|tensor| Some(tensor.shape.as_ref()?.dim.iter().map(dim).collect())),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its element type, unless it is not a tensor of a type that Sinew has.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype
    }

    /// Its dimensions, if the file gives them. Those that each call chooses are symbols.
    pub fn shape(&self) -> Option<&Shape> {
        self.shape.as_ref()
    }

    pub(crate) fn parameter(&self) -> Result<Tensor> {
        let name = &self.name;
        let Some(dtype) = self.dtype else {
            bail!(
                Unsupported,
                "the input {name:?} is not a tensor of bools, integers or 16- to 64-bit floats"
            )
        };
        let Some(shape) = &self.shape else {
            bail!(
                Unsupported,
                "the input {name:?} has no shape; its sizes may be open, but not their number"
            )
        };
        ensure!(
            shape.rank() <= MAX_RANK,
            Limit,
            "the input {name:?} has more than {MAX_RANK} axes"
        );
        Ok(typed_parameter(name, dtype, shape))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.dtype.map_or("?", DType::name))?;
        self.shape
            .iter()
            .try_for_each(|shape| write!(f, " {shape}"))
    }
}
