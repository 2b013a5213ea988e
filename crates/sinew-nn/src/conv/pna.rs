//! Principal neighbourhood aggregation.

use sinew_storage::internal::ensure;
use sinew_storage::{DType, Result, Rng};
use sinew_tensor::{Tensor, Topology};

use super::pair::{NodeInput, conv_with_optional_edges};
use crate::features::check_matrix;
use crate::{Aggregation, Context, Linear, Parameter, module};

/// What [`PnaConv`] multiplies the aggregates of a node of degree `d` by. Means are over the training graphs' nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DegreeScaler {
    /// 1.
    Identity,
    /// `log(d + 1) / mean(log(d + 1))`.
    Amplification,
    /// The inverse of that, with a degree of 0 counted as 1.
    Attenuation,
    /// `d / mean(d)`.
    Linear,
    /// The inverse of that, with a degree of 0 counted as 1.
    InverseLinear,
}

/// `lin(post([x_i, scalers ⊗ aggregations of pre([x_i, x_j, e_ji])]))`, over the edges `ji` that arrive at node `i`.
///
/// From Corso et al., "Principal Neighbourhood Aggregation for Graph Nets" (2020). It has one tower, and `pre` and
/// `post` are single linear layers: PyG's defaults. Parameters: `pre_nns.0.0.*`, `post_nns.0.0.*`, `lin.*`,
/// `edge_encoder.*` with edge features, and the buffers `aggr_module.avg_deg_lin` and `aggr_module.avg_deg_log`.
///
/// ```
/// # use sinew_nn::{Context, PnaConv};
/// # use sinew_storage::Rng;
/// # use sinew_tensor::{Tensor, Topology};
/// let rng = &mut Rng::new(0);
/// let g = Topology::from_edges(3, [0, 1], [1, 2])?;
/// let histogram = PnaConv::degree_histogram([&g])?;
/// assert_eq!(histogram, [1, 2]);
/// let conv = PnaConv::new(8, 4, &histogram, rng)?;
/// assert_eq!(conv.forward(&g, &Tensor::randn([3, 8], rng)?, &mut Context::inference())?.shape(), [3, 4]);
/// # Ok::<(), sinew_storage::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PnaConv {
    mean_degree: Parameter,
    mean_log_degree: Parameter,
    edge_encoder: Option<Linear>,
    pre: Linear,
    post: Linear,
    lin: Linear,
    aggregations: Vec<Aggregation>,
    scalers: Vec<DegreeScaler>,
}

module!(PnaConv {
    mean_degree as "aggr_module.avg_deg_lin",
    mean_log_degree as "aggr_module.avg_deg_log",
    edge_encoder,
    pre as "pre_nns.0.0",
    post as "post_nns.0.0",
    lin,
    ..
});

impl PnaConv {
    /// A layer with the paper's mean, minimum, maximum and standard deviation, each as it is, amplified and
    /// attenuated. `histogram[d]` is how many nodes of the training graphs have `d` arriving edges.
    pub fn new(inputs: usize, outputs: usize, histogram: &[usize], rng: &mut Rng) -> Result<Self> {
        use Aggregation::{Max, Mean, Min, Std};
        use DegreeScaler::{Amplification, Attenuation, Identity};
        ensure!(
            histogram.iter().skip(1).any(|&count| count > 0),
            Input,
            "the histogram of degrees has no node with an edge"
        );
        let total = |of: fn(f64) -> f64| -> f64 {
            let bins = histogram.iter().enumerate();
            bins.map(|(degree, &count)| of(degree as f64) * count as f64)
                .sum()
        };
        let mean = |of| Parameter::buffer(Tensor::new([(total(of) / total(|_| 1.0)) as f32])?);
        let aggregations = vec![Mean, Min, Max, Std];
        let scalers = vec![Identity, Amplification, Attenuation];
        Ok(Self {
            mean_degree: mean(|degree| degree)?,
            mean_log_degree: mean(f64::ln_1p)?,
            edge_encoder: None,
            pre: Linear::new(inputs.saturating_mul(2), inputs, rng)?,
            post: post_layer(inputs, aggregations.len() * scalers.len(), outputs, rng)?,
            lin: Linear::new(outputs, outputs, rng)?,
            aggregations,
            scalers,
        })
    }

