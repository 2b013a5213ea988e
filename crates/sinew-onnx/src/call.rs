//! A node's inputs and attributes, as its converter reads them.

use std::cell::Cell;

use sinew_storage::internal::{bail, ensure, error};
use sinew_storage::{DType, Result};
use sinew_tensor::Tensor;

use crate::MAX_RANK;
use crate::proto::{AttributeProto, AttributeType, NodeProto};
use crate::scope::{FunctionScope, SymbolTable, look_up};

/// Expresses one ONNX op with tensor operations.
#[derive(Clone, Copy)]
pub(crate) enum Converter {
    /// One input and no attributes.
    Unary(fn(&Tensor) -> Result<Tensor>),
    /// Two inputs and no attributes.
    Binary(fn(&Tensor, &Tensor) -> Result<Tensor>),
    /// One output.
    One(fn(&OpCall) -> Result<Tensor>),
    /// Several outputs.
    Many(fn(&OpCall) -> Result<Vec<Tensor>>),
}

/// One node while it is converted.
///
/// It tracks which inputs and attributes the converter reads. One that goes unread might have
/// changed the result, so the node is then refused.
pub(crate) struct OpCall<'a> {
    pub(crate) scope: &'a FunctionScope<'a>,
    pub(crate) values: &'a SymbolTable<'a>,
    node: &'a NodeProto,
    inputs: Vec<Option<&'a Tensor>>,
    inputs_read: Cell<usize>,
    attributes_read: Vec<Cell<bool>>,
}

impl<'a> OpCall<'a> {
    pub(crate) fn new(
        scope: &'a FunctionScope<'a>,
        node: &'a NodeProto,
        values: &'a SymbolTable<'a>,
    ) -> Result<Self> {
        let input = |name: &String| {
            (!name.is_empty())
                .then(|| look_up(values, name))
                .transpose()
        };
        let inputs = node.input.iter().map(input).collect::<Result<_>>()?;
        let attributes_read = vec![Cell::new(false); node.attribute.len()];
        Ok(Self {
            scope,
            values,
            node,
            inputs,
            inputs_read: Cell::new(0),
            attributes_read,
        })
    }

    pub(crate) fn import(&self, converter: Converter) -> Result<Vec<Tensor>> {
        let outputs = match converter {
            Converter::Unary(converter) => vec![converter(self.input(0)?)?],
            Converter::Binary(converter) => vec![converter(self.input(0)?, self.input(1)?)?],
            Converter::One(converter) => vec![converter(self)?],
            Converter::Many(converter) => converter(self)?,
        };
        self.check_all_read()?;
        Ok(outputs)
    }

    fn check_all_read(&self) -> Result<()> {
        let opset = self.opset();
        let read = self.inputs_read.get();
        let has_more = self.inputs.iter().skip(read).any(Option::is_some);
        ensure!(
            !has_more,
            Format,
            "it has {} inputs, but takes {read} in opset {opset}",
            self.inputs.len()
        );
        for (attribute, is_read) in self.node.attribute.iter().zip(&self.attributes_read) {
            ensure!(
                is_read.get(),
                Unsupported,
                "the attribute {:?} is not supported in opset {opset}",
                attribute.name
            );
        }
        Ok(())
    }

    pub(crate) fn opset(&self) -> i64 {
        self.scope.importer.opset
    }

    pub(crate) fn num_outputs(&self) -> usize {
        self.node.output.len()
    }

