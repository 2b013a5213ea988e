"""Runs a model with and without `accelerate`, and compares everything that comes out."""

import copy
import random
import sys
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

sys.path.append(str(Path(__file__).parents[3] / "benches" / "peers"))

import compat  # noqa: F401
from torch_geometric.nn import MessagePassing

from sinew_gnn.torch import accelerate, report

NODES, EDGES, WIDTH = 60, 700, 16


def random_edges(sources=NODES, destinations=NODES, count=EDGES, seed=0):
    """Edges with loops and repeats. The last node has none."""
    generator = torch.Generator().manual_seed(seed)
    return torch.stack([torch.randint(nodes - 1, (count,), generator=generator) for nodes in (sources, destinations)])


def features(*shape, seed=1, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape or (NODES, WIDTH), generator=generator, dtype=dtype).requires_grad_()


def fast(model):
    return accelerate(copy.deepcopy(model), min_edges=8)


def outcome(model, inputs, run=None):
    """The outputs, the gradients of a random weighting of them, the buffers and the next random number."""
    inputs = tree_map_only(torch.Tensor, lambda x: x.detach().clone().requires_grad_(x.requires_grad), inputs)
    torch.manual_seed(0)
    random.seed(0)
    outputs = [leaf for leaf in tree_leaves(run(model, *inputs) if run else model(*inputs)) if leaf is not None]
    assert all(type(output) is torch.Tensor for output in outputs)
    draw = torch.rand(1)
    tracked = [output for output in outputs if output.requires_grad]
    if tracked:
        sum((output * torch.randn(output.shape).to(output.dtype)).sum() for output in tracked).backward()
    sources = [*(leaf for leaf in tree_leaves(inputs) if isinstance(leaf, torch.Tensor)), *model.parameters()]
    return {
        "outputs": outputs,
        "tracked": [output.requires_grad for output in outputs],
        "gradients": [source.grad for source in sources],
        "buffers": list(model.buffers()),
        "draw": draw,
    }


def assert_same(model, *inputs, run=None, tolerance=1e-9):
    """Returns the reports of the accelerated layers. `tolerance` is relative to each tensor's largest element, or to 1."""
    accelerated = fast(model)
    expected = outcome(copy.deepcopy(model), inputs, run)
    actual = outcome(accelerated, inputs, run)
    for part in expected:
        assert len(actual[part]) == len(expected[part])
        for position, (got, wanted) in enumerate(zip(actual[part], expected[part])):
            is_float = isinstance(wanted, torch.Tensor) and wanted.is_floating_point() and wanted.numel()
            scale = max(wanted.detach().nan_to_num(0, 0, 0).abs().max().item(), 1) if is_float else 0
            place = (part, position)
            torch.testing.assert_close({place: got}, {place: wanted}, rtol=0, atol=tolerance * scale, equal_nan=True)
    reports = list(report(accelerated).values())
    assert not any("declined" in reason for layer in reports for reason in layer.reasons), reports
    return reports


class Custom(MessagePassing):
    """A user's layer, whose message is `function(layer, x_i, x_j, index)`."""

    def __init__(self, function, aggr="sum", **options):
        super().__init__(aggr=aggr, **{"node_dim": 0, **options})
        self.function = function
        self.lin = torch.nn.Linear(WIDTH, WIDTH).double()

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j, index):
        return self.function(self, x_i, x_j, index)
