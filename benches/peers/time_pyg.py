"""The time of PyG, PyTorch's sparse kernels, ONNX Runtime and OpenVINO, each in its fastest form."""

import io
import warnings
from functools import lru_cache, partial
from itertools import product
from typing import Any

import compat  # noqa: F401
import numpy as np
import onnxruntime as ort
import openvino as ov
import openvino.opset13 as ops
import torch
from training import Gin, cora, edge_index, edge_state, forces, molecules, one_molecule, train, typed
from workloads import DATA, GRAPHS, Work, measure, power_law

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
