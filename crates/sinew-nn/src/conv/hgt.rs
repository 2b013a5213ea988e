//! The heterogeneous graph transformer's layer.

use sinew_index::{ByName, GraphSchema, Relation};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::attention::Heads;
use crate::features::check_rank;
use crate::typed_topology::features_of;
use crate::{Context, Features, Linear, Parameter, TypedTopology, module};

/// Dot-product attention over all of a node's in-edges at once, whatever their relations.
///
/// Each node type has its own keys, queries and values. Each relation then maps its sources' keys and values by a matrix
/// for each head, and scales its scores by a learned prior. The result passes through GELU and an affine map of its type,
/// and is mixed with the node's input by a learned gate if they are equally wide.
///
/// From Hu et al., "Heterogeneous Graph Transformer" (2020). Parameters, as in PyG's `HGTConv`: `kqv_lin.lins.TYPE.*`,
/// `out_lin.lins.TYPE.*`, `k_rel.weight`, `v_rel.weight`, `skip.TYPE` and `p_rel.SOURCE__NAME__DESTINATION`. The matrices
/// of the relations are in the schema's order.
///
/// ```
/// # use sinew_index::{ByName, TypedIndex};
/// # use sinew_nn::{Context, HgtConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::Tensor;
/// let mut shop = TypedIndex::new();
/// shop.add_node_type("user", 2)?;
/// shop.add_node_type("item", 3)?;
/// shop.add_relation(("user", "buys", "item"), [0, 0, 1], [2, 1, 2])?;
///
/// let rng = &mut Rng::new(0);
/// let widths = ByName::from([("user", 5), ("item", 8)]);
/// let conv = HgtConv::new(shop.schema(), &widths, 4, 2, rng)?;
/// let x = widths.try_map(|name, &width| Tensor::randn([shop.num_nodes(name)?, width], rng))?;
/// let h = conv.forward(&(&shop).into(), &x, &mut Context::inference())?;
/// assert_eq!(h.get("item")?.shape(), [3, 2 * 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
#[doc(alias = "HGTConv")]
pub struct HgtConv {
    projections: ByName<Linear>,
    outputs: ByName<Linear>,
    /// `[heads * relations, width, width]`, head by head.
    key_maps: Parameter,
    value_maps: Parameter,
    gates: ByName<Parameter>,
    /// `[1, heads]`, under each relation's [`prior_name`].
    priors: ByName<Parameter>,
    schema: GraphSchema,
    heads: Heads,
}

module!(HgtConv {
    projections as "kqv_lin.lins",
    outputs as "out_lin.lins",
    key_maps as "k_rel.weight",
    value_maps as "v_rel.weight",
    gates as "skip",
    priors as "p_rel",
    ..
});

/// What the nodes of one type offer, each `[rows, heads, width]`.
struct Projected {
    keys: Tensor,
    queries: Tensor,
    values: Tensor,
}

/// One relation's part in the attention of its destinations.
struct Messages<'a> {
    g: &'a Topology,
    /// `[edges, heads, 1]`.
    scores: Tensor,
    /// `[edges, heads, width]`.
    values: Tensor,
}

fn prior_name(relation: &Relation) -> String {
    [relation.src_type(), relation.name(), relation.dst_type()].join("__")
}

impl HgtConv {
    /// A layer of `heads` heads, each `width` wide, for features of the widths `inputs`.
    ///
    /// # Errors
    /// Unless `inputs` has exactly the schema's node types.
    pub fn new(
        schema: &GraphSchema,
        inputs: &ByName<usize>,
        width: usize,
        heads: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let heads = Heads::new(heads, width)?;
        for name in inputs.names() {
            schema.type_position(name)?;
        }
        for name in schema.node_types() {
            inputs
                .get(name)
                .map_err(|error| error.context("the input widths"))?;
        }
        let mut priors = ByName::new();
        for relation in schema.relations() {
            let name = prior_name(relation);
            let earlier = priors.insert(
                &name,
                Parameter::new(Tensor::full([1, heads.count], 1f32)?)?,
            );
            ensure!(
                earlier.is_none(),
                Input,
                "two relations would share the parameter p_rel.{name}"
            );
        }
        let total = heads.total();
        let maps = [
            heads.count.saturating_mul(schema.relations().len()),
            width,
            width,
        ];
        Ok(Self {
            projections: inputs
                .try_map(|_, &inputs| Linear::new(inputs, total.saturating_mul(3), rng))?,
            outputs: inputs.try_map(|_, _| Linear::new(total, total, rng))?,
            key_maps: Parameter::for_inputs(maps, width, rng)?,
            value_maps: Parameter::for_inputs(maps, width, rng)?,
            gates: inputs.try_map(|_, _| Parameter::new(Tensor::full([1], 1f32)?))?,
            priors,
            schema: schema.clone(),
            heads,
        })
    }

