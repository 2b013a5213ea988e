"""PyG's own layers give the same outputs and gradients accelerated."""

import pytest
import torch
from comparing import EDGES, NODES, WIDTH, assert_same, features, random_edges

# isort: split
import torch_geometric.nn as gnn
from convolutions import CONVOLUTIONS, EDGE_WIDTH, LEFT_OUT, RELATIONS, Convolution, Inputs, mlp, pair, pna

BIPARTITE = [name for name, convolution in CONVOLUTIONS.items() if convolution.is_bipartite]
# One has no messages, and the other pairs edges by their positions.
NOT_FUSED = {"WLConv", "MeshCNNConv"}

OPTIONS = {
    "GAT with edge features": pair(lambda w: gnn.GATConv(w, 4, 2, edge_dim=EDGE_WIDTH, dropout=0.3), "x edges attr"),
    "GATv2 with edge features": pair(lambda w: gnn.GATv2Conv(w, 4, 2, False, edge_dim=EDGE_WIDTH), "x edges attr"),
    "Transformer with edge features": pair(
        lambda w: gnn.TransformerConv(w, 4, 2, beta=True, dropout=0.3, edge_dim=EDGE_WIDTH), "x edges attr"
    ),
    "GCN with weights": Convolution(lambda w: gnn.GCNConv(w, w, improved=True, cached=True), "x edges weights"),
    "GCN against the edges": Convolution(lambda w: gnn.GCNConv(w, w, flow="target_to_source")),
    "GAT against the edges": Convolution(lambda w: gnn.GATConv(w, w, flow="target_to_source")),
    "GCN in two parts": Convolution(lambda w: gnn.GCNConv(w, w, decomposed_layers=2)),
    "APPNP with dropout": Convolution(lambda w: gnn.APPNP(2, 0.1, 0.5)),
    "DNA in groups": Convolution(lambda w: gnn.DNAConv(w, 2, 2), "layers edges"),
    "EG with every aggregator": Convolution(lambda w: gnn.EGConv(w, w, ["symnorm", "mean", "max", "min", "std"])),
    "Edge with batch norm": pair(lambda w: gnn.EdgeConv(gnn.MLP([2 * w, w, w], dropout=0.2))),
    "Edge with layer norm": pair(lambda w: gnn.EdgeConv(gnn.MLP([2 * w, w, w], norm=torch.nn.LayerNorm(w)), "mean")),
    "FiLM with relations": pair(lambda w: gnn.FiLMConv(w, w, RELATIONS), "x edges relations"),
    "GEN with a learned temperature": pair(lambda w: gnn.GENConv(w, w, learn_t=True)),
    "GEN with softmax_sg": pair(lambda w: gnn.GENConv(w, w, "softmax_sg")),
    "GEN with a power mean": pair(lambda w: gnn.GENConv(w, w, "powermean", p=1.5, learn_p=True)),
    "General with attention": pair(lambda w: gnn.GeneralConv(w, w, heads=2, attention=True, directed_msg=False)),
    "GMM with separate Gaussians": pair(lambda w: gnn.GMMConv(w, 4, 3, 2, True), "x edges pseudo"),
    "PNA with towers": Convolution(lambda w: pna(w, towers=2, edge_dim=EDGE_WIDTH, pre_layers=2), "x edges attr"),
    "PointTransformer with a network": pair(lambda w: gnn.PointTransformerConv(w, w, None, mlp(w, w)), "x pos edges"),
    "PPF with loops": Convolution(lambda w: gnn.PPFConv(mlp(w + 4, w)), "x pos pos edges"),
    "ResGated with edge features": pair(lambda w: gnn.ResGatedGraphConv(w, w, edge_dim=EDGE_WIDTH), "x edges attr"),
    "RGAT within relations": Convolution(
        lambda w: gnn.RGATConv(w, 4, RELATIONS, 2, attention_mechanism="within-relation", mod="scaled"),
        "x edges relations",
    ),
    "FastRGCN in blocks": pair(lambda w: gnn.FastRGCNConv(w, w, RELATIONS, num_blocks=2), "x edges relations"),
}


def check(convolution, nodes, dtype=torch.float64, tolerance=1e-9):
    torch.manual_seed(0)
    inputs = convolution.inputs(Inputs(random_edges(nodes[0], nodes[-1]), nodes, WIDTH, dtype))
    return assert_same(convolution.make(WIDTH), *inputs, tolerance=tolerance)


@pytest.fixture(autouse=True)
def doubles():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_every_convolution_is_listed():
    classes = {getattr(gnn.conv, name) for name in gnn.conv.__all__}
    assert {layer.__name__ for layer in classes} == {*CONVOLUTIONS, *LEFT_OUT}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_is_the_same_on_a_plain_graph(name):
    reports = check(CONVOLUTIONS[name], [NODES])
    assert any(layer.fused for layer in reports) == (name not in NOT_FUSED), reports


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_is_the_same_in_single_precision(name):
    torch.set_default_dtype(torch.float32)
    check(CONVOLUTIONS[name], [NODES], torch.float32, tolerance=1e-4)


