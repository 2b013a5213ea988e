//! One layer of any architecture, behind one signature.

use std::fmt::Debug;

use sinew_index::{GraphIndex, Ids};
use sinew_nn::{Context, Features, Module, Visitor, VisitorMut};
use sinew_storage::Result;
use sinew_tensor::internal::kept_on;
use sinew_tensor::{Device, Tensor, Topology};

use crate::matrix::{Matrix, gather};

/// The edges that one layer passes messages along.
#[derive(Clone)]
pub struct Hop {
    pub graph: Topology,
    /// `[edges]`.
    pub weights: Option<Tensor>,
    pub features: Option<Tensor>,
}

impl Hop {
    /// This hop with its values on `device`. One that is used in every step is copied once.
    pub fn on(&self, device: Device) -> Result<Self> {
        let moved = |values: &Tensor| kept_on(device, values);
        Ok(Self {
            graph: self.graph.clone(),
            weights: self.weights.as_ref().map(moved).transpose()?,
            features: self.features.as_ref().map(moved).transpose()?,
        })
    }

    /// The edges `ids` of this hop, which form `index`.
    pub fn subset(&self, index: &GraphIndex, ids: &Ids) -> Result<Self> {
        let pick = |values: &Tensor| gather(values, ids);
        Ok(Self {
            graph: index.into(),
            weights: self.weights.as_ref().map(pick).transpose()?,
            features: self.features.as_ref().map(pick).transpose()?,
        })
    }
}

/// What a layer is built for.
pub struct LayerShape {
    pub inputs: usize,
    pub outputs: usize,
    /// The width of [`LayerInput::edge_features`]; 0 if there are none.
    pub edge_width: usize,
    /// Whether it gets [`LayerInput::weights`].
    pub weighted: bool,
    /// Whether it gives the output of the network.
    pub is_output: bool,
}

/// What a layer reads. Layers and batches are made from one schema, so all that its shape promised is there.
pub struct LayerInput<'a> {
    pub hop: &'a Hop,
    pub x: &'a Matrix,
}

impl LayerInput<'_> {
    pub fn graph(&self) -> &Topology {
        &self.hop.graph
    }

    /// The rows of the nodes, which may be sparse in the first layer.
    pub fn features(&self) -> &dyn Features {
        self.x.as_features()
    }

    /// The rows of the nodes, for a layer that is never the first.
    pub fn hidden(&self) -> &Tensor {
        match self.x {
            Matrix::Dense(hidden) => hidden,
            Matrix::Sparse(_) => unreachable!("only the first layer reads sparse features"),
        }
    }

    pub fn weights(&self) -> &Tensor {
        let weights = self.hop.weights.as_ref();
        weights.expect("a weighted layer gets weights")
    }

    pub fn edge_features(&self) -> &Tensor {
        let features = self.hop.features.as_ref();
        features.expect("a layer with an edge width gets edge features")
    }
}

type Forward<M> = fn(&M, &LayerInput, &mut Context) -> Result<Tensor>;

/// A module, and the way to call it. Its parameters keep the module's own names.
#[derive(Debug)]
pub struct Layer(Box<dyn AnyLayer>);

impl Layer {
    pub fn new<M: LayerModule>(module: M, forward: Forward<M>) -> Self {
        Self(Box::new(TypedLayer { module, forward }))
    }

    pub fn forward(&self, input: &LayerInput, cx: &mut Context) -> Result<Tensor> {
        self.0.forward(input, cx)
    }
}

impl Module for Layer {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        self.0.module().visit(visitor);
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        self.0.module_mut().visit_mut(visitor);
    }
}

/// What a trained model needs of its layers.
pub trait LayerModule: Module + Debug + Send + Sync + 'static {}

impl<M: Module + Debug + Send + Sync + 'static> LayerModule for M {}

trait AnyLayer: Debug + Send + Sync {
    fn module(&self) -> &dyn Module;
    fn module_mut(&mut self) -> &mut dyn Module;
    fn forward(&self, input: &LayerInput, cx: &mut Context) -> Result<Tensor>;
}

#[derive(Debug)]
struct TypedLayer<M> {
    module: M,
    forward: Forward<M>,
}

impl<M: LayerModule> AnyLayer for TypedLayer<M> {
    fn module(&self) -> &dyn Module {
        &self.module
    }

    fn module_mut(&mut self) -> &mut dyn Module {
        &mut self.module
    }

    fn forward(&self, input: &LayerInput, cx: &mut Context) -> Result<Tensor> {
        (self.forward)(&self.module, input, cx)
    }
}
