//! The table of architectures. To offer another layer, add a row and the function that builds it.

mod layer;
mod light_conv;
mod spec;
mod weighted_sage;

use sinew_nn::tree::TreeConv;
use sinew_nn::{Appnp, GatConv, GcnConv, GinConv, GineConv, Linear, Mlp, SageConv};
use sinew_storage::{Result, Rng};

pub use self::layer::{Hop, Layer, LayerInput, LayerShape};
use self::light_conv::LightConv;
use self::spec::architectures;
pub use self::spec::{EdgeWeights, Sampling, Spec};
use self::weighted_sage::WeightedSage;
use crate::names::Pooling;

const PAGERANK_ROUNDS: usize = 10;

architectures! {
    /// Graph convolution.
    Gcn = "gcn" => Spec {
        edge_weights: EdgeWeights::Normalised,
        ..Spec::of(gcn)
    },
    /// GraphSAGE, with the mean of the neighbours.
    Sage = "sage" | "graphsage" => Spec {
        edge_weights: EdgeWeights::Multiplied,
        maps_own_row: true,
        ..Spec::of(sage)
    },
    /// Graph attention. It reads edge features.
    Gat = "gat" => Spec {
        edge_weights: EdgeWeights::Feature,
        activation: |x| x.elu(1.0),
        ..Spec::of(gat)
    },
    /// The graph isomorphism network. It reads edge features.
    Gin = "gin" => Spec {
        edge_weights: EdgeWeights::Feature,
        // Its perceptron ends in an activation.
        activation: Ok,
        sampling: Sampling::Biased,
        between_linears: true,
        normalises_batches: true,
        ..Spec::of(gin)
    },
    /// A perceptron, then ten rounds of personalised PageRank.
    Appnp = "appnp" => Spec {
        edge_weights: EdgeWeights::Normalised,
        propagation: Some(pagerank),
        sampling: Sampling::Impossible,
        maps_own_row: true,
        ..Spec::of(linear)
    },
    /// Tree convolution.
    Tree = "tree" => Spec {
        // The convolution ends in an activation.
        activation: Ok,
        pooling: Pooling::Max,
        sampling: Sampling::Impossible,
        between_linears: true,
        needs_parents: true,
        ..Spec::of(tree)
    },
    /// For recommendations: each layer adds the mean of the neighbours to a node's row, and has no parameters.
    LightGcn = "lightgcn" => Spec {
        edge_weights: EdgeWeights::Multiplied,
        activation: Ok,
        needs_items: true,
        ..Spec::of(light_gcn)
    },
}

fn gcn(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    let conv = GcnConv::new(shape.inputs, shape.outputs, rng)?;
    if !shape.weighted {
        return Ok(Layer::new(conv, |conv, input, cx| {
            conv.forward(input.graph(), input.features(), cx)
        }));
    }
    let conv = conv.without_self_loops().without_normalization();
    Ok(Layer::new(conv, |conv, input, cx| {
        conv.forward_weighted(input.graph(), input.features(), input.weights(), cx)
    }))
}

fn sage(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    if shape.weighted {
        let conv = WeightedSage::new(shape.inputs, shape.outputs, rng)?;
        return Ok(Layer::new(conv, |conv, input, cx| {
            conv.forward(input.graph(), input.features(), input.weights(), cx)
        }));
    }
    let conv = SageConv::new(shape.inputs, shape.outputs, rng)?;
    Ok(Layer::new(conv, |conv, input, cx| {
        conv.forward(input.graph(), input.features(), cx)
    }))
}

fn gat(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    const HEADS: usize = 4;
    // Heads are concatenated, so they must divide the width. The classes of an output are not divided among heads.
    let has_heads = !shape.is_output && shape.outputs.is_multiple_of(HEADS);
    let heads = if has_heads { HEADS } else { 1 };
    let conv = GatConv::new(shape.inputs, shape.outputs / heads, heads, rng)?;
    if shape.edge_width == 0 {
        return Ok(Layer::new(conv, |conv, input, cx| {
            conv.forward(input.graph(), input.features(), cx)
        }));
    }
    let conv = conv.with_edge_features(shape.edge_width, rng)?;
    Ok(Layer::new(conv, |conv, input, cx| {
        conv.forward_with_edges(input.graph(), input.features(), input.edge_features(), cx)
    }))
}

fn gin(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    let mlp = Mlp::new(&[shape.inputs, shape.outputs, shape.outputs], rng)?
        .with_batch_norm()?
        .with_last_activation()?;
    if shape.edge_width == 0 {
        return Ok(Layer::new(GinConv::new(mlp)?, |conv, input, cx| {
            conv.forward(input.graph(), input.features(), cx)
        }));
    }
    let conv = GineConv::new(mlp)?.with_edge_features(shape.edge_width, rng)?;
    Ok(Layer::new(conv, |conv, input, cx| {
        conv.forward(input.graph(), input.hidden(), input.edge_features(), cx)
    }))
}

fn linear(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    let linear = Linear::new(shape.inputs, shape.outputs, rng)?;
    Ok(Layer::new(linear, |linear, input, cx| {
        linear.forward(input.features(), cx)
    }))
}

fn pagerank(weighted: bool) -> Result<Layer> {
    const RESTART: f64 = 0.1;
    let pagerank = Appnp::new(PAGERANK_ROUNDS, RESTART)?;
    if !weighted {
        return Ok(Layer::new(pagerank, |pagerank, input, cx| {
            pagerank.forward(input.graph(), input.hidden(), cx)
        }));
    }
    let pagerank = pagerank.without_self_loops().without_normalization();
    Ok(Layer::new(pagerank, |pagerank, input, cx| {
        pagerank.forward_weighted(input.graph(), input.hidden(), input.weights(), cx)
    }))
}

fn light_gcn(shape: &LayerShape, _: &mut Rng) -> Result<Layer> {
    let weighted = shape.weighted;
    Ok(Layer::new(LightConv { weighted }, |conv, input, _| {
        conv.forward(input)
    }))
}

fn tree(shape: &LayerShape, rng: &mut Rng) -> Result<Layer> {
    /// A node and its children.
    const WINDOW_DEPTH: usize = 2;
    let conv = TreeConv::new(shape.inputs, shape.outputs, WINDOW_DEPTH, rng)?;
    Ok(Layer::new(conv, |conv, input, cx| {
        conv.forward(input.graph(), input.hidden(), cx)
    }))
}
