//! One convolution for each relation of a typed graph.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use sinew_index::{ByName, Relation};
use sinew_storage::Result;
use sinew_storage::internal::{bail, ensure};
use sinew_tensor::Tensor;

use super::pair::Conv;
use crate::typed_topology::features_of;
use crate::{Aggregation, Context, Features, Module, TypedTopology, Visitor, VisitorMut};

/// Runs a [`Conv`] on each of some relations, from the features of its source type and its destination type, and sums
/// the results by destination type. For layers of several kinds, `C` is `Box<dyn Conv>`.
///
/// The output has the types that these relations end at. A graph's other relations are not read, so a last layer can
/// keep to [`relations_to`](sinew_index::GraphSchema::relations_to) the type that is predicted.
///
/// Parameters, as in PyG's `HeteroConv`: `convs.<SOURCE___NAME___DESTINATION>.*`.
///
/// ```
/// # use sinew_index::{ByName, TypedIndex};
/// # use sinew_nn::{Context, SageConv, TypedConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 2)?;
/// shop.add_node_type("item", 3)?;
/// shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
/// let shop = shop.with_reverse_relations()?;
///
/// let rng = &mut Rng::new(0);
/// let widths = ByName::from([("user", 5), ("item", 8)]);
/// let conv = TypedConv::new(shop.schema().relations(), |relation| {
///     SageConv::new(*widths.get(relation.src_type())?, 4, rng)?
///         .with_destination_width(*widths.get(relation.dst_type())?, rng)
/// })?;
/// let x = widths.try_map(|name, &width| Tensor::randn([shop.num_nodes(name)?, width], rng))?;
/// let h = conv.forward(&(&shop).into(), &x, &mut Context::inference())?;
/// assert_eq!(h.get("user")?.shape(), [2, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "HeteroConv", alias = "HeteroGraphConv")]
pub struct TypedConv<C> {
    /// By the name of the layer's parameters.
    layers: BTreeMap<String, (Relation, C)>,
    aggregation: Aggregation,
}

impl<C: Conv> TypedConv<C> {
    /// The layer that `make` gives for each of `relations`.
    ///
    /// # Errors
    /// If `make` fails, or a relation is listed twice.
    pub fn new(
        relations: impl IntoIterator<Item: Borrow<Relation>>,
        mut make: impl FnMut(&Relation) -> Result<C>,
    ) -> Result<Self> {
        let mut layers = BTreeMap::new();
        for relation in relations {
            let relation = relation.borrow();
            let parts = [relation.src_type(), relation.name(), relation.dst_type()];
            // A dot would end the part of a parameter's name.
            let name = format!("convs.<{}>", parts.join("___").replace('.', "#"));
            ensure!(
                !layers.contains_key(&name),
                Input,
                "the relation {:?} is listed twice, or shares the name {name} with another",
                relation.key()
            );
            let layer = make(relation).map_err(|error| relation.add_context(error))?;
            layers.insert(name, (relation.clone(), layer));
        }
        Ok(Self {
            layers,
            aggregation: Aggregation::Sum,
        })
    }

    /// Sets what replaces the sum over the relations that end at a type: their mean, maximum or minimum.
    #[must_use]
    pub fn aggregation(self, aggregation: Aggregation) -> Self {
        Self {
            aggregation,
            ..self
        }
    }

    /// From a row for each source of each type to a row for each destination.
    ///
    /// # Errors
    /// If the graph lacks one of the relations, `x` lacks a type at either end of one or has an unknown type, or a layer
    /// fails. The error names the relation.
    pub fn forward<F: Features>(
        &self,
        g: &TypedTopology,
        x: &ByName<F>,
        cx: &mut Context,
    ) -> Result<ByName<Tensor>> {
        self.forward_with_edges(g, x, &ByName::new(), cx)
    }

    /// As [`forward`](Self::forward), with an input for each edge of the relations named in `edges`: see
    /// [`Conv::forward_pair_with_edges`].
    pub fn forward_with_edges<F: Features>(
        &self,
        g: &TypedTopology,
        x: &ByName<F>,
        edges: &ByName<Tensor>,
        cx: &mut Context,
    ) -> Result<ByName<Tensor>> {
        g.check_names(x)?;
        let mut edges_by_key = BTreeMap::new();
        for (name, values) in edges.iter() {
            let key = g.schema().relation(name)?.key();
            let earlier = edges_by_key.insert(key, values);
            ensure!(
                earlier.is_none(),
                Input,
                "the edges of {key:?} are given under two names"
            );
        }

        let mut by_destination: BTreeMap<&str, Vec<&(Relation, C)>> = BTreeMap::new();
        for entry in self.layers.values() {
            by_destination
                .entry(entry.0.dst_type())
                .or_default()
                .push(entry);
        }
        let mut outputs = ByName::new();
        for (node_type, layers) in by_destination {
            let mut destinations = None;
            let mut parts = Vec::with_capacity(layers.len());
            for (relation, layer) in layers {
                let topology = g.relation(relation.key())?;
                let mut run = || {
                    let sources = features_of(x, relation.src_type())?;
                    let destinations = match &mut destinations {
                        Some(known) => known,
                        unknown => {
                            unknown.insert(g.dst_features(node_type, features_of(x, node_type)?)?)
                        }
                    };
                    match edges_by_key.get(relation.key()) {
                        Some(edges) => layer.forward_pair_with_edges(
                            topology,
                            (sources, destinations),
                            edges,
                            cx,
                        ),
                        None => layer.forward_pair(topology, (sources, destinations), cx),
                    }
                };
                parts.push((
                    relation,
                    run().map_err(|error| relation.add_context(error))?,
                ));
            }
            outputs.insert(node_type, self.combine(&parts)?);
        }
        Ok(outputs)
    }

    /// Joins the results of the relations that end at one type, of which there is at least one.
    fn combine(&self, parts: &[(&Relation, Tensor)]) -> Result<Tensor> {
        let (first_relation, first) = &parts[0];
        let mut joined = first.clone();
        for (relation, part) in &parts[1..] {
            // Arithmetic would stretch a width of 1.
            ensure!(
                part.shape().dims().get(1..) == first.shape().dims().get(1..),
                Shape,
                "the layer of {:?} gives {}, but that of {:?} gives {}",
                relation.key(),
                part.shape(),
                first_relation.key(),
                first.shape()
            );
            joined = match self.aggregation {
                Aggregation::Max => joined.maximum(part),
                Aggregation::Min => joined.minimum(part),
                _ => joined + part,
            }?;
        }
        match self.aggregation {
            Aggregation::Mean => joined / parts.len() as f64,
            Aggregation::Std => bail!(
                Input,
                "relations are joined by a sum, mean, maximum or minimum"
            ),
            _ => Ok(joined),
        }
    }
}

impl<C: Module> Module for TypedConv<C> {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        for (name, (_, layer)) in &self.layers {
            visitor.field(name, layer);
        }
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        for (name, (_, layer)) in &mut self.layers {
            visitor.field(name, layer);
        }
    }
}
