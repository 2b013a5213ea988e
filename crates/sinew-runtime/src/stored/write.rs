//! From a function to its document.

use sinew_storage::internal::bail;
use sinew_storage::{DType, Dim, Result};
use sinew_tensor::Tensor;
use sinew_tensor::internal::{Op, Type, topology_of};

use super::document::{Data, Details, Dimension, Document, Entry, FORMAT};
use super::elements;
use crate::function::Function;
use crate::node::{Input, Node};
use crate::step::{Kind, custom};

pub(super) struct Writer {
    /// `None` if elements are listed in the document.
    tensors: Option<Vec<Tensor>>,
    unnamed: Vec<Dim>,
}

impl Writer {
    pub(super) fn listing_elements() -> Self {
        Self {
            tensors: None,
            unnamed: Vec::new(),
        }
    }

    pub(super) fn setting_tensors_aside() -> Self {
        Self {
            tensors: Some(Vec::new()),
            unnamed: Vec::new(),
        }
    }

    pub(super) fn into_tensors(self) -> Vec<Tensor> {
        self.tensors.unwrap_or_default()
    }

    pub(super) fn document(&mut self, function: &Function) -> Result<Document> {
        let ops = function
            .ops()
            .map(|node| self.entry(node))
            .collect::<Result<_>>()?;
        Ok(Document {
            format: FORMAT,
            name: function.name().into(),
            ops,
        })
    }

    fn entry(&mut self, node: Node<'_>) -> Result<Entry> {
        let reference =
            |input: Input<'_>| match (input.source().node().name(), input.source().index()) {
                (name, 0) => name,
                (name, output) => format!("{name}:{output}"),
            };
        Ok(Entry {
            name: node.name(),
            friendly_name: node.step().label.as_deref().map(str::to_owned),
            op: node.type_name().into(),
            inputs: node.inputs().map(reference).collect(),
            outputs: node.step().types.iter().map(Type::to_string).collect(),
            details: self.details(node)?,
        })
    }

    fn details(&mut self, node: Node<'_>) -> Result<Details> {
        Ok(match &node.step().kind {
            Kind::Parameter(name) => self.parameter(name.clone(), &node.step().types[0]),
            Kind::Constant(value) => self.constant(value)?,
            Kind::Op(op @ Op::Custom(_)) => match (node.branches(), custom(op)) {
                (Some([first, second]), _) => {
                    Details::Branch([self.document(first)?, self.document(second)?])
                }
                (None, Some(&slice)) => Details::SliceBy(slice),
                (None, None) => bail!(Unsupported, "the operation {} cannot be stored", op.name()),
            },
            Kind::Op(op) => Details::Operation(op.clone()),
            Kind::Result => Details::Result,
        })
    }

    fn parameter(&mut self, name: String, ty: &Type) -> Details {
        match *ty.shape.dims() {
            [sources, destinations, edges] if ty.is_topology => Details::TopologyParameter {
                name,
                counts: [sources, destinations, edges].map(|dim| self.dimension(dim)),
            },
            ref dims => Details::Parameter {
                name,
                dtype: ty.dtype,
                shape: dims.iter().map(|&dim| self.dimension(dim)).collect(),
            },
        }
    }

    fn dimension(&mut self, dim: Dim) -> Dimension {
        let written = dim
            .size()
            .map(Dimension::Size)
            .or_else(|| dim.name().map(Dimension::Symbol));
        written.unwrap_or_else(|| {
            let unnamed = self
                .unnamed
                .iter()
                .position(|&other| other == dim)
                .unwrap_or(self.unnamed.len());
            self.unnamed
                .extend((unnamed == self.unnamed.len()).then_some(dim));
            Dimension::Unnamed { unnamed }
        })
    }

    fn constant(&mut self, value: &Tensor) -> Result<Details> {
        let Some(g) = topology_of(value) else {
            return self.data(value).map(Details::Constant);
        };
        let mut nodes = vec![g.num_src()?];
        nodes.extend(g.index()?.is_bipartite().then_some(g.num_dst()?));
        let [src, dst] =
            [g.src_ids()?, g.dst_ids()?].map(|ids| self.data(&ids.convert(DType::U32)?));
        Ok(Details::TopologyConstant {
            nodes,
            src: src?,
            dst: dst?,
            block: g.index()?.is_block(),
        })
    }

    fn data(&mut self, tensor: &Tensor) -> Result<Data> {
        let Some(tensors) = &mut self.tensors else {
            let elements = elements::listed(tensor)?;
            return Ok(Data::Listed {
                dtype: tensor.dtype(),
                shape: tensor.sizes()?.to_vec(),
                elements,
            });
        };
        tensors.push(tensor.clone());
        Ok(Data::Beside(tensors.len() - 1))
    }
}
