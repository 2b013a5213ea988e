#!/usr/bin/env python3
"""Checks Sinew's training on a graphics card against its CPU back end, and times it beside PyG on the same card.

Run it with a Python that has PyTorch and PyG. It exits with 1 if a result is wrong, and with 2 if a target is missed.
"""

import argparse
import gc
import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from training import cora, edge_state, forces, molecules, sampled, train, typed
from workloads import DATA, Work, median_milliseconds

PROGRAM = Path(__file__).resolve().parents[2] / "target/release/examples/gpu"
BUILD = "cargo build --release -p sinew-benches --features gpu --example gpu"
# For each workload: the least speed and the most memory that are aimed at, as multiples of PyG's.
TARGETS: dict[str, tuple[float, float] | None] = {
    "gcn": (0.7, float("inf")),
    "sage": (0.7, float("inf")),
    "gat": (1.5, 0.25),
    "gatv2": (1.5, 0.25),
    "gated": (1.5, 0.25),
    **dict.fromkeys(["edge_state", "forces", "sampled", "molecules", "cora", "typed"]),
}
NEED_DATA = ("cora", "typed")
# `--no-card` has this many times fewer seeds and graphs, as `Site::count` of ../src/training.rs has.
SMALL_DIVISOR = 32
MAX_ERROR = 1e-3


def forms(workload: str, device: str) -> dict[str, Callable[[], Work]]:
    """The ways to run a workload in PyTorch. Those with second derivatives, sparse rows or batches are not compiled."""
    graph, divisor = ("small", SMALL_DIVISOR) if device == "cpu" else ("citation", 1)
    if workload == "typed":
        choices = product((True, False), repeat=2)
        return {f"as_bag={bag}, as_matrix={matrix}": partial(typed, bag, matrix) for bag, matrix in choices}
    eager: dict[str, Callable[[], Work]] = {
        "forces": partial(forces, 32 // divisor),
        "sampled": partial(sampled, graph, 1024 // divisor),
        "molecules": partial(molecules, 1024 // divisor),
        "cora": cora,
    }
    if workload in eager:
        return {"eager": eager[workload]}
    is_edge_state = workload == "edge_state"
    prepare = partial(edge_state, count=128 // divisor) if is_edge_state else partial(train, workload, graph=graph)
    return {"eager": partial(prepare, False), **({"compiled": partial(prepare, True)} if device == "cuda" else {})}


def time_peer(prepare: Callable[[], Work], device: str) -> tuple[float, float]:
    """The milliseconds of a step, and the peak of its tensors' bytes, which only CUDA reports."""
    gc.collect()
    module = getattr(torch, device)
    with torch.device(device):
        step = prepare()

    def waited() -> None:
        step()
        module.synchronize()

    milliseconds = median_milliseconds(waited)
    if device != "cuda":
        return milliseconds, float("nan")
    torch.cuda.reset_peak_memory_stats()
    waited()
    return milliseconds, torch.cuda.max_memory_allocated()


def best_peer(workload: str, device: str) -> tuple[float, float]:
    """The least time and the least memory of any form that runs."""
    results = []
    for name, prepare in forms(workload, device).items():
        try:
            results.append(time_peer(prepare, device))
        except RuntimeError as error:  # Too little memory, no compiler, or no sparse product on this device.
            print(f"PyG, {name}, fails on {workload}: {str(error).splitlines()[0]}", file=sys.stderr)
        if device == "cuda":
            gc.collect()
            torch.cuda.empty_cache()
    times, peaks = zip(*results or [(float("nan"), float("nan"))], strict=True)
    return min(times), min(peaks)


def run_sinew(program: Path, workload: str, device: str) -> Any:
    environment = dict(os.environ)
    if device == "cuda":
        environment.setdefault("WGPU_ADAPTER_NAME", torch.cuda.get_device_name())
    command = [str(program), workload, *(["software", "small"] if device == "cpu" else ["gpu", "full"])]
    ran = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"Sinew failed on {workload}")
    return json.loads(ran.stdout)


def faults(ours: Any) -> list[str]:
    checks = {
        f"its loss is off the CPU's by {ours['error']:.1e}": ours["error"] <= MAX_ERROR,
        "a second run gave other bits": ours["repeats"],
        "operations went through the host": ours["host_fallbacks"] == 0,
        "a step read back": ours["read_backs"] == 0,
    }
    return [fault for fault, passes in checks.items() if not passes]


def verdict(workload: str, speed: float, memory: float) -> str:
    target = TARGETS[workload]
    if target is None:
        return "none"
    if speed < target[0] or memory > target[1]:
        return "missed"
    return "met" if speed >= target[0] and (memory <= target[1] or target[1] == float("inf")) else "not measured"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for workloads")
    parser.add_argument("--program", type=Path, default=PROGRAM, help=f"what `{BUILD}` makes")
    parser.add_argument(
        "--no-card", action="store_true", help="try this script on small data, a software driver and PyG's CPU"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    workloads = [name for name in TARGETS if re.search(arguments.filter, f"train/{name}")]
    if not workloads:
        sys.exit(f"no workload matches {arguments.filter}")
    if not any(arguments.program.with_suffix(suffix).is_file() for suffix in ("", ".exe")):
        sys.exit(f"there is no {arguments.program}; run `{BUILD}`")
    cards = [name for name in ("cuda", "mps") if getattr(torch, name).is_available()]
    if not cards and not arguments.no_card:
        sys.exit("PyTorch finds no card; install a build of it for CUDA, ROCm or Apple's GPUs")
    device = "cpu" if arguments.no_card else cards[0]

    print("| Workload | Results | Sinew, ms | PyG, ms | Speed | Sinew, MiB | PyG, MiB | Memory | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |")
    is_wrong, is_slow = False, False
    for workload in workloads:
        if workload in NEED_DATA and not DATA:
            print(f"| `train/{workload}` | left out: SINEW_DATA is not set |", flush=True)
            continue
        ours = run_sinew(arguments.program, workload, device)
        milliseconds, peak = best_peer(workload, device)
        speed, memory = milliseconds / ours["milliseconds"], ours["bytes"] / peak
        target = "not measured" if arguments.no_card else verdict(workload, speed, memory)
        is_wrong |= bool(faults(ours))
        is_slow |= target == "missed"
        times = f"{ours['milliseconds']:.4g} | {milliseconds:.4g} | {speed:.2f}"
        peaks = f"{ours['bytes'] / 2**20:.0f} | {peak / 2**20:.0f} | {memory:.2f}"
        print(
            f"| `train/{workload}` | {'; '.join(faults(ours)) or 'right'} | {times} | {peaks} | {target} |", flush=True
        )
    print(f"\nSinew ran on {ours['device']}, and PyTorch {torch.__version__} on {device}.")
    sys.exit(1 if is_wrong else 2 if is_slow else 0)


if __name__ == "__main__":
    main()
