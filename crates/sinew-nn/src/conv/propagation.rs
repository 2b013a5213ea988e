//! The normalised adjacency matrix that GCN, SGC and APPNP multiply by.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result};
use sinew_tensor::internal::{
    check_edge_rows, check_source_rows, require_non_negative, whole_degrees,
};
use sinew_tensor::{SelfLoops, Tensor, Topology};

use super::pair::check_one_node_set;
use crate::Context;
use crate::features::check_rank;

/// How the adjacency matrix is changed before it is used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Normalization {
    /// The weight of the loop that a node without one gets.
    pub loop_weight: Option<f64>,
    /// Whether entries are scaled by the degrees of their ends.
    pub normalizes: bool,
}

impl Normalization {
    pub const GCN: Self = Self {
        loop_weight: Some(1.0),
        normalizes: true,
    };
}

/// `D^-½ A D^-½`, kept as its factors: scaling node rows around a plain sum is cheaper than a weight on each edge.
pub(super) struct Propagation {
    g: Topology,
    /// `[edges, 1]`.
    weights: Option<Tensor>,
    /// `D^-½` for the sources and for the destinations, `[nodes, 1]`.
    scales: Option<(Tensor, Tensor)>,
}

impl Propagation {
    pub fn new(
        g: &Topology,
        weights: Option<&Tensor>,
        options: Normalization,
        dtype: DType,
    ) -> Result<Self> {
        if options.normalizes || options.loop_weight.is_some() {
            check_one_node_set(g, "GCN's matrix, with its self-loops and degrees,")?;
        }
        let given = weights
            .map(|weights| edge_weights(g, weights, dtype))
            .transpose()?;
        let (looped, weights) = match options.loop_weight {
            Some(weight) => (
                g.with_self_loops(SelfLoops::AddMissing)?,
                with_loops(g, given.clone(), weight, dtype)?,
            ),
            None => (g.clone(), given.clone()),
        };
        if !options.normalizes {
            return Ok(Self {
                g: looped,
                weights,
                scales: None,
            });
        }
        let degrees = match (&given, &weights) {
            (Some(_), Some(weights)) => weighted_degrees(&looped, weights)?,
            _ => counted_degrees(g, options.loop_weight, dtype)?.unsqueeze(1)?,
        };
        Self::scaled(looped, weights, &degrees)
    }

    /// With `degrees`, `[sources, 1]`, for `D`. A degree of 0 gives 0.
    pub fn scaled(g: Topology, weights: Option<Tensor>, degrees: &Tensor) -> Result<Self> {
        let is_zero = degrees.eq(0)?;
        let scale = is_zero.select(0, is_zero.select(1, degrees)?.sqrt()?.recip())?;
        Ok(Self {
            scales: Some((scale.clone(), g.dst_rows(&scale)?)),
            g,
            weights,
        })
    }

    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        self.apply_weighted(x, self.weights.as_ref())
    }

    /// As [`Propagation::apply`], with dropout on the matrix's entries.
    pub fn apply_dropped(&self, x: &Tensor, rate: f64, cx: &mut Context) -> Result<Tensor> {
        if rate == 0.0 || !cx.is_training() {
            return self.apply(x);
        }
        let weights = self
            .weights
            .clone()
            .map_or_else(|| ones(&self.g, x.dtype()), Ok)?;
        self.apply_weighted(x, Some(&cx.dropout(&weights, rate)?))
    }

    fn apply_weighted(&self, x: &Tensor, weights: Option<&Tensor>) -> Result<Tensor> {
        let sum = |x: &Tensor| match weights {
            Some(weights) => self.g.sum(&(weights * self.g.src(x))?),
            None => self.g.sum(&self.g.src(x)?),
        };
        let Some((before, after)) = &self.scales else {
            return sum(x);
        };
        // The product below would stretch a single row over all nodes.
        check_source_rows(&self.g, x)?;
        sum(&(x * before)?) * after
    }
}

/// A user's weights, `[edges]` or `[edges, 1]`, as the latter.
pub(super) fn edge_weights(g: &Topology, weights: &Tensor, dtype: DType) -> Result<Tensor> {
    let shape = weights.shape();
    ensure!(
        shape.rank() == 1 || shape.dims().get(1..) == Some(&[1.into()]),
        Shape,
        "edge weights are [edges], not {shape}"
    );
    check_edge_rows(g, weights)?;
    if shape.rank() == 1 {
        weights.unsqueeze(1)?.convert(dtype)
    } else {
        weights.convert(dtype)
    }
}

fn ones(g: &Topology, dtype: DType) -> Result<Tensor> {
    g.src_ids()?.unsqueeze(1)?.ones_like()?.convert(dtype)
}