    /// For each degree from 0 up, how many destinations of `graphs` have that many arriving edges.
    pub fn degree_histogram<'a>(
        graphs: impl IntoIterator<Item = &'a Topology>,
    ) -> Result<Vec<usize>> {
        let mut histogram = Vec::new();
        for g in graphs {
            for degree in g.in_degrees(DType::U32)?.to_vec::<u32>()? {
                let degree = degree as usize;
                histogram.resize(histogram.len().max(degree + 1), 0);
                histogram[degree] += 1;
            }
        }
        Ok(histogram)
    }

    /// Applies each of `scalers` to each of `aggregations`, in place of the paper's.
    pub fn with_aggregations(
        self,
        aggregations: &[Aggregation],
        scalers: &[DegreeScaler],
        rng: &mut Rng,
    ) -> Result<Self> {
        let count = aggregations.len() * scalers.len();
        ensure!(
            count > 0,
            Input,
            "the layer needs at least one aggregation and one scaler"
        );
        Ok(Self {
            post: post_layer(self.pre.num_outputs(), count, self.lin.num_inputs(), rng)?,
            aggregations: aggregations.to_vec(),
            scalers: scalers.to_vec(),
            ..self
        })
    }

    /// Takes edge features of this width.
    pub fn with_edge_features(self, width: usize, rng: &mut Rng) -> Result<Self> {
        let inputs = self.pre.num_outputs();
        Ok(Self {
            edge_encoder: Some(Linear::new(width, inputs, rng)?),
            pre: Linear::new(3 * inputs, inputs, rng)?,
            ..self
        })
    }

    /// From `x` `[sources, inputs]` to `[destinations, outputs]`.
    pub fn forward(&self, g: &Topology, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, None, cx)
    }

    /// As [`PnaConv::forward`], with a row of `edges` for each edge.
    pub fn forward_with_edges(
        &self,
        g: &Topology,
        x: &Tensor,
        edges: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        self.convolve(g, NodeInput::single(x)?, Some(edges), cx)
    }

    fn convolve(
        &self,
        g: &Topology,
        x: NodeInput<'_>,
        edges: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let sources = x.sources.to_dense()?;
        let own = x.dense_destinations(g)?;
        check_matrix("node features", &sources, self.pre.num_outputs())?;
        check_matrix("the destinations' features", &own, self.pre.num_outputs())?;
        super::check_edge_features(g, edges, self.edge_encoder.as_ref().map(Linear::num_inputs))?;

        let mut parts = vec![g.dst(&own)?, g.src(&sources)?];
        if let Some((encoder, edges)) = self.edge_encoder.as_ref().zip(edges) {
            parts.push(encoder.forward(edges, cx)?);
        }
        let messages = self.pre.forward(&Tensor::concat(&parts, 1)?, cx)?;
        let aggregates = self
            .aggregations
            .iter()
            .map(|aggregation| aggregation.reduce(g, &messages));
        let aggregates = Tensor::concat(&aggregates.collect::<Result<Vec<_>>>()?, 1)?;

        let degrees = g.in_degrees(own.dtype())?.unsqueeze(1)?;
        let mut parts = vec![own];
        for &scaler in &self.scalers {
            parts.push(self.scaled(&aggregates, scaler, &degrees, cx)?);
        }
        let h = self.post.forward(&Tensor::concat(&parts, 1)?, cx)?;
        self.lin.forward(&h, cx)
    }

    fn scaled(
        &self,
        x: &Tensor,
        scaler: DegreeScaler,
        degrees: &Tensor,
        cx: &Context,
    ) -> Result<Tensor> {
        let mean = cx.read(&self.mean_degree);
        let mean_log = cx.read(&self.mean_log_degree);
        match scaler {
            DegreeScaler::Identity => Ok(x.clone()),
            DegreeScaler::Amplification => x * (degrees.log1p()? / mean_log),
            DegreeScaler::Attenuation => x * (mean_log / degrees.maximum(1)?.log1p()),
            DegreeScaler::Linear => x * (degrees / mean),
            DegreeScaler::InverseLinear => x * (mean / degrees.maximum(1)),
        }
    }
}

/// The layer that reads a node's own row and `count` aggregates of the same width.
fn post_layer(width: usize, count: usize, outputs: usize, rng: &mut Rng) -> Result<Linear> {
    Linear::new(width.saturating_mul(count + 1), outputs, rng)
}

conv_with_optional_edges!(PnaConv);
