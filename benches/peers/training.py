"""The steps of ../src/training.rs in PyG and PyTorch, on PyTorch's default device."""

from functools import partial

import compat  # noqa: F401
import dblp
import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from models import EdgeList, GatedGcn, mlp
from torch.nn import Linear, ModuleList, SiLU
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor
from workloads import DATA, Work, descend, molecule, molecule_batch, power_law

WIDTHS = [(128, 256), (256, 256), (256, 40)]


def edge_index(graph: str) -> torch.Tensor:
    return torch.as_tensor(np.stack(power_law(graph)[1:]))


def train(model: str, compiled: bool, graph: str = "citation") -> Work:
    n, adj = power_law(graph)[0], edge_index(graph)
    x, y = torch.randn(n, 128), torch.randint(40, (n,))
    if model in ("gat", "gatv2"):
        conv = gnn.GATConv if model == "gat" else gnn.GATv2Conv
        layers = [conv(128, 16, 8, add_self_loops=False), conv(128, 40, add_self_loops=False)]
    elif model == "gated":
        layers = [gnn.ResGatedGraphConv(128, 64), gnn.ResGatedGraphConv(64, 40)]
    elif model == "sage":
        layers, adj = [gnn.SAGEConv(*w) for w in WIDTHS], to_torch_csr_tensor(adj.flip(0), size=(n, n))
    else:
        layers = [gnn.GCNConv(*w, normalize=False) for w in WIDTHS]
        adj = gcn_norm(to_torch_csr_tensor(adj.flip(0), size=(n, n)), add_self_loops=False)[0]
    optimizer = torch.optim.Adam(ModuleList(layers).parameters(), 0.01)

    def loss(h: torch.Tensor) -> torch.Tensor:
        for layer in layers[:-1]:
            h = F.dropout(F.relu(layer(h, adj)), 0.5)
        return F.cross_entropy(layers[-1](h, adj), y)

    return partial(descend, optimizer, partial(torch.compile(loss) if compiled else loss, x))


def edge_state(compiled: bool, count: int = 128) -> Work:
    """Eight GatedGCN layers on a batch of molecules."""
    atoms, src, dst = molecule_batch(count)
    g = EdgeList(atoms, torch.as_tensor(src), torch.as_tensor(dst))
    x, state = torch.randn(atoms, 64), torch.randn(len(src), 64)
    layers = ModuleList(GatedGcn() for _ in range(8))

    def loss() -> torch.Tensor:
        h, e = x, state
        for layer in layers:
            h, e = layer.update(g, h, e)
        return h.square().mean()

    return partial(descend, torch.optim.Adam(layers.parameters(), 0.001), torch.compile(loss) if compiled else loss)


def forces(count: int = 32) -> Work:
    """Three SchNet layers trained on forces, which takes second derivatives: complete graphs of 27 atoms."""
    atoms, pairs = count * 27, (1 - torch.eye(27)).nonzero().T
    g = EdgeList(atoms, *torch.cat([pairs + first for first in range(0, atoms, 27)], 1))
    places, x, target = torch.randn(atoms, 3), torch.randn(atoms, 64), torch.randn(atoms, 3)
    layers = ModuleList(ModuleList([mlp(20, 64, 64, SiLU), Linear(64, 64), mlp(64, 64, 64, SiLU)]) for _ in range(3))
    head, centres = mlp(64, 64, 1, SiLU), torch.linspace(0, 5, 20)

    def loss() -> torch.Tensor:
        h, at = x, places.clone().requires_grad_()
        distance = (g.src(at) - g.dst(at)).norm(dim=1, keepdim=True)
        basis = torch.exp(-(distance - centres).square())
        for weight, value, update in layers:
            h = h + update(g.sum(g.src(value(h)) * weight(basis)))
        return F.mse_loss(-torch.autograd.grad(head(h).sum(), at, create_graph=True)[0], target)

    return partial(descend, torch.optim.Adam([*layers.parameters(), *head.parameters()], 0.001), loss)


def distinct_below(bounds: torch.Tensor, count: int) -> torch.Tensor:
    """For each bound, `count` distinct numbers below it, by Floyd's algorithm. Where there are too few, the rest are negative."""
    lasts = bounds[:, None] + torch.arange(-count, 0, device=bounds.device)
    chosen = (torch.rand(lasts.shape, device=bounds.device) * (lasts + 1)).long().minimum(lasts)
    for column in range(1, count):
        is_taken = (chosen[:, :column] == chosen[:, column, None]).any(1)
        chosen[:, column] = lasts[:, column].where(is_taken, chosen[:, column])
    return chosen


