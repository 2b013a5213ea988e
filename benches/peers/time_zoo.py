"""Eager PyTorch's time on the models of the `zoo` benchmark, with each of its two ways to sum messages."""

from functools import partial
from itertools import product
from typing import NamedTuple

import models
import torch
from models import EDGE_TYPES, EDGE_WIDTH, NN_CONV_WIDTH, WIDTH, EdgeList, ScatterEdgeList, State, Structure
from workloads import Work, descend, measure, molecule_batch, power_law


class Model(NamedTuple):
    layer: type[torch.nn.Module]
    depth: int = 2
    width: int = WIDTH
    edge_width: int = EDGE_WIDTH


MODELS = {
    "gat": Model(models.Gat),
    "gatv2": Model(models.GatV2),
    "transformer": Model(models.Transformer),
    "gated": Model(models.Gated),
    **{f"edge_state_{depth}": Model(models.GatedGcn, depth, edge_width=WIDTH) for depth in (1, 2, 4, 8, 16)},
    "pna": Model(models.Pna),
    "edge_conv": Model(models.EdgeConv),
    "nn_conv": Model(models.NnConv, width=NN_CONV_WIDTH),
    "mpnn": Model(models.Mpnn),
    "painn": Model(models.Painn),
    "rgcn": Model(models.Rgcn),
    "gine": Model(models.Gine),
}
SUMS = {"PyTorch": EdgeList, "PyTorch, scatter": ScatterEdgeList}


def train(model: Model, name: str, edge_list: type[EdgeList]) -> Work:
    n, *ends = molecule_batch(128) if name == "molecules" else power_law(name)
    src, dst = map(torch.from_numpy, ends)
    types = torch.randint(EDGE_TYPES, src.shape)
    relations = [edge_list(n, src[types == kind], dst[types == kind]) for kind in range(EDGE_TYPES)]
    directions = torch.nn.functional.normalize(torch.randn(len(src), 3, 1), dim=1)
    graph = Structure(edge_list(n, src, dst), types, relations, directions)
    inputs = State(torch.randn(n, model.width), torch.randn(len(src), model.edge_width), torch.randn(n, 3, model.width))
    layers = torch.nn.ModuleList(model.layer() for _ in range(model.depth))

    def loss() -> torch.Tensor:
        state = inputs
        for layer in layers:
            state = layer(graph, state)
        return sum(part.square().mean() for part in (state.nodes, state.edges, state.vectors) if part.requires_grad)

    return partial(descend, torch.optim.Adam(layers.parameters(), 0.001, fused=True), loss)


for graph_name, (model_name, model), (peer, edge_list) in product(("molecules", "large"), MODELS.items(), SUMS.items()):
    measure(f"zoo/{model_name}/{graph_name}", peer, partial(train, model, graph_name, edge_list))
