//! Layers, losses, optimisers and metrics.
//!
//! A model is a struct of layers, made a [`Module`] by [`module!`]. Its forward pass is plain code that hands a
//! [`Context`] to each layer, and an [`Optimizer`] trains it.

pub mod tree;

pub use sinew_nn::{
    Aggregation, Appnp, AttentionPool, BatchNorm, ChebConv, Checkpoint, Context, Conv,
    DegreeScaler, DenseBatch, EdgeConv, Embedding, FeatureMatrix, Features, GatConv, GatV2Conv,
    GatedGraphConv, Gcn2Conv, GcnConv, GinConv, GineConv, GpsConv, GraphConv, GraphNorm, GruCell,
    HgtConv, LayerNorm, LgConv, Linear, Mlp, Module, MultiheadAttention, NnConv, Optimizer, PRelu,
    Pair, Parameter, PnaConv, PooledGraphs, ResGatedGraphConv, RgcnConv, SageConv, Schedule,
    SgConv, TopKPooling, TransformerConv, TypedConv, TypedTopology, Visitor, VisitorMut,
    apply_in_blocks, gcn_propagate, gcn_weights, gradient_norm, knn_graph, module, radius_graph,
    random_walk_encoding,
};

/// Losses: each is a mean over the labelled rows, and 0 if there are none.
///
/// A negative class, or a target of NaN, means that there is no label. Such a row counts in neither the loss nor
/// its divisor, and gets no gradient.
pub mod loss {
    pub use sinew_nn::loss::{
        binary_cross_entropy, bpr, cross_entropy, l1, mse, sampled_softmax, weighted_cross_entropy,
    };
}

/// Measures of a model's predictions.
///
/// Each type collects batches, and gives exactly what it would for all their rows at once. As in the losses, a
/// negative class or a target of NaN means that there is no label. A measure that the rows do not define, such
/// as any mean of no rows, is an error.
pub mod metrics {
    pub use sinew_nn::metrics::{BinaryScores, Confusion, Ranks, Residuals, TopK, accuracy};
}
