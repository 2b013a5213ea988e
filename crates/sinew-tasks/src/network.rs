//! The networks that `--model` chooses among.

use sinew_nn::tree::TreeConv;
use sinew_nn::{
    Appnp, Context, Features, GatConv, GcnConv, GinConv, GineConv, Linear, Mlp, Module, SageConv,
    Visitor, VisitorMut, module,
};
use sinew_storage::internal::ensure;
use sinew_storage::{Result, Rng};
use sinew_tensor::{Tensor, Topology};

use crate::encode::gather;
use crate::inputs::{Batch, Hop, Inputs, Schema};
use crate::names::{Architecture, Level};
use crate::settings::Settings;
use crate::target::Target;

const ATTENTION_HEADS: usize = 4;
/// A node and its children.
const WINDOW_DEPTH: usize = 2;
const PAGERANK_ROUNDS: usize = 10;
const PAGERANK_RESTART: f64 = 0.1;
/// With their gradients and moments, so many take 16 GiB.
const MAX_PARAMETERS: usize = 1 << 30;
/// Graphs in one pass of inference.
const GRAPHS_AT_ONCE: usize = 256;

/// All that decides the shape of a network.
pub struct Blueprint<'a> {
    pub settings: &'a Settings,
    pub schema: &'a Schema,
    pub target: &'a Target,
}

impl Blueprint<'_> {
    fn outputs(&self) -> usize {
        match self.target {
            Target::Classes(classes) => classes.len(),
            Target::Number(_) => 1,
            // With directions, a node has one vector as a source and another as a target.
            Target::Links => self.settings.hidden * (1 + usize::from(self.schema.directed)),
        }
    }

    /// Whether the layers lie between two linear ones.
    fn is_framed(&self) -> bool {
        self.settings.level == Level::Graph
            || matches!(
                self.settings.architecture,
                Architecture::Gin | Architecture::Tree
            )
    }

    /// The widths from the input to the output.
    fn widths(&self) -> Vec<usize> {
        let inner = if self.is_framed() {
            self.settings.layers + 1
        } else {
            self.settings.layers - 1
        };
        [
            vec![self.schema.width()],
            vec![self.settings.hidden; inner],
            vec![self.outputs()],
        ]
        .concat()
    }

    /// A bound that the weights of a stored model must reach, before anything is allocated for it.
    pub fn least_parameters(&self) -> usize {
        let widths = self.widths();
        let of_edges = widths[1].saturating_mul(self.schema.edges.width());
        widths.windows(2).fold(of_edges, |sum, pair| {
            sum.saturating_add(pair[0].saturating_mul(pair[1]))
        })
    }

    /// Layers are allocated one by one, so memory would run out before any of them failed.
    pub fn check_size(&self) -> Result<()> {
        let least = self.least_parameters();
        let inputs = self.schema.width();
        let Settings { layers, hidden, .. } = self.settings;
        ensure!(
            least <= MAX_PARAMETERS,
            Limit,
            "{inputs} features, --layers {layers} and --hidden {hidden} make {least} parameters or more, and the limit is 2^30"
        );
        Ok(())
    }

    pub fn build(&self, rng: &mut Rng) -> Result<Network> {
        let widths = self.widths();
        let framed = self.is_framed();
        let last = widths.len() - 2;
        let ends = usize::from(framed);
        let linear = |at: usize, rng: &mut Rng| {
            framed
                .then(|| Linear::new(widths[at], widths[at + 1], rng))
                .transpose()
        };
        let input = linear(0, rng)?;
        let layers =
            (ends..=last - ends).map(|at| self.layer(widths[at], widths[at + 1], at == last, rng));
        let layers = layers.collect::<Result<_>>()?;
        let Settings {
            architecture: model,
            dropout,
            ..
        } = *self.settings;
        let mut pagerank = (model == Architecture::Appnp)
            .then(|| Appnp::new(PAGERANK_ROUNDS, PAGERANK_RESTART))
            .transpose()?;
        if self.schema.weighs_messages(self.settings) {
            pagerank = pagerank.map(|plain| plain.without_self_loops().without_normalization());
        }
        Ok(Network {
            input,
            layers,
            head: linear(last, rng)?,
            pagerank,
            dropout,
            pools_max: model == Architecture::Tree,
        })
    }

    fn layer(
        &self,
        inputs: usize,
        outputs: usize,
        is_output: bool,
        rng: &mut Rng,
    ) -> Result<Layer> {
        let weighted = self.schema.weighs_messages(self.settings);
        let edge_width = self.schema.edges.width();
        Ok(match self.settings.architecture {
            Architecture::Gcn if weighted => Layer::Gcn(
                GcnConv::new(inputs, outputs, rng)?
                    .without_self_loops()
                    .without_normalization(),
            ),
            Architecture::Gcn => Layer::Gcn(GcnConv::new(inputs, outputs, rng)?),
            Architecture::Sage if weighted => Layer::WeightedSage(WeightedSage {
                neighbours: Linear::new(inputs, outputs, rng)?.without_bias(),
                root: Linear::new(inputs, outputs, rng)?,
            }),
            Architecture::Sage => Layer::Sage(SageConv::new(inputs, outputs, rng)?),
            Architecture::Gat => {
                let heads = if !is_output && outputs.is_multiple_of(ATTENTION_HEADS) {
                    ATTENTION_HEADS
                } else {
                    1
                };
                let plain = GatConv::new(inputs, outputs / heads, heads, rng)?;
                Layer::Gat(if edge_width > 0 {
                    plain.with_edge_features(edge_width, rng)?
                } else {
                    plain
                })
            }
            Architecture::Gin => {
                let mlp = Mlp::new(&[inputs, outputs, outputs], rng)?
                    .with_batch_norm()?
                    .with_last_activation()?;
                match edge_width {
                    0 => Layer::Gin(GinConv::new(mlp)?),
                    _ => Layer::Gine(GineConv::new(mlp)?.with_edge_features(edge_width, rng)?),
                }
            }
            Architecture::Appnp => Layer::Linear(Linear::new(inputs, outputs, rng)?),
            Architecture::Tree => Layer::Tree(TreeConv::new(inputs, outputs, WINDOW_DEPTH, rng)?),
        })
    }
}

