//! The structure that typed layers take.

use sinew_index::{ByName, GraphSchema, Relation, TypedBlock, TypedIndex};
use sinew_storage::internal::{ensure, error};
use sinew_storage::{DType, Result};
use sinew_tensor::{Tensor, Topology};

use crate::features::{FeatureMatrix, Features, Form};

/// A [`Topology`] for each relation of a typed graph or of a sampled block. Make one from a reference to a
/// [`TypedIndex`] or a [`TypedBlock`].
///
/// ```
/// # use sinew_index::TypedIndex;
/// # use sinew_nn::TypedTopology;
/// # use sinew_tensor::Tensor;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 2)?;
/// shop.add_node_type("item", 3)?;
/// shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
/// let g = TypedTopology::from(&shop);
/// let buys = g.relation("buys")?;
/// let ages = Tensor::new([20.0f32, 30.0])?;
/// assert_eq!(buys.mean(&buys.src(&ages)?)?.to_vec::<f32>()?, [0.0, 20.0, 25.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TypedTopology {
    schema: GraphSchema,
    topologies: Vec<Topology>,
    is_block: bool,
}

impl TypedTopology {
    /// A whole graph from the topology that `make` gives for each relation. They may be symbolic, to trace a model.
    pub fn from_fn(
        schema: &GraphSchema,
        mut make: impl FnMut(&Relation) -> Result<Topology>,
    ) -> Result<Self> {
        let relations = schema.relations().iter();
        let topologies =
            relations.map(|relation| make(relation).map_err(|error| relation.add_context(error)));
        Ok(Self {
            schema: schema.clone(),
            topologies: topologies.collect::<Result<_>>()?,
            is_block: false,
        })
    }

    /// Declares that within each type the destinations are the first sources, as in a [`TypedBlock`].
    #[must_use]
    pub fn into_block(self) -> Self {
        Self {
            is_block: true,
            ..self
        }
    }

    /// The names of the node types and relations.
    pub fn schema(&self) -> &GraphSchema {
        &self.schema
    }

    /// The edges of a relation, which is named as in [`GraphSchema::relation`].
    pub fn relation(&self, relation: &str) -> Result<&Topology> {
        Ok(&self.topologies[self.schema.relation_position(relation)?])
    }

    /// The topologies in the order of the schema's relations, such as to pass to a compiled function.
    pub fn topologies(&self) -> &[Topology] {
        &self.topologies
    }

    /// Of a tensor with a row for each source of a type, the rows of that type's destinations: all of them in a whole
    /// graph, and the first ones in a block. A residual connection adds these to a layer's output.
    ///
    /// # Errors
    /// If no relation ends at the type, or there are too few rows.
    pub fn dst_rows(&self, node_type: &str, sources: &Tensor) -> Result<Tensor> {
        self.dst_features(node_type, sources)?.to_dense()
    }

    /// As [`dst_rows`](Self::dst_rows). Sparse features stay sparse.
    pub(crate) fn dst_features(
        &self,
        node_type: &str,
        sources: &dyn Features,
    ) -> Result<FeatureMatrix> {
        let arriving = self.schema.relations_to(node_type)?;
        let relation = arriving.first();
        let relation =
            relation.ok_or_else(|| error!(Input, "no relation ends at the type {node_type:?}"))?;
        let g = self.relation(relation.key())?;
        let rows = match sources.form() {
            Form::Dense(x) => x.size(0).ok(),
            Form::Sparse(x) => Some(x.num_rows()),
        };
        let count = g.num_dst().ok();
        if let Some((rows, count)) = rows.zip(count) {
            ensure!(
                rows == count || (self.is_block && rows > count),
                Shape,
                "the features of {node_type:?} have {rows} rows, but there are {count} destinations of that type"
            );
        }
        let is_all = !self.is_block || (count.is_some() && rows == count);
        Ok(match (sources.form(), count) {
            (Form::Dense(x), _) if is_all => x.clone().into(),
            (Form::Sparse(x), _) if is_all => x.clone().into(),
            (Form::Dense(x), Some(count)) => x.slice(0, ..count)?.into(),
            (Form::Sparse(x), Some(count)) => x.gather_rows(0..count)?.into(),
            (_, None) => {
                // Counting up along a tensor of the destinations keeps the symbol that their number has.
                let places = (g.in_degrees(DType::I64)?.ones_like()?.cumsum(0)? - 1)?;
                sources.to_dense()?.gather(0, &places)?.into()
            }
        })
    }

    /// Refuses features under a name that is no node type, which a layer would ignore.
    pub(crate) fn check_names<F>(&self, x: &ByName<F>) -> Result<()> {
        x.names()
            .try_for_each(|name| self.schema.type_position(name).map(drop))
    }
}

impl From<&TypedIndex> for TypedTopology {
    fn from(graph: &TypedIndex) -> Self {
        Self {
            schema: graph.schema().clone(),
            topologies: graph.relations().map(|(_, index)| index.into()).collect(),
            is_block: false,
        }
    }
}

impl From<&TypedBlock> for TypedTopology {
    fn from(block: &TypedBlock) -> Self {
        Self {
            schema: block.schema().clone(),
            topologies: block.relations().map(|(_, index)| index.into()).collect(),
            is_block: true,
        }
    }
}

/// The features of one side of a relation's pair.
pub(crate) fn features_of<'a, F>(x: &'a ByName<F>, node_type: &str) -> Result<&'a F> {
    ensure!(
        x.contains(node_type),
        NotFound,
        "the pair lacks features for the type {node_type:?}; there are some for {:?}. A layer gives features only to \
         the types that its relations end at: see `with_reverse_relations`",
        Vec::from_iter(x.names())
    );
    x.get(node_type)
}
