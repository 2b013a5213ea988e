"""Every convolution of `torch_geometric.nn` that needs no compiled extension, with inputs for it.

`time_accelerate.py` times them, and the Python package's tests compare their results.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_geometric.nn as gnn
from torch import Tensor
from torch.nn import Linear, Module, ReLU, Sequential

EDGE_WIDTH, RELATIONS, HEADS = 8, 4, 4
METADATA = (["a"], [("a", "to", "a")])
# These need pyg-lib, torch-sparse, dgNN or cugraph. The first two are no convolutions by themselves.
LEFT_OUT = {
    *("MessagePassing", "HeteroConv", "DynamicEdgeConv", "GravNetConv", "XConv", "SplineConv", "PANConv"),
    *("FusedGATConv", "CuGraphSAGEConv", "CuGraphGATConv", "CuGraphRGCNConv"),
}


class Inputs:
    """Seeded inputs on a graph, by name. With two counts of nodes, the features of nodes are pairs."""

    def __init__(self, edge_index: Tensor, nodes: list[int], width: int, dtype: torch.dtype = torch.float32) -> None:
        self.generator = torch.Generator().manual_seed(0)
        self.edges, self.nodes, self.width, self.dtype = edge_index, nodes, width, dtype

    def floats(self, *shape: int, draw: Any = torch.randn) -> Tensor:
        return draw(shape, generator=self.generator, dtype=self.dtype).requires_grad_()

    def per_node(self, *shape: int) -> Any:
        tensors = tuple(self.floats(count, *shape) for count in self.nodes)
        return tensors if len(tensors) == 2 else tensors[0]

    def ids(self, bound: int, count: int) -> Tensor:
        return torch.randint(bound, (count,), generator=self.generator)

    def get(self, name: str) -> Any:
        nodes, edges = self.nodes[0], self.edges.size(1)
        makers: dict[str, Callable[[], Any]] = {
            "x": lambda: self.per_node(self.width),
            "layers": lambda: self.per_node(2, self.width),
            "pos": lambda: self.per_node(3),
            "edges": lambda: self.edges,
            "reversed": lambda: self.edges.flip(0) if len(self.nodes) == 1 else self.edges.flip(1),
            "weights": lambda: self.floats(edges, draw=torch.rand),
            "attr": lambda: self.floats(edges, EDGE_WIDTH),
            "pseudo": lambda: self.floats(edges, 3, draw=torch.rand),
            "relations": lambda: self.ids(RELATIONS, edges),
            "kinds": lambda: self.ids(2, nodes),
            "graphs": lambda: torch.arange(nodes) // 25,
            "x_dict": lambda: {"a": self.get("x")},
            "edges_dict": lambda: {METADATA[1][0]: self.edges},
            "fours": lambda: self.edges[:, : edges // 4 * 4],
        }
        return makers[name]()


@dataclass(frozen=True)
class Convolution:
    make: Callable[[int], Module]  # From the width.
    arguments: str = "x edges"
    is_bipartite: bool = False

    def inputs(self, source: Inputs) -> list[Any]:
        return [source.get(name) for name in self.arguments.split()]


def mlp(inputs: int, outputs: int) -> Module:
    return Sequential(Linear(inputs, outputs), ReLU(), Linear(outputs, outputs))


def pair(make: Callable[[int], Module], arguments: str = "x edges") -> Convolution:
    return Convolution(make, arguments, is_bipartite=True)


def pna(w: int, **options: Any) -> Module:
    scalers = ["identity", "amplification", "attenuation"]
    return gnn.PNAConv(w, w, ["mean", "min", "max", "std"], scalers, torch.tensor([1, 5, 9, 4]), **options)


CONVOLUTIONS = {
    "AGNNConv": Convolution(lambda w: gnn.AGNNConv()),
    "AntiSymmetricConv": Convolution(gnn.AntiSymmetricConv),
    "APPNP": Convolution(lambda w: gnn.APPNP(3, 0.1)),
    "ARMAConv": Convolution(lambda w: gnn.ARMAConv(w, w, num_stacks=2)),
    "CGConv": pair(lambda w: gnn.CGConv(w, EDGE_WIDTH), "x edges attr"),
    "ChebConv": Convolution(lambda w: gnn.ChebConv(w, w, 3)),
    "ClusterGCNConv": Convolution(lambda w: gnn.ClusterGCNConv(w, w)),
    "DirGNNConv": Convolution(lambda w: gnn.DirGNNConv(gnn.SAGEConv(w, w))),
    "DNAConv": Convolution(lambda w: gnn.DNAConv(w, HEADS), "layers edges"),
    "EdgeConv": pair(lambda w: gnn.EdgeConv(mlp(2 * w, w))),
    "EGConv": Convolution(lambda w: gnn.EGConv(w, w)),
    "FAConv": Convolution(gnn.FAConv, "x x edges"),
    "FastRGCNConv": pair(lambda w: gnn.FastRGCNConv(w, w, RELATIONS), "x edges relations"),
    "FeaStConv": pair(lambda w: gnn.FeaStConv(w, w, 2, add_self_loops=False)),
    "FiLMConv": pair(lambda w: gnn.FiLMConv(w, w)),
    "GATConv": pair(lambda w: gnn.GATConv(w, w // HEADS, HEADS)),
    "GatedGraphConv": Convolution(lambda w: gnn.GatedGraphConv(w, 2)),
    "GATv2Conv": pair(lambda w: gnn.GATv2Conv(w, w // HEADS, HEADS)),
    "GCN2Conv": Convolution(lambda w: gnn.GCN2Conv(w, 0.1), "x x edges"),
    "GCNConv": Convolution(lambda w: gnn.GCNConv(w, w)),
    "GENConv": pair(lambda w: gnn.GENConv(w, w)),
    "GeneralConv": pair(lambda w: gnn.GeneralConv(w, w)),
    "GINConv": pair(lambda w: gnn.GINConv(mlp(w, w))),
    "GINEConv": pair(lambda w: gnn.GINEConv(mlp(w, w), edge_dim=EDGE_WIDTH), "x edges attr"),
    "GMMConv": pair(lambda w: gnn.GMMConv(w, w, 3, 3), "x edges pseudo"),
    "GPSConv": Convolution(lambda w: gnn.GPSConv(w, gnn.GINConv(mlp(w, w)), HEADS), "x edges graphs"),
    "GraphConv": pair(lambda w: gnn.GraphConv(w, w)),
    "HANConv": Convolution(lambda w: gnn.HANConv(w, w, METADATA, HEADS), "x_dict edges_dict"),
    "HEATConv": Convolution(
        lambda w: gnn.HEATConv(w, w, 2, RELATIONS, 4, EDGE_WIDTH, 4), "x edges kinds relations attr"
    ),
    "HGTConv": Convolution(lambda w: gnn.HGTConv(w, w, METADATA, HEADS), "x_dict edges_dict"),
    "HypergraphConv": Convolution(lambda w: gnn.HypergraphConv(w, w)),
    "LEConv": pair(lambda w: gnn.LEConv(w, w)),
    "LGConv": Convolution(lambda w: gnn.LGConv()),
    "MeshCNNConv": Convolution(lambda w: gnn.conv.MeshCNNConv(w, w), "x fours"),
    "MFConv": pair(lambda w: gnn.MFConv(w, w)),
    "MixHopConv": Convolution(lambda w: gnn.MixHopConv(w, w)),
    "NNConv": pair(lambda w: gnn.NNConv(w, 8, Linear(EDGE_WIDTH, w * 8)), "x edges attr"),
    "PDNConv": Convolution(lambda w: gnn.PDNConv(w, w, EDGE_WIDTH, 16), "x edges attr"),
    "PNAConv": Convolution(pna),
    "PointGNNConv": Convolution(lambda w: gnn.PointGNNConv(mlp(w, 3), mlp(w + 3, w), mlp(w, w)), "x pos edges"),
    "PointNetConv": pair(lambda w: gnn.PointNetConv(mlp(w + 3, w)), "x pos edges"),
    "PointTransformerConv": pair(lambda w: gnn.PointTransformerConv(w, w), "x pos edges"),
    "PPFConv": pair(lambda w: gnn.PPFConv(mlp(w + 4, w), add_self_loops=False), "x pos pos edges"),
    "ResGatedGraphConv": pair(lambda w: gnn.ResGatedGraphConv(w, w)),
    "RGATConv": Convolution(lambda w: gnn.RGATConv(w, 8, RELATIONS), "x edges relations"),
    "RGCNConv": pair(lambda w: gnn.RGCNConv(w, w, RELATIONS), "x edges relations"),
    "SAGEConv": pair(lambda w: gnn.SAGEConv(w, w)),
    "SGConv": Convolution(lambda w: gnn.SGConv(w, w, 2)),
    "SignedConv": pair(lambda w: gnn.SignedConv(w, w, True), "x edges reversed"),
    "SimpleConv": pair(lambda w: gnn.SimpleConv()),
    "SSGConv": Convolution(lambda w: gnn.SSGConv(w, w, 0.1, 2)),
    "SuperGATConv": Convolution(lambda w: gnn.SuperGATConv(w, w // HEADS, HEADS), "x edges reversed"),
    "TAGConv": Convolution(lambda w: gnn.TAGConv(w, w)),
    "TransformerConv": pair(lambda w: gnn.TransformerConv(w, w // HEADS, HEADS)),
    "WLConv": Convolution(lambda w: gnn.WLConv(), "kinds edges"),
    "WLConvContinuous": pair(lambda w: gnn.WLConvContinuous()),
}