/// GraphSAGE with a weighted mean. Dividing by the weights' magnitudes lets a negative one count against.
#[derive(Clone, Debug)]
struct WeightedSage {
    neighbours: Linear,
    root: Linear,
}

module!(WeightedSage { neighbours as "lin_l", root as "lin_r" });

impl WeightedSage {
    fn forward(
        &self,
        g: &Topology,
        x: &dyn Features,
        weights: &Tensor,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let weights = weights.unsqueeze(1)?;
        let sum = g.sum(&(&weights * g.src(&self.neighbours.forward(x, cx)?))?)?;
        sum / g.sum(&weights.abs()?)?.maximum(1e-30)? + g.dst_rows(&self.root.forward(x, cx)?)?
    }
}

#[derive(Clone, Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a network holds a few layers, all of one kind"
)]
enum Layer {
    Gcn(GcnConv),
    Sage(SageConv),
    WeightedSage(WeightedSage),
    Gat(GatConv),
    Gin(GinConv),
    Gine(GineConv),
    Linear(Linear),
    Tree(TreeConv),
}

macro_rules! with_any {
    ($layer:expr, $inner:ident => $then:expr) => {
        match $layer {
            Layer::Gcn($inner) => $then,
            Layer::Sage($inner) => $then,
            Layer::WeightedSage($inner) => $then,
            Layer::Gat($inner) => $then,
            Layer::Gin($inner) => $then,
            Layer::Gine($inner) => $then,
            Layer::Linear($inner) => $then,
            Layer::Tree($inner) => $then,
        }
    };
}

impl Module for Layer {
    fn visit<'a>(&'a self, visitor: &mut Visitor<'a>) {
        with_any!(self, layer => layer.visit(visitor));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut VisitorMut<'a>) {
        with_any!(self, layer => layer.visit_mut(visitor));
    }
}

impl Layer {
    /// Reads `hidden`, or the batch's features if this is the first layer of all.
    fn forward(
        &self,
        batch: &Batch,
        hop: &Hop,
        hidden: Option<&Tensor>,
        cx: &mut Context,
    ) -> Result<Tensor> {
        let g = &hop.g;
        let x = hidden.map_or(batch.x.as_features(), |hidden| hidden);
        match (self, &hop.weights, &hop.features, hidden) {
            (Self::Gcn(conv), None, ..) => conv.forward(g, x, cx),
            (Self::Gcn(conv), Some(weights), ..) => conv.forward_weighted(g, x, weights, cx),
            (Self::Sage(conv), ..) => conv.forward(g, x, cx),
            (Self::WeightedSage(conv), Some(weights), ..) => conv.forward(g, x, weights, cx),
            (Self::Gat(conv), _, None, _) => conv.forward(g, x, cx),
            (Self::Gat(conv), _, Some(edges), _) => conv.forward_with_edges(g, x, edges, cx),
            (Self::Gin(conv), ..) => conv.forward(g, x, cx),
            (Self::Gine(conv), _, Some(edges), Some(hidden)) => conv.forward(g, hidden, edges, cx),
            (Self::Linear(linear), ..) => linear.forward(x, cx),
            (Self::Tree(conv), .., Some(hidden)) => conv.forward(g, hidden, cx),
            _ => unreachable!("layers and inputs are made from one schema"),
        }
    }