    /// From a row for each source of each type to `[destinations, heads * width]`, for the types that a relation ends at.
    ///
    /// # Errors
    /// If the graph lacks a relation of the layer, or `x` lacks a type at either end of one or has an unknown type.
    pub fn forward<F: Features>(
        &self,
        g: &TypedTopology,
        x: &ByName<F>,
        cx: &mut Context,
    ) -> Result<ByName<Tensor>> {
        g.check_names(x)?;
        for relation in self.schema.relations() {
            g.relation(relation.key())?;
        }
        let projected = x.try_map(|name, x| self.project(name, x, cx))?;
        let mut outputs = ByName::new();
        for node_type in self.schema.node_types() {
            let relations = self.schema.relations_to(node_type)?;
            let Some(first) = relations.first() else {
                continue;
            };
            let own =
                features_of(&projected, node_type).map_err(|error| first.add_context(error))?;
            let queries = g.dst_rows(node_type, &own.queries)?;
            let mut messages = Vec::with_capacity(relations.len());
            for relation in relations {
                let topology = g.relation(relation.key())?;
                let sent = self.messages(relation, topology, &projected, &queries, cx);
                messages.push(sent.map_err(|error| relation.add_context(error))?);
            }
            let attended = attend(&messages)?.flatten(1)?.gelu()?;
            let mut out = self.outputs.get(node_type)?.forward(&attended, cx)?;
            if self.projections.get(node_type)?.num_inputs() == self.heads.total() {
                let input = g.dst_features(node_type, x.get(node_type)?)?.to_dense()?;
                let gate = cx.read(self.gates.get(node_type)?).sigmoid()?;
                out = (((out - &input)? * gate)? + input)?;
            }
            outputs.insert(node_type, out);
        }
        Ok(outputs)
    }

    fn project(&self, node_type: &str, x: &dyn Features, cx: &mut Context) -> Result<Projected> {
        check_rank(x)?;
        let parts = self
            .projections
            .get(node_type)?
            .forward(x, cx)?
            .split(1, 3)?;
        let by_head = |part: usize| self.heads.split(parts[part].clone());
        Ok(Projected {
            keys: by_head(0)?,
            queries: by_head(1)?,
            values: by_head(2)?,
        })
    }

    fn messages<'a>(
        &self,
        relation: &Relation,
        g: &'a Topology,
        projected: &ByName<Projected>,
        queries: &Tensor,
        cx: &Context,
    ) -> Result<Messages<'a>> {
        let sources = features_of(projected, relation.src_type())?;
        let position = self.schema.relation_position(relation.key())?;
        let mapped = |rows: &Tensor, maps: &Parameter| {
            let by_head = [
                self.heads.count as isize,
                self.schema.relations().len() as isize,
            ];
            let own = cx
                .read(maps)
                .unflatten(0, by_head)?
                .slice(1, position..=position)?
                .squeeze(1)?;
            rows.transpose(0, 1)?.matmul(&own)?.transpose(0, 1)
        };
        let prior = cx
            .read(self.priors.get(&prior_name(relation))?)
            .unsqueeze(2)?;
        let scale = (prior / (self.heads.width as f64).sqrt())?;
        let keys = (mapped(&sources.keys, &self.key_maps)? * scale)?;
        Ok(Messages {
            g,
            scores: (g.dst(queries)? * g.src(&keys)?)?.sum_keepdim(2)?,
            values: g.src(&mapped(&sources.values, &self.value_maps)?)?,
        })
    }
}

/// For each destination, the sum of its values weighted by one softmax over its edges in all the relations, of which
/// there is at least one. Each relation keeps its own topology, so no joined graph is built.
fn attend(relations: &[Messages<'_>]) -> Result<Tensor> {
    // Subtracting each node's highest score keeps the exponentials finite, and does not change the gradient.
    let highest = fold(
        relations,
        |a, b| a.maximum(b),
        |Messages { g, scores, .. }| {
            let has_edges = g
                .in_degrees(scores.dtype())?
                .gt(0)?
                .unsqueeze(1)?
                .unsqueeze(2)?;
            has_edges.select(g.max(&scores.detach())?, f64::NEG_INFINITY)
        },
    )?;
    let weights = relations
        .iter()
        .map(|part| Ok((part, (&part.scores - part.g.dst(&highest)?)?.exp()?)));
    let weights = weights.collect::<Result<Vec<_>>>()?;
    let totals = fold(
        &weights,
        |a, b| a + b,
        |(part, weights)| part.g.sum(weights),
    )?;
    let sums = fold(
        &weights,
        |a, b| a + b,
        |(part, weights)| part.g.sum(&(weights * &part.values)?),
    )?;
    sums / totals.eq(0)?.select(1, &totals)?
}

/// Joins the values of some items, of which there is at least one.
fn fold<T>(
    items: &[T],
    join: impl Fn(Tensor, Tensor) -> Result<Tensor>,
    value: impl Fn(&T) -> Result<Tensor>,
) -> Result<Tensor> {
    items[1..]
        .iter()
        .try_fold(value(&items[0])?, |joined, item| join(joined, value(item)?))
}
