"""DGL's time, with int32 ids: its fastest setting."""

from functools import lru_cache, partial
from itertools import product
from typing import Any

import dblp
import dgl
import dgl.function as fn
import dgl.nn as gnn
import torch
import torch.nn.functional as F
from workloads import DATA, GRAPHS, Work, descend, measure, molecule, power_law

WIDTHS = [(128, 256), (256, 256), (256, 40)]


def build(n: int, src: Any, dst: Any) -> dgl.DGLGraph:
    g = dgl.graph((torch.from_numpy(src), torch.from_numpy(dst)), num_nodes=n).int()
    g.create_formats_()
    return g


@lru_cache(None)
def graph(name: str) -> dgl.DGLGraph:
    return build(*power_law(name))


def kernel(run: Any, name: str, width: int) -> Work:
    g = graph(name)
    return partial(run, g, torch.randn(g.num_nodes(), width), torch.rand(g.num_edges(), 1))


def index(name: str) -> Work:
    return partial(build, *power_law(name))


def softmax(name: str) -> Work:
    return partial(dgl.ops.edge_softmax, graph(name), torch.randn(graph(name).num_edges(), 8))


def gated(g: dgl.DGLGraph, width: int) -> Work:
    g.ndata["h"] = torch.randn(g.num_nodes(), width)
    return partial(g.update_all, lambda e: {"m": torch.sigmoid(e.src["h"] + e.dst["h"]) * e.src["h"]}, fn.sum("m", "o"))


def train(layers: list[torch.nn.Module]) -> Work:
    g = graph("citation")
    x, y = torch.randn(g.num_nodes(), 128), torch.randint(40, (g.num_nodes(),))
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).parameters(), 0.01)

    def loss(h: torch.Tensor) -> torch.Tensor:
        for layer in layers[:-1]:
            h = F.dropout(F.relu(layer(g, h).flatten(1)), 0.5)
        return F.cross_entropy(layers[-1](g, h).flatten(1), y)

    return partial(descend, optimizer, partial(loss, x))


class Gated(torch.nn.Module):
    """PyG's ResGatedGraphConv, from DGL's built-in kernels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.key, self.query, self.value, self.skip = (torch.nn.Linear(inputs, outputs) for _ in range(4))

    def forward(self, g: dgl.DGLGraph, h: torch.Tensor) -> torch.Tensor:
        gate = dgl.ops.u_add_v(g, self.query(h), self.key(h)).sigmoid()
        return dgl.ops.u_mul_e_sum(g, self.value(h), gate) + self.skip(h)


def draw_seeds(g: dgl.DGLGraph) -> torch.Tensor:
    return torch.randperm(g.num_nodes())[:1024].int()


def draw_blocks(g: dgl.DGLGraph, seeds: torch.Tensor) -> Any:
    # A new sampler each time: DGL 2.1.0's keeps a stale id map, and its later blocks are a fraction of the right size.
    return dgl.dataloading.NeighborSampler([5, 10, 15]).sample(g, seeds)


def sample() -> Work:
    g = graph("citation")
    return partial(draw_blocks, g, draw_seeds(g))


def sampled() -> Work:
    g = graph("citation")
    x, y = torch.randn(g.num_nodes(), 128), torch.randint(40, (g.num_nodes(),))
    layers = torch.nn.ModuleList(gnn.SAGEConv(*w, "mean") for w in WIDTHS)
    optimizer = torch.optim.Adam(layers.parameters(), 0.01)

    def loss() -> torch.Tensor:
        inputs, seeds, blocks = draw_blocks(g, draw_seeds(g))
        h = x[inputs]
        for layer, block in zip(layers[:-1], blocks):
            h = F.dropout(F.relu(layer(block, h)), 0.5)
        return F.cross_entropy(layers[-1](blocks[-1], h), y[seeds])

    def steps() -> None:
        for _ in range(4):
            descend(optimizer, loss)

    return steps


def typed(as_bag: bool) -> Work:
    edges = dblp.edges()
    whole = dgl.heterograph(edges, dblp.COUNTS).int()
    graphs = [whole, dgl.edge_type_subgraph(whole, [dblp.TO_AUTHORS])]
    for g in graphs:
        g.create_formats_()
    layers = [
        gnn.HeteroGraphConv({name: gnn.SAGEConv(dblp.WIDTH, outputs, "mean") for name in g.etypes})
        for g, outputs in zip(graphs, (dblp.WIDTH, dblp.CLASSES), strict=True)
    ]
    return dblp.step(layers, lambda depth, h: layers[depth](graphs[depth], h), as_bag)


KERNELS = {
    "copy_sum": lambda g, x, w: dgl.ops.copy_u_sum(g, x),
    "weighted_sum": dgl.ops.u_mul_e_sum,
    "max": lambda g, x, w: dgl.ops.copy_u_max(g, x),
    "dot": lambda g, x, w: dgl.ops.u_dot_v(g, x, x),
}
for name in GRAPHS:
    measure(f"index/{name}", "DGL", partial(index, name))
    for (op, run), width in product(KERNELS.items(), (16, 128)):
        measure(f"{op}/{name}/{width}", "DGL", partial(kernel, run, name, width))
    measure(f"softmax/{name}", "DGL", partial(softmax, name))
measure("closure/gated", "DGL", lambda: gated(graph("citation"), 64))
measure("closure/small", "DGL", lambda: gated(build(*molecule()), 16))
measure("train/gcn", "DGL", lambda: train([gnn.GraphConv(*w) for w in WIDTHS]))
measure("train/sage", "DGL", lambda: train([gnn.SAGEConv(*w, "mean") for w in WIDTHS]))
measure("train/gat", "DGL", lambda: train([gnn.GATConv(128, 16, 8), gnn.GATConv(128, 40, 1)]))
measure("train/gatv2", "DGL", lambda: train([gnn.GATv2Conv(128, 16, 8), gnn.GATv2Conv(128, 40, 1)]))
measure("train/gated", "DGL", lambda: train([Gated(128, 64), Gated(64, 40)]))
measure("train/sampled", "DGL", sampled)
if DATA:
    measure("train/typed", "DGL", partial(typed, True))
    measure("train/typed", "DGL, CSR words", partial(typed, False))
measure("sample/citation", "DGL", sample)
