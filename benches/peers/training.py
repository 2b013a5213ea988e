"""The steps of ../src/training.rs in PyG and PyTorch, on PyTorch's default device."""

from functools import partial

import compat  # noqa: F401
import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from models import EdgeList, GatedGcn, mlp
from torch.nn import Linear, ModuleList, SiLU
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor
from workloads import Work, descend, molecule_batch, power_law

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


def edge_state(compiled: bool) -> Work:
    """Eight GatedGCN layers on a batch of 128 molecules."""
    atoms, src, dst = molecule_batch(128)
    g = EdgeList(atoms, torch.as_tensor(src), torch.as_tensor(dst))
    x, state = torch.randn(atoms, 64), torch.randn(len(src), 64)
    layers = ModuleList(GatedGcn() for _ in range(8))

    def loss() -> torch.Tensor:
        h, e = x, state
        for layer in layers:
            h, e = layer.update(g, h, e)
        return h.square().mean()

    return partial(descend, torch.optim.Adam(layers.parameters(), 0.001), torch.compile(loss) if compiled else loss)


def forces() -> Work:
    """Three SchNet layers trained on forces, which takes second derivatives: 32 complete graphs of 27 atoms."""
    atoms, pairs = 32 * 27, (1 - torch.eye(27)).nonzero().T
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