    fn activate(&self, output: Tensor) -> Result<Tensor> {
        match self {
            Self::Gin(_) | Self::Gine(_) | Self::Tree(_) => Ok(output),
            Self::Gat(_) => output.elu(1.0),
            _ => output.relu(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Network {
    input: Option<Linear>,
    layers: Vec<Layer>,
    head: Option<Linear>,
    pagerank: Option<Appnp>,
    dropout: f64,
    pools_max: bool,
}

module!(Network {
    input,
    layers,
    head,
    ..
});

/// A row for each node or graph.
pub struct Pass {
    /// The last hidden layer, or the output if there is none.
    pub hidden: Tensor,
    pub output: Tensor,
}

impl Network {
    pub fn forward(&self, batch: &Batch, cx: &mut Context) -> Result<Pass> {
        let mut hidden = self
            .input
            .as_ref()
            .map(|input| input.forward(batch.x.as_features(), cx))
            .transpose()?;
        for (at, (layer, hop)) in self
            .layers
            .iter()
            .zip(batch.hops.iter().cycle())
            .enumerate()
        {
            let output = layer.forward(batch, hop, hidden.as_ref(), cx)?;
            if self.head.is_none() && at + 1 == self.layers.len() {
                let output = self.spread(hop, output, cx)?;
                return Ok(Pass {
                    hidden: hidden.unwrap_or_else(|| output.clone()),
                    output,
                });
            }
            hidden = Some(cx.dropout(&layer.activate(output)?, self.dropout)?);
        }
        let (head, nodes) = self
            .head
            .as_ref()
            .zip(hidden)
            .expect("without a head, the last layer returned");
        let nodes = self.spread(&batch.hops[0], nodes, cx)?;
        let hidden = match &batch.readout {
            Some(graphs) if self.pools_max => graphs.max(&graphs.src(&nodes)?)?,
            Some(graphs) => graphs.mean(&graphs.src(&nodes)?)?,
            None => nodes,
        };
        Ok(Pass {
            output: head.forward(&hidden, cx)?,
            hidden,
        })
    }

    fn spread(&self, hop: &Hop, x: Tensor, cx: &mut Context) -> Result<Tensor> {
        match (&self.pagerank, &hop.weights) {
            (None, _) => Ok(x),
            (Some(pagerank), None) => pagerank.forward(&hop.g, &x, cx),
            (Some(pagerank), Some(weights)) => pagerank.forward_weighted(&hop.g, &x, weights, cx),
        }
    }

    /// Inference on the given graphs or nodes; `None` is all nodes. It never samples.
    pub fn infer(&self, inputs: &Inputs, level: Level, rows: Option<&[u32]>) -> Result<Pass> {
        let cx = &mut Context::inference();
        if level != Level::Graph {
            let Pass { hidden, output } = self.forward(&inputs.whole(), cx)?;
            let pick =
                |all: Tensor| rows.map_or_else(|| Ok(all.clone()), |rows| gather(&all, rows));
            let output = pick(output)?;
            return Ok(Pass {
                hidden: if level == Level::Link {
                    output.clone()
                } else {
                    pick(hidden)?
                },
                output,
            });
        }
        let graphs = rows.map_or_else(
            || (0..inputs.data.num_graphs() as u32).collect(),
            <[u32]>::to_vec,
        );
        let mut hidden = Vec::new();
        let mut output = Vec::new();
        // An empty batch gives the shapes when there are no graphs.
        for graphs in graphs
            .chunks(GRAPHS_AT_ONCE)
            .chain(graphs.is_empty().then_some(&[][..]))
        {
            let pass = self.forward(&inputs.of_graphs(graphs)?, cx)?;
            hidden.push(pass.hidden.store()?);
            output.push(pass.output.store()?);
        }
        Ok(Pass {
            hidden: Tensor::concat(&hidden, 0)?,
            output: Tensor::concat(&output, 0)?,
        })
    }
}

/// The vectors of nodes as sources and as targets of links.
pub fn link_ends(output: &Tensor, directed: bool) -> Result<(Tensor, Tensor)> {
    let half = output.size(1)? / 2;
    if directed {
        Ok((output.slice(1, ..half)?, output.slice(1, half..)?))
    } else {
        Ok((output.clone(), output.clone()))
    }
}

/// The logit of each of `pairs`, `[pairs, 1]`.
pub fn link_logits(output: &Tensor, pairs: &Topology, directed: bool) -> Result<Tensor> {
    let (sources, targets) = link_ends(output, directed)?;
    (pairs.src(&sources)? * pairs.dst(&targets)?)?.sum_keepdim(1)
}