def sampled(graph: str, batch_size: int) -> Work:
    """Four steps of GraphSAGE on blocks. PyG's own sampler needs a compiled extension, so this one stays on the device."""
    n = power_law(graph)[0]
    incoming = to_torch_csr_tensor(edge_index(graph).flip(0), size=(n, n))
    starts, degrees, sources = incoming.crow_indices(), incoming.crow_indices().diff(), incoming.col_indices()
    x, y, places = torch.randn(n, 128), torch.randint(40, (n,)), torch.empty(n, dtype=torch.int64)
    layers = ModuleList(gnn.SAGEConv(*w) for w in WIDTHS)
    optimizer = torch.optim.Adam(layers.parameters(), 0.01)

    def block(seeds: torch.Tensor, fanout: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The nodes that `seeds` read, themselves first, and the edges from those."""
        chosen = distinct_below(degrees[seeds], fanout)
        rows, columns = (chosen >= 0).nonzero(as_tuple=True)
        neighbours = sources[starts[seeds[rows]] + chosen[rows, columns]]
        is_new = (
            torch.zeros_like(places, dtype=torch.bool).index_fill_(0, neighbours, True).index_fill_(0, seeds, False)
        )
        nodes = torch.cat([seeds, is_new.nonzero()[:, 0]])
        places[nodes] = torch.arange(len(nodes), device=x.device)
        return nodes, torch.stack([places[neighbours], rows])

    def loss(seeds: torch.Tensor) -> torch.Tensor:
        nodes, blocks = seeds, []
        for fanout in (15, 10, 5):
            count = len(nodes)
            nodes, edges = block(nodes, fanout)
            blocks.append((count, edges))
        h = x[nodes]
        for depth, (layer, (count, edges)) in enumerate(zip(layers, reversed(blocks))):
            h = F.dropout(h.relu()) if depth else h
            h = layer((h, h[:count]), edges)
        return F.cross_entropy(h, y[seeds])

    def steps() -> None:
        for seeds in torch.randperm(n, device=x.device).split(batch_size)[:4]:
            descend(optimizer, partial(loss, seeds))

    return steps


def cora() -> Work:
    """The features are sparse, and dropout draws for the stored values alone, as in Sinew."""
    d = {k: torch.as_tensor(v) for k, v in np.load(f"{DATA}/pyg/cora.npz").items()}
    x, rows = (d["x"] / d["x"].sum(1, keepdim=True)).to_sparse_csr(), d["train_mask"].nonzero()[:, 0]
    words, starts, values = x.col_indices(), x.crow_indices()[:-1], x.values()
    edges, weights = gcn_norm(d["edge_index"])
    first, bias = torch.nn.EmbeddingBag(1433, 16, mode="sum"), torch.zeros(16, requires_grad=True)
    propagate, second = gnn.SimpleConv(), gnn.GCNConv(16, 7, normalize=False)
    optimizer = torch.optim.Adam([first.weight, bias, *second.parameters()], 0.01, weight_decay=5e-4)

    def loss() -> torch.Tensor:
        h = propagate(first(words, starts, F.dropout(values)), edges, weights) + bias
        return F.cross_entropy(second(F.dropout(h.relu()), edges, weights)[rows], d["y"][rows])

    return partial(descend, optimizer, loss)


def typed(as_bag: bool, as_matrix: bool) -> Work:
    """Each relation is a list of edges, or a CSR matrix."""
    graph = {}
    for relation, (src, dst) in dblp.edges().items():
        size = dblp.COUNTS[relation[2]], dblp.COUNTS[relation[0]]
        graph[relation] = (
            to_torch_csr_tensor(torch.stack([dst, src]), size=size) if as_matrix else torch.stack([src, dst])
        )
    layers = [
        gnn.HeteroConv({relation: gnn.SAGEConv(dblp.WIDTH, dblp.WIDTH) for relation in graph}),
        gnn.HeteroConv({dblp.TO_AUTHORS: gnn.SAGEConv(dblp.WIDTH, dblp.CLASSES)}),
    ]
    return dblp.step(layers, lambda depth, h: layers[depth](h, graph), as_bag)


class Gin(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convs = ModuleList(gnn.GINConv(mlp(64, 64, 64)) for _ in range(3))

    def forward(self, x: torch.Tensor, edges: torch.Tensor, batch: torch.Tensor | None = None) -> torch.Tensor:
        for conv in self.convs:
            x = F.relu(conv(x, edges))
        return gnn.global_add_pool(x, batch)


def one_molecule() -> tuple[torch.Tensor, torch.Tensor]:
    atoms, u, v = molecule()
    return torch.randn(atoms, 64, device="cpu"), torch.from_numpy(np.stack([u, v]))


def molecules(count: int = 1024) -> Work:
    """An epoch. As in Sinew, the batches are made on the CPU."""
    net, device = Gin(), torch.empty(0).device
    graphs = [Data(*one_molecule(), y=torch.randint(64, (1,), device="cpu")) for _ in range(count)]
    optimizer = torch.optim.Adam(net.parameters(), 0.001)

    def loss(b: Data) -> torch.Tensor:
        return F.cross_entropy(net(b.x, b.edge_index, b.batch), b.y)

    def epoch() -> None:
        for b in DataLoader(graphs, 32, shuffle=True):
            descend(optimizer, partial(loss, b.to(device)))

    return epoch
