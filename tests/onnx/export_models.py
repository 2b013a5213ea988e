"""Exports PyG models with both of PyTorch's exporters, and records PyTorch's answers in models.*."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from recording import Fail, Recording, run
from torch import Tensor
from torch.nn import Linear, ReLU, Sequential
from torch.nn import functional as F

if not hasattr(torch.jit, "script"):  # PyG 2.8 still decorates with it.
    vars(torch.jit)["script"] = lambda unchanged: unchanged
import torch_geometric.nn as gnn

WIDTH, GRAPHS = 4, 3


class Net(torch.nn.Module):
    """`body`, called with the layers and then with the inputs that it names."""

    def __init__(self, inputs: str, body: Callable[..., Tensor], *layers: Any) -> None:
        super().__init__()
        self.inputs, self.body = inputs.split(), body
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.body(*self.layers, *inputs)


def convolution(layer: Any, activation: Callable[[Tensor], Tensor], more: str = "") -> Net:
    return Net(f"x edge_index {more}", lambda conv, *inputs: activation(conv(*inputs)), layer)


def mlp(width: int) -> Sequential:
    return Sequential(Linear(width, 5), ReLU(), Linear(5, 3))


def pooled(conv: Any, norm: Any, rows: Any, x: Tensor, edges: Tensor, batch: Tensor) -> Tensor:
    h = rows(F.silu(norm(conv(x, edges))))
    pools = (gnn.global_add_pool, gnn.global_mean_pool, gnn.global_max_pool)
    return torch.cat([pool(h, batch, GRAPHS) for pool in pools], 1)


def models() -> dict[str, Net]:
    return {
        "gatv2": convolution(gnn.GATv2Conv(WIDTH, 3, 2, add_self_loops=False), F.elu),
        "transformer": convolution(gnn.TransformerConv(WIDTH, 3, 2, beta=True, edge_dim=WIDTH), F.gelu, "edge_attr"),
        "gine": convolution(gnn.GINEConv(mlp(WIDTH), train_eps=True), torch.tanh, "edge_attr"),
        "sage_max": convolution(gnn.SAGEConv(WIDTH, 3, "max", normalize=True), F.softplus),
        "sg": convolution(gnn.SGConv(WIDTH, 3, K=2), lambda h: h.log_softmax(1), "edge_weight"),
        "appnp": convolution(gnn.APPNP(2, 0.1), lambda h: h.softmax(1)),
        "cheb": convolution(gnn.ChebConv(WIDTH, 3, 3), torch.sigmoid),
        "edge": convolution(gnn.EdgeConv(mlp(2 * WIDTH)), F.leaky_relu),
        "gated": convolution(gnn.GatedGraphConv(WIDTH, 2), F.relu),
        "rgcn": convolution(gnn.RGCNConv(WIDTH, 3, 2), F.relu, "edge_type"),
        "pooled": Net(
            "x edge_index batch",
            pooled,
            gnn.GraphConv(WIDTH, 5),
            gnn.BatchNorm(5),
            gnn.LayerNorm(5, mode="node"),
        ),
        "graph_norm": Net("x batch", lambda norm, x, batch: norm(x, batch, GRAPHS), gnn.LayerNorm(WIDTH)),
        "set2set": Net("x batch", lambda pool, x, batch: pool(x, batch, dim_size=GRAPHS), gnn.Set2Set(WIDTH, 2)),
        "gps": convolution(gnn.GPSConv(WIDTH, gnn.SAGEConv(WIDTH, WIDTH), heads=2), F.relu, "batch"),
    }


OPEN_AXES = {
    "x": {0: "nodes"},
    "batch": {0: "nodes"},
    "edge_index": {1: "edges"},
    "edge_attr": {0: "edges"},
    "edge_weight": {0: "edges"},
    "edge_type": {0: "edges"},
}


def graph(net: Net, nodes: int, edges: int) -> tuple[Tensor, ...]:
    """It has a self-loop, a parallel edge and an isolated node."""
    edge_index = torch.randint(nodes - 1, (2, edges))
    edge_index[1, 0], edge_index[:, 1] = edge_index[0, 0], edge_index[:, 2]
    fields = {
        "x": torch.randn(nodes, WIDTH),
        "batch": torch.arange(nodes) * GRAPHS // nodes,
        "edge_index": edge_index,
        "edge_attr": torch.randn(edges, WIDTH),
        "edge_weight": torch.rand(edges) + 0.1,
        "edge_type": torch.arange(edges) % 2,
    }
    return tuple(fields[name] for name in net.inputs)


def strip(body: onnx.GraphProto) -> None:
    """Drops stack traces and inferred shapes, which are most of a small model's file."""
    del body.value_info[:], body.metadata_props[:]
    for node in body.node:
        node.doc_string = ""
        del node.metadata_props[:]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                strip(attribute.g)


def export(net: Net, dynamo: bool) -> bytes:
    example, file = graph(net, 7, 13), io.BytesIO()
    options: dict[str, Any] = {"input_names": net.inputs, "opset_version": 20, "dynamo": dynamo}
    if dynamo:
        shapes = (tuple(OPEN_AXES[name] for name in net.inputs),)
        program = torch.onnx.export(net, example, dynamic_shapes=shapes, verbose=False, **options)
        assert program is not None
        model = program.model_proto
    else:
        axes = {name: OPEN_AXES[name] for name in net.inputs}
        torch.onnx.export(net, example, file, dynamic_axes=axes, **options)
        model = onnx.load_from_string(file.getvalue())
    strip(model.graph)
    return bytes(model.SerializeToString())


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    recording = Recording()
    for name, net in models().items():
        for value in net.eval().state_dict().values():
            if value.is_floating_point():  # So that no bias is 0 and no scale is 1.
                value += torch.rand_like(value) * 0.2
        inputs = graph(net, 20, 70)
        feed = {key: value.numpy() for key, value in zip(net.inputs, inputs, strict=True)}
        answer = net(*inputs).detach().numpy()
        files = {}
        for exporter in ("legacy", "dynamo"):
            # An export counts only if ONNX Runtime gets PyTorch's answer from it.
            try:
                with contextlib.redirect_stderr(io.StringIO()):
                    model = export(net, exporter == "dynamo")
                np.testing.assert_allclose(run(model, feed)[0], answer, rtol=1e-4, atol=1e-4)
                files[exporter] = model
            except (AssertionError, Fail, RuntimeError, TypeError) as error:
                print(f"{name}, {exporter}: left out: {str(error).strip().splitlines()[0]}")
        if files:
            recording.add(name, "model", files, feed, [answer], 1e-4)
    recording.save("models")


if __name__ == "__main__":
    main()