/// The weights once missing loops are added; none if all are 1.
fn with_loops(
    g: &Topology,
    weights: Option<Tensor>,
    loop_weight: f64,
    dtype: DType,
) -> Result<Option<Tensor>> {
    ensure!(
        loop_weight >= 0.0,
        Input,
        "the weight of a self-loop cannot be {loop_weight}"
    );
    if weights.is_none() && loop_weight == 1.0 {
        return Ok(None);
    }
    let loops = g.in_degrees(dtype)?.unsqueeze(1)?.full_like(loop_weight)?;
    g.self_loop_values(
        SelfLoops::AddMissing,
        &weights.map_or_else(|| ones(g, dtype), Ok)?,
        &loops,
    )
    .map(Some)
}

/// The degrees of the sources when every edge weighs 1. On a block they are those of the whole graph.
fn counted_degrees(g: &Topology, loop_weight: Option<f64>, dtype: DType) -> Result<Tensor> {
    match loop_weight {
        None | Some(1.0) => whole_degrees(g, dtype, loop_weight.is_some()),
        Some(weight) => {
            let plain = whole_degrees(g, dtype, false)?;
            (whole_degrees(g, dtype, true) - &plain)? * weight + &plain
        }
    }
}

/// The sum of each node's arriving `weights`, `[nodes, 1]`.
pub(super) fn weighted_degrees(g: &Topology, weights: &Tensor) -> Result<Tensor> {
    if let Ok(index) = g.index() {
        let advice =
            "normalise them on the whole graph with `gcn_weights`, and turn normalisation off";
        ensure!(
            !index.is_block(),
            Input,
            "a block does not know its nodes' weighted degrees; {advice}"
        );
    }
    require_non_negative(&g.sum(weights)?, "the weighted degree of node")
}

/// `D^-½ A D^-½ x`: what [`GcnConv`](crate::GcnConv) does without its weight and bias, for layers of your own such
/// as GCNII or LightGCN. It takes `[sources, width]` to `[destinations, width]`, on sampled blocks too.
///
/// ```
/// # use sinew_nn::gcn_propagate;
/// # use sinew_tensor::{Tensor, Topology};
/// let star = Topology::from_edges(4, 1..4, 0)?;
/// let h = gcn_propagate(&star, &Tensor::new([[8.0f32], [1.0], [2.0], [3.0]])?)?;
/// assert_eq!(h.to_vec::<f32>()?, [5.0, 1.0, 2.0, 3.0]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn gcn_propagate(g: &Topology, x: &Tensor) -> Result<Tensor> {
    check_rank(x)?;
    ensure!(
        x.dtype().is_float(),
        DType,
        "node features are floats, not {}; convert them first",
        x.dtype()
    );
    Propagation::new(g, None, Normalization::GCN, x.dtype())?.apply(x)
}

/// The graph with its missing self-loops, and on each of its edges the weight that [`GcnConv`](crate::GcnConv)
/// would give it.
///
/// To train with edge `weights`, `[edges]`, on sampled blocks, sample from this graph, and give each block's
/// share of the new weights to a layer without self-loops or normalisation.
///
/// ```
/// # use sinew_nn::gcn_weights;
/// # use sinew_tensor::{Tensor, Topology};
/// let (looped, weights) = gcn_weights(&Topology::from_edges(2, [0], [1])?, &Tensor::new([3.0f32])?)?;
/// assert_eq!((looped.num_edges()?, weights.to_vec::<f32>()?), (3, vec![1.5, 1.0, 0.25]));
/// # Ok::<(), sinew_storage::Error>(())
/// ```
pub fn gcn_weights(g: &Topology, weights: &Tensor) -> Result<(Topology, Tensor)> {
    ensure!(
        weights.dtype().is_float(),
        DType,
        "edge weights are floats, not {}",
        weights.dtype()
    );
    normalise_weights(g, weights, Ok)
}

/// As [`gcn_weights`], for a part of a graph that has only some edges of some nodes. `complete` gets a value for each
/// node that follows from its edges here, and puts those of such nodes right.
pub fn normalise_weights(
    g: &Topology,
    weights: &Tensor,
    complete: impl FnOnce(Tensor) -> Result<Tensor>,
) -> Result<(Topology, Tensor)> {
    let Propagation { g, weights, scales } =
        Propagation::new(g, Some(weights), Normalization::GCN, weights.dtype())?;
    let (weights, (scales, _)) = weights
        .zip(scales)
        .expect("weights were given, and normalised");
    let scales = complete(scales)?;
    let weights = (g.src(&scales) * weights * g.dst(&scales)?)?
        .squeeze(1)?
        .store()?;
    Ok((g, weights))
}
