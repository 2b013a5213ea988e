"""The time of PyG, PyTorch's sparse kernels, ONNX Runtime and OpenVINO, each in its fastest form."""

import io
import warnings
from functools import lru_cache, partial
from itertools import product
from typing import Any

import compat  # noqa: F401
import dblp
import numpy as np
import onnxruntime as ort
import openvino as ov
import openvino.opset13 as ops
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from models import mlp
from torch.nn import ModuleList
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor
from training import edge_index, edge_state, forces, train
from workloads import DATA, GRAPHS, Work, descend, measure, molecule, power_law

warnings.simplefilter("ignore")


@lru_cache(None)
def csr(name: str) -> torch.Tensor:
    n, src, dst = power_law(name)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(dst, minlength=n))])
    columns = src[np.argsort(dst, kind="stable")]
    return torch.sparse_csr_tensor(
        torch.from_numpy(offsets).int(), torch.from_numpy(columns).int(), torch.rand(len(src)), (n, n)
    )


def kernel(run: Any, name: str, width: int) -> Work:
    return partial(run, csr(name), torch.randn(GRAPHS[name][0], width))


def gated() -> Work:
    edges, h = edge_index("citation"), torch.randn(GRAPHS["citation"][0], 64)
    run = torch.compile(lambda h, u, v: torch.zeros_like(h).index_add_(0, v, torch.sigmoid(h[u] + h[v]) * h[u]))
    return lambda: run(h, edges[0], edges[1])


def cora() -> Work:
    """The features are sparse, and dropout draws for the stored values alone, as in Sinew."""
    d = {k: torch.from_numpy(v) for k, v in np.load(f"{DATA}/pyg/cora.npz").items()}
    x, mask = (d["x"] / d["x"].sum(1, keepdim=True)).to_sparse_csr(), d["train_mask"]
    words, starts, values = x.col_indices(), x.crow_indices()[:-1], x.values()
    edges, weights = gcn_norm(d["edge_index"])
    first, bias = torch.nn.EmbeddingBag(1433, 16, mode="sum"), torch.zeros(16, requires_grad=True)
    propagate, second = gnn.SimpleConv(), gnn.GCNConv(16, 7, normalize=False)
    optimizer = torch.optim.Adam([first.weight, bias, *second.parameters()], 0.01, weight_decay=5e-4)

    def loss() -> torch.Tensor:
        h = propagate(first(words, starts, F.dropout(values)), edges, weights) + bias
        return F.cross_entropy(second(F.dropout(h.relu()), edges, weights)[mask], d["y"][mask])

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
    return torch.randn(atoms, 64), torch.from_numpy(np.stack([u, v]))


def molecules() -> Work:
    net, graphs = Gin(), [Data(*one_molecule(), y=torch.randint(64, (1,))) for _ in range(1024)]
    optimizer = torch.optim.Adam(net.parameters(), 0.001)

    def loss(b: Data) -> torch.Tensor:
        return F.cross_entropy(net(b.x, b.edge_index, b.batch), b.y)

    def epoch() -> None:
        for b in DataLoader(graphs, 32, shuffle=True):
            descend(optimizer, partial(loss, b))

    return epoch


def openvino_call(model: ov.Model, feed: Any) -> Work:
    request = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)


def serve(runtime: str) -> Work:
    (x, e), file = one_molecule(), io.BytesIO()
    torch.onnx.export(
        Gin().eval(),
        (x, e),
        file,
        input_names=["x", "e"],
        dynamic_axes={"x": [0], "e": [1]},
        opset_version=18,
        dynamo=False,
    )
    feed = {"x": x.numpy(), "e": e.numpy()}
    if runtime == "OpenVINO":
        return openvino_call(ov.Core().read_model(file.getvalue(), b""), feed)
    return partial(ort.InferenceSession(file.getvalue()).run, None, feed)


def function(side: int) -> Work:
    a, b, c = (ops.parameter([side, side], np.float32) for _ in range(3))
    values = [np.random.rand(side, side).astype(np.float32) for _ in range(3)]
    return openvino_call(ov.Model(ops.multiply(ops.add(a, b), c), [a, b, c]), values)


KERNELS = [
    ("copy_sum", "PyTorch", lambda a, x: torch.sparse.mm(a, x, "sum")),
    ("weighted_sum", "PyTorch", lambda a, x: torch.sparse.mm(a, x, "sum")),
    ("weighted_sum", "MKL", lambda a, x: a @ x),
    ("max", "PyTorch", lambda a, x: torch.sparse.mm(a, x, "amax")),
    ("dot", "PyTorch", lambda a, x: torch.sparse.sampled_addmm(a, x, x.T, beta=0)),
]
for name, (op, peer, run), width in product(GRAPHS, KERNELS, (16, 128)):
    measure(f"{op}/{name}/{width}", peer, partial(kernel, run, name, width))
measure("matmul/square", "PyTorch", lambda: partial(torch.mm, torch.randn(2048, 2048), torch.randn(2048, 2048)))
measure("matmul/batched", "PyTorch", lambda: partial(torch.bmm, torch.randn(1024, 48, 32), torch.randn(1024, 32, 48)))
measure("closure/gated", "torch.compile", gated)
for model in ("gcn", "sage", "gat"):
    measure(f"train/{model}", "PyG", partial(train, model, False))
measure("train/gat", "PyG compiled", partial(train, "gat", True))
measure("train/edge_state", "PyTorch", partial(edge_state, False))
measure("train/edge_state", "torch.compile", partial(edge_state, True))
measure("train/forces", "PyTorch", forces)
if DATA:
    measure("train/cora", "PyG", cora)
    for as_bag, as_matrix in product((True, False), repeat=2):
        form = ("" if as_bag else ", CSR words") + ("" if as_matrix else ", edge lists")
        measure("train/typed", f"PyG{form}", partial(typed, as_bag, as_matrix))
measure("train/molecules", "PyG", molecules)
for runtime in ("ONNX Runtime", "OpenVINO"):
    measure("serve/molecule", runtime, partial(serve, runtime))
for size, side in (("small", 2), ("large", 4096)):
    measure(f"function/{size}", "OpenVINO", partial(function, side))