    pub(crate) fn optional(&self, position: usize) -> Option<&'a Tensor> {
        self.inputs_read
            .set(self.inputs_read.get().max(position + 1));
        *self.inputs.get(position)?
    }

    pub(crate) fn input(&self, position: usize) -> Result<&'a Tensor> {
        self.optional(position)
            .ok_or_else(|| error!(Format, "input {position} is missing"))
    }

    /// Every input; there is at least one.
    pub(crate) fn inputs(&self) -> Result<Vec<&'a Tensor>> {
        (0..self.inputs.len().max(1))
            .map(|position| self.input(position))
            .collect()
    }

    pub(crate) fn attribute(
        &self,
        name: &str,
        kind: AttributeType,
    ) -> Result<Option<&'a AttributeProto>> {
        let Some(at) = self
            .node
            .attribute
            .iter()
            .position(|attribute| attribute.name == name)
        else {
            return Ok(None);
        };
        self.attributes_read[at].set(true);
        let attribute = &self.node.attribute[at];
        ensure!(
            attribute.kind == kind as i32,
            Format,
            "the attribute {name:?} must be of the kind {kind:?}"
        );
        Ok(Some(attribute))
    }

    pub(crate) fn required(&self, name: &str, kind: AttributeType) -> Result<&'a AttributeProto> {
        self.attribute(name, kind)?
            .ok_or_else(|| error!(Format, "the attribute {name:?} is missing"))
    }

    /// Accepts attributes that have no bearing on inference with the supported types.
    pub(crate) fn ignore(&self, names: &[&str]) {
        for (attribute, is_read) in self.node.attribute.iter().zip(&self.attributes_read) {
            if names.contains(&attribute.name.as_str()) {
                is_read.set(true);
            }
        }
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self
            .attribute(name, AttributeType::Int)?
            .map_or(default, |attribute| attribute.i))
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self
            .attribute(name, AttributeType::Float)?
            .map_or(default, |attribute| attribute.f)
            .into())
    }

    pub(crate) fn ints(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self
            .attribute(name, AttributeType::Ints)?
            .map(|attribute| &*attribute.ints))
    }

    /// Looks a string attribute up in `choices`, the first of which is the default.
    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(AttributeProto { s: text, .. }) = self.attribute(name, AttributeType::String)?
        else {
            return Ok(choices[0].1);
        };
        match choices.iter().find(|(own, _)| own.as_bytes() == text) {
            Some(&(_, meaning)) => Ok(meaning),
            None => bail!(
                Unsupported,
                "the {name} {:?} is not supported",
                String::from_utf8_lossy(text)
            ),
        }
    }

    /// The attribute `axis`, counted from the start of the first input.
    pub(crate) fn axis(&self, default: i64) -> Result<isize> {
        Ok(normalize_axis(self.int("axis", default)?, self.input(0)?.rank())? as isize)
    }

    /// An input that decides ranks or axes, and so must be the same in every call.
    pub(crate) fn static_ints(&self, position: usize, what: &str) -> Result<Option<Vec<i64>>> {
        let Some(input) = self.optional(position) else {
            return Ok(None);
        };
        ensure!(
            input.dtype().is_integer(),
            DType,
            "the {what} are {}, not integers",
            input.dtype()
        );
        let Some(value) = self.scope.static_value(input) else {
            bail!(
                Unsupported,
                "the {what} must not depend on the model's inputs"
            )
        };
        value.convert(DType::I64)?.to_vec().map(Some)
    }

    /// The `axes`: an attribute before the opset `input_since`, and the second input from then on.
    pub(crate) fn axes(&self, input_since: i64) -> Result<Option<Vec<i64>>> {
        if self.opset() < input_since {
            Ok(self.ints("axes")?.map(Vec::from))
        } else {
            self.static_ints(1, "axes")
        }
    }
}

/// `axis` counted from the start.
pub(crate) fn normalize_axis(axis: i64, rank: usize) -> Result<usize> {
    let position = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    position
        .filter(|&at| at < rank)
        .ok_or_else(|| error!(OutOfRange, "axis {axis} is out of range for {rank} axes"))
}

/// Each of `axes` counted from the start, in their order.
pub(crate) fn normalize_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    ensure!(
        rank <= MAX_RANK,
        Limit,
        "a tensor has at most {MAX_RANK} axes, not {rank}"
    );
    let mut found = Vec::new();
    for &axis in axes {
        let at = normalize_axis(axis, rank)?;
        ensure!(!found.contains(&at), Input, "axis {at} is named twice");
        found.push(at);
    }
    Ok(found)
}