@pytest.mark.parametrize("nodes", [[NODES, 25], [25, NODES]], ids=str)
@pytest.mark.parametrize("name", BIPARTITE)
def test_a_convolution_is_the_same_on_a_bipartite_graph(name, nodes):
    assert all(layer.fused for layer in check(CONVOLUTIONS[name], nodes))


@pytest.mark.parametrize("name", OPTIONS)
def test_a_convolution_is_the_same_with_other_options(name):
    check(OPTIONS[name], [NODES])
    if OPTIONS[name].is_bipartite:
        check(OPTIONS[name], [NODES, 25])


@pytest.mark.filterwarnings("ignore:There exist node types")
@pytest.mark.parametrize("name", [name for name in CONVOLUTIONS if "_dict" not in CONVOLUTIONS[name].arguments])
def test_a_convolution_is_the_same_inside_hetero_conv(name):
    convolution = CONVOLUTIONS[name]
    counts = {"a": NODES, "b": 25}
    relations = [("a", "x", "a"), ("a", "y", "a")] + [("a", "z", "b"), ("b", "z", "a")] * convolution.is_bipartite
    layers = {relation: convolution.make(WIDTH) for relation in relations}
    arguments = [{} for _ in convolution.arguments.split()]
    for seed, relation in enumerate(relations):
        nodes = [counts[kind] for kind in dict.fromkeys(relation[::2])]
        inputs = convolution.inputs(Inputs(random_edges(nodes[0], nodes[-1], seed=seed), nodes, WIDTH, torch.float64))
        for by_relation, value in zip(arguments, inputs):
            by_relation[relation] = value
        if len(nodes) == 2 and getattr(layers[relation], "add_self_loops", False):
            layers[relation].add_self_loops = False
    reports = assert_same(gnn.HeteroConv(layers), *arguments)
    assert any(layer.fused for layer in reports) == (name not in NOT_FUSED), reports


@pytest.mark.parametrize(
    "aggr",
    [
        *["sum", "mean", "max", "min", "mul", "var", "std", "softmax", "powermean", "median"],
        ["sum", "max", "std"],
        ["min", "median"],
    ],
    ids=str,
)
def test_an_aggregation_is_the_same(aggr):
    assert_same(gnn.SimpleConv(aggr), features(), random_edges(), features(EDGES))


@pytest.mark.parametrize("aggr", ["max", "min"])
def test_a_tie_shares_its_gradient_as_in_pytorch(aggr):
    (layer,) = assert_same(gnn.SimpleConv(aggr), features().round().clamp(-1, 0), random_edges(count=150))
    assert layer.fused == [("gather", f"a{aggr}")]


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv", "AGNNConv", "GENConv", "HGTConv"])
def test_scores_softmax_and_sum_are_one_expression(name):
    (layer,) = check(CONVOLUTIONS[name], [NODES])
    (operations,) = layer.fused
    assert "softmax" in operations and "sum" in operations[operations.index("softmax") :] and not layer.reasons


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv", "SAGEConv", "PNAConv", "CGConv"])
def test_a_graph_with_a_hub_is_the_same(name):
    edges = random_edges(900, 900, 12_000)
    edges[1, :5000] = 3
    edges[0, 4000:9000] = 7
    convolution = CONVOLUTIONS[name]
    assert_same(convolution.make(32), *convolution.inputs(Inputs(edges, [900], 32, torch.float64)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gnn.GCNConv(WIDTH, 4),
        lambda: gnn.SAGEConv(WIDTH, 4),
        lambda: gnn.GraphConv(WIDTH, 4, "max"),
        lambda: gnn.GENConv(WIDTH, WIDTH, norm="layer"),
        lambda: gnn.EdgeConv(mlp(2 * WIDTH, 4), "sum"),
    ],
)
@pytest.mark.parametrize("signals", [3, NODES, 100])
def test_several_signals_on_one_graph_are_the_same(make, signals):
    assert_same(make(), features(signals, NODES, WIDTH), random_edges(count=100))


MODELS = {
    "GIN": Convolution(lambda w: gnn.GIN(w, w, 3, dropout=0.2, norm="batch_norm", jk="cat")),
    "GAT": Convolution(lambda w: gnn.GAT(w, w, 2, v2=True, heads=2, dropout=0.2)),
    "AttentiveFP": Convolution(lambda w: gnn.AttentiveFP(w, w, 1, EDGE_WIDTH, 2, 2, 0.1), "x edges attr graphs"),
    "SAGPooling": Convolution(lambda w: gnn.SAGPooling(w)),
    "LabelPropagation": Convolution(lambda w: gnn.LabelPropagation(3, 0.9), "kinds edges"),
    "SchNet's block": Convolution(
        lambda w: gnn.models.schnet.InteractionBlock(w, EDGE_WIDTH, w, 5.0), "x edges weights attr"
    ),
    "attentional aggregation": Convolution(lambda w: gnn.SimpleConv(gnn.AttentionalAggregation(mlp(w, 1), mlp(w, w)))),
    "deep sets": Convolution(lambda w: gnn.SimpleConv(gnn.DeepSetsAggregation(mlp(w, w), mlp(w, w)))),
    "Set2Set": Convolution(lambda w: gnn.SimpleConv(gnn.Set2Set(w, 2))),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_the_same(name):
    assert any(layer.fused for layer in check(MODELS[name], [NODES]))
