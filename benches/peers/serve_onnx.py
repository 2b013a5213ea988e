"""Time and peak memory of exported 2-layer models on the citation graph, in Sinew, ONNX Runtime and OpenVINO.

    cargo build --release -p sinew-benches --example serve_onnx
    python serve_onnx.py export FOLDER
    python serve_onnx.py compare FOLDER ../../target/release/examples/serve_onnx

Each runtime gets a process of its own, without PyTorch. A time is that of the fastest call, index building included.
Memory is the process's peak, read from Linux's /proc. ONNX Runtime needs 16 GB and about three minutes.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file
from workloads import power_law

MODELS, PEERS, CALLS = ("gcn", "gat"), ("ONNX Runtime", "OpenVINO"), 2
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def export(folder: Path) -> None:
    import compat  # noqa: F401
    import torch
    from torch_geometric.nn import GATConv, GCNConv

    class Net(torch.nn.Module):
        def __init__(self, first: Any, second: Any) -> None:
            super().__init__()
            self.conv1, self.conv2 = first, second

        def forward(self, x: Any, edge_index: Any) -> Any:
            return self.conv2(self.conv1(x, edge_index).relu(), edge_index)

    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    # The graph has its self-loops. GCNConv replaces them; the default exporter cannot make GATConv do so.
    nets = {
        "gcn": Net(GCNConv(128, 128), GCNConv(128, 40)),
        "gat": Net(GATConv(128, 16, 8, add_self_loops=False), GATConv(128, 40, add_self_loops=False)),
    }
    for name, net in nets.items():
        torch.onnx.export(
            net.eval(),
            (torch.randn(7, 128), torch.randint(7, (2, 13))),
            folder / f"{name}.onnx",
            input_names=["x", "edge_index"],
            dynamic_shapes=({0: "nodes"}, {1: "edges"}),
            opset_version=20,
            external_data=False,
            verbose=False,
        )
    nodes, src, dst = power_law("citation")
    inputs = {"x": torch.randn(nodes, 128).numpy(), "edge_index": np.stack([src, dst])}
    save_file(inputs, folder / "inputs.safetensors")


def prepare(peer: str, model: str, feed: dict[str, Any]) -> Callable[[], Any]:
    if peer == "ONNX Runtime":
        import onnxruntime as ort

        session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, feed)[0]
    # As in compat.py, which would bring PyTorch's memory with it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino as ov

    request = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)[0]


def serve(peer: str, model: str, inputs: str, output: str, calls: str) -> None:
    """Does for a peer what examples/serve_onnx.rs does for Sinew."""
    call = prepare(peer, model, load_file(inputs))
    for _ in range(int(calls)):
        out, start = None, time.perf_counter()
        out = call()
        print(time.perf_counter() - start)
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    save_file({"out": np.array(out)}, output)


def compare(folder: Path, sinew: str) -> None:
    commands = {"Sinew": [sinew]} | {peer: [sys.executable, __file__, "serve", peer] for peer in PEERS}
    output = folder / "output.safetensors"
    print(f"{'model':6}{'runtime':14}{'ms':>8}{'MB':>8}{'time':>8}{'memory':>8}  largest difference")
    for model in MODELS:
        for runtime, command in commands.items():
            files = [str(path) for path in (folder / f"{model}.onnx", folder / "inputs.safetensors", output)]
            *seconds, kilobytes = map(float, subprocess.check_output([*command, *files, str(CALLS)]).split())
            ms, mb, out = min(seconds) * 1e3, kilobytes / 1024, load_file(output)["out"]
            if runtime == "Sinew":
                own_ms, own_mb, own_out = ms, mb, out
            ratios, difference = f"{ms / own_ms:7.1f}x{mb / own_mb:7.1f}x", np.abs(out - own_out).max()
            print(f"{model:6}{runtime:14}{ms:8.0f}{mb:8.0f}{ratios}  {difference:.1e}", flush=True)
            np.testing.assert_allclose(out, own_out, rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export", folder]:
            export(Path(folder))
        case ["compare", folder, sinew]:
            compare(Path(folder), sinew)
        case ["serve", peer, model, inputs, output, calls]:
            serve(peer, model, inputs, output, calls)
        case _:
            sys.exit(__doc__)
